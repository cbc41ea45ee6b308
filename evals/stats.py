"""Intervals, paired tests and the yield of a review. Only `wilcoxon` needs SciPy."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, sqrt
from statistics import NormalDist
from typing import NamedTuple

from induct_learn.core.stats import LEVEL, sign_test

MOST_ITEMS = 10**6
REVIEW_PERCENTS = (5, 10, 20, 30, 40, 50, 75)
_Z = NormalDist().inv_cdf(1 - LEVEL / 2)
_DIGITS = 9  # so that rounding in a mean neither breaks a tie nor makes one


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class WinTieLoss(NamedTuple):
    wins: int
    ties: int
    losses: int


@dataclass(frozen=True)
class Reviewed:
    """What comes of sending some rows to a person."""

    share: float  # of the rows
    accuracy_of_rest: float | None  # None if no row is left
    mistakes_caught: float | None  # as a share, or None if there is no mistake
    below: float | None = None  # the confidence under which a row is sent


def accuracy(marks: Sequence[bool], weights: Sequence[float] | None = None) -> Estimate:
    """The share of right answers, with Wilson's 95% interval."""
    share, n = _mean(marks, weights), _effective_size(marks, weights)
    centre = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    reach = _Z * sqrt(share * (1 - share) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return Estimate(share, max(0, min(share, centre - reach)), min(1, max(share, centre + reach)))


def difference(
    ours: Sequence[bool], theirs: Sequence[bool], weights: Sequence[float] | None = None
) -> Estimate:
    """Ours minus theirs on the same items, with Agresti and Min's 95% interval."""
    gaps = [one - other for one, other in zip(ours, theirs, strict=True)]
    disagreement = _mean([abs(gap) for gap in gaps], weights)
    return _paired_interval(_mean(gaps, weights), disagreement, _effective_size(gaps, weights))


def items_to_settle(wins: int, losses: int, items: int, margin: float) -> int | None:
    """Estimate how many more items would put the interval on one side of minus `margin`.

    It assumes that they flip as these did, and gives None where a million would not do.
    """
    total = items
    while total < MOST_ITEMS:
        _, low, high = _paired_interval((wins - losses) / items, (wins + losses) / items, total)
        if not low < -margin <= high:
            return total - items
        total += 1 + total // 100
    return None


def _paired_interval(gap: float, disagreement: float, n: float) -> Estimate:
    centre = gap * n / (n + 2)
    reach = _Z * sqrt(((disagreement * n + 1) / (n + 2) - centre**2) / (n + 2))
    return Estimate(gap, max(-1, centre - reach), min(1, centre + reach))


def paired_test(ours: Sequence[bool], theirs: Sequence[bool]) -> float:
    """The two-sided p of McNemar's exact test, on the items that only one of the two got right."""
    wins, _, losses = win_tie_loss(ours, theirs)
    return min(1.0, 2 * sign_test(max(wins, losses), min(wins, losses)))


def win_tie_loss(ours: Sequence[float], theirs: Sequence[float]) -> WinTieLoss:
    gaps = _gaps(ours, theirs)
    return WinTieLoss(sum(gap > 0 for gap in gaps), gaps.count(0), sum(gap < 0 for gap in gaps))


def wilcoxon(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """The two-sided p of the signed-rank test on paired scores. Ties are left out."""
    from scipy import stats

    gaps = _gaps(ours, theirs)
    return float(stats.wilcoxon(gaps).pvalue) if any(gaps) else 1.0


def reviewed(marks: Sequence[bool], sent: Sequence[bool], below: float | None = None) -> Reviewed:
    rest = [mark for mark, is_sent in zip(marks, sent, strict=True) if not is_sent]
    mistakes, missed = len(marks) - sum(marks), len(rest) - sum(rest)
    return Reviewed(
        share=sum(sent) / len(marks),
        accuracy_of_rest=sum(rest) / len(rest) if rest else None,
        mistakes_caught=(mistakes - missed) / mistakes if mistakes else None,
        below=below,
    )


def review_curve(marks: Sequence[bool], confidences: Sequence[float | None]) -> list[Reviewed]:
    """The least confident go first, after those with no confidence. Equals go together."""
    sureness = [-inf if one is None else one for one in confidences]
    ranked = sorted(sureness)
    last_sent = (ranked[(len(ranked) * percent - 1) // 100] for percent in REVIEW_PERCENTS)
    cuts = sorted({bisect_right(ranked, one) for one in last_sent} - {len(ranked)})
    return [
        reviewed(marks, [False] * len(marks)),
        *(reviewed(marks, [one < ranked[cut] for one in sureness], ranked[cut]) for cut in cuts),
    ]


def _gaps(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    return [round(one - other, _DIGITS) for one, other in zip(ours, theirs, strict=True)]


def _mean(values: Sequence[float], weights: Sequence[float] | None) -> float:
    if weights is None:
        return sum(values) / len(values)
    return sum(v * weight for v, weight in zip(values, weights, strict=True)) / sum(weights)


def _effective_size(values: Sequence[float], weights: Sequence[float] | None) -> float:
    """How many equally weighted items would say as much."""
    if weights is None:
        return len(values)
    squares, mean = [weight**2 for weight in weights], _mean(values, weights)
    deviations = [(value - mean) ** 2 for value in values]
    kish = sum(weights) ** 2 / sum(squares)
    # Kish's size assumes that the heavy items vary no more than the others. They may.
    plain, heavy = _mean(deviations, weights), _mean(deviations, squares)
    return kish * plain / heavy if heavy > plain + 10**-_DIGITS else kish
