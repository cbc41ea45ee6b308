"""One reply to one question."""

from dataclasses import dataclass
from typing import Any, Literal

from typing_extensions import TypedDict

from induct_learn.core.usage import NO_USAGE, Usage

Status = Literal["answered", "unanswered", "failed"]


Source = Literal["model", "examples"]  # the latter needed no call


class PredictionJson(TypedDict):
    answer: str | None
    value: Any
    reasoning: str
    status: Status
    error: str | None
    source: Source
    confidence: float | None
    needs_review: bool | None


@dataclass(frozen=True)
class Prediction:
    answer: str | None
    reasoning: str
    status: Status
    # Why there is no answer: the reply did not fit, was cut off or blocked, or the call broke.
    error: str | None = None
    usage: Usage = NO_USAGE
    value: Any = None  # the answer as its type has it: a label, a list, a number or an object
    source: Source = "model"
    confidence: float | None = None  # the chance that it is right, where that could be measured
    needs_review: bool | None = None  # None where nothing was measured
    logprob: float | None = None  # of the reply, where the prompt has a use for it
