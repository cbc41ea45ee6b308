"""How a prompt was learned, checked and calibrated. None of it is sent to a model."""

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from induct_learn.core.usage import NO_USAGE, Usage


class Data(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class Calibration(Data):
    """What turns an answer's signals into its confidence. A prompt file has it under `doubt`."""

    review_below: float = Field(default=0.8, ge=0, le=1)  # a confidence
    unlike_below: float | None = None  # a similarity to the nearest example
    model: str = ""  # that it was measured with
    items: int = 0
    plain: dict[str, FiniteFloat] | None = None  # a weight for each signal, and a `base`
    with_logprobs: dict[str, FiniteFloat] | None = None

    @property
    def is_measured(self) -> bool:
        return bool(self.items or self.plain) or self.unlike_below is not None

    @property
    def logprobs_from(self) -> str:
        """The model to ask for log-probabilities. Until it is measured, they may prove useful."""
        return self.model if self.with_logprobs or not self.items else ""

    def is_unlike(self, nearness: float) -> bool:
        return self.unlike_below is not None and nearness < self.unlike_below


class Check(Data):
    items: int
    held_out: bool  # true only if the inducer saw none of the items
    scores: dict[str, int]  # right answers, by candidate
    credit: dict[str, float] | None = None  # the same with partly right ones, if there were any
    answered: dict[str, int] | None = None  # items, by candidate, in a race that some left early
    chosen: str
    over_labels: dict[str, float] | None = None  # in a race on labels: the mean of their scores
    classifier_won: bool | None = None  # against `chosen`, which other models still get


class Improvement(Data):
    """The last time that it was improved. Rows are named as in the corrections' file."""

    model: str
    corrections: int
    checked: int
    fixed: list[str] = []
    broken: list[str] = []
    usage: Usage = NO_USAGE
    digest: str | None = None  # of the wording, if no person had edited it


class Record(Data):
    """How it was learned. Examples go by their number in the order given, from 1."""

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
    cut_short: bool | None = None  # a limit or failed calls ended the comparison early
    notes: list[str] = []
    usage: Usage = NO_USAGE
    # Of the task, examples and settings, so that a graph given them again need not learn again.
    fingerprint: str = ""
    digest: str | None = None  # of the wording as it was learned, to tell if it was edited since

    @property
    def got_nothing_right(self) -> bool:
        """Whether the prompt was tried, and no answer was even partly right."""
        if check := self.check:
            return not (
                (self.passed and not check.answered)
                or check.classifier_won
                or (check.credit or check.scores).get(check.chosen)
            )
        return self.pass_rate == 0

    @property
    def pass_rate(self) -> float | None:
        practised = len(self.passed) + len(self.not_passed)
        return len(self.passed) / practised if practised else None
