"""A closed list of labels, and finding the one that a text spells."""

import re
import unicodedata
from collections import Counter
from enum import Enum
from functools import cached_property
from typing import Any, Self, get_args

from pydantic import Field, model_validator

from induct_learn.core.answers.loose_json import container
from induct_learn.core.answers.markup import json_text, unwrap
from induct_learn.core.answers.types.base import Base

MOST_LABELS = 1000

_ASIDE = re.compile(r"reason|expla|thought|rational|justif|confiden", re.I)


class Listed(Base):
    type: str
    labels: list[str] = Field(min_length=1, max_length=MOST_LABELS)
    descriptions: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_a_list_of_labels(self) -> Self:
        counts = Counter(self.labels)
        if not all(map(str.strip, counts)):
            raise ValueError("a label is empty")
        if twice := [label for label, count in counts.items() if count > 1]:
            raise ValueError(f'the label "{twice[0]}" is listed twice')
        if strays := [label for label in self.descriptions if label not in counts]:
            raise ValueError(f'"{strays[0]}" has a description but is not among the labels')
        return self

    @cached_property
    def _by_key(self) -> dict[str, str]:
        """Labels that differ only in spelling, such as mW and MW, are found only as written."""
        counts = Counter(map(label_key, self.labels))
        return {key: label for label in self.labels if counts[key := label_key(label)] == 1}

    @cached_property
    def _values(self) -> dict[str, Any]:
        return {label_text(member): member for member in members(self._python)}

    def lookup(self, text: str) -> str | None:
        if text in self.labels:
            return text
        bare = unwrap(text)
        return bare if bare in self.labels else self._by_key.get(label_key(bare))


def label_key(text: str) -> str:
    """What the spellings of one label share: `Card arrival.` is `card_arrival`."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(re.sub(r"(?<=\w)[_-](?=[^\W\d])", " ", text).split()).rstrip(".。") or text


def label_text(value: Any) -> str:
    value = value.value if isinstance(value, Enum) else value
    return value if isinstance(value, str) else json_text(value)


def members(python: Any) -> list[Any]:
    """The values of an Enum or a Literal."""
    is_enum = isinstance(python, type) and issubclass(python, Enum)
    return list(python if is_enum else get_args(python))


def unboxed(given: Any) -> Any:
    """The value inside `{"label": ...}` or `<answer>...</answer>`, or that a JSON text holds."""
    if isinstance(given, str):
        if tagged := re.fullmatch(r"\s*<(\w+)>([^<]*)</\1>\s*", given):
            given = tagged[2]
        if (data := container(unwrap(given))) is not None:
            given = data
    if isinstance(given, dict):
        values = [one for name, one in given.items() if not _ASIDE.search(name)]
        return values[0] if len(values) == 1 else given
    return given
