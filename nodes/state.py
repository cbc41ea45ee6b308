"""The graphs' state. It is all plain JSON, so any checkpointer can store it."""

import operator
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from langgraph.channels import DeltaChannel, EphemeralValue
from pydantic import Field
from typing_extensions import TypedDict

from induct_learn.core.answers.grading import Verdict
from induct_learn.core.example import ExampleJson
from induct_learn.core.methods import Demonstrations, Reasoning
from induct_learn.core.prediction import PredictionJson


class Input(TypedDict, total=False):
    # Ephemeral, so that a later run on the same thread never mistakes them for its own input.
    task: Annotated[str, Field(description="The task, in a short phrase."), EphemeralValue]
    examples: Annotated[list[ExampleJson], Field(description="To learn from."), EphemeralValue]
    instruction: Annotated[str, Field(description="For the method `human`."), EphemeralValue]
    questions: Annotated[list[str | ExampleJson], Field(description="To answer."), EphemeralValue]
    prompt: Annotated[dict[str, Any], Field(description="A prompt that was learned earlier.")]


class Output(TypedDict, total=False):
    prompt: dict[str, Any]
    predictions: list[PredictionJson]


class Lesson(TypedDict):
    """What this run will learn, and how. Examples are named by their number, from 1."""

    task: str
    method: str  # for `auto`, the one that it stands for
    model: str
    is_auto: bool
    reasoning: Reasoning
    demonstrations: Demonstrations
    answer: dict[str, Any]
    chosen: list[int]  # the N examples that the inducer sees
    spares: list[int]
    held_out: list[int]  # for the race, where there are examples enough for one
    embeddings: str
    cover_answers: bool
    review: bool
    fingerprint: str


class Chain(TypedDict):
    """The model's practice on one example."""

    number: int
    reasoning: str
    answer: str | None
    error: str | None
    verdict: Verdict
    credit: float


class Shown(TypedDict):
    """An example picked as a demonstration."""

    number: int
    reasoning: str


class Draft(TypedDict, total=False):
    """The prompt so far. Each stage takes it and hands it on, and keeps the rest to itself."""

    induced: str  # the instruction
    descriptions: dict[str, str]  # of each label or field
    rules: list[str]
    reviewed: bool
    chains: list[Chain]
    shown: list[Shown]
    winner: str  # the candidate to save
    all_fit: bool  # the held-out examples too, in a prompt that shows many
    classifier_won: bool
    doubt: dict[str, Any] | None
    # These only explain the result.
    check: dict[str, Any] | None
    cut_short: bool  # a limit or failed calls ended the comparison early
    fallbacks: Annotated[list[str], operator.add]
    notes: Annotated[list[str], operator.add]


class Inducing(Draft, total=False):
    strategies: list[str]
    heuristics: str  # self-discover's working notes
    problem: str | None  # why the last try gave no instruction
    asked_twice: bool


class Practising(Draft, total=False):
    practising: list[int]
    rewritten: list[PredictionJson]  # not yet verified
    rung: Literal["spares", "repair"]  # of the ladder, the last one tried
    repaired: str | None  # an instruction on trial


class Result(TypedDict):
    """A candidate's answer to one example."""

    number: int
    answer: str | None
    credit: float
    logprob: float | None


class Selecting(Draft, total=False):
    items: list[int]  # of the check
    results: dict[str, list[Result]]  # of the race, by candidate
    running: list[str]
    asked: int  # how many of the held-out examples
    stalled: bool  # a limit or an outage cut the last round short
    proposed: list[str]  # rules not yet tried
    to_beat: list[Result]


def latest(current: Any, writes: Sequence[Any]) -> Any:
    return writes[-1] if writes else current


class Carried(TypedDict, total=False):
    """What every graph carries."""

    # Here media is only its id.
    pool: list[ExampleJson]
    # A delta channel is stored where it is written, not again in every checkpoint.
    clips: Annotated[dict[str, dict[str, Any]], DeltaChannel(latest)]
    usage: dict[str, Any]


class State(Input, Output, Carried, total=False):
    lesson: Lesson | None  # None when the run only answers
    asked: list[ExampleJson]  # as in the pool
    draft: Draft


def passed(chains: list[Chain]) -> list[Chain]:
    return [chain for chain in chains if chain["verdict"] == "correct"]


def is_right(result: Result) -> bool:
    return result["credit"] == 1
