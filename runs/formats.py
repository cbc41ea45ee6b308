"""How answered rows are written as JSON Lines, CSV or an xlsx workbook."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from induct_learn.core.answers.types import AnswerType, Label
from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.columns import fold
from induct_learn.core.files.inputs import InputRow
from induct_learn.core.files.values import TypedFloat, as_json
from induct_learn.core.prediction import PredictionJson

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


def json_lines(answered: Answered, columns: Collection[str]) -> Iterator[str]:
    # `correction` is reserved, or `improve` would take an input's own for the user's.
    names = _output_names(columns, [*RESULTS, "value", CORRECTION])
    for row, prediction in answered:
        fields = {names[name]: value for name, value in row.fields.items()}
        line = as_json({**fields, **prediction}, row.origin)
        # Some readers of JSON Lines break lines at these too.
        yield re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", line) + "\n"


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


def new_sheet(header: list[str], row_count: int, answer: AnswerType) -> Any:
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
    append_row(sheet, header)
    if isinstance(answer, Label):
        labels = book.create_sheet("Labels")
        labels.sheet_state = "hidden"
        for label in answer.labels:
            append_row(labels, [label])
        choices = f"Labels!$A$1:$A${len(answer.labels)}"
        cells = f"{last}2:{last}{row_count + 1}"
        sheet.data_validations.append(DataValidation("list", choices, sqref=cells))
    return sheet


def append_row(sheet: Any, values: list[Any]) -> None:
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


def require_room_in_cells(values: Iterable[Any], origin: str) -> None:
    # Excel counts UTF-16 units, of which an emoji has two.
    if any(len(_escaped(str(value)).encode("utf-16-le")) > 2 * MOST_CHARACTERS for value in values):
        raise too_large(f"{origin} has over {MOST_CHARACTERS:,} characters in a cell, too many")


def too_large(problem: str) -> InductLearnError:
    return InductLearnError(f"{problem} for a workbook. End `output=` in .csv or .jsonl.")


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
