"""An input's row and its prediction as a line of JSON Lines or CSV."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

from induct_learn.core.answers.types import AnswerType
from induct_learn.core.files.columns import fold
from induct_learn.core.files.inputs import InputRow
from induct_learn.core.files.values import as_json
from induct_learn.core.prediction import PredictionJson

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
# A signed number, or a telephone number, calls no function and names no cell.
_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|\+\d[\d ()./-]{5,}\d", re.ASCII)


class JsonLines:
    results: tuple[str, ...] = ("answer", "value", "reasoning", "status", "error", "source")

    def __init__(self, columns: Iterable[str], answer: AnswerType) -> None:
        self._names = _names(list(columns), self.results)

    def header(self) -> bytes:
        return b""

    def line(self, row: InputRow, prediction: PredictionJson) -> bytes:
        fields = {self._names[name]: value for name, value in row.fields.items()}
        text = as_json({**fields, **prediction}, row.origin)
        # Some readers of JSON Lines break lines at these too.
        return _encoded(re.sub("[\x85\u2028\u2029]", lambda m: f"\\u{ord(m[0]):04x}", text) + "\n")


class Csv(JsonLines):
    def __init__(self, columns: Iterable[str], answer: AnswerType) -> None:
        schema = answer.json_schema("") if answer.type == "json" else {}
        self._fields = {f"answer.{name}": name for name in schema.get("properties", ())}
        self.results = ("answer", "reasoning", "status", "error", "source", *self._fields)
        super().__init__(columns, answer)

    def header(self) -> bytes:
        # Without the byte-order mark, Excel reads UTF-8 as the local code page.
        return _encoded("\ufeff" + _csv_line([*self._names.values(), *self.results]))

    def line(self, row: InputRow, prediction: PredictionJson) -> bytes:
        value = prediction["value"] if isinstance(prediction["value"], dict) else {}
        found = {**prediction, **{column: value.get(name) for column, name in self._fields.items()}}
        cells = [*map(row.fields.get, self._names), *map(found.get, self.results)]
        return _encoded(_csv_line(_cell(cell, row.origin) for cell in cells))


FORMATS = {".jsonl": JsonLines, ".ndjson": JsonLines, ".csv": Csv}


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


def _cell(value: Any, origin: str) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else as_json(value, origin)


def _csv_line(cells: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(
        f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
        for cell in cells
    )
    return line.getvalue()


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # a reply can end in half an emoji
