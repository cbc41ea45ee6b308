"""Limits far above real use, so that a wrong or damaged file is refused before it fills memory."""

from typing import NamedTuple

from induct_learn.core.errors import InductLearnError

MB = 1_000_000


class Limit(NamedTuple):
    most: int
    unit: str
    advice: str

    def check(self, amount: float, origin: str) -> None:
        if amount > self.most:
            raise self.error(origin)

    def error(self, origin: str) -> InductLearnError:
        return InductLearnError(
            f"{origin} is over the limit of {self.most:,} {self.unit}. {self.advice}"
        )


FILE = Limit(4_000, "MB", "Split it.")
ROW = Limit(
    10_000_000, "characters in a row", "Shorten it, or look there for a quote that is never closed."
)
COLUMNS = Limit(16_384, "columns", "Remove some.")
EMPTY_ROWS = Limit(1_048_576, "empty rows in a run", "Delete them.")
NESTING = Limit(100, "levels of nesting", "Flatten the value.")

# These are held in memory whole.
JSON_DOCUMENT = Limit(
    50_000_000,
    "characters for one JSON document",
    "Save it as JSON Lines, with a complete row on every line.",
)
EXAMPLES = Limit(200_000, "examples", "Use a sample.")
EXAMPLES_SIZE = Limit(200, "MB of examples", "Use a sample.")
