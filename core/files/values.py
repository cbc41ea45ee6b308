"""Turning a cell, a JSON value or a Python value into the text that its author typed."""

import json
import math
import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import is_dataclass
from enum import Enum
from typing import Any

from pydantic import BaseModel, RootModel
from pydantic_core import to_jsonable_python

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files import limits
from induct_learn.core.media.kinds import Media

_dump = json.JSONEncoder(ensure_ascii=False).encode


class TypedFloat(float):
    """A JSON number that remembers its spelling, since 1.10 and 1.1 are different answers."""

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling


class UnclearNumber(str):
    """A cell such as `1,250` in a table split by `;`, where a comma is often the decimal mark.

    Only the answer's type can say whether such a cell is a number, so the reader just marks it.
    """


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def as_text(value: Any, origin: str) -> str:
    """Write a value as text, without its padding. A missing value gives ""."""
    if isinstance(value, UnclearNumber):
        return UnclearNumber(value.strip())
    if isinstance(value, Enum):
        value = value.value
    if is_blank(value):
        return ""
    text = value if isinstance(value, str) else as_json(value, origin)
    limits.ROW.check(len(text), origin)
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


def json_line(value: Any, origin: str = "") -> str:
    """Write JSON on one line, even for a reader that also breaks lines where Unicode does."""
    return re.sub(
        "[\x85\u2028\u2029]", lambda mark: json.dumps(mark[0])[1:-1], as_json(value, origin)
    )


def as_json(value: Any, origin: str, depth: int = 0) -> str:
    """Write a value as JSON, with each number spelled as it was typed."""
    if isinstance(value, TypedFloat):
        return value.spelling
    if isinstance(value, str | int | float | None):
        return _dump(value)
    limits.NESTING.check(depth, origin)
    if isinstance(value, Mapping):
        pairs = (f"{_dump(str(key))}: {as_json(value[key], origin, depth + 1)}" for key in value)
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(as_json(item, origin, depth + 1) for item in value) + "]"
    if isinstance(value, Media):
        raise InductLearnError(f'{origin} has media in place of text. Put it under "{value.kind}".')
    if isinstance(value, set | frozenset):
        plain = sorted(value, key=str)
    elif hasattr(value, "tolist"):
        plain = value.tolist()
    elif isinstance(value, BaseModel | Enum) or is_dataclass(value):
        plain = with_input_names(to_jsonable_python(value, by_alias=True, round_trip=True), value)
    elif isinstance(value, bytes) or value.__class__.__str__ is object.__str__:
        raise InductLearnError(
            f"{origin} holds a {type(value).__name__} object. "
            "Give text, a number, a list or a dict."
        )
    else:  # such as a date or a Decimal
        return _dump(str(value)) if depth else str(value)
    return as_json(plain, origin, depth + 1)


def with_input_names(data: Any, value: Any) -> Any:
    """Rename the keys of a value's dump to those that its models read, which their schema has.

    Pydantic dumps by `serialization_alias` and reads by `validation_alias`, and the two can differ.
    """
    value = value.root if isinstance(value, RootModel) else value
    if isinstance(data, list) and isinstance(value, Collection) and len(value) == len(data):
        return list(map(with_input_names, data, value))
    if not isinstance(data, dict):
        return data
    if isinstance(value, dict):
        return dict(zip(data, map(with_input_names, data.values(), value.values()), strict=False))
    renamed = {}
    for name, field in getattr(value, "__pydantic_fields__", {}).items():
        aliases = getattr(field.validation_alias, "choices", [field.validation_alias])
        read_as = next((alias for alias in aliases if isinstance(alias, str)), name)
        if (key := field.serialization_alias or name) in data:
            renamed[read_as] = with_input_names(data.pop(key), getattr(value, name))
    return renamed | data


def measure(value: Any, origin: str, depth: int = 0) -> int:
    """Estimate the memory that a value takes, and refuse one that is nested too deeply."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        limits.NESTING.check(depth, origin)
        return sum(measure(item, origin, depth + 1) for item in value)
    return 20 + len(value) if isinstance(value, str) else 20
