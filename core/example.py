"""An example: a text or audio input, with its answer where that is known."""

from dataclasses import dataclass, field

from induct_learn.core.clip import Clip


@dataclass(frozen=True)
class Example:
    input: str = ""
    output: str | None = None
    audio: Clip | None = None
    also_accepted: tuple[str, ...] = ()
    # Where it came from, such as "tickets.csv, row 4", for messages.
    origin: str = field(default="", compare=False)

    @property
    def is_empty(self) -> bool:
        return not (self.input.strip() or self.audio)
