"""What the user can say about a file, and the column names that need no saying."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

from induct_learn.core.errors import InductLearnError
from induct_learn.core.media.base import Kind

INPUT_NAMES = frozenset(
    {"input", "inputs", "question", "questions", "text", "prompt", "query", "messages"}
)
OUTPUT_NAMES = frozenset(
    {"output", "outputs", "answer", "answers", "target", "label", "ideal", "completion"}
)
MEDIA_NAMES: frozenset[str] = frozenset(get_args(Kind))


@dataclass(frozen=True)
class Columns:
    """The options that settle how a file is read. A column is a name, or a number from 1."""

    input: tuple[str, ...] = ()
    # Several make one JSON object. The empty string says that the file has no answers.
    output: str | Sequence[str] | None = None
    # For each kind of media, the empty string says that the file has none.
    audio: str | None = None
    image: str | None = field(default=None, kw_only=True)
    document: str | None = field(default=None, kw_only=True)
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    # What a missing, blank or null answer means, such as "none" or "{}".
    empty_answer: str | None = None
    # "yes" or "no": whether a table starts with column names.
    header: str | None = field(default=None, kw_only=True)
    # "csv" if quotes wrap cells, "text" if they are characters like any other.
    quotes: str | None = field(default=None, kw_only=True)
    # The columns that a prompt was learned from. They are the input where `input` names none.
    remembered: tuple[str, ...] = field(default=(), kw_only=True)
    # The column that held its answers. It holds them here too, if `output` names none.
    remembered_output: str | None = field(default=None, kw_only=True)
    # Whether a sheet's hidden rows are read too.
    hidden_rows: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "input", _several(self.input))
        object.__setattr__(self, "remembered", _several(self.remembered))
        outputs = _several(self.output)
        object.__setattr__(self, "output", outputs if outputs[1:] else next(iter(outputs), None))
        if self.empty_answer is not None and not self.empty_answer.strip():
            raise InductLearnError('`Columns(empty_answer=)` is blank. Give text such as "none".')
        for option, choices in ("header", ("yes", "no")), ("quotes", ("csv", "text")):
            if getattr(self, option) not in (None, *choices):
                raise InductLearnError(f"`Columns({option}=)` takes {' or '.join(choices)}.")

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(filter(None, _several(self.output)))

    @property
    def media(self) -> dict[Kind, str | None]:
        return {"audio": self.audio, "image": self.image, "document": self.document}

    @property
    def named(self) -> list[str]:
        """The columns that the user asked for."""
        return [name for name in (*self.input, *self.outputs, *self.media.values()) if name]

    @property
    def numbered(self) -> bool:
        return any(name.removeprefix("column ").isdecimal() for name in self.named)

    @property
    def expected(self) -> frozenset[str]:
        """The folded names that the user or the prompt expects in the file."""
        asked = [name for name in self.named if not name.isdecimal()]
        if self.output is None and self.remembered_output:
            asked.append(self.remembered_output)
        return frozenset(map(fold, (*asked, *(() if self.input else self.remembered))))

    @property
    def header_words(self) -> frozenset[str]:
        """The folded names that mark a row as the header."""
        return INPUT_NAMES | OUTPUT_NAMES | MEDIA_NAMES | self.expected


def _several(names: str | Sequence[str] | None) -> tuple[str, ...]:
    # A lone name would be read letter by letter.
    return (str(names),) if isinstance(names, str | int) else tuple(map(str, names or ()))


AUTOMATIC = Columns()


def fold(name: str) -> str:
    """A column's name without the differences that a person would not notice."""
    return " ".join(unicodedata.normalize("NFKC", name).strip("\ufeff\u200b").casefold().split())
