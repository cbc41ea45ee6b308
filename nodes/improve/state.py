"""The state of `improve`. Its items go by number: the corrections, then the prompt's examples."""

from typing import Annotated, Any

from langgraph.channels import EphemeralValue
from pydantic import Field
from typing_extensions import TypedDict

from induct_learn.core.example import ExampleJson
from induct_learn.nodes.rules import RulesInput, RulesOutput, TriedRule
from induct_learn.nodes.state import Result, Shared


class CorrectionJson(ExampleJson, total=False):
    """An example. `given` is what the prompt answered, if that is known."""

    given: str | None


class Flip(TypedDict):
    row: str
    input: str
    before: str | None
    after: str | None
    expected: str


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


class ImproveState(ImproveInput, ImproveOutput, Shared, total=False):
    pass


class Revision(RulesOutput, total=False):
    """What the stage `revise` reads and writes."""

    edited: bool  # in the review
    before: list[Result]  # the earlier prompt's answers
    doubt: dict[str, Any] | None
    changes: Changes


class ReviseState(Revision, RulesInput, total=False):
    pass
