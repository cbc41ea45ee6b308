"""A cell or a JSON value as the text that its author typed."""

import json
import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import is_dataclass
from enum import Enum
from typing import Any, Self

from pydantic import BaseModel, RootModel
from pydantic_core import to_jsonable_python

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files import limits
from induct_learn.core.media.base import Media


class TypedFloat(float):
    """A JSON number that remembers its spelling, since 1.10 and 1.1 are different answers."""

    __slots__ = ("spelling",)
    spelling: str

    @classmethod
    def parse(cls, spelling: str) -> Self | str:
        number = cls(spelling)
        number.spelling = spelling
        # 1e999 would be written back as Infinity, which is not JSON.
        return number if math.isfinite(number) else spelling


class UnclearNumber(str):
    """A cell such as `1,250` in a table split by `;`, where a comma is often the decimal mark."""


def mark_unclear_numbers(cells: list[str], delimiter: str) -> list[str]:
    """Only the answer's type can say whether such a cell is a number, so it is just marked."""
    unclear = r"\D{0,9}[1-9]\d?\d?[.,]\d{3}\D{0,20}"
    return [UnclearNumber(c) if delimiter == ";" and re.fullmatch(unclear, c) else c for c in cells]


def as_text(value: Any, origin: str) -> str:
    """The value without its padding; "" for one that is missing."""
    if isinstance(value, UnclearNumber):
        return UnclearNumber(value.strip())
    if isinstance(value, Enum):
        value = value.value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    text = value if isinstance(value, str) else _spell(value, origin, depth=0)
    if len(text) > limits.ROW_CHARACTERS:
        raise limits.row_too_long(origin)
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InductLearnError(
            f"{origin} holds half of a character, such as an emoji cut in two. Delete it."
        ) from None
    # Some systems save an accent apart from its letter.
    return trimmed(unicodedata.normalize("NFC", text))


def trimmed(text: str) -> str:
    """Strip the padding, but not a first line's indent, which counts in code or a drawing."""
    return text.lstrip("\n").rstrip() if "\n" in text.strip() else text.strip()


def as_json(value: Any, origin: str) -> str:
    """The value as JSON, with each number spelled as it was typed."""
    return _spell(value, origin, depth=0)


def _spell(value: Any, origin: str, depth: int) -> str:
    if depth > limits.NESTING:
        raise limits.too_deep(origin)
    if isinstance(value, TypedFloat):
        return value.spelling
    if isinstance(value, Mapping):
        pairs = (
            f"{_dump(str(key))}: {_spell(item, origin, depth + 1)}" for key, item in value.items()
        )
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(_spell(item, origin, depth + 1) for item in value) + "]"
    if value is None or isinstance(value, str | int | float):
        return _dump(value)
    if isinstance(value, set | frozenset):
        return _spell(sorted(value, key=str), origin, depth + 1)
    if hasattr(value, "tolist"):
        return _spell(value.tolist(), origin, depth + 1)
    if isinstance(value, Media):
        raise InductLearnError(f'{origin} has media in place of text. Put it under "{value.kind}".')
    if isinstance(value, BaseModel | Enum) or is_dataclass(value):
        data = to_jsonable_python(value, by_alias=True, round_trip=True)
        return _spell(with_input_names(data, value), origin, depth + 1)
    if isinstance(value, bytes) or _has_no_text(value):
        raise InductLearnError(
            f"{origin} holds a {type(value).__name__} object. "
            "Give text, a number, a list or a dict."
        )
    return _dump(str(value)) if depth else str(value)


def with_input_names(data: Any, value: Any) -> Any:
    """Rename the keys of a value's dump to those that its models read, which their schema has.

    Pydantic dumps by `serialization_alias` and reads by `validation_alias`, and the two can differ.
    """
    value = value.root if isinstance(value, RootModel) else value
    if isinstance(data, dict) and (fields := getattr(value, "__pydantic_fields__", None)):
        renamed = {}
        for name, field in fields.items():
            aliases = getattr(field.validation_alias, "choices", [field.validation_alias])
            read_as = next((alias for alias in aliases if isinstance(alias, str)), name)
            if (key := field.serialization_alias or name) in data:
                renamed[read_as] = with_input_names(data.pop(key), getattr(value, name))
        return renamed | data
    if isinstance(data, dict) and isinstance(value, dict):
        return dict(zip(data, map(with_input_names, data.values(), value.values()), strict=False))
    if isinstance(data, list) and isinstance(value, Collection) and len(value) == len(data):
        return list(map(with_input_names, data, value))
    return data


def _has_no_text(value: object) -> bool:
    return not any("__str__" in vars(kind) for kind in type(value).__mro__[:-1])


def _dump(value: str | float | None) -> str:
    return json.dumps(value, ensure_ascii=False)


def quote(text: str) -> str:
    """The text as a message shows it: in quotes, on one line, and short."""
    return _dump(text if len(text) <= 60 else text[:57] + "...")


def listed(names: Sequence[str], word: str) -> str:
    """Such as `"a", "b" or "c"`."""
    shown = [quote(name) for name in names[:12]]
    if len(names) > 12:
        shown.append(f"{len(names) - 12} more")
    return f"{', '.join(shown[:-1])} {word} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def measure(item: Any, origin: str) -> int:
    """About how much memory the item takes. Refuses one that is nested too deeply."""
    level, size = [item], 0
    for _ in range(limits.NESTING + 1):
        size += sum(20 + (len(value) if isinstance(value, str) else 0) for value in level)
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
        if not level:
            return size
    raise limits.too_deep(origin)
