"""How far an answer can be trusted: what a prompt has measured, and its use."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import quantiles
from typing import NamedTuple

from pydantic import Field, FiniteFloat

from induct_learn.core import calibration
from induct_learn.core.prediction import Prediction
from induct_learn.prompts.record import Data
from induct_learn.prompts.signals import sureness

FEWEST_ANSWERS = 16  # to calibrate on
FEWEST_EXAMPLES = 8  # to tell what is unlike them
UNLIKE_ONE_IN = 50  # of the examples themselves are that far from all the others

Curve = dict[str, FiniteFloat]


class Trial(NamedTuple):
    """An answer to an example that it could not see."""

    signals: dict[str, float]
    is_right: bool
    logprob: float | None = None


class Doubt(Data):
    review_below: float = Field(default=0.8, ge=0, le=1)  # a confidence
    unlike_below: float | None = None  # a similarity to the nearest example
    model: str = ""  # that it was measured with
    items: int = 0
    plain: Curve | None = None
    with_logprobs: Curve | None = None
    without_call: Curve | None = None

    @property
    def logprobs_from(self) -> str:
        """Until it is measured, they may prove useful."""
        return self.model if self.with_logprobs or not self.items else ""

    def applied(self, one: Prediction, signals: dict[str, float]) -> Prediction:
        curve = self.without_call if one.source == "examples" else self.plain
        if self.with_logprobs and one.logprob is not None:
            curve, signals = self.with_logprobs, signals | sureness(one.logprob)
        if curve and not curve.keys() <= {"base", *signals}:  # the examples were deleted
            curve = None
        # Never 0 or 1, which so few answers cannot show.
        chance = curve and round(min(max(calibration.chance(curve, signals), 0.001), 0.999), 3)
        is_unlike = signals.get("nearness", 1) < (self.unlike_below or -1)
        doubtful = is_unlike or (chance or 1) < self.review_below
        return replace(one, confidence=chance or None, needs_review=doubtful)

    def of_model(self, model: str, trials: Sequence[Trial]) -> "Doubt":
        weighed = [
            Trial(one.signals | sureness(one.logprob), one.is_right)
            for one in trials
            if one.logprob is not None
        ]
        curves = {"plain": _curve(trials), "with_logprobs": _curve(weighed)}
        return self.model_copy(update={"model": model, "items": len(trials)} | curves)

    def of_bank(self, nearness: Sequence[float], voted: Sequence[Trial]) -> "Doubt":
        """`nearness` is that of examples to the others, and `voted` those that need no call."""
        unlike = None
        if len(nearness) >= FEWEST_EXAMPLES:
            unlike = round(quantiles(nearness, n=UNLIKE_ONE_IN, method="inclusive")[0], 4)
        return self.model_copy(update={"unlike_below": unlike, "without_call": _curve(voted)})


def _curve(trials: Sequence[Trial]) -> Curve | None:
    if len(trials) < FEWEST_ANSWERS or not trials[0].signals:
        return None
    return calibration.fit([one.signals for one in trials], [one.is_right for one in trials])
