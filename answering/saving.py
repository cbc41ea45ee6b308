"""Saving a learned or improved prompt so that neither another file nor an edit by hand is lost."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from hashlib import sha256
from pathlib import Path

from induct_learn.answering.prompt import Prompt
from induct_learn.core.atomic import write_atomically
from induct_learn.core.calls.journal import Journal, journal_path
from induct_learn.core.errors import InductLearnError
from induct_learn.prompts.file import is_prompt_file

log = logging.getLogger(__name__).info


def check_writable(output: Path) -> None:
    """Refuse an output that cannot or must not be written, before any call is paid for."""
    folder = next(filter(Path.exists, output.resolve().parents))
    if output.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InductLearnError(f"Cannot write {output}. Give -o a file in a writable folder.")
    if output.exists() and output.stat().st_size and not is_prompt_file(output):
        raise InductLearnError(f"{output} exists and is not a prompt file. Choose another -o.")


def content_of(output: Path) -> bytes:
    return output.read_bytes() if output.exists() else b""


def save_learned(prompt: Prompt, output: Path) -> None:
    """Save a prompt with a checksum, and keep a copy of an earlier file that fails its own."""
    earlier = content_of(output)
    if earlier and earlier != _with_checksum(re.sub(rb"# As learned: \w+\n\Z", b"", earlier)):
        write_atomically(copy := unused_name(output, "edited"), earlier)
        log(f"{output} may have been edited, so it is kept as {copy}.")
    prompt.save(output)
    write_atomically(output, _with_checksum(output.read_bytes()))


def save_improved(prompt: Prompt, output: Path, earlier: bytes) -> None:
    """Save a prompt with no checksum, so that a later `learn` keeps a copy of the corrections."""
    if content_of(output) != earlier:
        raise InductLearnError(
            f"{output} was edited meanwhile, and is left as it is. Run this again."
        )
    if earlier:
        if (copy := output.with_stem(f"{output.stem}.before")).exists():
            copy.rename(unused_name(output, "older"))
        write_atomically(copy, earlier)
        log(f"The earlier prompt is kept as {copy}.")
    prompt.save(output)


def unused_name(path: Path, word: str) -> Path:
    """Find the first of NAME.word.yaml, NAME.word-2.yaml and so on that does not exist."""
    unused, number = path.with_stem(f"{path.stem}.{word}"), 1
    while unused.exists():
        number += 1
        unused = path.with_stem(f"{path.stem}.{word}-{number}")
    return unused


def _with_checksum(content: bytes) -> bytes:
    return content + f"# As learned: {sha256(content).hexdigest()[:12]}\n".encode()


@contextmanager
def resumable(output: Path) -> Iterator[Path]:
    """Lock a prompt file and give its journal. After a stop, say how to go on."""
    journal = journal_path(output)
    # The journal itself is opened and closed at each step, so it cannot hold the lock.
    lock = Journal(journal.with_suffix(".lock"), alone=True)
    try:
        yield journal
    except (InductLearnError, KeyboardInterrupt) as stop:
        if journal.exists():
            with closing(Journal(journal)) as opened:
                is_empty = opened.is_empty
            if is_empty:
                journal.unlink()
            else:
                log(f"A rerun goes on from the replies in {journal.name}. Delete it to start anew.")
        if isinstance(stop, KeyboardInterrupt):
            log("Interrupted.")
        raise
    finally:
        lock.close()
        lock.path.unlink(missing_ok=True)
