"""The rows that a prompt is run over, one at a time."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.columns import AUTOMATIC, Columns
from induct_learn.core.files.layout import cell, choose_layout, clip_path
from induct_learn.core.files.records import Source

# The columns are chosen from this many rows, since a row of JSON may leave a key out.
HEAD_ROWS = 100


@dataclass(frozen=True)
class InputRow:
    origin: str
    # Every column, under its own name and as typed.
    fields: dict[str, Any]
    text: str
    audio: Path | None


def read_inputs(source: str | os.PathLike[str], columns: Columns = AUTOMATIC) -> Iterator[InputRow]:
    """Stream a file, or standard input for "-". A fault is raised when its row is reached."""
    file = Source(source)
    with closing(file.records(columns)) as records:
        head = list(islice(records, HEAD_ROWS))
        if not head:
            raise InductLearnError(f"{file.name} has no rows. Add a row for each question.")
        layout = choose_layout(head, columns, file.name, answers=False)
        for record in chain(head, records):
            audio = clip_path(cell(record, layout.audio), file.folder, record.origin)
            yield InputRow(record.origin, record.fields, layout.text(record), audio)
