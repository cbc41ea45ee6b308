"""A prompt's fields, and their JSON."""

import hashlib
import json
from collections.abc import Mapping
from operator import not_
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    GetPydanticSchema,
    PlainValidator,
    ValidationError,
    field_serializer,
    model_validator,
)
from pydantic_core import core_schema

from induct_learn.core.answers.types import AnswerType, InvalidAnswer, Text
from induct_learn.core.errors import InductLearnError, tell
from induct_learn.core.example import Example, decode
from induct_learn.core.media.base import Kind
from induct_learn.core.media.kinds import KINDS, Clip, Document, Image
from induct_learn.prompts.record import Calibration, Data, Improvement, Record
from induct_learn.prompts.versions import FORMAT_VERSION, upgraded

MOST_EXAMPLES = 20_000
NEAREST = 12

# The first two are a JSON object, which a provider can hold the model to. The rest are text.
AnswerStyle = Literal["direct", "reasoned", "bare", "line", "tagged"]


def _decoded(kind: Kind) -> PlainValidator:
    return PlainValidator(
        lambda given: given if isinstance(given, KINDS[kind]) else decode(kind, given)
    )


class _Written(Data):
    """How a prompt file spells an Example, so that a mistake in one can be named."""

    input: str = ""
    audio: Annotated[Clip, _decoded("audio")] | None = None
    image: Annotated[Image, _decoded("image")] | None = None
    document: Annotated[Document, _decoded("document")] | None = None
    reasoning: str = ""
    answer: str
    corrected: bool = False


def _demonstration(given: Any, check: Any) -> Example:
    if isinstance(given, Example):
        return given
    written = check(given)
    example = Example(output=written.answer, **{k: v for k, v in written if k != "answer"})
    if example.is_empty:
        raise ValueError("it needs an `input`, `audio`, `image` or `document`")
    return example


_CHECKED = GetPydanticSchema(
    lambda _, make: core_schema.no_info_wrap_validator_function(_demonstration, make(_Written))
)


class ClassifierUse(Data):
    """Says that the classifier beat one model in the race, and so answers in its place."""

    only_for: str
    measured_on: str  # the prompt's digest. After an edit, the model answers everything


class BankUse(Data):
    nearest: int = Field(default=NEAREST, ge=0, le=48)  # examples shown for each question
    embeddings: str = "none"


class PromptFields(Data):
    task: str
    method: str = "human"
    input_columns: tuple[str, ...] = ()
    output_column: str | None = None
    instruction: str = ""
    rules: list[str] = Field(default_factory=list)
    answer: AnswerType = Text()
    answer_format: str = ""  # the user's own words on it
    reply_format: str = ""  # how to reason
    answer_style: AnswerStyle = "direct"
    judge_criteria: str | None = None  # for a judge of its answers, and never sent with a question
    needs_audio: bool = False
    needs_image: bool = Field(default=False, exclude_if=not_)
    needs_document: bool = Field(default=False, exclude_if=not_)
    demonstrations: list[Annotated[Example, _CHECKED]] = Field(default_factory=list)
    bank: BankUse = BankUse()
    classifier: ClassifierUse | None = None
    doubt: Calibration | None = None
    learned: Record | None = None
    improved: Improvement | None = None
    examples: list[Annotated[Example, _CHECKED]] = Field(default_factory=list)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any], origin: str = "The prompt") -> Self:
        try:
            return cls.model_validate(upgraded(data, origin))
        except ValidationError as error:
            raise InductLearnError(f"{origin}: {_describe_mistake(error)}") from None

    def to_dict(self) -> dict[str, Any]:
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
        is_measured = self.doubt and self.doubt.unlike_below is not None
        return bool(self.examples or (is_measured and self.demonstrations))

    @property
    def digest(self) -> str:
        """A hash of the words that tell the model what to answer."""
        words = [self.task, self.instruction, *self.rules, self.answer_format, *sorted(self.labels)]
        words += sorted(getattr(self.answer, "descriptions", {}).values())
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

    def trace_metadata(self) -> dict[str, Any]:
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
    def _shows_only_what_it_would_accept(self) -> Self:
        if len(self.examples) > MOST_EXAMPLES:
            raise ValueError(f"`examples` is over the limit of {MOST_EXAMPLES:,}. Remove some")
        if any(example.media for example in self.examples):
            raise ValueError("`examples` holds only text. Put media in `demonstrations`")
        if not self.is_enveloped or self.answer.type in ("text", "choice"):
            return self
        fitting = set()
        for kind, examples in ("demonstration", self.demonstrations), ("example", self.examples):
            for number, example in enumerate(examples, 1):
                try:
                    if example.answer not in fitting:
                        self.answer.spelt(example.answer, example.input)
                except InvalidAnswer as reason:
                    raise ValueError(f"{kind} {number} does not fit `answer`: {reason}") from None
                fitting.add(example.answer)
        return self

    @field_serializer("answer")
    def _write_answer(self, answer: AnswerType) -> dict[str, Any]:
        return answer_json(answer)

    @field_serializer("demonstrations", "examples")
    def _write_demonstrations(self, shown: list[Example]) -> list[dict[str, Any]]:
        def written(example: Example) -> dict[str, Any]:
            media: dict[str, str] = {part.kind: part.to_base64() for part in example.media}
            optional = {"input": example.input, **media, "reasoning": example.reasoning}
            filled = {name: text for name, text in optional.items() if text}
            return (
                filled
                | {"answer": example.answer}
                | ({"corrected": True} if example.corrected else {})
            )

        return list(map(written, shown))


def answer_json(answer: AnswerType) -> dict[str, Any]:
    fields = answer.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    return {"type": answer.type} | fields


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
