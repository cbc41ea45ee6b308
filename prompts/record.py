"""How a prompt was learned and checked. It explains the prompt and is never sent to a model."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from induct_learn.core.usage import NO_USAGE, Usage

Candidate = Literal["learned", "instruction-with-examples", "few-shot"]


class Data(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class Check(Data):
    items: int
    held_out: bool  # true only if the inducer saw none of the items
    scores: dict[Candidate, int]
    chosen: Candidate


class Record(Data):
    """Examples are named by their number in the order given, counting from 1."""

    model: str
    answer_model: str | None = None
    transcriber: str | None = None
    examples: int = 0
    learned_from: list[int] = []
    passed: list[int] = []
    not_passed: list[int] = []
    contains: list[int] = []
    fallbacks: list[str] = []
    check: Check | None = None
    notes: list[str] = []
    usage: Usage = NO_USAGE
    # Of the task, examples and settings, so that a graph given them again need not learn again.
    fingerprint: str = ""

    @property
    def pass_rate(self) -> float | None:
        practised = len(self.passed) + len(self.not_passed)
        return len(self.passed) / practised if practised else None
