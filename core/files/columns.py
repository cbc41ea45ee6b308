"""The options that say how a file is read, the usual column names, and a row by column name."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

from induct_learn.core.errors import InductLearnError
from induct_learn.core.media.kinds import KINDS, Kind

INPUT_NAMES = {"input", "inputs", "question", "questions", "text", "prompt", "query", "messages"}
OUTPUT_NAMES = {"output", "outputs", "answer", "answers", "target", "label", "ideal", "completion"}
MEDIA_NAMES = set(KINDS)


@dataclass(frozen=True)
class Columns:
    """The options that settle how a file is read. A column is a name, or a number from 1."""

    input: tuple[str, ...] = ()
    # Several make one JSON object. The empty string says that the file has no answers.
    output: str | Sequence[str] | None = None
    # For each kind of media, the empty string says that the file has none.
    audio: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    # What a missing, blank or null answer means, such as "none" or "{}".
    empty_answer: str | None = None
    _: KW_ONLY
    image: str | None = None
    document: str | None = None
    # "yes" or "no": whether a table starts with column names.
    header: str | None = None
    # "csv" if quotes wrap cells, "text" if they are characters like any other.
    quotes: str | None = None
    # The columns that a prompt was learned from. They are the input where `input` names none.
    remembered: tuple[str, ...] = ()
    # The column that held its answers. It holds them here too, if `output` names none.
    remembered_output: str | None = None
    # Whether a sheet's hidden rows are read too.
    hidden_rows: bool = False

    def __post_init__(self) -> None:
        outputs = _as_tuple(self.output)
        vars(self).update(  # A frozen class cannot assign to its fields.
            input=_as_tuple(self.input),
            output=outputs[0] if len(outputs) == 1 else outputs or None,
        )
        if self.empty_answer is not None and not self.empty_answer.strip():
            raise InductLearnError('`Columns(empty_answer=)` is blank. Give text such as "none".')
        if self.header not in (None, "yes", "no") or self.quotes not in (None, "csv", "text"):
            raise InductLearnError(
                "`Columns(header=)` takes yes or no, and `Columns(quotes=)` csv or text."
            )

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(filter(None, _as_tuple(self.output)))

    @property
    def media(self) -> dict[Kind, str | None]:
        return {kind: getattr(self, kind) for kind in KINDS}

    @property
    def named(self) -> list[str]:
        """List the columns that the user asked for."""
        return list(filter(None, (*self.input, *self.outputs, *self.media.values())))

    @property
    def expected(self) -> set[str]:
        """Give the folded names that the user or the prompt expects in the file."""
        names = *self.named, *self.remembered, self.remembered_output
        return {fold(name) for name in names if name and not name.isdecimal()}

    def known(self, cells: Iterable[str]) -> set[str]:
        """Find the usual and the expected names among cells. They mark a row as the header."""
        return folded(cells) & (INPUT_NAMES | OUTPUT_NAMES | MEDIA_NAMES | self.expected)


class FieldRow(NamedTuple):
    """A row of any format, by column name."""

    origin: str  # what messages call it, such as "tickets.csv, row 4"
    fields: dict[str, Any]
    # False if the source has no column names, and the reader made them up.
    named: bool = True
    # True for a pair, a question or an `Example` from Python, which has no columns to choose.
    laid_out: bool = False

    def get(self, name: str) -> Any:
        if name in self.fields:
            return self.fields[name]
        # Rows of JSON need not agree on a key's letter case.
        return next((value for key, value in self.fields.items() if fold(key) == fold(name)), None)


def fold(name: str) -> str:
    """Remove from a column's name the differences that a person would not notice."""
    return " ".join(unicodedata.normalize("NFKC", name).strip("\ufeff\u200b").casefold().split())


def folded(names: Iterable[str]) -> set[str]:
    return set(map(fold, names))


def _as_tuple(names: str | Sequence[str] | None) -> tuple[str, ...]:
    # A lone name would be read letter by letter.
    return (str(names),) if isinstance(names, str | int) else tuple(map(str, names or ()))


AUTOMATIC = Columns()
