"""Statistics that learning and evaluation share."""

from collections import Counter
from collections.abc import Hashable, Sequence

LEVEL = 0.05


def sign_test(wins: int, losses: int) -> float:
    """Give the one-sided p of so few losses, were a win and a loss equally likely."""
    tail = ways = 1
    for fewer in range(losses):  # `comb` for each would take minutes on a large set
        ways = ways * (wins + losses - fewer) // (fewer + 1)
        tail += ways
    return tail / (1 << (wins + losses))


def balanced_weights(labels: Sequence[Hashable]) -> list[float]:
    """Weigh items so that every label counts alike. The weights' mean is 1."""
    counts = Counter(labels)
    return [len(labels) / (len(counts) * counts[label]) for label in labels]
