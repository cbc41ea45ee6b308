"""The chance that an answer is right: a logistic curve over signals that cost no call."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from statistics import quantiles
from typing import Any, NamedTuple

import numpy as np

from induct_learn.answering.bank import Bank, Evidence
from induct_learn.answering.index import WORD
from induct_learn.core.answers.parsing import parse_json
from induct_learn.core.answers.types import AnswerType
from induct_learn.core.example import Example
from induct_learn.core.prediction import Prediction
from induct_learn.prompts.fields import Calibration, PromptFields

# Where a fit starts. A few dozen answers can correct these weights, but could not find them.
PRIOR = {
    "dispute": -4.0,
    "nearness": 0.5,
    "invented_values": -2.0,
    "misplaced_words": -1.5,
    "lead": 1.5,
    "sureness": 0.6,
}
SPREAD = 0.5  # of a weight about its prior, as a share of it
PRIOR_BASE, BASE_SPREAD = 1.0, 1.5  # for an answer whose signals are average
NEWTON_STEPS = 8
FEWEST_ANSWERS = 10  # to calibrate on
FEWEST_EXAMPLES = 8  # to tell what is unlike them
MOST_SAMPLED = 1000
UNLIKE_ONE_IN = 50  # of the examples themselves are that far from all the others
LEAST_SURPRISE = 0.01  # below this, a model's probabilities differ only by rounding
MOST_MISPLACED = 3

Signals = dict[str, float]


class Answered(NamedTuple):
    """An answer to an example that the prompt could not see."""

    example: Example
    answer: str
    is_right: bool
    logprob: float | None
    weight: float  # under 1 where its label has more than its share of the sample


def with_confidence(
    prediction: Prediction, prompt: PromptFields, question: str, evidence: Evidence | None
) -> Prediction:
    """Add `confidence` and `needs_review`, which stay None where nothing was measured."""
    doubt = prompt.doubt or Calibration()
    found = signals(prompt.answer, question, prediction.answer or "", evidence)
    curve, is_unlike = doubt.plain, doubt.is_unlike(found.get("nearness", 1))
    if doubt.with_logprobs and prediction.logprob is not None:
        curve, found = doubt.with_logprobs, found | _sureness(prediction.logprob)
    if not curve or not curve.keys() <= {"base", *found}:  # the examples were deleted
        return replace(prediction, needs_review=is_unlike or None)
    # Never 0 or 1, which so few answers cannot show.
    confidence = round(min(max(chance(curve, found), 0.001), 0.999), 3)
    is_doubtful = is_unlike or confidence < doubt.review_below
    return replace(prediction, confidence=confidence, needs_review=is_doubtful)


def calibrate(
    prompt: PromptFields, answered: Sequence[Answered], embeddings: Any, model: str, uses_bank: bool
) -> Calibration | None:
    """Measure the prompt's bank, and fit its curves. With too few answers, the old ones stay."""
    update: dict[str, Any] = {}
    bank = Bank(prompt, embeddings, leave_one_out=True) if uses_bank else None
    if bank:
        update["unlike_below"] = None
        if (count := len(prompt.all_examples)) >= FEWEST_EXAMPLES:
            sample = random.Random(0).sample(range(count), min(MOST_SAMPLED, count))
            nearness = bank.index.nearness_to_others(sample)
            lowest = quantiles(nearness, n=UNLIKE_ONE_IN, method="inclusive")[0]
            update["unlike_below"] = round(lowest, 4)
    if len(answered) >= FEWEST_ANSWERS:
        examples = [trial.example for trial in answered]
        evidence = iter(bank.search(examples, classify=True) if bank else ())
        plain, with_logprobs = [], []
        for example, answer, is_right, logprob, weight in answered:
            found = signals(prompt.answer, example.input, answer, next(evidence, None))
            plain.append((found, is_right, weight))
            if logprob is not None:
                with_logprobs.append((found | _sureness(logprob), is_right, weight))
        update.update(model=model, items=len(answered))
        for name, rows in ("plain", plain), ("with_logprobs", with_logprobs):
            update[name] = fit(*zip(*rows, strict=True)) if len(rows) >= FEWEST_ANSWERS else None
    doubt = (prompt.doubt or Calibration()).model_copy(update=update)
    return doubt if doubt.is_measured else None


def chance(curve: Mapping[str, float], found: Signals) -> float:
    """Give the chance of a right answer: the logistic function of the weighted signals."""
    odds = curve.get("base", 0) + sum(curve.get(name, 0) * found[name] for name in found)
    return float(logistic(odds))


def logistic(odds: Any) -> Any:
    return (1 + np.tanh(odds / 2)) / 2


def fit_logistic(rows: Any, targets: Any, prior: Any, precisions: Any, counts: Any = 1) -> Any:
    """Fit the weights of a logistic regression by Newton's method, under a normal prior."""
    weights = np.zeros(len(prior))
    for _ in range(NEWTON_STEPS):
        chances = logistic(rows @ weights)
        gradient = (targets - chances) * counts @ rows - (weights - prior) * precisions
        curvature = rows.T * counts * chances * (1 - chances) @ rows + np.diag(precisions)
        weights += np.linalg.solve(curvature, gradient)
    return weights


def fit(found: Sequence[Signals], right: Sequence[bool], counts: Sequence[float]) -> Signals:
    """Fit a weight for each signal, and a `base`. Each answer counts as often as `counts` says."""
    names = list(found[0])
    values = np.array([[own[name] for name in names] for own in found])
    means = np.asarray(counts) @ values / sum(counts)
    rows = np.column_stack([np.ones(len(values)), values - means])
    prior = np.array([PRIOR_BASE, *(PRIOR[name] for name in names)])
    spreads = np.array([BASE_SPREAD, *(SPREAD * prior[1:])])
    weights = fit_logistic(rows, right, prior, spreads**-2, counts)
    weights[0] -= weights[1:] @ means
    return dict(zip(["base", *names], weights.round(3).tolist(), strict=True))


def signals(kind: AnswerType, question: str, answer: str, evidence: Evidence | None) -> Signals:
    """Measure what speaks for or against an answer. docs/improving.md lists the signals."""
    found = {}
    if evidence:
        # How far its labels, or the fields that it fills, are from those that its neighbours have.
        given, votes = kind.classes(answer), evidence.votes
        gaps = ((name in given) - min(max(votes.get(name, 0), 0), 1) for name in {*given, *votes})
        found = {"dispute": math.fsum(gap**2 for gap in gaps), "nearness": evidence.nearness}
    if kind.type == "json":
        found["lead"] = 0
        if evidence and (guess := evidence.guess):
            agrees = kind.credit(answer, guess.answer, question) == 1
            found["lead"] = min(guess.lead, 1) * (1 if agrees else -1)
        found |= _of_extraction(question, answer, evidence.neighbours if evidence else ())
    return found


def _sureness(logprob: float) -> Signals:
    return {"sureness": -math.log(LEAST_SURPRISE + max(-logprob, 0))}


def _of_extraction(question: str, answer: str, near: Sequence[Example]) -> Signals:
    """Check that the values occur in the input, and each word went where the examples put it."""
    own, others = _extraction(question, answer), [_extraction(e.input, e.answer) for e in near]
    is_invented = any(
        sum(other.copied.count(field) - other.written.count(field) for other in others) >= 0
        for field in own.written
    )
    misplaced = 0.0
    for word, field in own.fields.items():
        usual = [other.fields[word] for other in others if word in other.fields]
        misplaced += (len(usual) - usual.count(field)) / (len(usual) + 1)
    return {
        "invented_values": float(is_invented),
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
    """Split into words without their case, leaving out the signs that the tagger keeps."""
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
