"""Turn a user's `answer=`, `labels=` or `schema=` into an answer type."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import Enum, EnumType
from typing import Any, Literal, get_args, get_origin

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from induct_learn.core.answers.parsing import label_text
from induct_learn.core.answers.types import (
    AnswerType,
    BaseType,
    Json,
    Label,
    Labels,
    Number,
    Text,
)
from induct_learn.core.errors import InductLearnError
from induct_learn.core.schemas import kinds

KINDS = ("label", "labels", "json", "number", "choice", "text")
ANSWER_TYPE: TypeAdapter[AnswerType] = TypeAdapter(AnswerType)

Declared = AnswerType | str | None
"""A whole type, the name of a kind that the examples will complete, or nothing."""


def declare(answer: Any = None, labels: Any = None, schema: Any = None) -> Declared:
    """Return what the three options declare, or raise if they cannot work."""
    if labels is not None and schema is not None:
        raise InductLearnError("Give `labels=` or `schema=`, not both.")
    option = "labels" if labels is not None else "schema" if schema is not None else "answer"
    try:
        declared = _from_answer(answer)
        if option == "answer":
            return Number() if declared == "number" else declared
        allowed = ["label", "labels"] if option == "labels" else ["json"]
        if declared and declared not in allowed:
            fitting = " or ".join(f'`answer="{kind}"`' for kind in allowed)
            raise InductLearnError(
                f"`{option}=` goes with {fitting}, and `answer=` says something else. "
                "Leave one out."
            )
        if option == "labels":
            return _from_labels(Labels if declared == "labels" else Label, labels)
        return _from_schema(schema) if isinstance(schema, Mapping) else _from_python(schema)
    except ValidationError as error:
        mistake = error.errors()[0]
        where = "".join(f"{name}: " for name in mistake["loc"] if name not in (*KINDS, "schema"))
        fault = mistake["msg"].removeprefix("Value error, ")
        raise InductLearnError(f"`{option}=` cannot be used: {where}{fault}.") from None


def _from_answer(answer: Any) -> Declared:
    declared: Declared = answer
    if isinstance(answer, str) and answer not in KINDS:
        raise InductLearnError(f'`answer=` is one of {", ".join(KINDS)}, and not "{answer}".')
    if isinstance(answer, str | BaseType | None):
        return declared
    if not isinstance(answer, Mapping):
        return _from_python(answer)
    # A mapping is a type as the prompt file writes it, or else a JSON Schema.
    kind = answer.get("type")
    if kind not in KINDS or (kind == "number" and answer.keys() - {"type", "whole"}):
        return _from_schema(answer)
    return ANSWER_TYPE.validate_python(answer)


def _from_labels(kind: type[Label | Labels], labels: Any) -> Label | Labels:
    if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        raise InductLearnError("`labels=` takes a list, or a mapping of label to description.")
    described = labels.items() if isinstance(labels, Mapping) else ()
    names = [label_text(label).strip() for label in labels]
    return kind(
        labels=sorted(names) if isinstance(labels, set | frozenset) else names,
        descriptions={label_text(label).strip(): text for label, text in described if text},
    )


def _from_schema(schema: Any) -> AnswerType:
    """Return a `json` type, unless the schema is only labels, a number or a text."""
    whole = Json(schema=schema)
    plain = whole.json_schema("")
    if not plain.keys() & {"type", "properties", "enum", "const", "anyOf", "oneOf", "allOf"}:
        raise InductLearnError(
            'The schema says nothing about the answer. A JSON Schema looks like {"type": '
            '"object", "properties": {"city": {"type": "string"}}}.'
        )
    rules, kind = plain.keys() - {"type", "title", "description"}, plain.get("type")
    if rules == {"enum"} and kinds(plain) == {"string"}:
        return Label(labels=plain["enum"])
    if rules or kind not in ("number", "integer", "string"):
        return whole
    return Text() if kind == "string" else Number(whole=kind == "integer")


def _from_python(python: Any) -> Declared:
    if python is str:
        return "text"
    if python is int or python is float:
        return Number(whole=python is int).giving(python)
    if python is bool:
        python = Literal[True, False]
    is_many = get_origin(python) in (list, set, frozenset) and get_args(python)
    item: Any = get_args(python)[0] if is_many else python
    if isinstance(item, EnumType) or get_origin(item) is Literal:
        members = get_args(item) or list(item)
        # A member's name is all that tells the model what a numbered one means.
        described = {
            member: isinstance(member, Enum) and not isinstance(member.value, str) and member.name
            for member in members
        }
        values = {label_text(member).strip(): member for member in members}
        return _from_labels(Labels if is_many else Label, described).giving(values)
    with suppress(PydanticUserError):
        if isinstance(python, type) or get_origin(python):
            return _from_pydantic(python)
    raise InductLearnError(
        f"{python!r:.80} is no answer type. Give `answer=` one of {', '.join(KINDS)}, a Literal, "
        "an Enum, a Pydantic model or a JSON Schema. A list of labels goes in `labels=`."
    )


def _from_pydantic(python: Any) -> Json:
    adapter = TypeAdapter(python)
    # These are the two ways to have Pydantic match with `re`, wherever they are nested.
    if re.search(r"'pattern': re\.compile|'regex_engine': 'python-re'", str(adapter.core_schema)):
        raise InductLearnError(
            "`answer=` has a pattern for Python's `re`, which one reply could stall. Give each "
            "`pattern` as a string, with no `regex_engine`, or check it in a validator."
        )
    answer = Json(schema=adapter.json_schema())
    answer.json_schema("")  # It refuses a pattern that cannot be run.
    return answer.giving(python)
