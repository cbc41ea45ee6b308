"""An answer from the examples alone, and where that is as reliable as asking the model."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, quantiles
from typing import NamedTuple

LEAST_ACCURACY = 0.93
MOST_ACCURACY = 0.98  # that a few dozen right answers can show of a model
FEWEST_TRIALS = 20
MARGIN = 2  # more right answers than the model's, as one is noise
TAG_SUPPORT = 0.4  # under a half, since ridge regression shrinks every estimate


class Vote(NamedTuple):
    answer: str
    lead: float  # over the next best answer
    nearness: float  # of the nearest example


NO_VOTE = Vote("", float("-inf"), 0)


class Trial(NamedTuple):
    """An example, voted on by the others."""

    vote: Vote
    is_right: bool
    model_is_right: bool | None  # where it was asked too

    @property
    def gain(self) -> int:
        return 0 if self.model_is_right is None else self.is_right - self.model_is_right


def support(names: Iterable[Iterable[str]], weights: Sequence[float]) -> dict[str, float]:
    """For each name that a neighbour has, about the chance that the question has it too."""
    totals: dict[str, float] = defaultdict(float)
    for own, weight in zip(names, weights, strict=True):
        for name in own:
            totals[name] += weight
    return totals


def best(scores: dict[str, float]) -> tuple[str, float]:
    """The name with the highest score, and its lead over the next."""
    first, second, *_ = [*sorted(scores.values(), reverse=True), 0]
    return max(scores, key=scores.__getitem__), first - max(second, 0)


def tags(tagged: Iterable[Sequence[str]], weights: Sequence[float]) -> tuple[list[str], float]:
    """The tags with enough support, and how near the closest call was.

    "No tag" is voted on like a tag, so that it is given only where the examples give it.
    """
    totals = support((own or [""] for own in tagged), weights)
    chosen = [name for name, say in totals.items() if say > TAG_SUPPORT]
    if not chosen:
        name, _ = best(totals)
        return [name] if name else [], totals[name] - TAG_SUPPORT
    return list(filter(None, chosen)), min(abs(say - TAG_SUPPORT) for say in totals.values())


def reliable(ranked: list[Trial]) -> list[Trial]:
    """The most trials, by their lead, on which the vote may stand in for any model."""
    asked = [one.model_is_right for one in ranked if one.model_is_right is not None]
    wanted = min(max(fmean(asked or [1]), LEAST_ACCURACY), MOST_ACCURACY)
    right, ahead, most = 0, 0, 0
    for count, one in enumerate(ranked, 1):
        right, ahead = right + one.is_right, ahead + one.gain
        # The easy ones must not carry a tail on which the vote is poor.
        tail = ranked[max(0, count - FEWEST_TRIALS) : count]
        if (
            right >= wanted * count
            and ahead >= 0
            and fmean(t.is_right for t in tail) >= wanted - 0.1
        ):
            most = count
    return ranked[:most] if most >= FEWEST_TRIALS else []


def better_than_model(ranked: list[Trial], start: int) -> list[Trial]:
    """The most trials on which the vote does best against the model, if it wins past `start`."""
    ahead, highest, most = 0, MARGIN, 0
    for count, one in enumerate(ranked[start:], start + 1):
        ahead += one.gain
        if ahead >= highest:
            highest, most = ahead, count
    return ranked[:most] if most >= FEWEST_TRIALS else []


def least_nearness(trials: list[Trial]) -> float:
    """Below this, an input is unlike those that the vote was measured on."""
    return quantiles((one.vote.nearness for one in trials), n=20)[0]
