"""A label from the examples alone, and where that is as reliable as asking the model."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, quantiles
from typing import NamedTuple

from induct_learn.core.bank.index import Neighbours

LEAST_ACCURACY = 0.93
MOST_ACCURACY = 0.98  # that a few dozen right answers can show of a model
FEWEST_TRIALS = 20


class Vote(NamedTuple):
    label: str
    lead: float  # over the next label
    nearness: float  # of the nearest example


class Trial(NamedTuple):
    """An example, voted on by the others."""

    vote: Vote
    is_right: bool
    model_is_right: bool | None  # where it was asked too


def vote(neighbours: Neighbours, labels: Sequence[str]) -> Vote:
    totals: dict[str, float] = defaultdict(float)
    for place, weight in zip(neighbours.places.tolist(), neighbours.weights, strict=True):
        totals[labels[place]] += weight
    first, second, *_ = [*sorted(totals.values(), reverse=True), 0]
    label = max(totals, key=totals.__getitem__)
    return Vote(label, first - max(second, 0), neighbours.nearness)


def reliable(trials: list[Trial]) -> list[Trial]:
    """The most trials, by their lead, on which the vote is at least as often right as the model."""
    asked = [one.model_is_right for one in trials if one.model_is_right is not None]
    wanted = min(max(fmean(asked or [1]), LEAST_ACCURACY), MOST_ACCURACY)
    ranked, right, ahead, most = sorted(trials, key=lambda one: -one.vote.lead), 0, 0, 0
    for count, one in enumerate(ranked, 1):
        right += one.is_right
        ahead += 0 if one.model_is_right is None else one.is_right - one.model_is_right
        # The easy ones must not carry a tail on which the vote is poor.
        tail = ranked[max(0, count - FEWEST_TRIALS) : count]
        if (
            right >= wanted * count
            and ahead >= 0
            and fmean(t.is_right for t in tail) >= wanted - 0.1
        ):
            most = count
    return ranked[:most] if most >= FEWEST_TRIALS else []


def least_nearness(trials: list[Trial]) -> float:
    """Below this, an input is unlike those that the vote was measured on."""
    return quantiles((one.vote.nearness for one in trials), n=20)[0]
