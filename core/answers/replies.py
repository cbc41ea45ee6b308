"""Read a model's reply as an answer of a known type."""

import json
import re
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple

from induct_learn.core.answers.extraction import read_reply
from induct_learn.core.answers.loose_json import FINAL, find
from induct_learn.core.answers.markup import (
    json_text,
    strip_thinking,
    unwrap,
)
from induct_learn.core.answers.reading import last_sentence, lead_up
from induct_learn.core.answers.types import (
    AnswerType,
    InvalidAnswer,
    Json,
    Label,
    Labels,
    Number,
    Text,
)
from induct_learn.core.answers.types.listed import Listed
from induct_learn.core.files.values import quote
from induct_learn.core.schemas import kinds

_ENVELOPE = re.compile(r"""\{\s*["']?(?:reasoning|answer)["']?\s*:""")
_KEYWORDS = "type properties required additionalProperties title description $schema $defs"
_AROUND_JSON = re.compile(r"```(?:json)?\s*\Z|</?(?:deduction|final_answer|answer)>")


class Read(NamedTuple):
    value: Any
    answer: str
    reasoning: str


def read(reply: str, answer: AnswerType, question: str, *, bare: bool, enveloped: bool) -> Read:
    """Raises InvalidAnswer where the reply holds no answer of the type.

    `enveloped` says that the prompt asked for `{"reasoning": ..., "answer": ...}`, and `bare`
    that it asked for no reasoning.
    """
    text = strip_thinking(reply)
    if isinstance(answer, Json):
        return _read_json(text, answer, question, bare, enveloped)
    found = find(text) if enveloped else None
    if found and _ENVELOPE.match(found.text) and not FINAL.search(found.after):
        return _opened(found.value(), answer, question, _lead_up(found.before))
    result = _read_prose(text, answer, question, bare)
    if isinstance(answer, Number) and not enveloped:  # these prompts give a number as it is spelt
        said = read_reply(text, question, bare=bare, finished=True).answer or ""
        return result._replace(answer=said) if re.fullmatch(r"[-+]?[\d.,]+", said) else result
    return result


def _as(answer: AnswerType, given: Any, question: str, reasoning: str) -> Read:
    value = answer.parse(given, question)
    return Read(value, answer.text(value), reasoning)


def _opened(data: dict[str, Any], answer: AnswerType, question: str, before: str) -> Read:
    if "answer" not in data:
        raise InvalidAnswer('the reply lacks the field "answer"')
    reasoning = strip_thinking(json_text(data.get("reasoning") or before))
    try:
        return _as(answer, data["answer"], question, reasoning)
    except InvalidAnswer:
        # The bare value looks like an envelope where it has a field of that name.
        if isinstance(answer, Json) and "answer" in answer.expanded.get("properties", ()):
            with suppress(InvalidAnswer):
                return _as(answer, data, question, before)
        raise


def _read_json(text: str, answer: Json, question: str, bare: bool, enveloped: bool) -> Read:
    allowed = kinds(answer.expanded)
    found = find(text, arrays="array" in allowed)
    if found is None:
        if allowed - {"object", "array"}:
            return _read_prose(text, answer, question, bare)
        raise _no_answer(text, "JSON answer")
    data, reasoning = found.value(), _lead_up(found.before)
    if enveloped and isinstance(data, dict) and ("answer" in data or data.keys() == {"reasoning"}):
        return _opened(data, answer, question, reasoning)
    if not enveloped and _is_a_schema(data):  # such a prompt's own schema allows any object
        raise InvalidAnswer("it gave a schema, and not the values")
    result = _as(answer, data, question, reasoning)
    with suppress(ValueError):
        if not enveloped and json.loads(found.text) == json.loads(result.answer):
            return result._replace(answer=found.text)  # format 1 keeps the model's spelling
    return result


def _is_a_schema(data: Any) -> bool:
    has_fields = isinstance(data, dict) and isinstance(data.get("properties"), dict)
    return data == {"type": "object"} or (has_fields and data.keys() <= set(_KEYWORDS.split()))


def _read_prose(text: str, answer: AnswerType, question: str, bare: bool) -> Read:
    if isinstance(answer, Listed) and answer.lookup(text):  # even "I cannot answer"
        return _as(answer, text, question, "")
    said, reasoning = read_reply(text, question, bare=bare, finished=True)
    if said is not None:
        if isinstance(answer, Labels):
            said = _with_later_lines(said, text, answer)
        elif isinstance(answer, Text) and answer.exact and said == unwrap(text) == text[:-1]:
            said = text  # Its full stop counts.
        in_a_sentence = isinstance(answer, Label) and answer.settled_on(said, question)
        return _as(answer, said, question, reasoning or (said if in_a_sentence else ""))
    if isinstance(answer, Label) and (label := answer.settled_on(last_sentence(text), question)):
        return _as(answer, label, question, reasoning)
    if isinstance(answer, Listed) and text and not FINAL.search(text):
        with suppress(InvalidAnswer):
            return _as(answer, text, question, "")
    raise _no_answer(text, "answer")


def _with_later_lines(said: str, text: str, answer: Labels) -> str:
    """A marker takes one line, and a list of labels may run on below it."""
    later = text.rpartition(said)[2].splitlines()[1:]
    listed = takewhile(lambda line: answer.lookup(line.strip(" -*•,")), later)
    return "\n".join([said, *listed])


def _lead_up(before: str) -> str:
    return lead_up(_AROUND_JSON.sub("", before)) if before else ""


def _no_answer(text: str, what: str) -> InvalidAnswer:
    return InvalidAnswer(f"it gave no {what}, only {quote(text)}" if text else "it gave no answer")
