"""The answer types. Each gives a JSON Schema, parses a value, writes it and compares two answers.

A new type subclasses `BaseType`, joins `AnswerType` below, and is named in `declared.KINDS`.
"""

import json
import math
import re
import unicodedata
from abc import abstractmethod
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import takewhile
from string import ascii_lowercase
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from induct_learn.core import schemas
from induct_learn.core.answers import json_values, matching, prose
from induct_learn.core.answers.json_values import NUMERAL, overlap
from induct_learn.core.answers.matching import label_key
from induct_learn.core.answers.parsing import (
    FINAL,
    NOTHING,
    PLACEHOLDER,
    REFUSAL,
    STOCK_REFUSAL,
    decode,
    json_text,
    label_text,
    parse_loose_json,
    unboxed,
    unwrap,
)
from induct_learn.core.answers.prose import Reading
from induct_learn.core.errors import InvalidAnswer, quote
from induct_learn.core.files.values import trimmed, with_input_names
from induct_learn.core.schemas import Schema

MOST_LABELS = 1000
FEW_LABELS = 30  # few enough to compare an answer with each


class BaseType(BaseModel):
    """What every answer type does."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    _python: Any = None  # the declared Python type, or for labels its members by label

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BaseType) and self.model_dump() == other.model_dump()

    def giving(self, python: Any) -> Self:
        """Make this newly built type give the values of a Python type."""
        self._python = python
        return self

    @abstractmethod
    def json_schema(self, question: str) -> Schema:
        """Return the schema of the value alone, fit to nest under a key."""

    @abstractmethod
    def parse(self, given: Any, question: str) -> Any:
        """Return the value that a JSON value or a text stands for, or raise InvalidAnswer."""

    def credit(self, given: str, expected: str, question: str) -> float:
        """Compare two answers. 1.0 is correct, and anything less is partial credit."""
        return float(self.shown(given, question) == self.shown(expected, question))

    def plain(self, value: Any) -> Any:
        """Turn a value into JSON data."""
        return value

    def text(self, value: Any) -> str:
        """Write a value as an answer."""
        return str(self.plain(value))

    def spelt(self, answer: str, question: str) -> str:
        """Rewrite an example's answer in this type's form, or raise InvalidAnswer."""
        return self.text(self.parse(answer, question))

    def shown(self, answer: str, question: str) -> Any:
        """Return the JSON value that a demonstration shows, or the text if it does not fit."""
        with suppress(InvalidAnswer, RecursionError):
            return self._stored(answer, question)
        return answer

    def _stored(self, answer: str, question: str) -> Any:
        """Read an answer that was written down, as JSON data."""
        return self.plain(self.parse(answer, question))

    def classes(self, answer: str) -> list[str]:
        """List what an example is a case of: its labels, its filled fields or its whole answer."""
        return [answer]

    def read_prose(self, text: str, question: str, bare: bool) -> Reading:
        """Find the answer in a finished reply that is not the JSON object that was asked for."""
        return prose.read_reply(text, question, bare=bare, finished=True)


class Text(BaseType):
    """Any text."""

    type: Literal["text"] = "text"
    exact: bool = False  # letter case, spacing and punctuation count
    any_order: bool = False  # it lists items, and their order does not count

    def json_schema(self, question: str) -> Schema:
        return {"type": "string"}

    def parse(self, given: Any, question: str) -> str:
        if given is None or not (text := label_text(given)).strip():
            raise InvalidAnswer("it gave no answer")
        refuses = STOCK_REFUSAL.fullmatch(text) and not REFUSAL.search(question)
        if refuses or PLACEHOLDER.fullmatch(text):
            raise _is_not(text, "an answer")
        return trimmed(text)

    def spelt(self, answer: str, question: str) -> str:
        return answer

    _stored = spelt

    def credit(self, given: str, expected: str, question: str) -> float:
        both = [unicodedata.normalize("NFC", text).strip() for text in (given, expected)]
        if self.any_order:
            key = str if self.exact else matching.fold
            return overlap(*(set(map(key, matching.split_list(text))) for text in both))
        if self.exact:
            return float(both[0] == both[1])
        accepted = {expected, prose.without_working(expected)}
        return float(any(matching.matches(given, text, question) for text in accepted))

    def read_prose(self, text: str, question: str, bare: bool) -> Reading:
        reading = super().read_prose(text, question, bare)
        lost_full_stop = self.exact and reading.answer == unwrap(text) == text[:-1]
        return Reading(text) if lost_full_stop else reading


class Number(BaseType):
    """A number."""

    type: Literal["number"] = "number"
    whole: bool = False

    def json_schema(self, question: str) -> Schema:
        return {"type": "integer" if self.whole else "number"}

    def parse(self, given: Any, question: str) -> int | float:
        said = json_text(value := unboxed(given))
        if isinstance(value, str) and matching.MAY_BE_THOUSANDS.fullmatch(said):
            raise _is_not(said, "a plain number: its point may mark thousands")
        number = self._stored(said, question)
        if self.whole and isinstance(number, float):
            raise _is_not(said, "a whole number")
        return float(number) if self._python is float else number

    def text(self, value: Any) -> str:
        return f"{Decimal(repr(value)):f}".removesuffix(".0")

    def spelt(self, answer: str, question: str) -> str:
        if not NUMERAL.fullmatch(answer):
            return super().spelt(answer, question)
        self.parse(Decimal(answer), question)
        return answer  # 2.50 stays as it was typed

    def _stored(self, answer: str, question: str) -> int | float:
        is_plain = NUMERAL.fullmatch(answer) and math.isfinite(float(answer))
        number = Fraction(answer) if is_plain else matching.read_number(answer, question)
        if number is None:
            raise _is_not(answer, "a plain number")
        return int(number) if number.denominator == 1 else float(number)


class Choice(BaseType):
    """One of the options that the question lists."""

    type: Literal["choice"] = "choice"
    form: Literal["(A)", "A", "(a)", "a", "(1)", "1", "text"] = "(A)"  # how an option is written

    def json_schema(self, question: str) -> Schema:
        options = matching.list_options(question)
        values = list(dict.fromkeys(self._written(label, options) for label in options))
        # A clip's options are spoken, so they cannot be listed.
        return {"type": "string", "enum": values} if values else {"type": "string"}

    def parse(self, given: Any, question: str) -> str:
        if given in self.json_schema(question).get("enum", ()):
            return str(given)
        options, said = matching.list_options(question), json_text(unboxed(given))
        if not options and self.form == "text" and given:
            return said
        any_label = map(str, range(100)) if "1" in self.form else ascii_lowercase
        known = options or dict.fromkeys(any_label, "")
        for form in (said, *matching.forms_of(said, question)):
            if form and (labels := matching.chosen(form, known)):
                return self._written(min(labels), options)
        raise _is_not(said, "one of the options")

    def _written(self, label: str, options: dict[str, str]) -> str:
        if self.form == "text":
            return options.get(label) or label
        letter = label if self.form.islower() else label.upper()
        return f"({letter})" if "(" in self.form else letter


class Listed(BaseType):
    """A closed list of labels, which `Label` and `Labels` share."""

    type: str
    labels: list[str] = Field(min_length=1, max_length=MOST_LABELS)
    descriptions: dict[str, str] = {}

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        for label, count in Counter(self.labels).items():
            if not label.strip():
                raise ValueError("a label is empty")
            if count > 1:
                raise ValueError(f'the label "{label}" is listed twice')
        if strays := self.descriptions.keys() - self.labels:
            raise ValueError(f'"{min(strays)}" has a description but is not among the labels')
        return self

    @cached_property
    def _by_key(self) -> dict[str, str]:
        # Labels that differ only in spelling, such as mW and MW, are found only as written.
        counts = Counter(map(label_key, self.labels))
        return {key: label for label in self.labels if counts[key := label_key(label)] == 1}

    def _value(self, label: str) -> Any:
        return self._python[label] if self._python else label  # a member of an Enum or a Literal

    def lookup(self, text: str) -> str | None:
        """Return the label that the text spells."""
        if text in self.labels or (text := unwrap(text)) in self.labels:
            return text
        return self._by_key.get(label_key(text))

    def classes(self, answer: str) -> list[str]:
        labels = self.shown(answer, "")
        return labels if isinstance(labels, list) else [labels]

    def read_prose(self, text: str, question: str, bare: bool) -> Reading:
        reading = super().read_prose(text, question, bare)
        # A label may read like a refusal, and a list of them like reasoning that just stops.
        if self.lookup(text) or (text and not reading.answer and not FINAL.search(text)):
            with suppress(InvalidAnswer):
                return Reading(self.spelt(text, question))
        return reading


class Label(Listed):
    """One label of a closed list."""

    type: Literal["label"] = "label"

    def json_schema(self, question: str) -> Schema:
        return {"type": "string", "enum": list(self.labels)}

    def parse(self, given: Any, question: str) -> Any:
        if isinstance(given, str) and (label := self.lookup(given)):
            return self._value(label)
        value = unboxed(given)
        said = label_text(value[0] if isinstance(value, list) and len(value) == 1 else value)
        if value is None or not (label := self.lookup(said) or self._meant(said, question)):
            raise _is_not(said, "one of the labels")
        return self._value(label)

    def plain(self, value: Any) -> str:
        return label_text(value)

    def read_prose(self, text: str, question: str, bare: bool) -> Reading:
        reading = super().read_prose(text, question, bare)
        # Small models close with `It can be filed as "billing"` and leave out the marker.
        for said in [reading.answer] if reading.answer else [prose.sentences(text)[-1], text]:
            if label := prose.quoted_label(said, question, self._mentioned):
                return Reading(label, reading.reasoning or text)
        return reading

    def _meant(self, said: str, question: str) -> str | None:
        """Return the label in a phrase, or before an explanation that names no other."""
        mentioned = self._mentioned(said)
        near = self.labels if len(self.labels) <= FEW_LABELS else mentioned
        meant = [label for label in near if matching.matches(said, label, question)]
        if len(meant) == 1:
            return meant[0]
        # The marker 答えは takes a closing です for its own.
        polite = self.lookup(f"{said}です")
        return polite or (None if mentioned[1:] else self.lookup(prose.without_explanation(said)))

    def _mentioned(self, text: str) -> list[str]:
        """List the labels in the text, apart from those inside a longer one."""
        text = label_key(text)
        keys = [key for key in self._by_key if key in text]
        return [self._by_key[key] for key in set(re.findall(_any_of(keys), text))]


class Labels(Listed):
    """Any set of labels from a closed list."""

    type: Literal["labels"] = "labels"

    def json_schema(self, question: str) -> Schema:
        return {"type": "array", "items": {"type": "string", "enum": list(self.labels)}}

    def parse(self, given: Any, question: str) -> list[Any]:
        if given is None:
            raise InvalidAnswer("null is not a list of labels")
        labels = set()
        for item in self.items(given):
            if not (label := self.lookup(item)):
                raise _is_not(item, "one of the labels")
            labels.add(label)
        return list(map(self._value, sorted(labels, key=self.labels.index)))

    def plain(self, value: Any) -> list[str]:
        return list(map(label_text, value))

    def text(self, value: Any) -> str:
        labels = self.plain(value)
        needs_brackets = self._needs_brackets if labels else self.lookup("none")
        return json_text(labels) if needs_brackets else ", ".join(labels) or "none"

    def credit(self, given: str, expected: str, question: str) -> float:
        both = map(self.items, (given, expected))
        return overlap(*({self.lookup(item) or label_key(item) for item in side} for side in both))

    def read_prose(self, text: str, question: str, bare: bool) -> Reading:
        said, reasoning = super().read_prose(text, question, bare)
        # A marker takes one line, and a list of labels may run on below it.
        below = text.rpartition(said)[2] if said else ""
        more = takewhile(lambda line: self.lookup(line.strip(" -*•,")), below.splitlines()[1:])
        return Reading(said and "\n".join([said, *more]), reasoning)

    def items(self, given: Any) -> list[str]:
        """Split a JSON value or a text into what it gives as labels, known or not."""
        value = [given] if given in self.labels else unboxed(given)
        if isinstance(value, list):
            items = list(map(label_text, value))
        elif self.lookup(text := json_text(value)):
            items = [text]
        else:
            items = matching.split_list(re.sub(r"(?s)^\[(.*)\]$", r"\1", text), self._separator)
        nothing = len(items) == 1 and label_key(items[0]) in NOTHING and not self.lookup(items[0])
        return [] if nothing else items

    @cached_property
    def _separator(self) -> str:
        # Splitting keeps what a group matches, so a label with a separator of its own stays whole.
        between = (
            rf"(?:{matching.SEPARATOR}| and |^)\s*(?:[-*•]|\d+[.)]) |{matching.SEPARATOR}| and "
        )
        compound = [label for label in self.labels if re.search(between, label)]
        return f"(?i)({_any_of(compound)})|{between}"

    @cached_property
    def _needs_brackets(self) -> bool:
        """Tell whether some label would not come back whole from a list with commas."""
        awkward = rf"{matching.SEPARATOR}|^\W|^\d+[.)] |\s\Z"
        return any(re.search(awkward, label) for label in self.labels)


class Json(BaseType):
    """An object or an array that fits a JSON Schema."""

    type: Literal["json"] = "json"
    schema_: Schema = Field(default={"type": "object"}, alias="schema")

    @model_validator(mode="after")
    def _check_schema(self) -> Self:
        try:
            with suppress(schemas.UnsafePattern):  # A stored prompt must open, to be mended.
                schemas.validator_of(self._source)
            schemas.inlined(self.schema_)
        except (TypeError, RecursionError) as error:
            raise ValueError(f"this is not a JSON Schema: {error}") from None
        return self

    @cached_property
    def expanded(self) -> Schema:
        """Return the schema with its references filled in. It is shared: do not change it."""
        return schemas.inlined(self.schema_)

    @cached_property
    def _source(self) -> str:
        return json.dumps(self.schema_)

    def json_schema(self, question: str) -> Schema:
        # Every request asks for this, so no call is made for an answer that cannot be checked.
        schemas.validator_of(self._source)
        return schemas.inlined(self.schema_)

    def spelt(self, answer: str, question: str) -> str:
        with suppress(schemas.UnsafePattern):
            return super().spelt(answer, question)
        return answer

    def parse(self, given: Any, question: str) -> Any:
        try:
            data = self._stored(given)
            json_values.validate(data, self._source)
        except RecursionError:
            raise InvalidAnswer("the JSON is too deep") from None
        fields = schemas.named_fields(self.expanded)
        if fields and isinstance(data, dict) and data and data.keys().isdisjoint(fields):
            raise InvalidAnswer(f"{quote(min(data))} is not one of the fields")
        return json_values.to_python(data, self._python) if self._python else data

    def plain(self, value: Any) -> Any:
        if not self._python:
            return value
        data = json_values.adapter_of(self._python).dump_python(
            value, mode="json", by_alias=True, round_trip=True, warnings=False
        )
        return with_input_names(data, value)

    def text(self, value: Any) -> str:
        return json.dumps(self.plain(value), ensure_ascii=False)

    def credit(self, given: str, expected: str, question: str) -> float:
        with suppress(InvalidAnswer, RecursionError):
            return json_values.agreement(self._stored(given), self._stored(expected), self.expanded)
        return float(given == expected)

    def classes(self, answer: str) -> list[str]:
        if isinstance(fields := parse_loose_json(answer), dict):
            return [name for name in fields if json_values.is_filled(fields[name])]
        return [answer]

    def _stored(self, answer: Any, question: str = "") -> Any:
        if isinstance(answer, str):
            if "string" in schemas.kinds(self.expanded):
                with suppress(InvalidAnswer):
                    answer = decode(answer) if re.match(r'["{\[]|null', answer) else answer
            elif answer.casefold() in NOTHING:
                answer = None
            else:
                answer = decode(unwrap(answer))
        return json_values.tidy(answer, self.expanded)


AnswerType = Annotated[Label | Labels | Json | Number | Choice | Text, Field(discriminator="type")]


def _any_of(phrases: list[str]) -> str:
    """Build a pattern for any of the phrases, as whole words and the longest first."""
    escaped = map(re.escape, sorted(phrases, key=len, reverse=True))
    return rf"(?<!\w)(?:{'|'.join(escaped) or '(?!)'})(?!\w)"


def _is_not(said: str, wanted: str) -> InvalidAnswer:
    return InvalidAnswer(f"{quote(said.strip())} is not {wanted}")
