"""Which columns are the input, the answer and the clip."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files import chat
from induct_learn.core.files.columns import AUDIO_NAMES, INPUT_NAMES, OUTPUT_NAMES, Columns, fold
from induct_learn.core.files.rows import FieldRow
from induct_learn.core.files.values import as_text, quote

# Beside a question these are usually part of it, so they are not dropped unasked.
PART_OF_THE_INPUT = frozenset({"instruction", "context", "passage", "choices", "options"})
# CellRow numbers and columns with no header are neither inputs nor answers.
BOOKKEEPING = re.compile(r"(.*[ _-])?(id|idx|uuid)|index|row|no\.?|#|unnamed: \d+|\(column \d+\)|")


@dataclass(frozen=True)
class Layout:
    input: tuple[str, ...]
    output: tuple[str, ...]
    audio: str | None
    # Columns with content and no use, which may hold answers under another name.
    spare: tuple[str, ...] = ()

    def text(self, record: FieldRow) -> str:
        parts = {}
        for name in self.input:
            value = cell(record, name)
            read = chat.question if chat.is_chat(value) else as_text
            parts[name] = read(value, record.origin)
        if len(parts) == 1:
            return parts[self.input[0]]
        return "\n".join(f"{name}: {text}" for name, text in parts.items() if text)


def cell(record: FieldRow, name: str | None) -> Any:
    if name is None:
        return None
    if name in record.fields:
        return record.fields[name]
    # Rows of JSON need not agree on a key's letter case.
    return next((value for key, value in record.fields.items() if fold(key) == fold(name)), None)


def clip_path(value: Any, folder: Path, origin: str) -> Path | None:
    if isinstance(value, os.PathLike):
        return folder / value
    if not as_text(value, origin):
        return None
    if not isinstance(value, str) or "\0" in value:
        raise InductLearnError(f"{origin}: the audio is not a path. Give the path of a clip.")
    # A sheet made on Windows is often read elsewhere.
    return folder / os.path.expanduser(value.strip().replace("\\", "/"))  # noqa: PTH111


def choose_layout(
    records: Sequence[FieldRow], columns: Columns, name: str, answers: bool
) -> Layout:
    """With `answers` false, the answer column matters only for not being the input."""
    names = _names(records)
    inputs = [_find(asked, names, "`Columns(input=)`", name) for asked in columns.input]
    output = [_find(asked, names, "`Columns(output=)`", name) for asked in columns.outputs]
    audio = _find(columns.audio, names, "`Columns(audio=)`", name) if columns.audio else None
    inputs = inputs or remembered_input(records, columns, name)
    if both := [column for column in output if fold(column) in map(fold, inputs)]:
        raise InductLearnError(
            f"{name}: {quote(both[0])} is given as both `Columns(input=)` and `Columns(output=)`. "
            "Change one."
        )
    taken = {fold(column) for column in (*inputs, *output, audio) if column is not None}
    free = [column for column in names if fold(column) not in taken]

    def usual(words: frozenset[str]) -> list[str]:
        return [column for column in free if fold(column) in words]

    def filled(column: str) -> bool:
        values = (cell(record, column) for record in records)
        return any(v.strip() if isinstance(v, str) else v is not None for v in values)

    if columns.audio is None:
        audio = next(iter(usual(AUDIO_NAMES)), None)
    if columns.output is None:
        outputs = usual(OUTPUT_NAMES)
        if answers and len(outputs) > 1:
            raise InductLearnError(
                f"{name}: the answer could be {_listed(outputs, 'or')}. "
                "Choose with `Columns(output=)`."
            )
        output = outputs[:1]
    known = INPUT_NAMES | OUTPUT_NAMES | AUDIO_NAMES
    unknown = [c for c in free if fold(c) not in known and not BOOKKEEPING.fullmatch(fold(c))]
    spare = [column for column in unknown if filled(column)]
    if not inputs:
        inputs = usual(INPUT_NAMES)
        rivals = inputs + [column for column in spare if fold(column) in PART_OF_THE_INPUT]
        if inputs and len(rivals) > 1:
            raise InductLearnError(
                f"{name}: the input could be {_listed(rivals, 'or')}. "
                "Choose with `Columns(input=)`, or repeat that option to join several."
            )
    if not inputs and not (audio and filled(audio)):
        # Where no answers are needed, "Customer, Message" is as likely as input and answer.
        if len(spare) == 2 and not output and columns.output is None:
            first, second = (" ".join(str(cell(row, c) or "") for row in records) for c in spare)
            longer = len(first) > len(second) and len(first.split()) >= len(second.split())
            output = [spare.pop()] if answers or longer else []
        # With the first column left empty, the next may well hold the answers.
        if len(names) > 1 and (len(spare) != 1 or (not output and spare != unknown[:1])):
            raise InductLearnError(
                f"{name}: which column is the input? It has {_listed(names, 'and')}. "
                "Choose with `Columns(input=)`."
            )
        inputs, spare = spare or names, []
        output = [column for column in output if column not in inputs]
    return Layout(tuple(inputs), tuple(output), audio, tuple(spare))


def remembered_input(records: Sequence[FieldRow], columns: Columns, name: str) -> list[str]:
    """The prompt's own input columns, in its spelling, or none if the usual rules apply."""
    names = _names(record for record in records if record.named)
    found = set(map(fold, names)) - set(map(fold, columns.named))
    lacking = [column for column in columns.remembered if fold(column) not in found]
    if not lacking:
        return list(columns.remembered)
    # A bare question has no columns to lack.
    if len(columns.remembered) == 1 or not names:
        return []
    raise InductLearnError(
        f"The prompt was learned from {_listed(columns.remembered, 'and')}, but {name} lacks "
        f"{_listed(lacking, 'and')}. Add what is missing, or choose with `Columns(input=)`."
    )


def _names(records: Iterable[FieldRow]) -> list[str]:
    names: dict[str, str] = {}
    for keys, origin in {tuple(r.fields): r.origin for r in records}.items():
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
        f"{name} has no column {quote(asked)}. Give {option} one of {_listed(names, 'or')}."
    )


def _listed(names: Sequence[str], word: str) -> str:
    shown = [quote(name) for name in names[:12]]
    if len(names) > 12:
        shown.append(f"{len(names) - 12} more")
    return f"{', '.join(shown[:-1])} {word} {shown[-1]}" if len(shown) > 1 else "".join(shown)
