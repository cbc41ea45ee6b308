"""A run's output repeats its input's paths to media, which are relative to the input's folder."""

import os
from contextlib import closing, suppress
from pathlib import Path

from induct_learn.core.calls.journal import Journal, journal_path

KEY = b"input folder"


def note_input_folder(journal: Journal, folder: Path) -> None:
    folder = folder.resolve()
    with suppress(ValueError):  # on Windows, no relative path leads to another drive
        folder = Path(os.path.relpath(folder, journal.path.resolve().parent))
    journal.note(KEY, str(folder))


def input_folder(output: Path) -> Path:
    """The output's own folder, unless the journal beside it names another."""
    folder, path = output.resolve().parent, journal_path(output)
    if not path.is_file():
        return folder
    with closing(Journal(path)) as journal:
        return folder / str(journal.recall(KEY) or "")
