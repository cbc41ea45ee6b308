"""What can be told of an answer at no further call. Calibration turns it into a confidence."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from induct_learn.core.answers.answer_set import classes
from induct_learn.core.answers.markup import parse_json
from induct_learn.core.answers.types import AnswerType
from induct_learn.core.bank.spelling import WORD
from induct_learn.core.example import Example
from induct_learn.prompts.classifier import Guess, support

MOST_MISPLACED = 3


class Evidence(NamedTuple):
    """The examples nearest to a question, each with its say in the answer."""

    examples: Sequence[Example]
    weights: Sequence[float]
    nearness: float  # of the nearest
    guess: Guess | None = None  # of the classifier, where it was asked


class Reader:
    def __init__(self, answer: AnswerType) -> None:
        self._answer = answer
        self._classes = lru_cache(maxsize=4096)(lambda text: classes(answer, text))

    def signals(self, question: str, answer: str, evidence: Evidence | None) -> dict[str, float]:
        found = {}
        if evidence:
            found = {"dispute": self._dispute(answer, evidence), "nearness": evidence.nearness}
        if self._answer.type == "json":
            guess = evidence.guess if evidence else None
            agrees = guess and self._answer.credit(answer, guess.answer, question) == 1
            found["lead"] = min(guess.lead, 1) * (1 if agrees else -1) if guess else 0
            found |= _of_extraction(question, answer, evidence.examples if evidence else ())
        return found

    def _dispute(self, answer: str, evidence: Evidence) -> float:
        """How far its labels, or the fields that it fills, are from those of the neighbours."""
        given = self._classes(answer)
        theirs = (self._classes(one.answer) for one in evidence.examples)
        says = dict.fromkeys(given, 0.0) | support(theirs, evidence.weights)
        return sum(((name in given) - min(max(say, 0), 1)) ** 2 for name, say in says.items())


def _of_extraction(question: str, answer: str, near: Sequence[Example]) -> dict[str, float]:
    """Whether the values occur in the input, and each word went where the examples put it."""
    own, others = _extraction(question, answer), [_extraction(e.input, e.answer) for e in near]
    copied = Counter(field for one in others for field in one.copied)
    copied.subtract(field for one in others for field in one.written)
    misplaced = 0.0
    for word, field in own.fields.items():
        usual = [one.fields[word] for one in others if word in one.fields]
        misplaced += (len(usual) - usual.count(field)) / (len(usual) + 1)
    return {
        "invented_values": float(any(copied[field] >= 0 for field in own.written)),
        "misplaced_words": min(misplaced, MOST_MISPLACED),
    }


class _Extraction(NamedTuple):
    fields: dict[str, str]  # for each word of the input, the field that took it, or ""
    copied: list[str]  # the fields whose value is in the input
    written: list[str]  # the others


@lru_cache(maxsize=4096)
def _extraction(question: str, answer: str) -> _Extraction:
    words = _words(question)
    found, text = _Extraction(dict.fromkeys(words, ""), [], []), f" {' '.join(words)} "
    for field, value in _leaves(parse_json(answer), ""):
        taken = _words(str(value))
        if taken and f" {' '.join(taken)} " in text:
            found.fields.update(dict.fromkeys(taken, field))
            found.copied.append(field)
        elif taken:
            found.written.append(field)
    return found


def _words(text: str) -> list[str]:
    return [word for word in WORD.findall(text.casefold()) if word[0].isalnum()]


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, f"{path}.{name}")
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, f"{path}[]")
    elif value is not None and not isinstance(value, bool):
        yield path, value
