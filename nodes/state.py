"""The state of the learning graphs. It is all plain JSON, so any checkpointer can store it."""

import operator
from collections.abc import Sequence
from typing import Annotated, Any

from langgraph.channels import DeltaChannel, EphemeralValue
from pydantic import Field
from typing_extensions import TypedDict

from induct_learn.core.answers.grading import Verdict
from induct_learn.core.example import ExampleJson
from induct_learn.core.methods import Reasoning
from induct_learn.core.prediction import PredictionJson


class Input(TypedDict, total=False):
    # Ephemeral, so that a later run on the same thread never mistakes them for its own input.
    task: Annotated[str, Field(description="The task, in a short phrase."), EphemeralValue]
    examples: Annotated[list[ExampleJson], Field(description="To learn from."), EphemeralValue]
    instruction: Annotated[str, Field(description="For the method `human`."), EphemeralValue]
    question: Annotated[str | ExampleJson, Field(description="One, to answer."), EphemeralValue]
    questions: Annotated[list[str | ExampleJson], Field(description="To answer."), EphemeralValue]
    prompt: Annotated[dict[str, Any], Field(description="A prompt that was learned earlier.")]


class Output(TypedDict, total=False):
    prompt: dict[str, Any]
    predictions: list[PredictionJson]


def latest(current: Any, writes: Sequence[Any]) -> Any:
    return writes[-1] if writes else current


class Shared(TypedDict, total=False):
    """What the learning graphs and `improve` both have."""

    plan: dict[str, Any] | None  # what this run will do, or None if it has nothing to learn
    dataset: list[ExampleJson]  # the checked examples, whose media is only its id
    # A delta channel is stored where it is written, not again in every checkpoint.
    media: Annotated[dict[str, dict[str, Any]], DeltaChannel(latest)]
    draft: dict[str, Any]  # what the stages have written so far
    usage: dict[str, Any]


class State(Input, Output, Shared, total=False):
    asked: list[ExampleJson]  # the checked questions


# The stages' own states are made of the following. Examples go by their number, from 1.


class Notes(TypedDict, total=False):
    """What only explains the result. With a reducer, each node's writes are appended."""

    fallbacks: Annotated[list[str], operator.add]
    notes: Annotated[list[str], operator.add]


class Reading(TypedDict, total=False):
    """What the writer of a guideline has read. With no guideline, that is nothing."""

    read: int  # examples
    against: list[int]  # those that contradict the policy


class Result(TypedDict):
    """The marked answer to one example."""

    number: int
    answer: str | None
    reasoning: str
    error: str | None
    verdict: Verdict
    credit: float
    logprob: float | None


class Shown(TypedDict):
    """An example picked as a demonstration."""

    number: int
    reasoning: str


class Candidate(TypedDict, total=False):
    """One way of using the examples, from which the context makes a prompt."""

    method: str
    instruction: str
    descriptions: dict[str, str]  # of each label or field
    rules: list[str]
    reasoning: Reasoning
    shown: list[Shown]
    nearest: bool  # each question gets its nearest examples too


def is_right(result: Result) -> bool:
    return result["verdict"] == "correct"


def right(results: Sequence[Result]) -> list[Result]:
    return list(filter(is_right, results))


def wrong(results: Sequence[Result]) -> list[Result]:
    return [result for result in results if not is_right(result)]


def numbers_of(items: Sequence[Result | Shown]) -> list[int]:
    return [item["number"] for item in items]


def without_failures(results: dict[str, list[Result]]) -> dict[str, list[Result]]:
    """Drop each item on which any call failed, so that an outage never passes for a weak prompt."""
    failed = {r["number"] for own in results.values() for r in own if r["verdict"] == "failed"}
    return {name: [r for r in own if r["number"] not in failed] for name, own in results.items()}
