"""An input's row and its prediction as a line of JSON Lines or CSV."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

from induct_learn.core.files.columns import fold
from induct_learn.core.files.inputs import InputRow
from induct_learn.core.files.values import as_json
from induct_learn.core.prediction import Prediction

RESULT_COLUMNS = ("answer", "reasoning", "status", "error")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NEGATIVE_NUMBER = re.compile(r"-(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


class JsonLines:
    def __init__(self, columns: Iterable[str]) -> None:
        self._names = _names(list(columns))

    def header(self) -> bytes:
        return b""

    def line(self, row: InputRow, prediction: Prediction) -> bytes:
        fields = {self._names[name]: value for name, value in row.fields.items()}
        text = as_json(fields | _result(prediction), row.origin)
        # Some readers of JSON Lines break lines at these too.
        return _encoded(re.sub("[\x85\u2028\u2029]", lambda m: f"\\u{ord(m[0]):04x}", text) + "\n")


class Csv(JsonLines):
    def header(self) -> bytes:
        # Without the byte-order mark, Excel reads UTF-8 as the local code page.
        return _encoded("\ufeff" + _csv_line([*self._names.values(), *RESULT_COLUMNS]))

    def line(self, row: InputRow, prediction: Prediction) -> bytes:
        values = [*map(row.fields.get, self._names), *_result(prediction).values()]
        return _encoded(_csv_line(_cell(value, row.origin) for value in values))


FORMATS = {".jsonl": JsonLines, ".ndjson": JsonLines, ".csv": Csv}


def _names(columns: list[str]) -> dict[str, str]:
    """Each input column's name in the output, where `answer` becomes `input_answer`."""
    taken = {*map(fold, columns), *RESULT_COLUMNS}
    names = {}
    for column in columns:
        name = column
        while fold(column) in RESULT_COLUMNS and fold(name) in taken:
            name = f"input_{name}"
        names[column] = name
    return names


def _result(prediction: Prediction) -> dict[str, Any]:
    return {name: getattr(prediction, name) for name in RESULT_COLUMNS}


def _cell(value: Any, origin: str) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else as_json(value, origin)


def _csv_line(cells: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(
        f"'{cell}" if _FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell) else cell
        for cell in cells
    )
    return line.getvalue()


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # a reply can end in half an emoji
