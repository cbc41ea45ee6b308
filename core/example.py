"""An example: an input of text, media or both, with its answer where that is known."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from typing_extensions import TypedDict

from induct_learn.core.errors import InductLearnError, naming
from induct_learn.core.media.kinds import KINDS, Clip, Document, Image, Kind, Media

_TWO_TURNS = re.compile(r"(?s)(system|user|assistant|tool): .*\n\n(system|user|assistant|tool): ")


class ExampleJson(TypedDict, total=False):
    """An input, and its right `output` where that is known. Media is a file's bytes in base64."""

    input: str
    output: Any
    audio: str | None
    image: str | None
    document: str | None
    also_accepted: list[str]
    row: str  # what messages call it


def decode(kind: Kind, text: str) -> Media:
    return KINDS[kind].from_base64(text)


@dataclass(frozen=True)
class Example:
    """An input, with its right answer in `output` where that is known."""

    input: str = ""
    output: str | None = None
    audio: Clip | None = None
    also_accepted: tuple[str, ...] = ()
    # Where it came from, such as "tickets.csv, row 4", for messages.
    origin: str = field(default="", compare=False)
    reasoning: str = ""  # that reaches the answer, in a demonstration
    _: KW_ONLY
    image: Image | None = None
    document: Document | None = None
    corrected: bool = field(default=False, compare=False)  # by the prompt's user

    @property
    def identity(self) -> tuple[str, ...]:
        """Identify the input. This is the only meaning of "the same input"."""
        return normalised(self.input), *(media.id for media in self.media)

    @property
    def answer(self) -> str:
        return self.output or ""

    @property
    def accepted(self) -> list[str]:
        """Every right answer, the usual one first."""
        return [self.answer, *self.also_accepted]

    @property
    def media(self) -> tuple[Media, ...]:
        return tuple(filter(None, (self.audio, self.image, self.document)))

    @property
    def is_conversation(self) -> bool:
        """Whether the input is several messages, as the reader of chats writes them."""
        return bool(_TWO_TURNS.match(self.input))

    @property
    def is_empty(self) -> bool:
        return not (self.input.strip() or self.media)

    def with_media(self, media: Iterable[Media]) -> "Example":
        fields: dict[str, Any] = {item.kind: item for item in media}
        return replace(self, **fields) if fields else self

    def to_json(self, write: Callable[[Media], str] = Media.to_base64) -> ExampleJson:
        # A stored prompt's fingerprint is of this, so `audio` is there even when it is None.
        data: ExampleJson = {
            "input": self.input,
            "output": self.output,
            "audio": None,
            "also_accepted": list(self.also_accepted),
        }
        for media in self.media:
            data[media.kind] = write(media)
        return data

    @classmethod
    def from_json(
        cls, given: object, origin: str, read: Callable[[Kind, str], Media] = decode
    ) -> "Example":
        """Read an `ExampleJson` or a bare question. Media is data: no path or URL is opened."""
        data = {"input": given} if isinstance(given, str) else given
        if not isinstance(data, dict) or data.keys() - ExampleJson.__annotations__.keys():
            raise InductLearnError(
                f"{origin} may only have `input`, `output`, `audio`, `image` and `document`."
            )
        origin = str(data.get("row") or origin)
        with naming(origin):
            media = [read(kind, str(data[kind])) for kind in KINDS if data.get(kind)]
        accepted = tuple(map(str, data.get("also_accepted") or ()))
        text, answer = _as_text(data.get("input")), _as_text(data.get("output"))
        example = cls(text or "", answer, None, accepted, origin).with_media(media)
        if example.is_empty:
            raise InductLearnError(f"{origin} is empty.")
        return example


def normalised(text: str) -> str:
    """Remove what a spreadsheet changes in a text: its line endings, and the space around it."""
    return "\n".join(text.strip().splitlines())


def kinds_in(examples: Iterable[Example]) -> set[Kind]:
    return {media.kind for example in examples for media in example.media}


def _as_text(value: object) -> str | None:
    if isinstance(value, str | None):
        return value
    return json.dumps(value, ensure_ascii=False)
