"""JSON and JSON Lines, as rows."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, TextIO

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files import limits
from induct_learn.core.files.chat import is_chat
from induct_learn.core.files.columns import Columns, fold
from induct_learn.core.files.rows import FieldRow
from induct_learn.core.files.values import TypedFloat, measure, quote

NOT_SPACE = re.compile(r"[^\s\ufeff]")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return fields


DECODER = json.JSONDecoder(
    object_pairs_hook=_object,
    parse_float=TypedFloat.parse,
    # Python and pandas write NaN for a missing value.
    parse_constant=lambda word: None if word == "NaN" else word,
)


def read_json(text: TextIO, name: str, columns: Columns) -> Iterator[FieldRow]:
    """The content decides between the two formats, as people give both either suffix."""
    by_line = _has_a_value_per_line(text)
    text.seek(0)
    for origin, item in _lines(text, name) if by_line else _document(text, name, columns):
        measure(item, origin)
        named = isinstance(item, dict)
        if isinstance(item, str):
            item = {"input": item}
        elif is_chat(item):
            item = {"messages": item}
        elif isinstance(item, list) and len(item) == 2:
            if all(isinstance(cell, str) and fold(cell) in columns.header_words for cell in item):
                continue
            item = {"input": item[0], "output": item[1]}
        if not isinstance(item, dict):
            raise InductLearnError(
                f'{origin} is not a row. Write it as {{"input": "...", "output": "..."}}.'
            )
        if any(value not in (None, "") for value in item.values()):
            yield FieldRow(origin, item, named)


def _has_a_value_per_line(text: TextIO) -> bool:
    first = _next_text(text, limits.ROW_CHARACTERS)
    try:
        json.loads(first)
    except (ValueError, RecursionError):
        return False
    return bool(_next_text(text, 1000))


def _next_text(text: TextIO, size: int) -> str:
    for _ in range(limits.EMPTY_ROWS_IN_A_RUN):
        line = text.readline(size)
        if not line or NOT_SPACE.search(line):
            return line.lstrip("\ufeff")
    return ""


def _lines(text: TextIO, name: str) -> Iterator[tuple[str, Any]]:
    number = last = 0
    while line := text.readline(limits.ROW_CHARACTERS + 1):
        number += 1
        if len(line) > limits.ROW_CHARACTERS:
            raise limits.row_too_long(f"{name}, line {number}")
        if not line.isspace():
            last = number
            yield from _values(line.rstrip(), name, number)
        elif number - last > limits.EMPTY_ROWS_IN_A_RUN:
            raise limits.too_many_empty_rows(name)


def _document(text: TextIO, name: str, columns: Columns) -> Iterator[tuple[str, Any]]:
    content = text.read(limits.JSON_CHARACTERS + 1)
    if len(content) > limits.JSON_CHARACTERS:
        raise InductLearnError(
            f"{name} is over the limit of {limits.JSON_CHARACTERS:,} characters for one JSON "
            "document. Save it as JSON Lines, with a complete row on every line."
        )
    values = list(_values(content, name, line=1))
    items = _items(values[0][1], name, columns) if len(values) == 1 else None
    if items is None:
        return iter(values)
    return ((f"{name}, item {number}", item) for number, item in enumerate(items, 1))


def _items(value: Any, name: str, columns: Columns) -> list[Any] | None:
    """The rows inside a file's only value, or None if that value is itself a row."""
    if isinstance(value, list) and not is_chat(value):
        return value
    if not isinstance(value, dict):
        return None
    lists = {key: v for key, v in value.items() if isinstance(v, list) and v and not is_chat(v)}
    tables = [key for key, items in lists.items() if isinstance(items[0], dict | list)]
    named = [key for key in value if fold(key) in columns.header_words]
    if len(lists) == 1 and named in ([], list(lists)) and (tables or len(value) == 1):
        return next(iter(lists.values()))
    if len(tables) == 1 and not named:
        return lists[tables[0]]
    by_column = all(
        key in lists or (isinstance(item, dict) and "0" in item) for key, item in value.items()
    )
    by_key = not named and all(isinstance(item, dict) for item in value.values())
    if value and (by_column or by_key or (tables and not named)):
        raise InductLearnError(
            f"{name} holds {', '.join(map(quote, list(value)[:5]))} in place of one list of rows. "
            'Save it as [{"input": "...", "output": "..."}, ...].'
        )
    return None


def _values(content: str, name: str, line: int) -> Iterator[tuple[str, Any]]:
    """Each JSON value in the text, with the line that it starts on."""
    start = end = 0
    while found := NOT_SPACE.search(content, end):
        line += content.count("\n", start, found.start())
        start, origin = found.start(), f"{name}, line {line}"
        try:
            value, end = DECODER.raw_decode(content, start)
        except json.JSONDecodeError as error:
            line += content.count("\n", start, error.pos)
            raise InductLearnError(
                f"{name}, line {line} is not valid JSON at column {error.colno} "
                f"({error.msg.removesuffix(' at')}). Check its quotes, commas and brackets."
            ) from None
        except KeyError as error:
            raise InductLearnError(
                f"{origin} starts a value with the key {quote(error.args[0])} twice. Keep one."
            ) from None
        except ValueError:
            raise InductLearnError(
                f"{origin} starts a value with a number too long to read. Put it in quotes."
            ) from None
        except RecursionError:
            raise limits.too_deep(origin) from None
        yield origin, value
