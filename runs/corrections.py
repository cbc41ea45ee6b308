"""Corrections: a run's output with its `correction` column filled in, or any examples."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, get_args

from induct_learn.core.answers.markup import json_text, parse_json
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.files import dataset
from induct_learn.core.files.chat import is_chat
from induct_learn.core.files.columns import Columns, fold
from induct_learn.core.files.examples import Examples, from_rows, held, name_rows, read_examples
from induct_learn.core.files.inputs import HEAD_ROWS
from induct_learn.core.files.rows import FieldRow
from induct_learn.core.files.source import open_source
from induct_learn.core.files.values import as_text
from induct_learn.core.prediction import Status
from induct_learn.runs.formats import CORRECTION
from induct_learn.runs.run_metadata import RunRecord

RIGHT = "(correction)"  # the input may have a `correction` of its own

logger = logging.getLogger(__name__)


class Correction(NamedTuple):
    example: Example
    given: str | None = None  # the prompt's own answer, if that is known; "" where it gave none


def read_corrections(source: Examples, columns: Columns) -> list[Correction]:
    if not isinstance(source, str | os.PathLike) or str(source).startswith(dataset.PREFIX):
        return list(map(Correction, read_examples(source, columns)))
    # A sheet is often saved with a filter on, which hides rows that were corrected before.
    with open_source(source, replace(columns, hidden_rows=True)) as file, ExitStack() as stack:
        head = list(islice(rest := file.rows(), HEAD_ROWS))
        rows: Iterable[FieldRow] = chain(head, rest)
        column = next(iter(columns.outputs), CORRECTION)
        if _is_a_run(head):
            run = RunRecord.find(Path(source).expanduser(), head, stack)
            filled = _filled(_warning_of_edits(rows, run, column), column, file.name)
            return _of_a_run(filled, head, run, column, columns, file.name)
        if columns.output is None and any(row.get(column) is not None for row in head):
            rows, columns = _filled(rows, column, file.name), replace(columns, output=column)
        found = from_rows(held(rows, file.name), columns, file.name, file.folder)
        return list(map(Correction, found.examples))


def _is_a_run(head: list[FieldRow]) -> bool:
    """Its answers are the model's, which must never pass for the user's."""
    return any(
        "needs_review" in map(fold, row.fields) or row.get("status") in get_args(Status)
        for row in head
        if "answer" in map(fold, row.fields)
    )


def _filled(rows: Iterable[FieldRow], column: str, name: str) -> list[FieldRow]:
    if filled := held((row for row in rows if as_text(row.get(column), row.origin)), name):
        return filled
    raise InductLearnError(
        f"{name} has no row whose `{column}` is filled in. Write the right answer there, or name "
        "the column that has it with `Columns(output=)`."
    )


def _warning_of_edits(rows: Iterable[FieldRow], run: RunRecord, column: str) -> Iterator[FieldRow]:
    """A spreadsheet rewrites dates and numbers by itself, so an edited answer is no correction."""
    edited = []
    for row in rows:
        if run.has_other_answer(row) or (not row.get(column) and _has_other_fields(row, run)):
            edited.append(row)
        yield row
    if edited and fold(column) != "answer":
        logger.warning(
            "%s: an `answer` was changed, or one of its fields, which does not count. If that "
            "was you, put the whole right answer under `correction`.",
            name_rows(edited),
        )


def _has_other_fields(row: FieldRow, run: RunRecord) -> bool:
    """Whether a column such as `answer.city` disagrees with `answer`."""
    for column in row.fields:
        if run.is_table and column.startswith("answer."):
            answer = parse_json(run.text(row, "answer"))
            was = answer.get(column.removeprefix("answer.")) if isinstance(answer, dict) else None
            if fold(run.text(row, column)) != fold("" if was is None else json_text(was)):
                return True
    return False


def _of_a_run(
    rows: list[FieldRow],
    head: list[FieldRow],
    run: RunRecord,
    column: str,
    columns: Columns,
    name: str,
) -> list[Correction]:
    def restored(row: FieldRow) -> FieldRow:
        own = {key: _chat(cell) for key, cell in run.as_read(row).fields.items()}
        return row._replace(fields=own | {RIGHT: run.text(row, column)})

    def given(row: FieldRow) -> str | None:
        # A call that failed says nothing of the prompt, nor does an answer that was typed over.
        is_known = fold(column) != "answer" and row.get("status") in ("answered", "unanswered")
        return run.text(row, "answer") if is_known and not run.has_other_answer(row) else None

    # A row that the user added has an empty status.
    unknown = [row for row in rows if row.get("status") != "" and not run.has_input(row)]
    if unknown and run.is_table:
        problem = (
            f"{name_rows(unknown)}: no run's journal in this folder has that input. A spreadsheet "
            "changes long numbers, dates, leading zeros and letters that its encoding lacks."
        )
        if run.has_rows:
            raise InductLearnError(
                f"{problem} Put the input back, or run again with an `output=` that ends in .xlsx "
                "and correct that. To take the input as it is now, empty the row's `status`."
            )
        logger.warning("%s Check that it is still the one that was run.", problem)

    # The columns that the run sent count before the prompt's, but not before those named now.
    columns = replace(
        columns, output=RIGHT, remembered=run.columns.get("remembered", columns.remembered)
    )
    unnamed = {key: value for key, value in run.columns.items() if not getattr(columns, key)}
    own, beside = list(map(restored, rows)), list(map(restored, head))
    found = from_rows(own, replace(columns, **unnamed), name, run.folder, True, beside)
    return list(map(Correction, found.examples, map(given, rows)))


def _chat(cell: Any) -> Any:
    """A table holds a chat's messages as their JSON."""
    messages = parse_json(cell) if isinstance(cell, str) and cell.startswith("[{") else None
    return messages if is_chat(messages) else cell
