import random

import pytest
from scipy.stats import binomtest

from induct_learn.evals import stats
from induct_learn.evals.benchmarks import published


@pytest.mark.parametrize(("right", "of"), [(0, 1), (0, 9), (7, 9), (9, 9), (1500, 5161)])
def test_the_interval_and_the_exact_test_agree_with_scipy(right, of):
    marks = [True] * right + [False] * (of - right)
    reference = binomtest(right, of)
    expected = (right / of, *reference.proportion_ci(method="wilson"))
    assert stats.accuracy(marks) == pytest.approx(expected)
    assert stats.accuracy(marks, [0.2] * of) == pytest.approx(expected)
    others = [not mark for mark in marks]
    assert stats.paired_test([*marks, True], [*others, True]) == pytest.approx(reference.pvalue)


def test_equal_results_are_not_told_apart():
    marks = [True, False, True]
    assert stats.paired_test(marks, marks) == stats.wilcoxon(marks, marks) == 1
    gap = stats.difference(marks, marks)
    assert gap.low < gap.value == 0 < gap.high


def test_intervals_cover_a_mean_over_tasks_of_very_different_sizes():
    chance, sizes = random.Random(0), (10, 200)
    weights = [1 / size for size in sizes for _ in range(size)]

    def marks(*rates):
        return [chance.random() < r for r, n in zip(rates, sizes, strict=True) for _ in range(n)]

    covered = gaps_covered = 0
    for _ in range(400):
        score = stats.accuracy(ours := marks(0.5, 0.9), weights)
        gap = stats.difference(ours, marks(0.2, 0.9), weights)
        covered += score.low <= 0.7 <= score.high
        gaps_covered += gap.low <= 0.15 <= gap.high
    assert min(covered, gaps_covered) >= 0.94 * 400


def test_the_audio_papers_statistics_follow_from_its_table():
    def scores(method, kind="none"):
        return [
            score for name in ("bba", "mmar") for score in published(name)[method, kind].values()
        ]

    ours = scores("audio-induct")
    assert stats.win_tie_loss(ours, scores("zero-shot-cot")) == (13, 1, 4)
    assert stats.win_tie_loss(ours, scores("few-shot", "plain")) == (15, 0, 3)
    assert stats.win_tie_loss(ours, scores("strategic-cot")) == (14, 0, 4)
    assert round(stats.wilcoxon(ours, scores("zero-shot-cot")), 3) == 0.012
