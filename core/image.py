"""A picture, as every provider takes it: upright, of a modest size, and with no metadata."""

from dataclasses import dataclass
from typing import Self

from induct_learn.core.media import Media

PIXELS_PER_TOKEN = 750
FEWEST_TOKENS = 1120  # Gemini's count for an image of any size


@dataclass(frozen=True)
class Image(Media):
    width: int
    height: int

    kind = "image"
    noun = "image"
    max_bytes = 50 * 2**20

    @classmethod
    def _checked(cls, data: bytes, name: str) -> Self:
        from induct_learn.core.pixels import cleaned

        return cls(*cleaned(data, name))

    @property
    def tokens(self) -> float:
        return max(self.width * self.height / PIXELS_PER_TOKEN, FEWEST_TOKENS)

    @property
    def pages(self) -> int:
        return 1

    def __str__(self) -> str:
        return f"[{self.format} image of {self.width} x {self.height} pixels]"
