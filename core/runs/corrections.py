"""Corrections: a run's output with its `correction` column filled in, or any examples."""

import os
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.files import dataset
from induct_learn.core.files.columns import Columns, fold
from induct_learn.core.files.examples import Examples, from_rows, held, read_examples
from induct_learn.core.files.inputs import HEAD_ROWS
from induct_learn.core.files.rows import FieldRow
from induct_learn.core.files.source import JSON_SUFFIXES, Source, open_source
from induct_learn.core.files.values import as_text
from induct_learn.core.runs.formats import CORRECTION, as_it_was_read, unguarded

OF_A_RUN = {"answer", "reasoning", "status", "error"}
RIGHT = "(correction)"  # the input may have a `correction` of its own


class Correction(NamedTuple):
    example: Example
    given: str | None = None  # the prompt's own answer, if that is known; "" where it gave none


def read_corrections(source: Examples, columns: Columns) -> list[Correction]:
    if not isinstance(source, str | os.PathLike) or str(source).startswith(dataset.PREFIX):
        return list(map(Correction, read_examples(source, columns)))
    # A sheet is often saved with a filter on, which hides rows that were corrected before.
    with open_source(source, replace(columns, hidden_rows=True)) as file:
        head = list(islice(rows := file.rows(), HEAD_ROWS))
        names = {fold(name) for row in head for name in row.fields}
        if names >= OF_A_RUN or (CORRECTION in names and columns.output is None):
            column = next(iter(columns.outputs), CORRECTION)
            filled = (row for row in chain(head, rows) if as_text(row.get(column), row.origin))
            return _of_a_run(held(filled, file.name), column, file, columns)
        if source == "-":  # it can be opened only once
            examples = from_rows(held(file.rows(), file.name), columns, file.name, file.folder)
            return list(map(Correction, examples.examples))
    return list(map(Correction, read_examples(source, columns)))


def _of_a_run(
    rows: list[FieldRow], column: str, file: Source, columns: Columns
) -> list[Correction]:
    if not rows:
        raise InductLearnError(
            f"{file.name} has no row whose `{column}` is filled in. Write the right answer there. "
            "If you changed the answers themselves, and checked every row, give "
            '`Columns(output="answer")`.'
        )
    is_table = not file.name.lower().endswith(JSON_SUFFIXES)

    def restored(row: FieldRow) -> FieldRow:
        own = as_it_was_read(row.fields, is_table)
        return row._replace(fields=own | {RIGHT: unguarded(row.get(column))})

    def given(row: FieldRow) -> str | None:
        # A call that failed says nothing of the prompt, nor does an answer that was typed over.
        is_known = fold(column) != "answer" and row.get("status") in ("answered", "unanswered")
        return as_text(unguarded(row.get("answer")), row.origin) if is_known else None

    columns = replace(columns, output=RIGHT)
    found = from_rows(list(map(restored, rows)), columns, file.name, file.folder, as_test_set=True)
    return list(map(Correction, found.examples, map(given, rows)))
