"""Examples and questions given as Python objects."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.files.columns import OUTPUT_NAMES, Columns, fold
from induct_learn.core.files.layout import Layout, choose_layout
from induct_learn.core.files.media_cells import is_blank, kind_named
from induct_learn.core.files.question import question_text, refuse_media
from induct_learn.core.files.rows import FieldRow
from induct_learn.core.files.values import quote
from induct_learn.core.media.base import Media
from induct_learn.core.media.kinds import KINDS

# For pairs, strings and Examples, which have no column names of their own.
OWN_LAYOUT = Layout(input=("input",), output=("ideal",), media={kind: kind for kind in KINDS})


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
    question = Example(question_text(row, layout))
    for kind, column in layout.media.items():
        if isinstance(given := row.get(column), KINDS[kind] | bytes):
            question = question.with_media([KINDS[kind].of(given)])
        elif not is_blank(given):
            name = KINDS[kind].__name__
            raise InductLearnError(
                f"A question's {kind} must be data, not a path. Give `{name}.open(path)`."
            )
    if question.is_empty:
        raise InductLearnError("The question is empty. Give it text or media.")
    return question


def columns_joined(given: Any, remembered: tuple[str, ...]) -> Any:
    """A graph's item that has the prompt's own columns, with them made its `input`."""
    if not isinstance(given, dict) or "input" in given:
        return given
    own = {key: one for key, one in given.items() if fold(str(key)) in map(fold, remembered)}
    if not own:
        return given
    rest = {key: one for key, one in given.items() if key not in own}
    return rest | {"input": question_from(own, remembered).input}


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
        fields: dict[str, Any] = {one.kind: one for one in item.media}
        fields |= {"input": item.input, "ideal": answers}
        return FieldRow(item.origin or origin, fields, named=False, laid_out=True)
    if isinstance(item, str):
        return FieldRow(origin, {"input": item}, named=False, laid_out=True)
    if isinstance(item, tuple | list) and len(item) == 2:
        fields = {_role(item[0]): item[0], "ideal": [item[1]]}
        return FieldRow(origin, fields, named=False, laid_out=True)
    raise InductLearnError(
        f"{origin} is not a dict, an (input, answer) pair, a question or an Example. "
        "Give one of those."
    )


def _role(first: Any) -> str:
    """Of the first of a pair."""
    if isinstance(first, os.PathLike):
        return kind_named(str(first)) or "audio"
    return first.kind if isinstance(first, Media) else "input"
