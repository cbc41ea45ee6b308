"""The rows that a prompt is run over, one at a time."""

import logging
import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.columns import AUTOMATIC, OUTPUT_NAMES, Columns, fold
from induct_learn.core.files.layout import cell, choose_layout, clip_path
from induct_learn.core.files.records import Source
from induct_learn.core.files.values import quote

# The columns are chosen from this many rows, since a row of JSON may leave a key out.
HEAD_ROWS = 100

logger = logging.getLogger(__name__)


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
        guessed = not columns.output and set(map(fold, layout.output)) - OUTPUT_NAMES
        chosen = columns.input or layout.input == columns.remembered
        if layout.input and not chosen and (layout.spare or guessed):
            logger.info(
                "Of the text in %s, only %s is sent. For other columns, give `Columns(input=)`.",
                file.name,
                quote(layout.input[0]),
            )
        for record in chain(head, records):
            audio = clip_path(cell(record, layout.audio), file.folder, record.origin)
            yield InputRow(record.origin, record.fields, layout.text(record), audio)
