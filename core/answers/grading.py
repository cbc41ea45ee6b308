"""Read a model's reply as an answer of a known type, and grade it against the expected one."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from induct_learn.core.answers.conform import conform, settle
from induct_learn.core.answers.declared import declare
from induct_learn.core.answers.parsing import (
    FINAL,
    JsonSpan,
    find_json,
    json_text,
    parse_json,
    strip_thinking,
    unwrap,
)
from induct_learn.core.answers.prose import lead_up, read_reply
from induct_learn.core.answers.types import AnswerType, Json, Labels, Text
from induct_learn.core.errors import InductLearnError, InvalidAnswer, quote
from induct_learn.core.example import Example
from induct_learn.core.files.values import as_text
from induct_learn.core.schemas import kinds

ORIGIN = "The expected answer"

_ENVELOPE = r"""\{\s*["']?(?:reasoning|answer)["']?\s*:"""
_BEFORE_JSON = r"```(?:json)?\s*\Z|</?(?:deduction|final_answer|answer)>"
_SCHEMA_KEYWORDS = "type properties required additionalProperties title description $schema $defs"

Verdict = Literal["correct", "wrong", "unanswered", "failed"]  # the last: no reply to grade


class Read(NamedTuple):
    """A reply's answer as a value and as text, and its reasoning."""

    value: Any
    answer: str
    reasoning: str


@dataclass(frozen=True)
class Grade:
    """The answer found in a reply, or None, and how it compares."""

    answer: str | None
    verdict: Verdict


def read(reply: str, answer: AnswerType, question: str, *, bare: bool, enveloped: bool) -> Read:
    """Read a reply as an answer of the type, or raise InvalidAnswer.

    `enveloped` says that the prompt asked for `{"reasoning": ..., "answer": ...}`, which format 1
    did not, and `bare` that it asked for no reasoning.
    """
    text = strip_thinking(reply)
    allowed = kinds(answer.expanded) if isinstance(answer, Json) else set()
    if span := find_json(text, arrays="array" in allowed):
        is_envelope = re.match(_ENVELOPE, span.text) and not FINAL.search(span.after)
        if allowed or (enveloped and is_envelope):
            return _read_json(span, answer, question, enveloped)
    said, reasoning = answer.read_prose(text, question, bare)
    if said is None or (allowed and allowed <= {"object", "array"}):
        wanted = "JSON answer" if allowed else "answer"
        raise InvalidAnswer(
            f"it gave no {wanted}, only {quote(text)}" if text else "it gave no answer"
        )
    result = _parsed(said, answer, question, reasoning)
    keeps_spelling = (
        not enveloped and answer.type == "number" and re.fullmatch(r"[-+]?[\d.,]+", said)
    )
    return result._replace(answer=said) if keeps_spelling else result


def _parsed(given: Any, answer: AnswerType, question: str, reasoning: str) -> Read:
    value = answer.parse(given, question)
    return Read(value, answer.text(value), reasoning)


def _read_json(span: JsonSpan, answer: AnswerType, question: str, enveloped: bool) -> Read:
    """Read the envelope, or a `json` answer that comes without one."""
    data, before = span.value(), span.before and lead_up(re.sub(_BEFORE_JSON, "", span.before))
    fields = data if isinstance(data, dict) else {}
    if not enveloped:
        # The schema of a format-1 prompt allows any object, and so would allow itself.
        only_keywords = fields.keys() <= set(_SCHEMA_KEYWORDS.split())
        if data == {"type": "object"} or (
            only_keywords and isinstance(fields.get("properties"), dict)
        ):
            raise InvalidAnswer("it gave a schema, and not the values")
        result = _parsed(data, answer, question, before)
        with suppress(ValueError):
            if json.loads(span.text) == json.loads(result.answer):
                return result._replace(answer=span.text)  # format 1 keeps the model's spelling
        return result
    if "answer" in fields:
        reasoning = strip_thinking(json_text(fields.get("reasoning") or before))
        try:
            return _parsed(fields["answer"], answer, question, reasoning)
        except InvalidAnswer:
            # The bare value looks like an envelope where it has a field of that name.
            if "answer" not in answer.json_schema(question).get("properties", ()):
                raise
    elif answer.type != "json" or fields.keys() == {"reasoning"}:
        raise InvalidAnswer('the reply lacks the field "answer"')
    return _parsed(data, answer, question, before)


def grade(
    reply: str,
    expected: str | float | Sequence[str | float],
    question: str = "",
    *,
    matcher: Callable[[str, str], bool] | None = None,
    answer: Any = None,
) -> Grade:
    """Grade `reply` against one expected answer, or against any of several.

    `question` lets an option's letter and its text stand for each other. `matcher`
    replaces the built-in comparison, and is called with the answer and an expected answer.
    `answer` is an answer type, given as to `learn`, by which the reply is read and compared.
    """
    kind = declare(answer)
    is_several = isinstance(expected, list | tuple) and not isinstance(kind, Labels)
    several: Any = expected if is_several else [expected]
    accepted = [as_text(value, ORIGIN) for value in several]
    if kind is None:
        kind, given = Text(), read_reply(reply, question).answer
        # An object with an "answer" key is no envelope if the expected one has the same keys.
        whole = unwrap(strip_thinking(reply))
        if given and _keys(whole) and _keys(whole) in map(_keys, accepted):
            given = whole
    else:
        examples = [Example(question, text, origin=ORIGIN) for text in accepted]
        # One expected answer shows neither a list of labels nor a schema.
        if kind in ("label", "labels"):
            raise InductLearnError("`answer=` needs the labels here: give a Literal or an Enum.")
        if kind == "json":
            kind = Json(schema={"type": ["object", "array"]})
        elif isinstance(kind, str):
            kind = settle(examples, kind)[0]
        accepted = [text for e in conform(examples, kind) for text in e.accepted]
        try:
            given = read(reply, kind, question, bare=False, enveloped=True).answer
        except InvalidAnswer:
            given = None
    if given is None:
        return Grade(None, "unanswered")
    is_correct = any(
        matcher(given, text) if matcher else kind.credit(given, text, question) == 1
        for text in accepted
    )
    return Grade(given, "correct" if is_correct else "wrong")


def _keys(text: str) -> object:
    return isinstance(data := parse_json(text), dict) and data.keys()
