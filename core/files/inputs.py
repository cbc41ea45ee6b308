"""Reading the questions that a prompt is asked: the rows of a file one at a time, or a dict."""

import os
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from induct_learn.core.errors import InductLearnError, quote
from induct_learn.core.example import Example
from induct_learn.core.files.chat import closing_reply, is_chat
from induct_learn.core.files.columns import AUTOMATIC, OUTPUT_NAMES, Columns, FieldRow, fold, folded
from induct_learn.core.files.layout import choose_layout, media_path
from induct_learn.core.files.source import open_source
from induct_learn.core.media.kinds import KINDS, Kind

# The columns are chosen from this many rows, since a row of JSON may leave a key out.
HEAD_ROWS = 100


class InputRow(NamedTuple):
    """A row to run a prompt over. Its media is not opened yet."""

    origin: str
    # Every column, under its own name and as typed.
    fields: dict[str, Any]
    text: str
    media: dict[Kind, Path]
    # Those that made the text and the media, as `Columns` takes them.
    columns: Any = None


def read_inputs(source: str | os.PathLike[str], columns: Columns = AUTOMATIC) -> Iterator[InputRow]:
    """Stream a file, or standard input for "-". A fault is raised when its row is reached."""
    with open_source(source, columns) as (name, folder, read_rows):
        rows = read_rows()
        head = list(islice(rows, HEAD_ROWS))
        if not head:
            raise InductLearnError(f"{name} has no rows. Add a row for each question.")
        rows = chain(head, rows)
        layout = choose_layout(head, columns, name, answers=False)
        layout.refuse_paths(head, name)
        if layout.spare or (not columns.output and folded(layout.output) - OUTPUT_NAMES):
            layout.report_choice(name)
        shared = set()
        if any(is_chat(row.get(column)) for row in head for column in layout.input):
            # The last row may differ, so the file is read once to see, and once for its rows.
            shared, rows = layout.shared_system(rows, name), read_rows()
        sent: dict[Any, Any] = {"remembered": tuple(layout.input), **layout.media}
        for row in rows:
            text = layout.question(row, shared)
            media = {
                kind: media_path(value, kind, folder, row.origin)
                for kind, value in layout.media_cells(row)
            }
            yield InputRow(row.origin, row.fields, text, media, sent)


def question_from(fields: Mapping[str, Any], remembered: tuple[str, ...]) -> Example:
    """Read a dict as a question, as a row of a file is read. It never opens a path or a URL."""
    answers = OUTPUT_NAMES - folded(remembered)
    fields = {str(key): fields[key] for key in fields if fold(str(key)) not in answers}
    row = FieldRow("the question", fields)
    try:
        layout = choose_layout([row], Columns(output="", remembered=remembered), "", answers=False)
    except InductLearnError:
        # The reader's own advice is an option that a question does not take.
        raise InductLearnError(
            f"Cannot tell the input from a question's keys ({', '.join(map(quote, fields))}). "
            f"Give it under {' and '.join(map(quote, remembered or ['input']))}, or as text."
        ) from None
    layout.refuse_paths([row], "The question")
    question = Example(layout.question(row))
    for kind, value in layout.media_cells(row):
        if not isinstance(value, KINDS[kind] | bytes):
            raise InductLearnError(
                f"A question's {kind} must be data, not a path. "
                f"Give `{KINDS[kind].__name__}.open(path)`."
            )
        question = question.with_media([KINDS[kind].of(value)])
    if question.is_empty:
        raise InductLearnError("The question is empty. Give it text or media.")
    return question


def columns_joined(given: Any, remembered: tuple[str, ...]) -> Any:
    """Join a graph's item's messages, or the prompt's own columns, into its `input`."""
    if is_chat(given):
        given = {"messages": given}
    if not isinstance(given, dict):
        return given
    rest = dict(given)
    if is_chat(rest.get("output")):
        rest["output"] = closing_reply(rest["output"], "An example")
    if "input" in given and not is_chat(given["input"]):
        return rest
    names = folded(["input", "messages", *remembered])
    if own := {key: rest.pop(key) for key in given if fold(str(key)) in names}:
        rest["input"] = question_from(own, remembered).input
    return rest


def frame_rows(items: Any) -> Any:
    """Turn a data frame into dicts, since iterating over it would give its column names."""
    if hasattr(items, "columns") and hasattr(items, "to_dict"):
        return items.to_dicts() if hasattr(items, "to_dicts") else items.to_dict("records")
    return items
