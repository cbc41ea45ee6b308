"""A chat message before it is put in any provider's form."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from induct_learn.core.clip import Clip
from induct_learn.core.media import Media

Part = str | Media

CHARACTERS_PER_TOKEN = 4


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
    return [one for one in media_in(messages) if isinstance(one, Clip)]


def estimate_tokens(messages: list[Message]) -> int:
    characters = sum(len(message.text) for message in messages)
    media = sum(one.tokens for one in media_in(messages))
    framing = 4 * len(messages)
    return round(characters / CHARACTERS_PER_TOKEN + media) + framing


def whole_characters(text: str) -> str:
    """Half of an emoji can be neither saved nor sent again."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
