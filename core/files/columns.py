"""What the user can say about a file, and the column names that need no saying."""

import unicodedata
from dataclasses import dataclass

INPUT_NAMES = frozenset(
    {"input", "inputs", "question", "questions", "text", "prompt", "query", "messages"}
)
OUTPUT_NAMES = frozenset(
    {"output", "outputs", "answer", "answers", "target", "label", "ideal", "completion"}
)
AUDIO_NAMES = frozenset({"audio"})


@dataclass(frozen=True)
class Columns:
    """The options that settle how a file is read. A column is a name, or a number from 1."""

    input: tuple[str, ...] = ()
    # The empty string says that the file has no answers.
    output: str | None = None
    audio: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        # A lone name is an easy slip, and would be read letter by letter.
        names = (self.input,) if isinstance(self.input, str) else tuple(self.input)
        object.__setattr__(self, "input", names)

    @property
    def named(self) -> list[str]:
        """The columns that the user asked for."""
        return [name for name in (*self.input, self.output, self.audio) if name]

    @property
    def header_words(self) -> frozenset[str]:
        """The folded names that mark a row as the header."""
        asked = {fold(name) for name in self.named if not name.isdecimal()}
        return INPUT_NAMES | OUTPUT_NAMES | AUDIO_NAMES | asked


AUTOMATIC = Columns()


def fold(name: str) -> str:
    """A column's name without the differences that a person would not notice."""
    return " ".join(unicodedata.normalize("NFKC", name).strip("\ufeff\u200b").casefold().split())
