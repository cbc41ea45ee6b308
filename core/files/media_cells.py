"""A cell that stands for media: telling it from text, and finding its file."""

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from induct_learn.core.errors import InductLearnError
from induct_learn.core.media.base import Kind

_SIGNS: dict[Kind, tuple[str, str]] = {  # how a file's name ends, and how its data starts
    "audio": ("wav|mp3|flac|ogg|m4a|webm", "data:audio/"),
    "image": ("png|jpe?g|gif|webp|bmp|tiff?|hei[cf]|avif|svg", "data:image/|iVBORw0KGgo|/9j/"),
    "document": ("pdf", "data:application/pdf|JVBERi0"),
}
_PATH = re.compile(
    "|".join(
        rf"(?P<{kind}>\.({ending})(\?\S*)?$|^({start}))" for kind, (ending, start) in _SIGNS.items()
    ),
    re.IGNORECASE,
)
_PATH_WITHOUT_ENDING = re.compile(r"\S{0,999}[/\\][^\s./\\]{1,255}")
_NO_FILE = re.compile("|".join(["https?://", *(start for _, start in _SIGNS.values())]))


def kind_named(text: str) -> str | None:
    """The kind of media that this text is the path, address or data of."""
    found = None if "\n" in text else _PATH.search(text)
    return found.lastgroup if found else None


def media_path(value: Any, kind: Kind, folder: Path, origin: str) -> Path | None:
    if isinstance(value, os.PathLike):
        return folder / value
    if is_blank(value):
        return None
    if not isinstance(value, str) or "\0" in value or _NO_FILE.match(value.strip()):
        raise InductLearnError(
            f"{origin}: the {kind} is not a path. Give the path of one file, "
            f'or leave that column out with `Columns({kind}="")`.'
        )
    # A sheet made on Windows is often read elsewhere.
    return folder / os.path.expanduser(value.strip().replace("\\", "/"))  # noqa: PTH111


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def is_media(value: Any) -> bool:
    if isinstance(value, str):
        return bool(kind_named(text := value.strip()) or _PATH_WITHOUT_ENDING.fullmatch(text))
    if isinstance(value, list | tuple | Mapping):
        return any(map(is_media, value.values() if isinstance(value, Mapping) else value))
    return not isinstance(value, int | float | None)
