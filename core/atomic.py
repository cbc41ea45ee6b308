"""Writing a file so that a crash leaves either the old one or the new one."""

import os
import shutil
import uuid
from pathlib import Path

from induct_learn.core.errors import InductLearnError


def write_atomically(path: Path, data: bytes) -> None:
    target = path.resolve()  # write through a link instead of replacing it
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InductLearnError(f"Cannot write {path}: {error.strerror}.") from None
