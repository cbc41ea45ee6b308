"""Which columns are the input, the answer and the media."""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.columns import INPUT_NAMES, OUTPUT_NAMES, Columns, fold
from induct_learn.core.files.media_cells import is_blank, is_media
from induct_learn.core.files.rows import FieldRow
from induct_learn.core.files.values import listed, quote
from induct_learn.core.media.base import Kind

# Beside a question these are usually part of it, so they are not dropped unasked.
PART_OF_THE_INPUT = frozenset(
    {"instruction", "context", "passage", "document", "choices", "options"}
)
# Row numbers and columns with no header are neither inputs nor answers.
BOOKKEEPING = re.compile(
    r"(.*[ _-])?(id|idx|uuid)|index|row|n[or]\.?|#|unnamed: \d+|\(column \d+\)|"
)


@dataclass(frozen=True)
class Layout:
    input: tuple[str, ...]
    output: tuple[str, ...]
    media: Mapping[Kind, str]
    # Columns with content and no use, which may hold answers under another name.
    spare: tuple[str, ...] = ()
    # True if the user or the prompt named the input.
    chosen: bool = False


def choose_layout(rows: Sequence[FieldRow], columns: Columns, name: str, answers: bool) -> Layout:
    """With `answers` false, the answer column matters only for not being the input."""
    names = _names(rows)
    inputs = [_find(asked, names, "input", name) for asked in columns.input]
    inputs = inputs or remembered_input(rows, columns, name)
    output = [_find(asked, names, "output", name) for asked in columns.outputs]
    media = media_columns(rows, columns, name, taken=[*inputs, *output])
    if both := [column for column in output if column in inputs]:
        raise InductLearnError(f"{name}: {quote(both[0])} is both input and answer. Change one.")
    chosen = bool(inputs)
    taken = {fold(column) for column in (*inputs, *output, *media.values())}
    free = [column for column in names if fold(column) not in taken]

    def usual(words: Container[str]) -> list[str]:
        return [column for column in free if fold(column) in words]

    if columns.output is None:
        output = usual({fold(columns.remembered_output or "")} - {""}) or usual(OUTPUT_NAMES)
        free = [column for column in free if column not in output]
        if answers and len(output) > 1:
            raise InductLearnError(
                f"{name}: the answer could be {listed(output, 'or')}. "
                "Choose with `Columns(output=)`."
            )
    known = INPUT_NAMES | OUTPUT_NAMES | {kind for kind in columns.media if _holds(rows, kind)}
    if "messages" in map(fold, names):
        known |= {"system"}  # It is read as the first of them.
    unknown = [c for c in free if fold(c) not in known and not BOOKKEEPING.fullmatch(fold(c))]
    spare = [column for column in unknown if _values(rows, column)]
    # A file of two columns is read as `learn` read it, though the prompt now names the first.
    is_pair = len(inputs) == len(spare) == 1 and not (output or columns.input)
    if answers and is_pair and columns.output is None:
        first, second = _values(rows, inputs[0]), _values(rows, spare[0])
        if first and _input_comes_first(first, second, answers):
            output, spare = spare, []
    if not inputs:
        inputs = usual(INPUT_NAMES)
        rivals = inputs + [column for column in spare if fold(column) in PART_OF_THE_INPUT]
        if inputs and len(rivals) > 1:
            raise InductLearnError(
                f"{name}: the input could be {listed(rivals, 'or')}. "
                "Choose with `Columns(input=)`, which can also join several."
            )
    if not inputs and not any(_values(rows, column) for column in media.values()):
        pair = len(spare) == 2 and not output and columns.output is None
        if pair and _input_comes_first(_values(rows, spare[0]), _values(rows, spare[1]), answers):
            inputs, output, spare = spare[:1], spare[1:], []
        # With the first column left empty, the next may well hold the answers.
        elif len(spare) == 1 and (output or spare == unknown[:1]):
            inputs, spare = spare, []
        elif len(names) == 1 and not output:
            inputs = names
        else:
            raise InductLearnError(
                f"{name}: which column is the input? It has {listed(names, 'and')}. "
                "Choose with `Columns(input=)`"
                + (", and the answer with `Columns(output=)`." if answers else ".")
            )
    return Layout(tuple(inputs), tuple(output), media, tuple(spare), chosen)


def media_columns(
    rows: Sequence[FieldRow], columns: Columns, name: str, taken: Iterable[str] = ()
) -> dict[Kind, str]:
    """Those that the user named, and of the rest any that has a kind's own name."""
    names = _names(rows)
    found = {kind: _find(one, names, kind, name) for kind, one in columns.media.items() if one}
    free = {fold(column): column for column in names}
    for column in (*taken, *found.values()):
        free.pop(fold(column), None)
    for kind, asked in columns.media.items():
        if asked is None and kind in free and _holds(rows, kind):
            found[kind] = free[kind]
    return found


def _holds(rows: Sequence[FieldRow], kind: Kind) -> bool:
    """Whether the column of this name is media. `document` and `image` may well be text."""
    filled = [is_media(value) for row in rows if not is_blank(value := row.get(kind))]
    return kind == "audio" or 2 * sum(filled) >= len(filled)


def remembered_input(rows: Sequence[FieldRow], columns: Columns, name: str) -> list[str]:
    """The prompt's own input columns, in its spelling, or none if the usual rules apply."""
    names = _names(row for row in rows if row.named)
    found = set(map(fold, names)) - set(map(fold, columns.named))
    lacking = [column for column in columns.remembered if fold(column) not in found]
    if not lacking:
        return list(columns.remembered)
    # A bare question has no columns to lack.
    if len(columns.remembered) == 1 or (not names and "column 2" not in rows[0].fields):
        return []
    raise InductLearnError(
        f"The prompt was learned from {listed(columns.remembered, 'and')}, but {name} lacks "
        f"{listed(lacking, 'and')}. Add what is missing, or choose with `Columns(input=)`."
    )


def _input_comes_first(first: list[str], second: list[str], answers: bool) -> bool:
    """Labels are shorter than the messages that they label, and repeat more."""
    left, right = " ".join(first), " ".join(second)
    words = len(right.split()) / len(left.split())
    if 2 * len(set(first)) <= len(set(second)):
        return False
    if not answers:  # "Customer, Message" is then as likely as input and answer.
        return len(right) < len(left) and words <= 1
    # Bytes show the length of text that is written without spaces.
    size = len(right.encode(errors="replace"))
    return words < 1.5 and size < max(2 * len(left.encode(errors="replace")), 16 * len(second))


def _values(rows: Sequence[FieldRow], column: str) -> list[str]:
    values = (row.get(column) for row in rows)
    return [text for value in values if value is not None and (text := str(value).strip())]


def _names(rows: Iterable[FieldRow]) -> list[str]:
    names: dict[str, str] = {}
    for keys, origin in {tuple(row.fields): row.origin for row in rows}.items():
        seen = set()
        for key in keys:
            if fold(key) in seen:
                raise InductLearnError(f"{origin} has the key {quote(key)} twice. Keep one.")
            seen.add(fold(key))
            names.setdefault(fold(key), key)
    return list(names.values())


def _find(asked: str, names: list[str], option: str, name: str) -> str:
    for spelling in (asked, f"column {asked}", f"(column {asked})"):
        for column in names:
            if fold(column) == fold(spelling):
                return column
    if asked.isdecimal() and 1 <= int(asked) <= len(names):
        return names[int(asked) - 1]
    raise InductLearnError(
        f"{name} has no column {quote(asked)}. "
        f"Give `Columns({option}=)` one of {listed(names, 'or')}."
    )
