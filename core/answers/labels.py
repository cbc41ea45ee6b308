"""Reading an answer as one of a task's known labels, without knowing which is expected."""

import re
from collections.abc import Sequence

from induct_learn.core.answers.matching import matches
from induct_learn.core.answers.reading import HEDGE, REFUSAL, RETRACTION, Reading, last_sentence

_SETS_ASIDE = re.compile(
    r"\b(?:than|instead|unlike|unlikely|but|never|cannot|maybe|perhaps|might|whether|wrong"
    r"|incorrect|except|beyond|outside|rules? out|ruled out|opposite)\b|\?",
    re.I,
)
_SETTLES_ON = r"(?:^|\b(?:is|are|be|as|under|to)(?: the)?:? )[\"“]{}[.,]?[\"”]"


def as_label(reading: Reading, labels: Sequence[str], question: str) -> Reading:
    """The reading with its answer spelt as the label that it means, if it means exactly one."""
    answer, reasoning = reading
    if not labels or answer in labels:
        return reading
    meant = [label for label in labels if answer and matches(answer, label, question)]
    if len(meant) == 1:
        return Reading(meant[0], reasoning)
    if label := _settled_on(answer or last_sentence(reasoning), labels, question):
        return Reading(label, reasoning or answer or "")
    return reading


def _settled_on(sentence: str, labels: Sequence[str], question: str) -> str | None:
    """Small models close with `It can be filed as "billing"` and leave out the marker."""
    said = sentence.replace(question.rstrip(".?!"), "")
    said = re.split(r'(?<=["”]),? (?:since|because|as) ', said)[0]  # its reason may hedge freely
    named = [one for one in labels if re.search(rf"(?<!\w){re.escape(one)}(?!\w)", said, re.I)]
    if len(named) != 1 or named[0].casefold() in question.casefold():
        return None
    rest, quoted = re.subn(_SETTLES_ON.format(re.escape(named[0])), "", said, flags=re.I)
    doubted = any(sign.search(rest) for sign in (HEDGE, RETRACTION, REFUSAL, _SETS_ASIDE))
    return named[0] if quoted and not doubted else None
