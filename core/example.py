"""An example: a text or audio input, with its answer where that is known."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from typing_extensions import TypedDict

from induct_learn.core.clip import Clip
from induct_learn.core.errors import InductLearnError


class ExampleJson(TypedDict, total=False):
    """An input, and its right `output` where that is known. `audio` is a clip's bytes in base64."""

    input: str
    output: Any
    audio: str | None
    also_accepted: list[str]


@dataclass(frozen=True)
class Example:
    input: str = ""
    output: str | None = None
    audio: Clip | None = None
    also_accepted: tuple[str, ...] = ()
    # Where it came from, such as "tickets.csv, row 4", for messages.
    origin: str = field(default="", compare=False)
    reasoning: str = ""  # that reaches the answer, in a demonstration

    @property
    def answer(self) -> str:
        return self.output or ""

    @property
    def is_empty(self) -> bool:
        return not (self.input.strip() or self.audio)

    def to_json(self, write_clip: Callable[[Clip], str] = Clip.to_base64) -> ExampleJson:
        return {
            "input": self.input,
            "output": self.output,
            "audio": write_clip(self.audio) if self.audio else None,
            "also_accepted": list(self.also_accepted),
        }

    @classmethod
    def from_json(
        cls, given: object, origin: str, read_clip: Callable[[str], Clip] = Clip.from_base64
    ) -> "Example":
        """Audio is taken only as data: no path or URL is opened."""
        data = {"input": given} if isinstance(given, str) else given
        if not isinstance(data, dict) or data.keys() - ExampleJson.__annotations__.keys():
            raise InductLearnError(f"{origin} may only have `input`, `output` and `audio`.")
        try:
            clip = read_clip(str(data["audio"])) if data.get("audio") else None
        except InductLearnError as error:
            raise InductLearnError(f"{origin}: {error}") from None
        accepted = tuple(map(str, data.get("also_accepted") or ()))
        one = cls(_text(data.get("input")) or "", _text(data.get("output")), clip, accepted, origin)
        if one.is_empty:
            raise InductLearnError(f"{origin} is empty.")
        return one


def _text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)
