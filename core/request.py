"""What is sent to a model, and what comes back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from induct_learn.core.message import Message
from induct_learn.core.usage import Usage

# Why a call failed, where the provider is to blame and not the request. `adjusted` means that
# it refused a parameter, which the next attempt leaves out.
Fault = Literal["busy", "unreachable", "silent", "broken", "adjusted"]


@dataclass(frozen=True)
class Reply:
    text: str
    usage: Usage
    problem: str | None = None  # why the text cannot be trusted
    failed: bool = False  # the call broke, so a rerun makes it again
    fault: Fault | None = None
    retry_after: float = 0  # seconds, if the provider said
    cut_at: int | None = None  # the cap on tokens that cut it off
    logprob: float | None = None  # of the whole text, where it was asked for and given


@dataclass(frozen=True)
class Request:
    messages: list[Message]
    schema: dict[str, Any] | None = None  # that the reply is held to, where the provider can
    # Given a reply's text, says what is wrong with it, or None. It is then asked for once more.
    objection: Callable[[str], str | None] | None = None
    shared: int = 0  # how many of the first messages other requests start with too
    known: str | None = None  # the reply, where it needs no call
    logprobs_from: str = ""  # the model that is asked for them, as another's would mean nothing
