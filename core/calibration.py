"""From signals about an answer to the chance that it is right, by logistic regression."""

import math
from collections.abc import Mapping, Sequence

Signals = Mapping[str, float]
Curve = dict[str, float]  # a weight for each signal, and a `base`

# Where a fit starts. A few dozen answers can correct these weights, but could not find them.
USUAL = {
    "dispute": -4.0,
    "nearness": 0.5,
    "invented_values": -2.0,
    "misplaced_words": -1.5,
    "lead": 1.5,
    "sureness": 0.6,
}
SPREAD = 0.5  # of a weight about the usual one, as a share of it
USUAL_BASE, BASE_SPREAD = 1.0, 1.5  # for an answer whose signals are average
STEPS = 50


def chance(curve: Curve, signals: Signals) -> float:
    odds = curve.get("base", 0) + sum(curve.get(name, 0) * signals[name] for name in signals)
    return (1 + math.tanh(odds / 2)) / 2


def fit(signals: Sequence[Signals], right: Sequence[bool], counts: Sequence[float]) -> Curve:
    """Fit a curve to marked answers, each of which counts as often as `counts` says."""
    import numpy as np  # slow to import, and answering needs only `chance`

    names = list(signals[0])
    values = np.array([[own[name] for name in names] for own in signals])
    means = np.asarray(counts) @ values / sum(counts)
    rows = np.column_stack([np.ones(len(values)), values - means])
    usual = np.array([USUAL_BASE, *(USUAL[name] for name in names)])
    pull = np.array([BASE_SPREAD, *(SPREAD * USUAL[name] for name in names)]) ** -2
    # Böhning's bound on the curvature, with which every step is an improvement.
    weights, step = usual.copy(), np.linalg.inv(rows.T * counts @ rows / 4 + np.diag(pull))
    for _ in range(STEPS):
        expected = (1 + np.tanh(rows @ weights / 2)) / 2
        weights += step @ (
            rows.T * counts @ (np.array(right) - expected) - pull * (weights - usual)
        )
    weights[0] -= weights[1:] @ means
    return dict(zip(["base", *names], weights.round(3).tolist(), strict=True))
