"""The decisions of a cascade: which rows to ask the model about, and when to stop. No I/O is here.

An answer is a row of booleans, one for each label.
"""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from induct_learn.answering.confidence import fit_logistic, logistic

RISK = 0.05  # that the promise fails
FEW_LABELS = 10  # with no more than these, the promise covers each label's rows too
AUDIT_SHARE = 0.7  # of the risk that is left, which each audit uses up

# These decide how many calls are made. The promise holds whatever they are.
SMALLEST_ROUND = 64  # not the concurrency, which may differ when a run is resumed
MOST_ROUNDS = 60
RANDOM_ONE_IN = 10  # of a round's rows, or the doubt of the surer ones would be unknown
AUDIT_BELOW = 0.8  # the expected cost, as a share of the allowance
USUAL_DOUBT = 0.2  # an audit draws a row with this doubt twice as often as one with none
BETS = 0.1, 0.85  # the least and the most, as a share of what could be staked
MOST_LOST = 2  # of an audit's log-wealth, before it is given up
TAG_THRESHOLD = 0.45  # under a half, since ridge regression shrinks every estimate
TRIALS_KEPT = 400
PRIOR_CURVE, PRIOR_PRECISION = (0, -8), (1, 0.3)


class Classifier:
    """Ridge regression by recursive least squares, so that no refit costs more than the first.

    `covariance` is that of the weights before any answer is known.
    """

    def __init__(self, covariance: Any, labels: int, is_tags: bool) -> None:
        self._covariance, self._is_tags = covariance, is_tags
        self._weights = np.zeros((len(covariance), labels), np.float32)
        self.trials = deque[Any](maxlen=TRIALS_KEPT)  # a guess's margin, and if it was wrong

    def learn(self, features: Any, answers: Any) -> None:
        spread = features @ self._covariance
        gain = np.linalg.solve(spread @ features.T + np.eye(len(features)), spread).T
        self._weights += gain @ (answers - features @ self._weights)
        self._covariance -= gain @ spread

    def predict(self, features: Any) -> tuple[Any, Any, Any]:
        """Give each row's likeliest answer, the runner-up, and the margin between them."""
        scores = features @ self._weights + 1e-12 * np.arange(self._weights.shape[1])  # no ties
        scores -= TAG_THRESHOLD if self._is_tags else np.sort(scores)[:, -2:].mean(1)[:, None]
        guesses, nearest = scores >= 0, abs(scores).min(1)
        return guesses, guesses ^ np.isclose(abs(scores), nearest[:, None]), 2 * nearest

    def doubt(self, margins: Any) -> Any:
        """Give the chance that the model disagrees, by a logistic curve through the trials."""
        tried, wrong = np.reshape(self.trials, (-1, 2)).T
        base, slope = fit_logistic(np.vander(tried, 2, True), wrong, PRIOR_CURVE, PRIOR_PRECISION)
        return logistic(base + slope * margins)


def settle(
    classifier: Classifier,
    features: Any,
    copies: Any,
    ask: Callable[[Any], tuple[Any, Any]],
    target: float,
    risk: float,
    random: np.random.Generator,
) -> tuple[Any, Any, float]:
    """Ask about rows until the guesses for the rest keep the promise, or no row is left.

    Each row counts as often as `copies` says. `ask` is given some rows' places, and gives their
    answers and whether each has one. The result is every row's answer, the chance that the
    classifier gave that answer, and a bound on the rows that the model would answer otherwise.

    Why the promise holds. It is one claim about all rows, and with few labels one about the rows
    to which the model would give each label. An asked row agrees, and costs nothing. A wrong guess
    costs `target` for each claim that the model's answer falls under, and `1 - target` for each
    that the guess does. By rearranging, a claim is true if the unasked rows cost no more than its
    allowance: `1 - target` times the rows of the output that fall under it.

    An audit freezes the guesses. In each round it fixes a `bet` under every row's rate, and then
    draws each unasked row with the chance 1 - exp(-rate). A drawn row multiplies the wealth by
    (exp(-bet * cost) - exp(-rate)) / (1 - exp(-rate)), so a row's factor has the mean
    exp(-bet * cost), and the wealth times exp(bet * the true unasked cost) is a martingale. By
    Ville's inequality it ever reaches 1 / p with a chance of at most p, however often we look, and
    until then it bounds that cost. Each audit draws afresh, after the refit, and each claim of each
    audit has its own p. These sum to less than `risk`.
    """
    answers, rivals, margins = classifier.predict(features)
    covered = answers.shape[1] if answers.shape[1] <= FEW_LABELS else 0
    size, unasked = max(SMALLEST_ROUND, len(answers) // MOST_ROUNDS), np.arange(len(answers))

    def claims(labels: Any) -> Any:
        return np.insert(labels[:, :covered], 0, 1, axis=1)

    def cost(rows: Any, given: Any, wrong: Any) -> Any:
        mixed = target * given + (1 - target) * answers[rows]
        return (wrong * copies[rows])[:, None] * claims(mixed)

    def allowance() -> Any:
        return (1 - target) * copies @ claims(answers) + 1e-9

    is_auditing, most_wrong = False, 0
    while len(unasked):
        doubt = classifier.doubt(margins[unasked])
        expected = cost(unasked, rivals[unasked], doubt) / allowance()
        if not is_auditing and expected.sum(0).max() < AUDIT_BELOW:
            is_auditing, bets, losses = True, 0, 0
            needed = np.log((1 + covered) / risk / AUDIT_SHARE)
            risk *= 1 - AUDIT_SHARE
        if is_auditing:
            lean = 1 + doubt / USUAL_DOUBT
            least_rate = size / (lean @ copies[unasked])
            bet = least_rate * np.clip(1 - (1 / lean) @ expected, *BETS)
            rates = least_rate * lean * copies[unasked]
            chosen = random.exponential(size=len(unasked)) < rates
        else:
            doubt[random.integers(len(doubt), size=size // RANDOM_ONE_IN)] = np.inf
            chosen = np.argsort(-doubt * copies[unasked], kind="stable")[:size]
        rows, unasked = unasked[chosen], np.delete(unasked, chosen)
        given, is_answered = ask(rows)
        wrong = (given != answers[rows]).any(1) | ~is_answered
        costs, answers[rows] = cost(rows, given, wrong), given
        classifier.trials.extend(zip(margins[rows], wrong, strict=True))
        classifier.learn(features[rows[is_answered]], given[is_answered])
        margins[rows[wrong]] *= -1
        if is_auditing:
            drawn = rates[chosen, None]
            # The earlier rounds bet on these costs too, which are no longer unasked.
            lost = np.log(np.expm1(-drawn) / np.expm1(bet * costs - drawn)) - bets * costs
            bets, losses = bets + bet, losses + lost.sum(0)
            log_wealth = (bets * allowance() - losses).min()  # were each cost at its allowance
            if log_wealth >= needed and len(unasked):
                most_wrong = max(((needed + losses) / bets)[0], 0)
                break
            is_auditing = log_wealth > -MOST_LOST
        if not is_auditing:
            refitted = (part[unasked] for part in classifier.predict(features))
            answers[unasked], rivals[unasked], margins[unasked] = refitted
    return answers, (1 - classifier.doubt(margins)).clip(0.001, 0.999).round(3), most_wrong
