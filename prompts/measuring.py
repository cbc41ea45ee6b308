"""Calibrating a prompt's confidence on answers that were marked, with no further call."""

import random
from collections.abc import Sequence
from statistics import quantiles
from typing import Any, NamedTuple, TypeVar

from induct_learn.core import calibration
from induct_learn.core.example import Example
from induct_learn.prompts.bank import Bank
from induct_learn.prompts.doubt import Doubt, sureness
from induct_learn.prompts.fields import PromptFields
from induct_learn.prompts.signals import Evidence, Reader

FEWEST_ANSWERS = 10  # to calibrate on
FEWEST_EXAMPLES = 8  # to tell what is unlike them
MOST_SAMPLED = 1000
UNLIKE_ONE_IN = 50  # of the examples themselves are that far from all the others

P = TypeVar("P", bound=PromptFields)


class Answered(NamedTuple):
    """An answer to an example that the prompt could not see."""

    example: Example
    answer: str | None
    is_right: bool
    logprob: float | None
    weight: float = 1  # under 1 where its label has more than its share of the sample


def with_unlike_limit(prompt: P, embeddings: Any) -> P:
    """Measure how far from every example an input must be to count as unlike them all."""
    count, limit = len(prompt.all_examples), None
    if count >= FEWEST_EXAMPLES:
        index = Bank(prompt, embeddings).index
        sample = random.Random(0).sample(range(count), min(MOST_SAMPLED, count))
        parts = (sample[start : start + 100] for start in range(0, len(sample), 100))
        nearness = [near.nearness for part in parts for near in index.search_own(part)]
        limit = round(quantiles(nearness, n=UNLIKE_ONE_IN, method="inclusive")[0], 4)
    return prompt.but(doubt=(prompt.doubt or Doubt()).model_copy(update={"unlike_below": limit}))


def with_confidence(prompt: P, answered: Sequence[Answered], embeddings: Any, model: str) -> P:
    """Fit the confidence on these answers. With too few, what was measured earlier still serves."""
    given, doubt = (
        [trial for trial in answered if trial.answer is not None],
        prompt.doubt or Doubt(),
    )
    if len(given) < FEWEST_ANSWERS:
        return prompt.but(doubt=doubt if doubt.items or doubt.unlike_below is not None else None)
    evidence: list[Evidence | None] = [None] * len(given)
    if prompt.has_bank:
        bank, questions = Bank(prompt, embeddings, blind=True), [trial.example for trial in given]
        evidence = [found.evidence for found in bank.consult(questions, classify=True)]
    reader, plain, with_logprobs = Reader(prompt.answer), [], []
    for trial, near in zip(given, evidence, strict=True):
        signals = reader.signals(trial.example.input, trial.answer or "", near)
        plain.append((signals, trial.is_right, trial.weight))
        if trial.logprob is not None:
            with_logprobs.append((signals | sureness(trial.logprob), trial.is_right, trial.weight))
    curves = {
        name: calibration.fit(*zip(*rows, strict=True)) if len(rows) >= FEWEST_ANSWERS else None
        for name, rows in {"plain": plain, "with_logprobs": with_logprobs}.items()
    }
    return prompt.but(doubt=doubt.model_copy(update={"model": model, "items": len(given)} | curves))
