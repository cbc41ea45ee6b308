"""Corrections: a run's output with its `correction` column filled in, or any examples."""

import logging
import os
from collections.abc import Iterable, Iterator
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
from induct_learn.core.files.examples import Examples, from_rows, held, read_examples
from induct_learn.core.files.inputs import HEAD_ROWS
from induct_learn.core.files.rows import FieldRow
from induct_learn.core.files.source import JSON_SUFFIXES, Source, open_source
from induct_learn.core.files.values import as_text
from induct_learn.core.prediction import Status
from induct_learn.core.runs.formats import CORRECTION, as_it_was_read, unguarded
from induct_learn.core.runs.how_read import Tally, how_read, tally_of

RIGHT = "(correction)"  # the input may have a `correction` of its own

logger = logging.getLogger(__name__)


class Correction(NamedTuple):
    example: Example
    given: str | None = None  # the prompt's own answer, if that is known; "" where it gave none


def read_corrections(source: Examples, columns: Columns) -> list[Correction]:
    if not isinstance(source, str | os.PathLike) or str(source).startswith(dataset.PREFIX):
        return list(map(Correction, read_examples(source, columns)))
    # A sheet is often saved with a filter on, which hides rows that were corrected before.
    with open_source(source, replace(columns, hidden_rows=True)) as file:
        head = list(islice(rest := file.rows(), HEAD_ROWS))
        rows: Iterable[FieldRow] = chain(head, rest)
        column = next(iter(columns.outputs), CORRECTION)
        if _is_a_run(head):
            folder, named = how_read(path := Path(source).expanduser())
            if fold(column) != "answer":
                rows = _noting_overtyped(rows, tally_of(path), file.name)
            unnamed: Any = {key: one for key, one in named.items() if not getattr(columns, key)}
            filled = _filled(_noting_edits(rows), column, file.name)
            file, columns = file._replace(folder=folder), replace(columns, **unnamed)
            return _of_a_run(filled, head, column, file, columns)
        if columns.output is None and any(row.get(column) is not None for row in head):
            kept, columns = _filled(rows, column, file.name), replace(columns, output=column)
        else:
            kept = held(rows, file.name)
        return list(map(Correction, from_rows(kept, columns, file.name, file.folder).examples))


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


def _noting_overtyped(rows: Iterable[FieldRow], written: Tally, name: str) -> Iterator[FieldRow]:
    found = Tally()
    for row in rows:
        found = found.plus(as_text(unguarded(row.get("answer")), row.origin))
        yield row
    if found.rows == written.rows and found != written:
        logger.warning(
            "%s: an `answer` was changed, which does not count. If that was you, put the right "
            "answer under `correction`.",
            name,
        )


def _noting_edits(rows: Iterable[FieldRow]) -> Iterator[FieldRow]:
    """A spreadsheet rewrites dates and numbers by itself, so such a cell is no correction."""
    told = False
    for row in rows:
        cells = {name[7:]: cell for name, cell in row.fields.items() if name.startswith("answer.")}
        if cells and not (told or row.get(CORRECTION)):
            given = parse_json(row.get("answer") or "")
            fields = given if isinstance(given, dict) else {}
            for name, cell in cells.items():
                was = "" if fields.get(name) is None else json_text(fields[name])
                if told := str(unguarded(cell)).strip().casefold() != was.strip().casefold():
                    logger.warning(
                        "%s: answer.%s was changed, which does not count. If that was you, put "
                        "the whole right object under `correction`.",
                        *(row.origin, name),
                    )
                    break
        yield row


def _of_a_run(
    rows: list[FieldRow], head: list[FieldRow], column: str, file: Source, columns: Columns
) -> list[Correction]:
    is_table = not file.name.lower().endswith(JSON_SUFFIXES)

    def restored(row: FieldRow) -> FieldRow:
        own = {name: _chat(one) for name, one in as_it_was_read(row.fields, is_table).items()}
        return row._replace(fields=own | {RIGHT: unguarded(row.get(column))})

    def given(row: FieldRow) -> str | None:
        # A call that failed says nothing of the prompt, nor does an answer that was typed over.
        is_known = fold(column) != "answer" and row.get("status") in ("answered", "unanswered")
        return as_text(unguarded(row.get("answer")), row.origin) if is_known else None

    own, beside = list(map(restored, rows)), list(map(restored, head))
    found = from_rows(own, replace(columns, output=RIGHT), file.name, file.folder, True, beside)
    return list(map(Correction, found.examples, map(given, rows)))


def _chat(cell: Any) -> Any:
    """A table holds a chat's messages as their JSON."""
    messages = parse_json(cell) if isinstance(cell, str) and cell.startswith("[{") else None
    return messages if is_chat(messages) else cell
