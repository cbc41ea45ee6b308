"""The state of `improve`. An item is named by its place: the corrections, then the examples."""

from typing import Annotated, Any

from langgraph.channels import EphemeralValue
from pydantic import Field
from typing_extensions import TypedDict

from induct_learn.core.example import ExampleJson
from induct_learn.nodes.state import Carried, Result


class CorrectionJson(ExampleJson, total=False):
    """An example. `given` is what the prompt answered, if that is known. `row` names it."""

    given: str | None
    row: str


class Flip(TypedDict):
    row: str
    input: str
    before: str | None
    after: str | None
    expected: str


class TriedRule(TypedDict):
    rule: str
    fixed: int  # by all the new rules together, where that was too few to try each
    broken: int | None  # None where it fixed too few to be worth the calls that would tell
    kept: bool


class Changes(TypedDict):
    added: int
    replaced: int
    new_names: list[str]  # of labels or fields
    rules: list[TriedRule]
    checked_corrections: int
    checked_examples: int
    fixed: list[Flip]
    broken: list[Flip]
    still_wrong: list[Flip]


class ImproveInput(TypedDict, total=False):
    prompt: Annotated[dict[str, Any], Field(description="The prompt to improve.")]
    corrections: Annotated[
        list[CorrectionJson], Field(description="Inputs, with their right answers."), EphemeralValue
    ]
    new_label: Annotated[
        str | list[str],
        Field(description="Labels or fields that only look like typos."),
        EphemeralValue,
    ]


class ImproveOutput(TypedDict, total=False):
    prompt: dict[str, Any]
    changes: Changes | None  # None if the prompt held every correction already


class Brief(TypedDict):
    """What this run will change."""

    rows: list[str]
    given: list[str | None]
    answer: dict[str, Any]
    new_names: list[str]
    embeddings: str | None  # None if nothing goes into the bank
    review: bool


class Wording(TypedDict):
    instruction: str
    rules: list[str]


class ImproveState(ImproveInput, ImproveOutput, Carried, total=False):
    brief: Brief | None
    wording: Wording
    before: list[Result]  # the earlier prompt's answers
    results: list[Result]  # the answers of the prompt so far
    proposed: list[str]
    tried: list[TriedRule]
    edited: bool  # in the review
    doubt: dict[str, Any] | None
