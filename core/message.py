"""A chat message, a request and its reply, before they are put in any provider's form."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from induct_learn.core.media.kinds import Clip, Media
from induct_learn.core.usage import Usage

Part = str | Media

CHARACTERS_PER_TOKEN = 4
FRAMING_TOKENS = 4  # around each message


class Message(NamedTuple):
    role: Literal["system", "user", "assistant"]
    parts: tuple[Part, ...]

    @property
    def text(self) -> str:
        return "\n\n".join(part for part in self.parts if isinstance(part, str))


def system(text: str) -> Message:
    return Message("system", (text,))


def user(*parts: Part | None) -> Message:
    return Message("user", tuple(part for part in parts if part))


def assistant(text: str) -> Message:
    return Message("assistant", (text,))


def media_in(messages: Iterable[Message]) -> list[Media]:
    return [part for message in messages for part in message.parts if not isinstance(part, str)]


def clips_in(messages: Iterable[Message]) -> list[Clip]:
    return [part for part in media_in(messages) if isinstance(part, Clip)]


def estimate_tokens(messages: list[Message], generous: bool = False) -> int:
    """Estimate the input tokens. Be `generous` where too low a guess would lose something."""
    text = "".join(message.text for message in messages)
    written = len(text) / CHARACTERS_PER_TOKEN
    if generous:  # three letters to a token, and one more for a digit, a sign or another script
        written = len(text) / 3 + len(re.findall("[^A-Za-z ]", text))
    media = sum(part.tokens for part in media_in(messages))
    return round(written + media) + FRAMING_TOKENS * len(messages)


def whole_characters(text: str) -> str:
    """Drop any half of an emoji, which can be neither saved nor sent again."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")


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
    validator: Callable[[str], str | None] | None = None
    shared: int = 0  # how many of the first messages other requests start with too
    logprobs_from: str = ""  # the model that is asked for them, as another's would mean nothing
    metadata: dict[str, Any] | None = None  # what a trace says that the call is for
    # For a trace. The first runs in each attempt's own context, and the second gets the last reply.
    on_send: Callable[[], object] = lambda: None
    on_reply: Callable[[Reply], object] = lambda reply: None
