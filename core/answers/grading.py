"""Grade a reply: find its answer, then compare that with the expected one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from induct_learn.core.answers.extraction import read_reply
from induct_learn.core.answers.markup import parse_json, strip_thinking, unwrap
from induct_learn.core.answers.matching import Matcher, matches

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
) -> Grade:
    """Grade `reply` against one expected answer, or against any of several.

    `question` lets an option's letter and its text stand for each other. `matcher`
    replaces the built-in comparison, and is called with the answer and an expected answer.
    """
    several = expected if isinstance(expected, Sequence) else [expected]
    accepted = [expected] if isinstance(expected, str) else [str(one) for one in several]
    answer = read_reply(reply, question).answer
    if answer is None:
        return Grade(None, "unanswered")
    whole = unwrap(strip_thinking(reply))
    for one in accepted:
        # An object with an "answer" key can be the answer itself and not just its envelope.
        is_object = isinstance(parse_json(one), dict) and isinstance(parse_json(whole), dict)
        for given in (whole, answer) if is_object and whole != answer else (answer,):
            if matcher(given, one) if matcher else matches(given, one, question):
                return Grade(given, "correct")
    return Grade(answer, "wrong")
