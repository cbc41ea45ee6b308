"""How far an answer can be trusted: what a prompt has measured, and its use."""

import math
from dataclasses import replace

from pydantic import Field, FiniteFloat

from induct_learn.core import calibration
from induct_learn.core.prediction import Prediction
from induct_learn.prompts.record import Data

LEAST_SURPRISE = 0.01  # below this, a model's probabilities differ only by rounding

Curve = dict[str, FiniteFloat]


class Doubt(Data):
    review_below: float = Field(default=0.8, ge=0, le=1)  # a confidence
    unlike_below: float | None = None  # a similarity to the nearest example
    model: str = ""  # that it was measured with
    items: int = 0
    plain: Curve | None = None
    with_logprobs: Curve | None = None

    @property
    def logprobs_from(self) -> str:
        """Until it is measured, they may prove useful."""
        return self.model if self.with_logprobs or not self.items else ""

    def is_unlike(self, nearness: float) -> bool:
        return self.unlike_below is not None and nearness < self.unlike_below

    def applied(self, prediction: Prediction, signals: dict[str, float]) -> Prediction:
        """Add `confidence` and `needs_review`, which stay None where nothing was measured."""
        curve, is_unlike = self.plain, self.is_unlike(signals.get("nearness", 1))
        if self.with_logprobs and prediction.logprob is not None:
            curve, signals = self.with_logprobs, signals | sureness(prediction.logprob)
        if not curve or not curve.keys() <= {"base", *signals}:  # the examples were deleted
            return replace(prediction, needs_review=is_unlike or None)
        # Never 0 or 1, which so few answers cannot show.
        chance = round(min(max(calibration.chance(curve, signals), 0.001), 0.999), 3)
        doubtful = is_unlike or chance < self.review_below
        return replace(prediction, confidence=chance, needs_review=doubtful)


def sureness(logprob: float) -> dict[str, float]:
    return {"sureness": -math.log(LEAST_SURPRISE + max(-logprob, 0))}
