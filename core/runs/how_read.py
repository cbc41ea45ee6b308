"""How a run read its input, noted in its journal so that `improve` reads the output alike."""

import os
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from induct_learn.core.calls.journal import Journal, journal_path

KEY = b"how read"


class HowRead(NamedTuple):
    folder: Path  # that paths to media start from
    columns: dict[str, str | list[str]]  # those that the user named, as `Columns` takes them


def note_how_read(journal: Journal, how: HowRead) -> None:
    folder = how.folder.resolve()
    with suppress(ValueError):  # on Windows, no relative path leads to another drive
        folder = Path(os.path.relpath(folder, journal.path.resolve().parent))
    journal.note(KEY, [str(folder), how.columns])


def how_read(output: Path) -> HowRead:
    """With no journal beside it, from the output's own folder and by the usual columns."""
    noted = None
    if (path := journal_path(output)).is_file():
        with closing(Journal(path)) as journal:
            noted = journal.recall(KEY)
    folder, columns = noted or ("", {})
    return HowRead(output.resolve().parent / folder, columns)
