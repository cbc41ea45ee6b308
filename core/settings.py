"""Everything about a run that is not its data. This is also the graphs' context schema."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema
from pydantic.json_schema import SkipJsonSchema

from induct_learn.core.answers.declared import declare
from induct_learn.core.errors import InductLearnError
from induct_learn.core.message import Message
from induct_learn.core.usage import NO_USAGE, Budget, Usage

DEFAULT_MODEL = "local:HuggingFaceTB/SmolLM3-3B"
OWN_SETTINGS = "induct_learn"  # the field of a parent graph's context that is ours

# A `provider:name` string or a LangChain chat model. Naming that class would import LangChain.
ModelChoice = Annotated[Any, WithJsonSchema({"type": "string"})]
# A type's name, a JSON Schema or a Python type.
AnswerChoice = Annotated[Any, WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "object"}]})]
KeepExamples = Literal["auto", "yes", "no"]
Matcher = Callable[[str, str], bool]  # is given an answer, then the expected one
# Is called with {"step": node name, "done": calls finished, "total": calls in the step, if known}.
Progress = Callable[[dict[str, Any]], None]


def _two_prices(given: object) -> object:
    pair = given.split(",") if isinstance(given, str) else given
    if not isinstance(pair, Sequence) or len(pair) != 2:
        raise ValueError("give US dollars per million tokens in, then out, such as 0.1,0.5")
    return pair


_Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Price = Annotated[tuple[_Dollars, _Dollars], BeforeValidator(_two_prices)]


def _described(description: str, default: Any = None, **limits: Any) -> Any:
    """Declare a field with a description for the graphs' schema, which Studio shows."""
    return Field(default, description=description, **limits)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, defer_build=True)

    model: ModelChoice = _described("The model, as provider:name.")
    answer_model: ModelChoice = _described("Answers, if not `model`.")
    judge: ModelChoice = _described("Judges answers that do not match.")
    judge_criteria: str | None = _described("What makes free text right.")
    transcriber: str | None = _described("Turns speech into text first.")
    n: int | None = _described("Examples to learn from.", ge=1)
    k: int = _described("Demonstrations in the prompt.", 3, ge=0)
    bank: KeepExamples = _described("Keep the examples.", "auto")
    answer: AnswerChoice = _described("The answer's type, or its JSON Schema.")
    labels: list[str] | dict[str, str] | None = _described("All the labels.")
    answer_format: str | None = _described("What an answer looks like.")
    meta_prompt: str | None = _described("Other wording for the inducer.")
    policy: str = _described("Your own rules, sent word for word.", "")
    all_checked: bool = _described("A person checked every row, not only mistakes.", False)
    review: bool = _described("Pause for approval of the instruction.", False)
    max_calls: int | None = _described("Most model calls.", ge=0)
    max_cost: float | None = _described("Most US dollars.", ge=0)
    price: Price | None = _described("Per million tokens, if not listed.")
    max_tokens: int | None = _described("Most tokens in one reply.", ge=1)
    timeout: float = _described("Seconds to wait for one reply.", 120, gt=0)
    max_retries: int | None = _described("Further tries of a call that fails.", ge=0, le=20)
    concurrency: int | None = _described("Most calls at once.", ge=1, le=1024)
    requests_per_minute: float | None = Field(default=None, gt=0)

    # The rest can be set only from Python, so the schema leaves them out.
    embeddings: SkipJsonSchema[Any] = None  # provider:name, "none" or a LangChain Embeddings
    matcher: SkipJsonSchema[Matcher | None] = None
    # Is called with each event of the "custom" stream, without streaming.
    on_progress: SkipJsonSchema[Progress | None] = None
    # Takes the place of max_calls and max_cost where several runs share one limit.
    budget: SkipJsonSchema[Budget | None] = None
    # A path, or a journal that is open. A reply that it holds is not paid for again.
    journal: SkipJsonSchema[Any] = None
    longest_instruction: SkipJsonSchema[int | None] = None  # that a review accepts
    # Is called with each request before it is sent, and may refuse it by raising.
    on_request: SkipJsonSchema[Callable[[list[Message]], None] | None] = None

    @classmethod
    def of(cls, **values: Any) -> "Settings":
        """Make settings from keyword arguments, where None means the default."""
        if (schema := values.pop("schema", None)) is not None:
            values["answer"] = declare(values.get("answer"), values.pop("labels", None), schema)
        if unknown := sorted(values.keys() - cls.model_fields.keys()):
            raise InductLearnError(
                f"There is no setting {unknown[0]!r}. There are: {', '.join(cls.model_fields)}."
            )
        try:
            return cls(**{name: value for name, value in values.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            raise InductLearnError(f"Setting {problem['loc'][0]}: {problem['msg']}.") from None

    @classmethod
    def from_context(cls, context: object) -> "Settings":
        """Find the settings in a parent graph's context, which is None, a dict or any object.

        A parent's `k` or `timeout` means something else, so ours are read from one field. Only
        its `model` is borrowed, and only if that is plainly a chat model.
        """
        if isinstance(context, cls):
            return context
        own, model = _field(context, OWN_SETTINGS) or {}, _field(context, "model")
        if not isinstance(own, Settings | Mapping):
            raise InductLearnError(f"The context's `{OWN_SETTINGS}` should be a dict of settings.")
        settings = own if isinstance(own, Settings) else cls.of(**own)
        if settings.model is None and _is_chat_model(model):
            return settings.but(model=model)
        return settings

    @property
    def named_model(self) -> Any:
        return self.model or os.environ.get("INDUCT_LEARN_MODEL") or None

    @property
    def answering_model(self) -> Any:
        return self.answer_model or self.model

    @property
    def is_judged(self) -> bool:
        return bool(self.judge or (self.judge_criteria or "").strip())

    def open_budget(self, spent: Usage = NO_USAGE) -> Budget:
        """Return the shared budget, or else a new one with these limits."""
        return self.budget or Budget(self.max_calls, self.max_cost, spent)

    def but(self, **changes: Any) -> "Settings":
        """Copy the settings with some changes."""
        return self.model_copy(update=changes)


def _is_chat_model(value: object) -> bool:
    """Tell a chat model from another `model`, such as a car's or an embedding model."""
    if isinstance(value, str):
        from langchain.chat_models.base import _BUILTIN_PROVIDERS

        provider, _, name = value.partition(":")
        return provider in {*_BUILTIN_PROVIDERS, "local"} and name != "" and "embed" not in name
    return hasattr(getattr(value, "bound", value), "disable_streaming")


def _field(context: object, name: str) -> Any:
    return context.get(name) if isinstance(context, Mapping) else getattr(context, name, None)


class CallOptions(TypedDict, total=False):
    """The settings that answering takes as keyword arguments."""

    model: Any
    transcriber: str | None
    embeddings: Any
    max_calls: int | None
    max_cost: float | None
    price: tuple[float, float] | str | None
    max_tokens: int | None
    timeout: float | None
    max_retries: int | None
    concurrency: int | None
    requests_per_minute: float | None


class JudgeOptions(TypedDict, total=False):
    """The settings that say when an answer is right."""

    judge: Any
    judge_criteria: str | None
    matcher: Matcher | None


class AnswerOptions(JudgeOptions, total=False):
    """The settings that say what an answer is, and when it is right."""

    labels: Sequence[str] | Mapping[str, str] | None
    schema: Mapping[str, Any] | None
    answer_format: str | None


class ImproveOptions(CallOptions, JudgeOptions, total=False):
    """The settings that improving takes as keyword arguments."""

    answer_model: Any
    bank: KeepExamples | None
    all_checked: bool
    on_progress: Progress | None
    budget: Budget | None
    journal: str | os.PathLike[str] | None


class LearnOptions(ImproveOptions, AnswerOptions, total=False):
    """The settings that learning takes as keyword arguments."""

    n: int | None
    k: int | None
    meta_prompt: str | None
    policy: str | None
