"""The answer type that a user declares, in any of the ways to say it."""

import re
from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any, Literal, get_args, get_origin

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from induct_learn.core.answers.types import AnswerType, Choice, Json, Label, Labels, Number, Text
from induct_learn.core.answers.types.listed import label_text, members
from induct_learn.core.errors import InductLearnError
from induct_learn.core.schemas import kinds

KINDS = ("label", "labels", "json", "number", "choice", "text")

Declared = AnswerType | str | None
"""A whole type, the name of a kind that the examples will complete, or nothing."""

ANSWER_TYPE: TypeAdapter[AnswerType] = TypeAdapter(AnswerType)
_ANNOTATIONS = {"type", "title", "description", "$schema"}


def declare(answer: Any = None, labels: Any = None, schema: Any = None) -> Declared:
    if labels is not None and schema is not None:
        raise InductLearnError("Give `labels=` or `schema=`, not both.")
    setting = "labels" if labels is not None else "schema" if schema is not None else "answer"
    try:
        declared = _from_answer(answer)
        if labels is not None:
            _refuse_other_than(("label", "labels"), declared, setting)
            return _from_labels(Labels if declared == "labels" else Label, labels)
        if schema is not None:
            _refuse_other_than(("json",), declared, setting)
            return _from_schema(schema) if isinstance(schema, Mapping) else _from_python(schema)
    except ValidationError as error:
        mistake = error.errors()[0]
        where = "".join(f"{name}: " for name in mistake["loc"] if name not in (*KINDS, "schema"))
        fault = mistake["msg"].removeprefix("Value error, ")
        raise InductLearnError(f"`{setting}=` cannot be used: {where}{fault}.") from None
    return Number() if declared == "number" else declared


def _refuse_other_than(allowed: tuple[str, ...], declared: Declared, setting: str) -> None:
    if declared is not None and declared not in allowed:
        fitting = " or ".join(f'`answer="{kind}"`' for kind in allowed)
        raise InductLearnError(
            f"`{setting}=` goes with {fitting}, and `answer=` says something else. Leave one out."
        )


def _from_answer(answer: Any) -> Declared:
    if answer is None or isinstance(answer, Label | Labels | Json | Number | Choice | Text):
        return answer
    if isinstance(answer, str):
        if answer not in KINDS:
            raise InductLearnError(f'`answer=` is one of {", ".join(KINDS)}, and not "{answer}".')
        return answer
    if not isinstance(answer, Mapping):
        return _from_python(answer)
    kind = answer.get("type")
    if kind not in KINDS or (kind == "number" and answer.keys() - Number.model_fields.keys()):
        return _from_schema(answer)
    needs_labels = kind in ("label", "labels") and len(answer) == 1
    return str(kind) if needs_labels else ANSWER_TYPE.validate_python(answer)


def _from_labels(kind: type[Label | Labels], labels: Any) -> Label | Labels:
    if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        raise InductLearnError("`labels=` takes a list, or a mapping of label to description.")
    described = labels.items() if isinstance(labels, Mapping) else ()
    names = [label_text(label).strip() for label in labels]
    return kind(
        labels=sorted(names) if isinstance(labels, set | frozenset) else names,
        descriptions={label_text(label).strip(): text for label, text in described if text},
    )


def _from_schema(schema: Mapping[str, Any]) -> AnswerType:
    whole = Json(schema=dict(schema))
    plain = whole.json_schema("")
    if not plain.keys() & {"type", "properties", "enum", "const", "anyOf", "oneOf", "allOf"}:
        raise InductLearnError(
            'The schema says nothing about the answer. A JSON Schema looks like {"type": '
            '"object", "properties": {"city": {"type": "string"}}}.'
        )
    rules = plain.keys() - _ANNOTATIONS
    if rules == {"enum"} and kinds(plain) == {"string"}:
        return Label(labels=plain["enum"])
    if not rules and plain.get("type") in ("number", "integer"):
        return Number(whole=plain["type"] == "integer")
    return Text() if not rules and plain.get("type") == "string" else whole


def _from_python(python: Any) -> Declared:
    if python is str:
        return "text"
    if python is int or python is float:
        return Number(whole=python is int).giving(python)
    if python is bool:
        python = Literal[True, False]
    if _is_closed(python):
        return _from_members(Label, python)
    inner = get_args(python)
    if get_origin(python) in (list, set, frozenset) and inner and _is_closed(inner[0]):
        return _from_members(Labels, inner[0])
    try:
        if isinstance(python, type) or get_origin(python):
            return _from_pydantic(python)
    except PydanticUserError:
        pass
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


def _is_closed(python: Any) -> bool:
    return get_origin(python) is Literal or (isinstance(python, type) and issubclass(python, Enum))


def _from_members(kind: type[Label | Labels], python: Any) -> Label | Labels:
    # A member's name is all that tells the model what a numbered one means.
    described = {
        one: one.name if isinstance(one, Enum) and not isinstance(one.value, str) else ""
        for one in members(python)
    }
    return _from_labels(kind, described).giving(python)
