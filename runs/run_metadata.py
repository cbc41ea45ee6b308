"""What a run notes in its journal, so that `improve` can compare an output with what was run."""

import hashlib
import os
import zlib
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from induct_learn.core.calls.journal import Journal, journal_path
from induct_learn.core.example import normalised
from induct_learn.core.files.columns import fold
from induct_learn.core.files.rows import FieldRow
from induct_learn.core.files.source import JSON_SUFFIXES
from induct_learn.core.files.values import as_text
from induct_learn.runs.formats import FORMATS, own_cells, unguarded
from induct_learn.runs.reuse import open_journals

KEY = b"how read"


class RunRecord:
    """Where a run's media lies, which columns it sent, and a digest of each input and answer."""

    def __init__(self, output: Path, journal: Journal | None = None) -> None:
        self._journal = journal
        folder, columns = (journal and journal.recall(KEY)) or ("", {})
        self.folder: Path = output.resolve().parent / folder
        self.columns: dict[str, Any] = columns  # as `Columns` takes them
        self.is_table = not output.name.lower().endswith(JSON_SUFFIXES)
        self._is_guarded = self.is_table and output.suffix.lower() != ".xlsx"
        self.has_rows = "remembered" in columns  # the journals of 0.2.0 note none

    @classmethod
    def start(cls, journal: Journal, folder: Path, columns: dict[str, Any]) -> "RunRecord":
        folder = folder.resolve()
        with suppress(ValueError):  # on Windows, no relative path leads to another drive
            folder = Path(os.path.relpath(folder, journal.path.parent))
        journal.note(KEY, [str(folder), columns])
        return cls(journal.path.with_suffix(""), journal)

    @classmethod
    def find(cls, output: Path, head: list[FieldRow], stack: ExitStack) -> "RunRecord":
        """The output's own record. A copy under another name has the one that knows most rows."""
        own = journal_path(output)
        if own.is_file():
            return cls(output, next(open_journals([own], stack), None))
        paths = (path for suffix in FORMATS for path in own.parent.glob(f"*{suffix}.journal"))
        others = [cls(found.path.with_suffix(""), found) for found in open_journals(paths, stack)]
        return max([cls(output), *others], key=lambda run: sum(map(run.has_input, head)))

    def note(self, row: FieldRow, answer: str) -> None:
        assert self._journal
        self._journal.note(self._key(row), _checksum(answer))

    def has_input(self, row: FieldRow) -> bool:
        return self._noted(row) is not None

    def has_other_answer(self, row: FieldRow) -> bool:
        return self._noted(row) not in (None, _checksum(self.text(row, "answer")))

    def text(self, row: FieldRow, column: str) -> str:
        return as_text(self._unguarded(row.get(column)), row.origin)

    def as_read(self, row: FieldRow) -> FieldRow:
        """The input's own row, from a row of the output."""
        cells = own_cells(row.fields, self.is_table).items()
        fields = {self._unguarded(name): self._unguarded(cell) for name, cell in cells}
        return row._replace(fields=fields)

    def _unguarded(self, cell: Any) -> Any:
        # Any other cell keeps its type, which may mark it as an unclear number.
        is_marked = self._is_guarded and isinstance(cell, str) and "'" in cell
        return unguarded(cell) if is_marked else cell

    def _noted(self, row: FieldRow) -> Any:
        return self._journal and self._journal.recall(self._key(self.as_read(row)))

    def _key(self, row: FieldRow) -> bytes:
        media = (name for name in self.columns.values() if isinstance(name, str))
        names = *self.columns.get("remembered", ()), *media
        cells = [normalised(as_text(row.get(name), row.origin)) for name in names]
        return hashlib.sha256(ascii(cells).encode()).digest()[:12]


def _checksum(answer: str) -> int:
    """A spreadsheet changes the letter case of `true` by itself."""
    return zlib.crc32(ascii(fold(answer)).encode())
