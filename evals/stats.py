"""Intervals, paired tests and the yield of a review. Only `wilcoxon` needs SciPy."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

from induct_learn.core.stats import LEVEL, sign_test

MOST_ITEMS = 10**6
REVIEW_PERCENTS = (5, 10, 20, 30, 40, 50, 75)
_Z = NormalDist().inv_cdf(1 - LEVEL / 2)
_DIGITS = 9  # so that rounding in a mean neither breaks a tie nor makes one

Marks = Sequence[bool]  # whether each item was answered right
Scores = Sequence[float]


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


def accuracy(marks: Marks, weights: Scores | None = None) -> Estimate:
    """Give the share of right answers, with Wilson's 95% interval."""
    mean = fmean(marks, weights)
    n = _effective_size(marks, weights)
    pull = _Z**2 / n
    centre = (mean + pull / 2) / (1 + pull)
    reach = _Z * sqrt(mean * (1 - mean) / n + _Z**2 / (4 * n**2)) / (1 + pull)
    return Estimate(mean, max(0, min(mean, centre - reach)), min(1, max(mean, centre + reach)))


def difference(ours: Marks, theirs: Marks, weights: Scores | None = None) -> Estimate:
    """Give ours minus theirs on the same items, with Agresti and Min's 95% interval."""
    gaps = _gaps(ours, theirs)
    disagreement = fmean(map(abs, gaps), weights)
    return _paired_interval(fmean(gaps, weights), disagreement, _effective_size(gaps, weights))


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


def paired_test(ours: Marks, theirs: Marks) -> float:
    """Give the two-sided p of McNemar's exact test, on the items that only one got right."""
    wins, _, losses = win_tie_loss(ours, theirs)
    return min(1.0, 2 * sign_test(max(wins, losses), min(wins, losses)))


def win_tie_loss(ours: Scores, theirs: Scores) -> WinTieLoss:
    gaps = _gaps(ours, theirs)
    return WinTieLoss(sum(gap > 0 for gap in gaps), gaps.count(0), sum(gap < 0 for gap in gaps))


def wilcoxon(ours: Scores, theirs: Scores) -> float:
    """Give the two-sided p of the signed-rank test on paired scores. Ties are left out."""
    from scipy import stats

    gaps = _gaps(ours, theirs)
    return float(stats.wilcoxon(gaps).pvalue) if any(gaps) else 1.0


def reviewed(marks: Marks, sent: Sequence[bool], below: float | None = None) -> Reviewed:
    """Work out what a review of the rows that are `sent` catches, and what it leaves."""
    rest = [mark for mark, is_sent in zip(marks, sent, strict=True) if not is_sent]
    mistakes = marks.count(False)
    caught = share(mistakes - rest.count(False), mistakes)
    return Reviewed(fmean(sent), share(sum(rest), len(rest)), caught, below)


def review_curve(marks: Marks, confidences: Sequence[float | None]) -> list[Reviewed]:
    """Review ever more rows: those with no confidence first, then the least sure, ties together."""
    sureness = [-inf if confidence is None else confidence for confidence in confidences]
    ranked = sorted(sureness)
    last_sent = (ranked[(len(ranked) * percent - 1) // 100] for percent in REVIEW_PERCENTS)
    cuts = sorted({bisect_right(ranked, last) for last in last_sent} - {len(ranked)})
    return [reviewed(marks, [False] * len(marks))] + [
        reviewed(marks, [sure < ranked[cut] for sure in sureness], ranked[cut]) for cut in cuts
    ]


def share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _paired_interval(gap: float, disagreement: float, n: float) -> Estimate:
    centre = gap * n / (n + 2)
    reach = _Z * sqrt(((disagreement * n + 1) / (n + 2) - centre**2) / (n + 2))
    return Estimate(gap, max(-1, centre - reach), min(1, centre + reach))


def _gaps(ours: Scores, theirs: Scores) -> list[float]:
    return [round(our - their, _DIGITS) for our, their in zip(ours, theirs, strict=True)]


def _effective_size(values: Scores, weights: Scores | None) -> float:
    """Count the equally weighted items that would say as much."""
    if weights is None:
        return len(values)
    squares = [weight**2 for weight in weights]
    mean = fmean(values, weights)
    deviations = [(value - mean) ** 2 for value in values]
    kish = sum(weights) ** 2 / sum(squares)
    # Kish's size assumes that the heavy items vary no more than the others. They may.
    plain = fmean(deviations, weights)
    heavy = fmean(deviations, squares)
    return kish * plain / heavy if heavy > plain + 10**-_DIGITS else kish
