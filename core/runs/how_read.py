"""What a run notes in its journal, so that `improve` reads the output as the input was read."""

import os
import zlib
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from induct_learn.core.calls.journal import Journal, journal_path

KEY, TALLY = b"how read", b"tally"


class HowRead(NamedTuple):
    folder: Path  # that paths to media start from
    columns: dict[str, str | list[str]]  # those that the user named, as `Columns` takes them


class Tally(NamedTuple):
    """Of an output's answers, in any order. It shows whether one was typed over."""

    rows: int = 0
    checksum: int = 0

    def plus(self, answer: str) -> "Tally":
        spelt = " ".join(answer.casefold().split()).encode(errors="replace")
        return Tally(self.rows + 1, self.checksum + zlib.crc32(spelt))


def note_how_read(journal: Journal, how: HowRead) -> None:
    folder = how.folder.resolve()
    with suppress(ValueError):  # on Windows, no relative path leads to another drive
        folder = Path(os.path.relpath(folder, journal.path.resolve().parent))
    journal.note(KEY, [str(folder), how.columns])


def how_read(output: Path) -> HowRead:
    """With no journal beside it, from the output's own folder and by the usual columns."""
    folder, columns = _noted(output, KEY) or ("", {})
    return HowRead(output.resolve().parent / folder, columns)


def tally_of(output: Path) -> Tally:
    return Tally(*_noted(output, TALLY) or ())


def _noted(output: Path, key: bytes) -> Any:
    if not (path := journal_path(output)).is_file():
        return None
    with closing(Journal(path)) as journal:
        return journal.recall(key)
