"""The graphs' state. It is all plain JSON, so any checkpointer can store it."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from langgraph.channels import DeltaChannel, EphemeralValue
from pydantic import Field
from typing_extensions import TypedDict

from induct_learn.core.answers.grading import Verdict
from induct_learn.core.clip import Clip
from induct_learn.core.example import Example
from induct_learn.core.prediction import Status
from induct_learn.prompts.formats import Reasoning

Demonstrations = Literal["none", "plain", "learned"]


class ExampleData(TypedDict, total=False):
    input: str
    output: Annotated[str | None, Field(description="The right answer, where it is known.")]
    audio: Annotated[str | None, Field(description="A clip's bytes in base64.")]
    also_accepted: list[str]


class PredictionData(TypedDict):
    answer: str | None
    reasoning: str
    status: Status
    error: str | None


class Input(TypedDict, total=False):
    # Ephemeral, so that a later run on the same thread never mistakes them for its own input.
    task: Annotated[str, Field(description="The task, in a short phrase."), EphemeralValue]
    examples: Annotated[list[ExampleData], Field(description="To learn from."), EphemeralValue]
    instruction: Annotated[str, Field(description="For the method `human`."), EphemeralValue]
    questions: Annotated[list[str | ExampleData], Field(description="To answer."), EphemeralValue]
    prompt: Annotated[dict[str, Any], Field(description="A prompt that was learned earlier.")]


class Output(TypedDict, total=False):
    prompt: dict[str, Any]
    predictions: list[PredictionData]


class Item(TypedDict):
    """An example or a question inside the graph, where a clip is only its id."""

    number: int
    input: str
    output: str | None
    also_accepted: list[str]
    clip: str | None


class Plan(TypedDict):
    """What this run will do, settled from the method, the data and the settings."""

    task: str
    method: str
    reasoning: Reasoning
    demonstrations: Demonstrations
    answer_format: str
    labels: list[str]
    cover_answers: bool
    fingerprint: str


class Attempt(TypedDict):
    """The model's practice on one example."""

    item: Item
    prediction: PredictionData
    verdict: Verdict | None


class Shown(TypedDict):
    """An example picked as a demonstration."""

    item: Item
    reasoning: str


def latest(current: Any, writes: Sequence[Any]) -> Any:
    return writes[-1] if writes else current


class State(Input, Output, total=False):
    plan: Plan | None  # None when the run only answers
    # A delta channel is stored where it is written, not again in every checkpoint.
    clips: Annotated[dict[str, dict[str, Any]], DeltaChannel(latest)]
    chosen: list[Item]
    spares: list[Item]
    asked: list[Item]
    strategies: list[str]
    induced: str  # the instruction so far
    problem: str | None  # why the last induction gave no instruction
    repaired: str | None  # an instruction on trial
    reviewed: bool
    practising: list[Item]
    drafts: list[Attempt]
    attempts: list[Attempt]
    shown: list[Shown]
    fallbacks: list[str]
    check: dict[str, Any] | None
    notes: list[str]
    usage: dict[str, Any]


def plan_of(state: State) -> Plan:
    plan = state["plan"]
    assert plan is not None, "only learning nodes read the plan"
    return plan


def example_of(item: Item, state: State) -> Example:
    clip = Clip.unpack(state["clips"][item["clip"]]) if item["clip"] else None
    return Example(item["input"], item["output"], clip, tuple(item["also_accepted"]))


def known_answers(state: State) -> list[str]:
    return [one["output"] for one in state["chosen"] + state["spares"] if one["output"]]


def passed(attempts: list[Attempt]) -> list[Attempt]:
    return [attempt for attempt in attempts if attempt["verdict"] == "correct"]
