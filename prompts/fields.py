"""A prompt as data: its fields, the records of how it was made, and their JSON."""

import hashlib
import json
from collections.abc import Collection, Mapping
from operator import not_
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    field_validator,
    model_validator,
)

from induct_learn.core.answers.types import AnswerType, Text
from induct_learn.core.errors import InductLearnError, InvalidAnswer, tell
from induct_learn.core.example import Example, decode
from induct_learn.core.media.kinds import KINDS, Kind
from induct_learn.core.usage import NO_USAGE, Usage
from induct_learn.prompts.file import FORMAT_VERSION, Fields, upgraded

MOST_EXAMPLES = 20_000
NEAREST = 12

# The first two are a JSON object, which a provider can hold the model to. The rest are text.
AnswerStyle = Literal["direct", "reasoned", "bare", "line", "tagged"]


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
    stopped_early: bool | None = None  # the first candidate made too few mistakes for a race
    tokens: dict[str, int] | None = None  # what an answer costs, in input tokens, by candidate


class Improvement(Data):
    """The last time that it was improved. Rows are named as in the corrections' file."""

    model: str
    corrections: int
    checked: int
    fixed: list[str] = []
    broken: list[str] = []
    usage: Usage = NO_USAGE
    notes: list[str] = []
    origin: str | None = None  # the id of the prompt's first version
    digest: str | None = None  # of the wording, if no person had edited it


class Record(Data):
    """How it was learned. Examples go by their number in the order given, from 1."""

    model: str
    answer_model: str | None = None
    transcriber: str | None = None
    examples: int = 0
    learned_from: list[int] = []
    read: int | None = None  # examples that the guideline was written from
    against_policy: list[int] | None = None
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


class _StoredExample(Data):
    """How a prompt file spells an Example, so that a mistake in one can be named."""

    input: str = ""
    audio: Any = None
    image: Any = None
    document: Any = None
    reasoning: str = ""
    output: str = Field(alias="answer")
    corrected: bool = False

    @field_validator(*KINDS)
    def _decode(cls, given: Any, info: Any) -> Any:
        kind = info.field_name
        return given if isinstance(given, KINDS[kind] | None) else decode(kind, given)


def _read_example(given: Any) -> Example:
    if isinstance(given, Example):
        return given
    example = Example(**vars(_StoredExample.model_validate(given)))
    if example.is_empty:
        raise ValueError("it needs an `input`, `audio`, `image` or `document`")
    return example


def _write_example(example: Example) -> Fields:
    fields: Fields = {
        "input": example.input,
        **{media.kind: media.to_base64() for media in example.media},
        "reasoning": example.reasoning,
        "answer": example.answer,
        "corrected": example.corrected,
    }
    return {name: value for name, value in fields.items() if value or name == "answer"}


_Example = Annotated[Example, PlainValidator(_read_example), PlainSerializer(_write_example)]


def answer_json(answer: AnswerType) -> Fields:
    fields = answer.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    return {"type": answer.type} | fields


class ClassifierUse(Data):
    """Says that the classifier beat one model in the race, and so answers in its place."""

    only_for: str
    measured_on: str  # the prompt's digest. After an edit, the model answers everything


class BankUse(Data):
    nearest: int = Field(default=NEAREST, ge=0, le=48)  # examples shown for each question
    embeddings: str = "none"


class PromptFields(Data):
    """What a prompt file holds. `Prompt` adds the methods that call a model."""

    task: str
    method: str = "human"
    input_columns: tuple[str, ...] = ()
    output_column: str | None = None
    conversation: bool = Field(default=False, exclude_if=not_)  # an adapter sends all the messages
    policy: str = Field(default="", exclude_if=not_)  # the user's own rules, never reworded
    instruction: str = ""
    rules: list[str] = []
    answer: Annotated[AnswerType, PlainSerializer(answer_json)] = Text()
    answer_format: str = ""  # the user's own words on it
    reply_format: str = ""  # how to reason
    answer_style: AnswerStyle = "direct"
    judge_criteria: str | None = None  # for a judge of its answers, and never sent with a question
    needs_audio: bool = False
    needs_image: bool = Field(default=False, exclude_if=not_)
    needs_document: bool = Field(default=False, exclude_if=not_)
    demonstrations: list[_Example] = []
    bank: BankUse = BankUse()
    classifier: ClassifierUse | None = None
    doubt: Calibration | None = None
    relearn_at: int | None = None  # examples, from which `improve` learns afresh
    induced: str = Field(default="", exclude_if=not_)  # a hash of each line that a model wrote
    learned: Record | None = None
    improved: Improvement | None = None
    examples: list[_Example] = []

    @classmethod
    def from_dict(cls, data: Mapping[str, Any], origin: str = "The prompt") -> Self:
        try:
            return cls.model_validate(upgraded(data, origin))
        except ValidationError as error:
            raise InductLearnError(f"{origin}: {_describe_mistake(error)}") from None

    def to_dict(self) -> Fields:
        unused = None if self.has_bank else {"bank", "examples"}
        fields = self.model_dump(mode="json", exclude_none=True, exclude=unused)
        return {"format_version": FORMAT_VERSION} | fields

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def with_classifier_for(self, model: str | None) -> Self:
        """Let the classifier answer in this model's place, for as long as the wording stands."""
        return self.but(classifier=model and ClassifierUse(only_for=model, measured_on=self.digest))

    def is_classified_for(self, model: str) -> bool:
        """Tell whether the classifier answers in this model's place."""
        if not (self.classifier and self.classifier.only_for == model):
            return False
        if is_edited := self.classifier.measured_on != self.digest:
            tell("The prompt was edited, which the classifier cannot read. The model now answers.")
        return not is_edited

    def with_induced(self, lines: Collection[str]) -> Self:
        """Record that a model wrote these lines, so that `improve` may amend them."""
        return self.but(induced=" ".join(_line_hash(line) for line in self.lines if line in lines))

    @property
    def lines(self) -> list[str]:
        """The instruction's lines, then the rules."""
        return list(filter(str.strip, [*self.instruction.split("\n"), *self.rules]))

    @property
    def own_lines(self) -> list[str]:
        """The lines that a person wrote or changed. With no record, that is all of them."""
        return [line for line in self.lines if _line_hash(line) not in self.induced.split()]

    @property
    def labels(self) -> list[str]:
        return list(getattr(self.answer, "labels", ()))

    @property
    def needs(self) -> list[Kind]:
        """The media without which a question is refused."""
        return [kind for kind in KINDS if getattr(self, f"needs_{kind}")]

    @property
    def all_examples(self) -> list[Example]:
        """The bank's, then the demonstrations."""
        return [*self.examples, *self.demonstrations]

    @property
    def shows_nearest(self) -> bool:
        return bool(self.examples and self.bank.nearest)

    @property
    def has_bank(self) -> bool:
        """Whether it has examples to search, which in a prompt of many are all demonstrations."""
        if self.examples or not self.doubt or self.doubt.unlike_below is None:
            return bool(self.examples)
        # The confidence was measured on some of the bank. With fewer left, the bank was deleted.
        return len(self.demonstrations) >= max(self.doubt.items, 1)

    @property
    def digest(self) -> str:
        """A hash of the words that tell the model what to answer."""
        words = [self.task, self.instruction, *self.rules, self.answer_format, *sorted(self.labels)]
        words += [self.policy, *sorted(getattr(self.answer, "descriptions", {}).values())]
        if self.answer.type == "json":
            words.append(json.dumps(self.answer.json_schema(""), sort_keys=True))
        return hashlib.sha256(" ".join(" ".join(words).split()).encode()).hexdigest()[:12]

    @property
    def is_enveloped(self) -> bool:
        return self.answer_style in ("direct", "reasoned")

    @property
    def reasons(self) -> bool:
        """Whether a reply has reasoning before its answer."""
        shown = any(example.reasoning.strip() for example in self.demonstrations)
        return shown if self.answer_style == "direct" else self.answer_style != "bare"

    def trace_metadata(self) -> Fields:
        """Give what a trace can be filtered by."""
        record = self.learned or Record(model="")
        return {
            "method": self.method,
            "task": self.task,
            "n": len(record.learned_from),
            "k": len(self.demonstrations),
            "pass_rate": record.pass_rate,
            "fallbacks": record.fallbacks,
        }

    @model_validator(mode="after")
    def _check_examples(self) -> Self:
        if len(self.examples) > MOST_EXAMPLES:
            raise ValueError(f"`examples` is over the limit of {MOST_EXAMPLES:,}. Remove some")
        if any(example.media for example in self.examples):
            raise ValueError("`examples` holds only text. Put media in `demonstrations`")
        if not self.is_enveloped or self.answer.type in ("text", "choice"):
            return self
        fitting = set()  # a bank repeats its answers, and checking one is slow
        for kind, examples in ("demonstration", self.demonstrations), ("example", self.examples):
            for number, example in enumerate(examples, 1):
                try:
                    if example.answer not in fitting:
                        self.answer.spelt(example.answer, example.input)
                except InvalidAnswer as reason:
                    raise ValueError(f"{kind} {number} does not fit `answer`: {reason}") from None
                fitting.add(example.answer)
        return self


def _line_hash(line: str) -> str:
    return hashlib.sha256(line.strip().encode()).hexdigest()[:6]


def _describe_mistake(error: ValidationError) -> str:
    # A misspelt field is also a missing one, and its wrong spelling is the better clue.
    mistake = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    place, said = list(mistake["loc"]), mistake["msg"].removeprefix("Value error, ").rstrip(".")
    if place[:1] == ["answer"]:
        del place[1:2]  # the type's name
    field = ".".join(str(at + 1 if isinstance(at, int) else at) for at in place)
    return {
        "extra_forbidden": f"there is no field `{field}`. Check its spelling.",
        "missing": f"the field `{field}` is missing.",
        "string_type": f"the field `{field}` should be text. Put it in quotes.",
    }.get(mistake["type"], f"the field `{field}` is wrong: {said}." if field else f"{said}.")
