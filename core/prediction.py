"""One reply to one question."""

from dataclasses import dataclass
from typing import Literal

from induct_learn.core.usage import NO_USAGE, Usage

Status = Literal["answered", "unanswered", "failed"]


@dataclass(frozen=True)
class Prediction:
    answer: str | None
    reasoning: str
    status: Status
    # Why there is no answer: the reply was cut off or blocked, or the call broke.
    error: str | None = None
    usage: Usage = NO_USAGE
