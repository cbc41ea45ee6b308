"""Grade a reply: find its answer, then compare that with the expected one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from induct_learn.core.answers.declared import declare
from induct_learn.core.answers.extraction import read_reply
from induct_learn.core.answers.inference import conform, settle
from induct_learn.core.answers.markup import parse_json, strip_thinking, unwrap
from induct_learn.core.answers.matching import Matcher
from induct_learn.core.answers.replies import read
from induct_learn.core.answers.types import AnswerType, InvalidAnswer, Json, Labels, Text
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.files.values import as_text

ORIGIN = "The expected answer"

Verdict = Literal["correct", "wrong", "unanswered", "failed"]  # the last: no reply to grade


@dataclass(frozen=True)
class Grade:
    """The answer found in a reply, or None, and how it compares."""

    answer: str | None
    verdict: Verdict


def grade(
    reply: str,
    expected: str | float | Sequence[str | float],
    question: str = "",
    *,
    matcher: Matcher | None = None,
    answer: Any = None,
) -> Grade:
    """Grade `reply` against one expected answer, or against any of several.

    `question` lets an option's letter and its text stand for each other. `matcher`
    replaces the built-in comparison, and is called with the answer and an expected answer.
    `answer` is an answer type, given as to `learn`, by which the reply is read and compared.
    """
    several = expected if isinstance(expected, Sequence) else [expected]
    accepted = (
        [expected] if isinstance(expected, str) else [as_text(one, ORIGIN) for one in several]
    )
    kind: AnswerType = Text()
    if (declared := declare(answer)) is None:
        candidates = _untyped(reply, question, accepted)
    else:
        if isinstance(declared, Labels):
            accepted = [as_text(expected, ORIGIN)]  # the list is the set
        examples = [Example(question, one, origin=ORIGIN) for one in accepted]
        kind = _completed(declared, examples) if isinstance(declared, str) else declared
        examples = conform(examples, kind)
        accepted = [text for one in examples for text in (one.output or "", *one.also_accepted)]
        try:
            candidates = [read(reply, kind, question, bare=False, enveloped=True).answer]
        except InvalidAnswer:
            candidates = []
    for given in candidates:
        for one in accepted:
            if matcher(given, one) if matcher else kind.credit(given, one, question) == 1:
                return Grade(given, "correct")
    return Grade(candidates[-1], "wrong") if candidates else Grade(None, "unanswered")


def _completed(name: str, expected: list[Example]) -> AnswerType:
    """One expected answer shows neither a list of labels nor a schema."""
    if name in ("label", "labels"):
        raise InductLearnError("`answer=` needs the labels here: give a Literal or an Enum.")
    return (
        Json(schema={"type": ["object", "array"]}) if name == "json" else settle(expected, name)[0]
    )


def _untyped(reply: str, question: str, accepted: list[str]) -> list[str]:
    if (answer := read_reply(reply, question).answer) is None:
        return []
    # An object with an "answer" key can be the answer itself and not just its envelope.
    whole = unwrap(strip_thinking(reply))
    wants_object = any(isinstance(parse_json(one), dict) for one in accepted)
    is_object = wants_object and whole != answer and isinstance(parse_json(whole), dict)
    return [whole, answer] if is_object else [answer]
