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


class Named(TypedDict, total=False):
    name: Annotated[
        str,
        Field(description="Of a stored prompt. What is learned or improved is its next version."),
        EphemeralValue,
    ]
    version: Annotated[str, Field(description="To load, if not the latest."), EphemeralValue]


class Saved(TypedDict, total=False):
    stored: Annotated[Stored | None, Field(description="The version that was saved or loaded.")]


class Saving(Saved, total=False):
    prompt: dict[str, Any]
    save_as: str | None
    latest: str | None  # the name's latest version, when the run loaded its prompt
    # The context that the run began with. A server does not pass it again on resuming.
    began_with: dict[str, Any]


class ServedInput(Input, Named): ...


class ServedOutput(Output, Saved): ...


class ServedState(State, Named, Saving): ...


class ServedImproveInput(ImproveInput, Named): ...


class ServedImproveOutput(ImproveOutput, Saved): ...


class ServedImproveState(ImproveState, Named, Saving): ...
