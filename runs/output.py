"""A run's output file, as JSON Lines, CSV or xlsx, which replaces only what a run itself wrote.

The journal gets a digest of the file up to the end of each line, before that line is written. So
however a run ends, the next can tell its own file from one that was edited.
"""

import csv
import hashlib
import io
import logging
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from induct_learn.core.answers.types import AnswerType, Label
from induct_learn.core.atomic import write_atomically
from induct_learn.core.calls.journal import Journal, journal_path
from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.columns import fold
from induct_learn.core.files.inputs import InputRow
from induct_learn.core.files.values import TypedFloat, as_json, json_line
from induct_learn.core.prediction import PredictionJson
from induct_learn.runs.inputs import CheckedInput, explaining_write_errors

STATE_KEY = b"output"
DIGEST_BYTES = 12
NO_FILE = (0, 0, 0)  # the stamp of a path where there is none
OVERWRITE_ADVICE = "Choose another `output=`, or add `overwrite=True` to replace it."
TOO_LARGE = "for a workbook. End `output=` in .csv or .jsonl."
WRITE_ADVICE = "Check the free space, and close any program that has it open."

SUFFIXES = (".jsonl", ".ndjson", ".csv", ".xlsx")
CORRECTION = "correction"  # the column of a table that is left for the user
RESULTS = ("answer", "reasoning", "status", "error", "source", "confidence", "needs_review")

# A spreadsheet's limits.
MOST_ROWS = 1_048_575
MOST_INPUT_COLUMNS = 8_192  # half of a sheet's, which leaves room for the results
MOST_CHARACTERS = 32_767
MOST_DIGITS = 15
COLUMN_WIDTH = 24

# Apostrophes that are there already get one more, so that `'=1` and `=1` stay two texts.
_FORMULA = re.compile(r"'*([\t\r\n]|\s*[=+\-@])")
# A signed number, or a telephone number, calls no function and names no cell.
_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|\+\d[\d ()./-]{5,}\d", re.ASCII)
# A spreadsheet that splits at semicolons or tabs overlooks a cell's quotes, so a formula can also
# start inside one. A number, a rule of dashes and a list's item that calls nothing are harmless.
_BREAK = r"(?<=[;\t\r\n])"
_INNER_FORMULA = r"""(?='*[ "]*(?![-+][-\d.]*( [^(|!;\t\r\n]*)?(?![^;\t\r\n]))[=+\-@])"""
# xlsx has its own escape for what XML cannot hold, and for text that looks like that escape.
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")

Answered = Iterator[tuple[InputRow, PredictionJson]]

logger = logging.getLogger(__name__)


class OutputEdited(InductLearnError):
    """The output is not as a run left it."""


def check_output_path(output: Path, overwrite: bool, **sources: str | Path) -> None:
    """Refuse a path that a run must not write to, before any journal is made beside it."""
    with explaining_write_errors(output, "Change `output=`."), suppress(FileNotFoundError):
        found = output.stat()
        for name, path in sources.items():
            with suppress(OSError):
                source = sys.stdin.fileno() if path == "-" else Path(path).expanduser()
                if os.path.samestat(found, os.stat(source)):  # noqa: PTH116
                    raise InductLearnError(f"{output} is the {name}. Choose another `output=`.")
        if not (output.is_file() and os.access(output, os.R_OK | os.W_OK)):
            raise InductLearnError(
                f"Cannot write {output}. Give `output=` a file that may be written."
            )
    if output.suffix.lower() not in SUFFIXES:
        raise InductLearnError(
            f"Cannot tell the format of {output}. End `output=` in .jsonl, .csv or .xlsx."
        )
    if _stamp(output)[0] and not (overwrite or journal_path(output).exists()):
        raise InductLearnError(
            f"{output} exists, with no journal of a run beside it. {OVERWRITE_ADVICE}"
        )


class OutputFile:
    """Writes answered rows to a file. `recipe` is a digest of the prompt and the model."""

    def __init__(self, path: Path, journal: Journal, inputs: CheckedInput, recipe: str) -> None:
        self._path = path
        self._journal = journal
        self._inputs = inputs
        self._suffix = path.suffix.lower()
        self._stamp_at_start = _stamp(path)
        self._state = {
            "input": inputs.digest.hexdigest(),
            "recipe": recipe,
            "source": inputs.name,
            "sample": inputs.sample,
        }
        self._previous: dict[str, Any] = journal.recall(STATE_KEY) or {}
        self._same_input = self._previous.get("input") == self._state["input"]
        self._same_recipe = self._previous.get("recipe") == recipe
        self.was_finished = self._same_recipe and self._previous["finished"]

    def check(self, overwrite: bool) -> None:
        """Refuse an input that the format cannot hold, or a file whose content would be lost."""
        inputs = self._inputs
        previous = self._previous
        if self._suffix == ".xlsx":
            if inputs.count > MOST_ROWS or len(inputs.columns) > MOST_INPUT_COLUMNS:
                raise InductLearnError(
                    f"The input has too many rows or columns ({inputs.count:,} rows) {TOO_LARGE}"
                )
            for row in inputs.rows():
                _require_room_in_cells(row.fields.values(), row.origin)
        if overwrite or not self._stamp_at_start[0]:
            return
        if not (previous and self._is_as_written()):
            raise OutputEdited(
                f"{self._path} was edited, or is not from this run. {OVERWRITE_ADVICE}"
            )
        if not self._same_input:
            same_name = previous["source"] == inputs.name
            if previous["finished"] and not (same_name and inputs.has_half_of(previous["sample"])):
                raise InductLearnError(
                    f"{self._path} holds the finished answers to a different input "
                    f"({previous['source']}). {OVERWRITE_ADVICE}"
                )
            logger.info(f"The input has changed, so {self._path} will be written afresh.")
        elif not self._same_recipe:
            logger.info(
                f"The prompt, the model or a setting has changed, so {self._path} will be "
                "written afresh."
            )

    def write(self, answered: Answered, answer: AnswerType) -> None:
        # Nothing is touched before the first row, so a run that cannot start leaves the old file.
        answered = chain([next(answered)], answered)
        rows = table(answered, self._inputs.columns, answer)
        with explaining_write_errors(self._path, WRITE_ADVICE):
            if self._suffix == ".xlsx":
                self._write_workbook(rows, answer)
            elif self._suffix == ".csv":
                self._write_text(csv_lines(rows))
            else:
                self._write_text(_json_lines(answered, self._inputs.columns))

    def _write_text(self, lines: Iterator[str]) -> None:
        """Keep the rows that the file has already, and append the others as they come."""
        rows = (line.encode(errors="backslashreplace") for line in lines)  # as for half an emoji
        row = next(rows)
        digest = hashlib.sha256()
        size = 0
        if self._same_input and self._same_recipe and self._path.exists():
            with self._path.open("rb") as old:
                while row and old.read(len(row)) == row:
                    digest.update(row)
                    size += len(row)
                    row = next(rows, b"")
        # In append mode, no write of ours can land on what another program saves meanwhile.
        with io.FileIO(self._path, "a") as file:
            # Checked once it is open, so a file that is saved in its place is never cut short.
            if file.tell():
                self._require_unedited(self._stamp_at_start)
            if file.tell() > size:
                file.truncate(size)
            self._note_state(finished=False)
            inode = os.fstat(file.fileno()).st_ino
            while row:
                for line in io.BytesIO(row):
                    digest.update(line)
                    self._journal.note(digest.digest()[:DIGEST_BYTES], True)
                # The size is counted and never read back, or a save could pass for our own write.
                self._require_unedited((size, inode))
                try:
                    unwritten = row
                    while unwritten:
                        unwritten = unwritten[file.write(unwritten) :]
                except OSError:
                    with suppress(OSError):  # a full disk leaves whole rows
                        file.truncate(size)
                    raise
                size += len(row)
                row = next(rows, b"")
            self._require_unedited((size, inode))
            os.fsync(file.fileno())
        self._note_state(finished=True)

    def _write_workbook(self, rows: Iterator[list[Any]], answer: AnswerType) -> None:
        """Collect the rows, and save them when the run ends or stops."""
        sheet = _new_sheet(next(rows), self._inputs.count, answer)
        finished = False
        try:
            for number, cells in enumerate(rows, 2):
                _require_room_in_cells(cells, f"The reply for row {number} of the output")
                _append_row(sheet, cells)
            finished = True
        finally:
            sheet.parent.save(buffer := io.BytesIO())
            if finished or not (self.was_finished and self._path.exists()):
                content = buffer.getvalue()
                self._journal.note(hashlib.sha256(content).digest()[:DIGEST_BYTES], True)
                self._require_unedited(self._stamp_at_start, NO_FILE)
                write_atomically(self._path, content)
                self._note_state(finished)

    def _note_state(self, finished: bool) -> None:
        self._journal.note(STATE_KEY, self._state | {"finished": finished})

    def _require_unedited(self, *allowed: tuple[int, ...]) -> None:
        """Stop unless the file has one of these stamps, each of which may leave out the time."""
        stamp = _stamp(self._path)
        if stamp not in allowed and stamp[:2] not in allowed:
            raise InductLearnError(
                f"{self._path} was edited during the run, and is left as it is. Move it away."
            )

    def _is_as_written(self) -> bool:
        digest = hashlib.sha256()
        may_be_torn = not self._previous["finished"] and self._suffix != ".xlsx"
        with self._path.open("rb") as file:
            for line in file:
                if line.endswith(b"\n") or not may_be_torn:  # a crash can tear the last line
                    digest.update(line)
        return bool(self._journal.recall(digest.digest()[:DIGEST_BYTES]))


def _stamp(path: Path) -> tuple[int, int, int]:
    """Give a file's size, inode and time of change, some of which differ after any save."""
    with suppress(FileNotFoundError):
        found = path.stat()
        return found.st_size, found.st_ino, found.st_mtime_ns
    return NO_FILE


# The formats


def _json_lines(answered: Answered, columns: Collection[str]) -> Iterator[str]:
    # `correction` is reserved, or `improve` would take an input's own for the user's.
    names = _output_names(columns, [*RESULTS, "value", CORRECTION])
    for row, prediction in answered:
        fields = {names[name]: value for name, value in row.fields.items()}
        yield json_line({**fields, **prediction}, row.origin) + "\n"


def table(answered: Answered, columns: Collection[str], answer: AnswerType) -> Iterator[list[Any]]:
    """Give the header, then each row's cells. A number stays one, so that it can be summed."""
    schema = answer.json_schema("") if answer.type == "json" else {}
    fields = {f"answer.{name}": name for name in schema.get("properties", ())}
    results = [*RESULTS, *fields, CORRECTION]
    yield (header := [*_output_names(columns, results).values(), *results])
    for row, prediction in answered:
        parts = prediction["value"] if isinstance(prediction["value"], dict) else {}
        found = {**prediction, **{column: parts.get(name) for column, name in fields.items()}}
        values = *map(row.fields.get, columns), *map(found.get, results)
        yield [
            value if name == "needs_review" or _fits_a_cell(value) else as_json(value, row.origin)
            for name, value in zip(header, values, strict=True)
        ]


def csv_lines(rows: Iterable[list[Any]]) -> Iterator[str]:
    start = "\ufeff"  # without the byte-order mark, Excel reads UTF-8 as the local code page
    for cells in rows:
        csv.writer(line := io.StringIO()).writerow(
            guarded(cell or "") if isinstance(cell, str | None) else as_json(cell, "")
            for cell in cells
        )
        yield start + line.getvalue()
        start = ""


def guarded(cell: str) -> str:
    """Put a `'` wherever a spreadsheet could see the start of a formula in a cell of CSV."""
    cell = re.sub(_BREAK + _INNER_FORMULA, "'", cell)
    return f"'{cell}" if _is_formula(cell) else cell


def unguarded(cell: str) -> str:
    """Undo `guarded`."""
    cell = cell.removeprefix("'") if _is_formula(cell) else cell
    return re.sub(f"{_BREAK}'{_INNER_FORMULA}", "", cell)


def _new_sheet(header: list[str], row_count: int, answer: AnswerType) -> Any:
    """Start a workbook for reviewers: it has filters, and offers the labels as corrections."""
    from openpyxl import Workbook
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Answers")
    last = get_column_letter(len(header))
    sheet.freeze_panes = "A2"
    sheet.sheet_format.defaultColWidth = COLUMN_WIDTH
    sheet.auto_filter.ref = f"A1:{last}{row_count + 1}"
    _append_row(sheet, header)
    if isinstance(answer, Label):
        labels = book.create_sheet("Labels")
        labels.sheet_state = "hidden"
        for label in answer.labels:
            _append_row(labels, [label])
        choices = f"Labels!$A$1:$A${len(answer.labels)}"
        cells = f"{last}2:{last}{row_count + 1}"
        sheet.data_validations.append(DataValidation("list", choices, sqref=cells))
    return sheet


def _append_row(sheet: Any, values: list[Any]) -> None:
    from openpyxl.cell import WriteOnlyCell

    cells = [WriteOnlyCell(sheet) for _ in values]
    for cell, value in zip(cells, values, strict=True):
        if not isinstance(value, str):
            cell.value = value
        elif value:
            cell.value = _escaped(value)
            cell.data_type = "s"  # never a formula
    # As text, or a spreadsheet turns a correction such as 007 or 1-2 into a number or a date.
    cells[-1].number_format = "@"
    sheet.append(cells)


def _require_room_in_cells(values: Iterable[Any], origin: str) -> None:
    # Excel counts UTF-16 units, of which an emoji has two.
    if any(len(_escaped(str(value)).encode("utf-16-le")) > 2 * MOST_CHARACTERS for value in values):
        raise InductLearnError(
            f"{origin} has over {MOST_CHARACTERS:,} characters in a cell, too many {TOO_LARGE}"
        )


def _output_names(columns: Collection[str], results: list[str]) -> dict[str, str]:
    """Map each input column to its name in the output, where `answer` becomes `input_answer`."""
    reserved = set(map(fold, results))
    taken = {*map(fold, columns), *reserved}
    names = {}
    for column in columns:
        name = column
        while fold(column) in reserved and fold(name) in taken:
            name = f"input_{name}"
        names[column] = name
    return names


def _fits_a_cell(value: Any) -> bool:
    """Tell whether a sheet gives the value back unchanged. It would make TRUE of `true`."""
    if isinstance(value, str | None):
        return True
    is_number = isinstance(value, int | float) and not isinstance(value, TypedFloat | bool)
    return is_number and len(repr(value)) <= MOST_DIGITS


def _is_formula(cell: str) -> bool:
    return bool(_FORMULA.match(cell) and not _NUMBER.fullmatch(cell.lstrip("'")))


def _escaped(text: str) -> str:
    return _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
