"""One reply to one question."""

from dataclasses import dataclass, field
from typing import Any, Generic, Literal

from typing_extensions import TypedDict, TypeVar

from induct_learn.core.usage import NO_USAGE, Usage

Status = Literal["answered", "unanswered", "failed"]
Value = TypeVar("Value", default=Any, covariant=True)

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
class Prediction(Generic[Value]):
    answer: str | None
    reasoning: str
    status: Status
    # Why there is no answer: the reply did not fit, was cut off or blocked, or the call broke.
    error: str | None = None
    usage: Usage = NO_USAGE
    value: Value | None = None  # the answer in its type: a label, a list, a number or an object
    source: Source = "model"
    confidence: float | None = None  # the chance that it is right, where that could be measured
    needs_review: bool | None = None  # None where nothing was measured
    logprob: float | None = None  # of the reply, where the prompt has a use for it
    run_id: str | None = field(default=None, compare=False)  # in LangSmith, if it was traced
