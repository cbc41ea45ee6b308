"""Examples and questions given as Python objects."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from induct_learn.core.clip import Clip
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.files.columns import OUTPUT_NAMES, Columns, fold
from induct_learn.core.files.layout import Layout, choose_layout
from induct_learn.core.files.question import question_text, refuse_media
from induct_learn.core.files.rows import FieldRow
from induct_learn.core.files.values import as_text, quote

# For pairs, strings and Examples, which have no column names of their own.
OWN_LAYOUT = Layout(input=("input",), output=("ideal",), audio="audio")


def question_from(fields: Mapping[str, Any], remembered: tuple[str, ...]) -> Example:
    """A dict as a question, read as a row of a file is. It never opens a path or a URL."""
    origin = "the question"
    answers = OUTPUT_NAMES - set(map(fold, remembered))
    row = FieldRow(origin, {str(k): v for k, v in fields.items() if fold(str(k)) not in answers})
    try:
        layout = choose_layout([row], Columns(output="", remembered=remembered), origin, False)
    except InductLearnError:
        # The reader's own advice is an option that a question does not take.
        raise InductLearnError(
            f"Cannot tell the input from a question's keys ({', '.join(map(quote, row.fields))}). "
            f"Give it under {' and '.join(map(quote, remembered or ('input',)))}, or as text."
        ) from None
    refuse_media([row], layout, "The question")
    clip = row.get(layout.audio)
    if not isinstance(clip, Clip) and as_text(clip, origin):
        raise InductLearnError("A question's audio must be a Clip. Give `Clip.open(path)`.")
    question = Example(question_text(row, layout), audio=clip if isinstance(clip, Clip) else None)
    if question.is_empty:
        raise InductLearnError("The question is empty. Give it text or a clip.")
    return question


def frame_rows(items: Any) -> Any:
    """Iterating over a data frame would give its column names."""
    if hasattr(items, "columns") and hasattr(items, "to_dict"):
        return items.to_dicts() if hasattr(items, "to_dicts") else items.to_dict("records")
    return items


def python_rows(items: Any) -> Iterator[FieldRow]:
    items = frame_rows(items)
    if isinstance(items, Mapping | bytes) or not isinstance(items, Iterable):
        raise InductLearnError(
            f"The examples cannot be one {type(items).__name__}. "
            "Give a path, or a list of dicts, (input, answer) pairs or Examples."
        )
    if hasattr(items, "read"):
        raise InductLearnError("The examples cannot be an open file. Give its path.")
    for number, item in enumerate(items, 1):
        yield _row(item, f"example {number}")


def _row(item: Any, origin: str) -> FieldRow:
    if isinstance(item, Mapping):
        return FieldRow(origin, {str(key): value for key, value in item.items()})
    if isinstance(item, Example):
        answers = [item.output, *item.also_accepted]
        fields = {"input": item.input, "ideal": answers, "audio": item.audio}
        return FieldRow(item.origin or origin, fields, named=False, laid_out=True)
    if isinstance(item, str):
        return FieldRow(origin, {"input": item}, named=False, laid_out=True)
    if isinstance(item, tuple | list) and len(item) == 2:
        role = "audio" if isinstance(item[0], Clip | os.PathLike) else "input"
        return FieldRow(origin, {role: item[0], "ideal": [item[1]]}, named=False, laid_out=True)
    raise InductLearnError(
        f"{origin} is not a dict, an (input, answer) pair, a question or an Example. "
        "Give one of those."
    )
