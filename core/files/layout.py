"""Choosing which columns are the input, the answer and the media, and reading a row by them."""

import logging
import os
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path
from typing import Any

from induct_learn.core.errors import InductLearnError, listed, quote
from induct_learn.core.files.chat import Turn, as_question, is_chat, turns_in
from induct_learn.core.files.columns import (
    INPUT_NAMES,
    OUTPUT_NAMES,
    Columns,
    FieldRow,
    fold,
    folded,
)
from induct_learn.core.files.values import as_text, is_blank
from induct_learn.core.media.kinds import Kind, Media

# Beside a question these are usually part of it, so they are not dropped unasked.
PART_OF_THE_INPUT = {"instruction", "context", "passage", "document", "choices", "options"}
# Row numbers and columns with no header are neither inputs nor answers.
BOOKKEEPING = re.compile(
    r"(.*[ _-])?(id|idx|uuid)|index|row|n[or]\.?|#|unnamed: \d+|\(column \d+\)|"
)

MEDIA_COLUMN = re.compile("image|img|photo|picture|document|pdf", re.IGNORECASE)
# For each kind of media: how a path or an address ends, or how its data starts.
MEDIA_TEXT = re.compile(
    r"(?P<audio>\.(wav|mp3|flac|ogg|m4a|webm)(\?\S*)?$|^data:audio/)"
    r"|(?P<image>\.(png|jpe?g|gif|webp|bmp|tiff?|hei[cf]|avif|svg)(\?\S*)?$"
    r"|^(data:image/|iVBORw0KGgo|/9j/))"
    r"|(?P<document>\.pdf(\?\S*)?$|^(data:application/pdf|JVBERi0))",
    re.IGNORECASE,
)
PATH_WITHOUT_ENDING = re.compile(r"\S{0,999}[/\\][^\s./\\]{1,255}")
ADDRESS_OR_DATA = re.compile(r"https?://|data:\w+/|iVBORw0KGgo|/9j/|JVBERi0")

Rows = Sequence[FieldRow]

logger = logging.getLogger(__name__)


@dataclass
class Layout:
    """The use of each column of a file."""

    input: list[str]
    output: list[str]
    media: dict[Kind, str]
    # Columns with content and no use, which may hold answers under another name.
    spare: Sequence[str] = ()
    # True if the user or the prompt named the input.
    chosen: bool = False

    def question(self, row: FieldRow, shared: Container[Turn] = ()) -> str:
        """Write a row's input as text, without the `shared` system messages."""
        parts = {}
        for column in self.input:
            if is_chat(value := row.get(column)):
                text = as_question([turn for turn in turns_in(row, column) if turn not in shared])
            else:
                text = as_text(value, row.origin)
            if len(self.input) == 1:
                return text
            parts[column] = text
        return "\n".join(f"{column}: {text}" for column, text in parts.items() if text)

    def shared_system(self, rows: Iterable[FieldRow], name: str) -> set[Turn]:
        """Find and report the system messages that every chat has, which are an instruction.

        A lone chat shares nothing: its system message may be the passage that it asks about.
        """
        systems = (
            {turn for turn in turns_in(row, key) if turn[0] == "system"}
            for row in rows
            for key in self.input
            if is_chat(row.get(key))
        )
        shared = next(systems, set()) & next(systems, set())
        for own in systems:
            if not (shared := shared & own):
                break
        for _, text in sorted(shared):
            logger.warning(
                "%s: every row has the system message %s, so it is left out. "
                "To send it, move it into the user's message.",
                name,
                quote(text),
            )
        return shared

    def media_cells(self, row: FieldRow) -> list[tuple[Kind, Any]]:
        """List a row's media cells that are filled in."""
        return [
            (kind, value)
            for kind, column in self.media.items()
            if not is_blank(value := row.get(column))
        ]

    def refuse_paths(self, rows: Rows, name: str) -> None:
        """Stop, or warn, where media would not be sent. Given "cat.png", a model answers anyway."""
        for column in (*self.input, *self.spare):
            texts = [text for row in rows if (text := _as_path(row.get(column)))]
            paths = list(filter(media_kind, texts))
            # One sentence that ends in a file's name is not a column of paths.
            if len(paths) * 2 <= len(texts) or (len(paths) == 1 and " " in paths[0]):
                continue
            message = (
                f"{name}: {quote(column)} holds paths such as {quote(paths[0])}, and the model "
                "would not see the files. To send them, name the column with "
                f"`Columns({media_kind(paths[0])}=)`."
            )
            if column in self.input:
                raise InductLearnError(message)
            if MEDIA_COLUMN.search(column) and not self.chosen:
                raise InductLearnError(f"{message} If not, name the input with `Columns(input=)`.")
            logger.warning("%s", message)

    def report_choice(self, name: str) -> None:
        if self.input and not self.chosen:
            logger.warning(
                "Of the text in %s, only %s is sent. For other columns, give `Columns(input=)`.",
                name,
                quote(self.input[0]),
            )


# Choosing the columns


def choose_layout(
    rows: Rows, columns: Columns, name: str, answers: bool, joined: Iterable[str] = ()
) -> Layout:
    """Take the columns that were named, then the usual names, then the order of what is left.

    With `answers` false, the answer column matters only for not being the input. `joined` are the
    columns that the source itself calls inputs.
    """
    names = _column_names(rows)

    def find(asked: str, option: str) -> str:
        for key in map(fold, (asked, f"column {asked}", f"(column {asked})")):
            if key in names:
                return names[key]
        if asked.isdecimal() and 1 <= int(asked) <= len(names):
            return list(names.values())[int(asked) - 1]
        raise InductLearnError(
            f"{name} has no column {quote(asked)}. "
            f"Give `Columns({option}=)` one of {listed(names.values(), 'or')}."
        )

    def free(words: Container[str]) -> list[str]:
        taken = folded([*inputs, *output, *media.values()])
        return [names[key] for key in names if key in words and key not in taken]

    inputs = [find(asked, "input") for asked in columns.input] or _remembered(rows, columns, name)
    output = [find(asked, "output") for asked in columns.outputs]
    media = {kind: find(asked, kind) for kind, asked in columns.media.items() if asked}
    if both := set(inputs) & set(output):
        raise InductLearnError(
            f"{name}: {listed(both, 'and')} is both input and answer. Change one."
        )

    usual = INPUT_NAMES | OUTPUT_NAMES
    for kind, asked in columns.media.items():
        if kind in names and _holds_media(rows, kind):
            usual.add(kind)
            if asked is None and free([kind]):
                media[kind] = names[kind]
    inputs = inputs or free(folded(joined))
    chosen = bool(inputs)
    if columns.output is None:
        output = free(folded(filter(None, [columns.remembered_output]))) or free(OUTPUT_NAMES)
        if answers and output[1:]:
            raise InductLearnError(
                f"{name}: the answer could be {listed(output, 'or')}. "
                "Choose with `Columns(output=)`."
            )
    if "messages" in names:
        usual.add("system")  # It is read as the first of them.
    unknown = free(set(filterfalse(BOOKKEEPING.fullmatch, names)) - usual)
    spare = [column for column in unknown if _texts(rows, column)]

    if not inputs:
        inputs = free(INPUT_NAMES)
        rivals = inputs + [column for column in spare if fold(column) in PART_OF_THE_INPUT]
        if inputs and rivals[1:]:
            raise InductLearnError(
                f"{name}: the input could be {listed(rivals, 'or')}. "
                "Choose with `Columns(input=)`, which can also join several."
            )
    lacks_input = not inputs and not any(_texts(rows, column) for column in media.values())
    # Two columns are an input and its answer, also where the prompt now names the first.
    may_pair = lacks_input or (answers and chosen and len(inputs) == 1 and not columns.input)
    pair = inputs + spare
    if may_pair and not output and columns.output is None and _is_pair(rows, pair, answers):
        return Layout(pair[:1], pair[1:], media, (), chosen)
    if not lacks_input:
        return Layout(inputs, output, media, spare, chosen)
    # With the first column left empty, the next may well hold the answers.
    if len(spare) == 1 and (output or spare == unknown[:1]):
        return Layout(spare, output, media)
    if len(names) == 1 and not output:
        return Layout(list(names.values()), output, media)
    raise InductLearnError(
        f"{name}: which column is the input? It has {listed(names.values(), 'and')}. "
        "Choose with `Columns(input=)`"
        + (", and the answer with `Columns(output=)`." if answers else ".")
    )


def _remembered(rows: Rows, columns: Columns, name: str) -> list[str]:
    """List the prompt's own input columns, in its spelling, or none if the usual rules apply."""
    names = _column_names(row for row in rows if row.named)
    found = names.keys() - folded(columns.named)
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


def _is_pair(rows: Rows, pair: list[str], answers: bool) -> bool:
    """Tell whether columns are an input and then its label, which is shorter and repeats more."""
    if len(pair) != 2:
        return False
    first, second = (_texts(rows, column) for column in pair)
    if 2 * len(set(first)) <= len(set(second)):
        return False
    left, right = " ".join(first), " ".join(second)
    words = len(right.split()) / len(left.split())
    if not answers:  # "Customer, Message" is then as likely as input and answer.
        return len(right) < len(left) and words <= 1
    # Bytes show the length of text that is written without spaces.
    left_size, right_size = (len(text.encode(errors="replace")) for text in (left, right))
    return words < 1.5 and right_size < max(2 * left_size, 16 * len(second))


def _texts(rows: Rows, column: str) -> list[str]:
    return [str(value).strip() for row in rows if not is_blank(value := row.get(column))]


def _column_names(rows: Iterable[FieldRow]) -> dict[str, str]:
    """Map each folded name to its first spelling."""
    names: dict[str, str] = {}
    for keys, origin in {tuple(row.fields): row.origin for row in rows}.items():
        if len(folded(keys)) < len(keys):
            raise InductLearnError(f"{origin} has a key twice, in {listed(keys, 'and')}. Keep one.")
        for key in keys:
            names.setdefault(fold(key), key)
    return names


# Cells that stand for media


def media_kind(text: str) -> str | None:
    """Name the kind of media that this text is the path, address or data of."""
    found = None if "\n" in text else MEDIA_TEXT.search(text)
    return found.lastgroup if found else None


def media_path(value: Any, kind: Kind, folder: Path, origin: str) -> Path:
    """Find the file that a cell names, starting from `folder`."""
    if isinstance(value, os.PathLike):
        return folder / value
    if not isinstance(value, str) or "\0" in value or ADDRESS_OR_DATA.match(value.strip()):
        raise InductLearnError(
            f"{origin}: the {kind} is not a path. Give the path of one file, "
            f'or leave that column out with `Columns({kind}="")`.'
        )
    # A sheet made on Windows is often read elsewhere.
    return folder / os.path.expanduser(value.strip().replace("\\", "/"))  # noqa: PTH111


def _holds_media(rows: Rows, kind: Kind) -> bool:
    """Tell whether the column of this name is media. `document` and `image` may well be text."""
    filled = [_is_media(value) for row in rows if not is_blank(value := row.get(kind))]
    return kind == "audio" or 2 * sum(filled) >= len(filled)


def _is_media(value: Any) -> bool:
    if isinstance(value, str):
        return bool(media_kind(text := value.strip()) or PATH_WITHOUT_ENDING.fullmatch(text))
    if isinstance(value, list | tuple | Mapping):
        return any(map(_is_media, value.values() if isinstance(value, Mapping) else value))
    return not isinstance(value, int | float | None)


def _as_path(value: object) -> str:
    """Write a cell as the path that it may be. A column that is not sent may hold anything."""
    if isinstance(value, Media):
        return f"{value.id}.{value.format}"
    if isinstance(value, list | tuple) and value:
        return _as_path(value[-1])
    return "" if value is None else str(value).strip()
