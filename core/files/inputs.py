"""The rows that a prompt is run over, one at a time."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files import question
from induct_learn.core.files.columns import AUTOMATIC, OUTPUT_NAMES, Columns, fold
from induct_learn.core.files.layout import choose_layout
from induct_learn.core.files.media_cells import media_path
from induct_learn.core.files.source import open_source
from induct_learn.core.media.base import Kind

# The columns are chosen from this many rows, since a row of JSON may leave a key out.
HEAD_ROWS = 100


@dataclass(frozen=True)
class InputRow:
    origin: str
    # Every column, under its own name and as typed.
    fields: dict[str, Any]
    text: str
    media: dict[Kind, Path]
    # Those that made the text and the media, as `Columns` takes them.
    columns: dict[Any, Any] = field(default_factory=dict)


def read_inputs(source: str | os.PathLike[str], columns: Columns = AUTOMATIC) -> Iterator[InputRow]:
    """Stream a file, or standard input for "-". A fault is raised when its row is reached."""
    with open_source(source, columns) as file:
        rows = file.rows()
        head = list(islice(rows, HEAD_ROWS))
        if not head:
            raise InductLearnError(f"{file.name} has no rows. Add a row for each question.")
        layout = choose_layout(head, columns, file.name, answers=False)
        question.refuse_media(head, layout, file.name)
        guessed = not columns.output and set(map(fold, layout.output)) - OUTPUT_NAMES
        if layout.spare or guessed:
            question.report_choice(layout, file.name)
        if shared := question.shared_system(head, layout):
            # The last row may differ, so the file is read once to see, and once for its rows.
            shared = question.shared_system(chain(head, rows), layout)
            head, rows = [], file.rows()
            question.report_shared(shared, file.name)
        sent: dict[Any, Any] = {"remembered": layout.input, **layout.media}
        for row in chain(head, rows):
            text = question.question_text(row, layout, shared)
            media = {
                kind: path
                for kind, column in layout.media.items()
                if (path := media_path(row.get(column), kind, file.folder, row.origin))
            }
            yield InputRow(row.origin, row.fields, text, media, sent)
