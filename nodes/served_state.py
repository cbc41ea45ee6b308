"""What a served graph adds to the state: a stored prompt's name and version."""

from typing import Annotated, Any

from langgraph.channels import EphemeralValue
from pydantic import Field
from typing_extensions import TypedDict

from induct_learn.nodes.improving.state import ImproveInput, ImproveOutput, ImproveState
from induct_learn.nodes.state import Input, Output, State


class Stored(TypedDict):
    name: str
    version: str


StoredVersion = Annotated[Stored | None, Field(description="The version that was saved or loaded.")]


class ServedInput(Input, total=False):
    name: Annotated[
        str,
        Field(description="With a task, saves the prompt. With only questions, loads it."),
        EphemeralValue,
    ]
    version: Annotated[str, Field(description="To load, if not the latest."), EphemeralValue]


class ServedOutput(Output, total=False):
    stored: StoredVersion


class Saving(TypedDict, total=False):
    prompt: dict[str, Any]
    stored: Stored | None
    save_as: str | None
    latest: str | None  # the name's latest version, when the run loaded its prompt
    # The context that the run began with. A server does not pass it again on resuming.
    began_with: dict[str, Any]


class ServedState(State, ServedInput, ServedOutput, Saving, total=False):
    pass


class ServedImproveInput(ImproveInput, total=False):
    name: Annotated[
        str,
        Field(description="Of a stored prompt. The result is its next version."),
        EphemeralValue,
    ]
    version: Annotated[str, Field(description="To improve, if not the latest."), EphemeralValue]


class ServedImproveOutput(ImproveOutput, total=False):
    stored: StoredVersion


class ServedImproveState(
    ImproveState, ServedImproveInput, ServedImproveOutput, Saving, total=False
):
    pass
