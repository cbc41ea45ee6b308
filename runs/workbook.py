"""A run's output as an xlsx workbook, which can only be written whole, when the run ends."""

import hashlib
import io
import re
from collections.abc import Sequence
from typing import Any

from induct_learn.core.answers.types import Label
from induct_learn.core.atomic import write_atomically
from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.inputs import InputRow
from induct_learn.core.prediction import PredictionJson
from induct_learn.runs.formats import Table
from induct_learn.runs.output import STATE, Output

MOST_ROWS = 1_048_575
MOST_COLUMNS = 16_384
CELL_CHARACTERS = 32_767
COLUMN_WIDTH = 24
AS_TEXT = "@"  # or a spreadsheet turns a correction such as 007 or 1-2 into a number or a date

# The format has its own spelling for what XML cannot hold, and for that spelling itself.
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


class WorkbookFile(Output):
    _sheet: Any = None
    _format: Table

    def refuse_to_lose_work(self, overwrite: bool) -> None:
        questions = self._questions
        if questions.count > MOST_ROWS or len(questions.columns) > MOST_COLUMNS // 2:
            raise _too_large(f"The input has too many rows or columns ({questions.count:,} rows)")
        for checked in questions:
            if any(map(_is_too_long, checked.row.fields.values())):
                raise _too_large(f"{checked.row.origin} has over {CELL_CHARACTERS:,} characters")
        super().refuse_to_lose_work(overwrite)

    def write(self, row: InputRow, prediction: PredictionJson) -> None:
        with self._explaining():
            self._sheet = self._sheet or self._start()
            *cells, _ = self._format.cells(row, prediction)
            if any(map(_is_too_long, cells)):
                raise _too_large(f"The reply to {row.origin} is too long")
            self._sheet.append([*map(self._cell, cells), self._cell(None, AS_TEXT)])

    def finish(self) -> None:
        self._save(finished=True)

    def close(self) -> None:
        self._save(finished=False)

    def _start(self) -> Any:
        from openpyxl import Workbook
        from openpyxl.utils import get_column_letter

        self._sheet = sheet = Workbook(write_only=True).create_sheet("Answers")
        last = get_column_letter(len(self._format.names))
        sheet.freeze_panes, sheet.sheet_format.defaultColWidth = "A2", COLUMN_WIDTH
        sheet.auto_filter.ref = f"A1:{last}{self._questions.count + 1}"
        sheet.append(list(map(self._cell, self._format.names)))
        if isinstance(self._answer, Label):
            self._offer(self._answer.labels, f"{last}2:{last}{self._questions.count + 1}")
        return sheet

    def _offer(self, labels: Sequence[str], cells: str) -> None:
        """A list to pick from, which still lets a new label be typed."""
        from openpyxl.worksheet.datavalidation import DataValidation

        (listed := self._sheet.parent.create_sheet("Labels")).sheet_state = "hidden"
        for label in labels:
            listed.append([self._cell(label)])
        source = f"Labels!$A$1:$A${len(labels)}"
        self._sheet.data_validations.append(DataValidation("list", source, sqref=cells))

    def _cell(self, value: Any, number_format: str = "") -> Any:
        from openpyxl.cell import WriteOnlyCell

        if not (isinstance(value, str) or number_format):
            return value
        cell = WriteOnlyCell(self._sheet)
        if value:
            cell.value = _escaped(value)
            cell.data_type = "s"  # never a formula
        if number_format:
            cell.number_format = number_format
        return cell

    def _save(self, finished: bool) -> None:
        sheet, self._sheet = self._sheet, None
        if sheet is None:
            return
        with self._explaining():
            sheet.parent.save(content := io.BytesIO())
        with self._writing():
            if finished or not (self.was_finished and self._path.exists()):
                self._journal.note(_key(content.getvalue()), True)
                write_atomically(self._path, content.getvalue())
                self._journal.note(STATE, self._state | {"finished": finished})

    def _is_as_written(self) -> bool:
        return bool(self._journal.recall(_key(self._path.read_bytes())))


def _key(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:12]


def _escaped(text: str) -> str:
    return _TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def _is_too_long(cell: Any) -> bool:
    """Excel counts UTF-16 units, of which an emoji has two."""
    return len(_escaped(str(cell)).encode("utf-16-le")) > 2 * CELL_CHARACTERS


def _too_large(what: str) -> InductLearnError:
    return InductLearnError(f"{what} for a workbook. End `output=` in .csv or .jsonl.")
