"""An input's row and its prediction as a line of JSON Lines or a row of a table, and back."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from typing import Any

from induct_learn.core.answers.types import AnswerType
from induct_learn.core.files.columns import fold
from induct_learn.core.files.inputs import InputRow
from induct_learn.core.files.values import TypedFloat, as_json
from induct_learn.core.prediction import PredictionJson

# Marks that are there already get one more, so that `'=1` and `=1` stay two texts.
_FORMULA = re.compile(r"'*([\t\r\n]|\s*[=+\-@])")
# A signed number, or a telephone number, calls no function and names no cell.
_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|\+\d[\d ()./-]{5,}\d", re.ASCII)
# A spreadsheet that splits at semicolons or tabs overlooks a cell's quotes, so a formula can also
# start inside one. A number, a rule of dashes and a list's item that calls nothing are harmless.
_BREAK = r"(?<=[;\t\r\n])"
_INNER_FORMULA = r"""(?='*[ "]*(?![-+][-\d.]*( [^(|!;\t\r\n]*)?(?![^;\t\r\n]))[=+\-@])"""

CORRECTION = "correction"  # the column of a table that is left for the user
_OF_EVERY_ROW = ("reasoning", "status", "error", "source", "confidence", "needs_review")
MOST_DIGITS = 15  # that a spreadsheet keeps of a number


class JsonLines:
    results: tuple[str, ...] = ("answer", "value", *_OF_EVERY_ROW)

    def __init__(self, columns: Iterable[str], answer: AnswerType) -> None:
        # Or `improve` would take an input's own column of that name for the user's corrections.
        self._names = _names(list(columns), (*self.results, CORRECTION))
        self.names = [*self._names.values(), *self.results]

    def header(self) -> bytes:
        return b""

    def line(self, row: InputRow, prediction: PredictionJson) -> bytes:
        fields = {self._names[name]: value for name, value in row.fields.items()}
        text = as_json({**fields, **prediction}, row.origin)
        # Some readers of JSON Lines break lines at these too.
        return _encoded(re.sub("[\x85\u2028\u2029]", lambda m: f"\\u{ord(m[0]):04x}", text) + "\n")


class Table(JsonLines):
    def __init__(self, columns: Iterable[str], answer: AnswerType) -> None:
        schema = answer.json_schema("") if answer.type == "json" else {}
        self._fields = {f"answer.{name}": name for name in schema.get("properties", ())}
        self.results = ("answer", *_OF_EVERY_ROW, *self._fields, CORRECTION)
        super().__init__(columns, answer)

    def header(self) -> bytes:
        # Without the byte-order mark, Excel reads UTF-8 as the local code page.
        return _encoded("\ufeff" + _csv_line(self.names))

    def line(self, row: InputRow, prediction: PredictionJson) -> bytes:
        return _encoded(_csv_line(_text(one, row.origin) for one in self._values(row, prediction)))

    def cells(self, row: InputRow, prediction: PredictionJson) -> list[Any]:
        """For a workbook, where numbers can be sorted and summed."""
        # An input's `true` would come back as TRUE, and be another input.
        return [
            one
            if _stays_itself(one) or (isinstance(one, bool) and name == "needs_review")
            else _text(one, row.origin)
            for name, one in zip(self.names, self._values(row, prediction), strict=True)
        ]

    def _values(self, row: InputRow, prediction: PredictionJson) -> list[Any]:
        value = prediction["value"] if isinstance(prediction["value"], dict) else {}
        found = {**prediction, **{column: value.get(name) for column, name in self._fields.items()}}
        return [*map(row.fields.get, self._names), *map(found.get, self.results)]


FORMATS = {".jsonl": JsonLines, ".ndjson": JsonLines, ".csv": Table, ".xlsx": Table}


def own_cells(fields: Mapping[str, Any], is_table: bool) -> dict[str, Any]:
    """The input's own columns, from a row of the output."""
    ours = {*JsonLines.results, CORRECTION} - ({"value"} if is_table else set())

    def is_ours(name: str) -> bool:
        return fold(name) in ours or (is_table and name.startswith("answer."))

    def own_name(name: str) -> str:
        return name.removeprefix("input_") if is_ours(name.removeprefix("input_")) else name

    return {own_name(name): value for name, value in fields.items() if not is_ours(name)}


def guarded(cell: str) -> str:
    """The cell of CSV with a `'` wherever a spreadsheet could see the start of a formula."""
    cell = re.sub(_BREAK + _INNER_FORMULA, "'", cell)
    return f"'{cell}" if _is_formula(cell) else cell


def unguarded(cell: str) -> str:
    cell = cell.removeprefix("'") if _is_formula(cell) else cell
    return re.sub(f"{_BREAK}'{_INNER_FORMULA}", "", cell)


def _is_formula(cell: str) -> bool:
    return bool(_FORMULA.match(cell) and not _NUMBER.fullmatch(cell.lstrip("'")))


def _stays_itself(value: Any) -> bool:
    is_number = isinstance(value, int | float) and not isinstance(value, TypedFloat | bool)
    return value is None or (is_number and len(repr(value)) <= MOST_DIGITS)


def _names(columns: list[str], results: tuple[str, ...]) -> dict[str, str]:
    """Each input column's name in the output, where `answer` becomes `input_answer`."""
    ours = set(map(fold, results))
    taken = {*map(fold, columns), *ours}
    names = {}
    for column in columns:
        name = column
        while fold(column) in ours and fold(name) in taken:
            name = f"input_{name}"
        names[column] = name
    return names


def _text(value: Any, origin: str) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else as_json(value, origin)


def _csv_line(cells: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(guarded, cells))
    return line.getvalue()


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # a reply can end in half an emoji
