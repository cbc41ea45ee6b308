"""An object or an array that fits a JSON Schema."""

import json
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator

from induct_learn.core.answers.json_values import adapter_of, agreement, tidy
from induct_learn.core.answers.loose_json import decode
from induct_learn.core.answers.markup import json_text, unwrap
from induct_learn.core.answers.reading import NOTHING, InvalidAnswer
from induct_learn.core.answers.types.base import Base
from induct_learn.core.answers.validation import UnsafePattern, validator_of
from induct_learn.core.files.values import quote, with_input_names
from induct_learn.core.schemas import Schema, inlined, kinds

MOST_REASONS = 3


class Json(Base):
    type: Literal["json"] = "json"
    schema_: Schema = Field(default={"type": "object"}, alias="schema")

    @field_validator("schema_")
    @classmethod
    def _is_a_schema(cls, schema: Schema) -> Schema:
        try:
            with suppress(UnsafePattern):  # A stored prompt that has one must open, to be mended.
                validator_of(json.dumps(schema))
            inlined(schema)
        except (TypeError, RecursionError) as error:
            raise ValueError(f"this is not a JSON Schema: {error}") from None
        return schema

    @cached_property
    def expanded(self) -> Schema:
        """The schema with its references filled in. It is shared, so it must not be changed."""
        return inlined(self.schema_)

    @cached_property
    def _source(self) -> str:
        return json.dumps(self.schema_)

    def json_schema(self, question: str) -> Schema:
        # Every request asks for this, so no call is made for an answer that cannot be checked.
        validator_of(self._source)
        return inlined(self.schema_)

    def spelt(self, answer_text: str, question: str) -> str:
        with suppress(UnsafePattern):
            return super().spelt(answer_text, question)
        return answer_text

    def parse(self, given: Any, question: str) -> Any:
        data = self._stored(given)
        try:
            faults = list(islice(validator_of(self._source).iter_errors(data), MOST_REASONS))
        except RecursionError:
            raise InvalidAnswer("the JSON is too deep") from None
        if faults:
            raise InvalidAnswer("; ".join(map(_reason, faults)))
        fields = self.expanded.get("properties")
        is_free = isinstance(self.expanded.get("additionalProperties"), dict)
        if fields and not is_free and isinstance(data, dict) and data.keys().isdisjoint(fields):
            for name in data:
                raise InvalidAnswer(f"{quote(name)} is not one of the fields")
        if self._python is None:
            return data
        try:
            return adapter_of(self._python).validate_json(json.dumps(data), by_name=True)
        except ValidationError as error:
            reasons = (_at(one["loc"], one["msg"]) for one in error.errors()[:MOST_REASONS])
            raise InvalidAnswer("; ".join(reasons)) from None
        except Exception as error:  # A validator that trips on one reply must not end a batch.
            raise InvalidAnswer(f"a validator failed with {error!r}") from error

    def plain(self, value: Any) -> Any:
        if self._python is None:
            return value
        data = adapter_of(self._python).dump_python(
            value, mode="json", by_alias=True, round_trip=True, warnings=False
        )
        return with_input_names(data, value)

    def text(self, value: Any) -> str:
        return json.dumps(self.plain(value), ensure_ascii=False)

    def credit(self, answer_text: str, expected_text: str, question: str) -> float:
        with suppress(InvalidAnswer, RecursionError):
            given, wanted = map(self._stored, (answer_text, expected_text))
            return agreement(given, wanted, self.expanded)
        return float(answer_text == expected_text)

    def _stored(self, given: Any, question: str = "") -> Any:
        if isinstance(given, str) and "string" in kinds(self.expanded):
            with suppress(InvalidAnswer):
                given = decode(given) if given.startswith(('"', "{", "[", "null")) else given
        elif isinstance(given, str) and given.casefold() in NOTHING:
            given = None
        elif isinstance(given, str):
            given = decode(unwrap(given) if given.lstrip().startswith("`") else given)
        try:
            return tidy(given, self.expanded)
        except RecursionError:
            raise InvalidAnswer("the JSON is too deep") from None


def _reason(fault: Any) -> str:
    from jsonschema.exceptions import best_match

    fault = best_match([fault])
    if fault.validator == "required":
        name = fault.message.removesuffix(" is a required property").strip("'\"")
        return _at([*fault.absolute_path, name], "it is missing")
    said = quote(json_text(fault.instance))
    message = fault.message.replace(repr(fault.instance), said, 1)
    return _at(fault.absolute_path, message if len(message) <= 200 else f"{message[:200]}...")


def _at(path: Iterable[str | int], fault: str) -> str:
    field = ".".join(map(str, path))
    return f'field "{field}": {fault}' if field else fault
