"""Intervals and paired tests. Only `wilcoxon` needs SciPy, against which the others are tested."""

from collections.abc import Sequence
from math import comb, sqrt
from statistics import NormalDist
from typing import NamedTuple

LEVEL = 0.05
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
    gap, n = _mean(gaps, weights), _effective_size(gaps, weights)
    centre = gap * n / (n + 2)
    disagreement = (_mean([abs(one) for one in gaps], weights) * n + 1) / (n + 2)
    reach = _Z * sqrt((disagreement - centre**2) / (n + 2))
    return Estimate(gap, max(-1, centre - reach), min(1, centre + reach))


def paired_test(ours: Sequence[bool], theirs: Sequence[bool]) -> float:
    """The two-sided p of McNemar's exact test, on the items that only one of the two got right."""
    wins, _, losses = win_tie_loss(ours, theirs)
    tail = sum(comb(wins + losses, fewer) for fewer in range(min(wins, losses) + 1))
    return min(1.0, 2 * tail / (1 << (wins + losses)))


def win_tie_loss(ours: Sequence[float], theirs: Sequence[float]) -> WinTieLoss:
    gaps = _gaps(ours, theirs)
    return WinTieLoss(sum(gap > 0 for gap in gaps), gaps.count(0), sum(gap < 0 for gap in gaps))


def wilcoxon(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """The two-sided p of the signed-rank test on paired scores. Ties are left out."""
    from scipy import stats

    gaps = _gaps(ours, theirs)
    return float(stats.wilcoxon(gaps).pvalue) if any(gaps) else 1.0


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
