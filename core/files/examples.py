"""Examples and test sets, from a file or from Python."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from induct_learn.core.errors import InductLearnError, naming
from induct_learn.core.example import Example
from induct_learn.core.files import dataset, limits, question
from induct_learn.core.files.annotations import accepted
from induct_learn.core.files.chat import Turn, is_chat, read_chat
from induct_learn.core.files.columns import AUTOMATIC, OUTPUT_NAMES, Columns, fold
from induct_learn.core.files.layout import Layout, choose_layout
from induct_learn.core.files.media_cells import media_path
from induct_learn.core.files.objects import OWN_LAYOUT, python_rows
from induct_learn.core.files.rows import FieldRow
from induct_learn.core.files.source import open_source
from induct_learn.core.files.values import as_json, as_text, listed, measure, quote
from induct_learn.core.media.base import Kind, Media
from induct_learn.core.media.kinds import KINDS

Examples = str | os.PathLike[str] | Iterable[Example | Mapping[str, Any] | tuple[Any, ...] | str]


class ExampleSet(NamedTuple):
    examples: list[Example]
    # The columns that made the input; none if the source has no column names.
    input_columns: tuple[str, ...]
    # The one column that held the answers, if the user named it or its name is not a usual one.
    output_column: str | None = None


def read_examples(
    source: Examples, columns: Columns = AUTOMATIC, as_test_set: bool = False
) -> list[Example]:
    return read_example_set(source, columns, as_test_set).examples


def read_example_set(
    source: Examples, columns: Columns = AUTOMATIC, as_test_set: bool = False
) -> ExampleSet:
    """Read a path, "-", "langsmith:NAME" or Python items. A test set keeps its repeats."""
    if isinstance(source, str) and source.startswith(dataset.PREFIX):
        name, folder = source, Path()
        rows, columns = dataset.read_dataset(source, columns)
        rows = held(rows, name)
    elif isinstance(source, str | os.PathLike):
        with open_source(source, columns) as file:
            name, folder, rows = file.name, file.folder, held(file.rows(), file.name)
    else:
        name, folder = "The list", Path()
        rows = held(python_rows(source), name)
    return from_rows(rows, columns, name, folder, as_test_set)


def from_rows(
    rows: list[FieldRow],
    columns: Columns,
    name: str,
    folder: Path,
    as_test_set: bool = False,
    beside: Sequence[FieldRow] = (),
) -> ExampleSet:
    """The rows `beside` them only show which system message the whole file shares."""
    answered = columns.output != ""
    loose = [row for row in rows if not row.laid_out]
    layout = choose_layout(loose, columns, name, answers=True) if loose else OWN_LAYOUT
    if answered and not beside:
        rows = accepted(
            rows, layout.output, bool(columns.output or columns.remembered_output), name
        )
    if not rows:
        raise InductLearnError(f"{name} has no examples. Add a few inputs with their answers.")
    question.refuse_media(loose or rows, layout, name)
    shared = question.shared_system([*(loose or rows), *beside], layout)
    question.report_shared(shared, name)
    examples = [
        _example(row, OWN_LAYOUT if row.laid_out else layout, folder, shared, answered)
        for row in rows
    ]
    if empty := [e for e in examples if e.is_empty]:
        raise InductLearnError(f"{name_rows(empty)}: no input. Fill in or delete each such row.")
    if answered:
        if columns.empty_answer and (layout.output or any(one.output for one in examples)):
            examples = [replace(e, output=e.output or columns.empty_answer) for e in examples]
        check_answers(examples, layout, name, as_test_set)
    if layout.spare:
        question.report_choice(layout, name)
    examples = examples if as_test_set else _without_repeats(examples)
    if not any(row.named for row in loose):
        return ExampleSet(examples, ())
    output = layout.output[0] if len(layout.output) == 1 else ""
    is_usual = not columns.output and fold(output) in OUTPUT_NAMES
    return ExampleSet(examples, layout.input, None if is_usual else output or None)


def held(stream: Iterable[FieldRow], name: str) -> list[FieldRow]:
    rows = []
    size = 0
    for row in stream:
        rows.append(row)
        size += measure(row.fields, row.origin)
        if len(rows) > limits.EXAMPLES or size > limits.EXAMPLE_CHARACTERS:
            raise InductLearnError(
                f"{name} is over the limit of {limits.EXAMPLES:,} examples or "
                f"{limits.EXAMPLE_CHARACTERS // limits.MB} MB of them. Use a sample."
            )
    return rows


def _example(
    row: FieldRow, layout: Layout, folder: Path, shared: frozenset[Turn], answered: bool
) -> Example:
    answers = _answers(row, layout) if answered else []
    media = (_media(row, kind, column, folder) for kind, column in layout.media.items())
    return Example(
        input=question.question_text(row, layout, shared),
        output=answers[0] if answers else None,
        also_accepted=tuple(answers[1:]),
        origin=row.origin,
    ).with_media(filter(None, media))


def _answers(row: FieldRow, layout: Layout) -> list[str]:
    if len(layout.output) > 1:
        return _one_object(row, layout.output)
    column = next(iter(layout.output), None)
    value = row.get(column)
    if value is None:
        value = next((v for name in layout.input if is_chat(v := row.get(name))), None)
    if is_chat(value):
        texts = [read_chat(value, row.origin).reply]
    elif isinstance(value, list | tuple) and fold(column or "") == "ideal":
        texts = [as_text(item, row.origin) for item in value]
    else:
        texts = [as_text(value, row.origin)]
    return list(dict.fromkeys(text for text in texts if text))


def _one_object(row: FieldRow, columns: tuple[str, ...]) -> list[str]:
    fields = {}
    for column in columns:
        value = row.get(column)
        if text := as_text(value, row.origin):
            is_json = isinstance(value, int | float | list | tuple | Mapping)
            fields[column] = value if is_json else text
    return [as_json(fields, row.origin)] if fields else []


def _media(row: FieldRow, kind: Kind, column: str, folder: Path) -> Media | None:
    given = row.get(column)
    if not isinstance(given, Media | bytes):
        given = media_path(given, kind, folder, row.origin)
    if given is None:
        return None
    with naming(row.origin):
        return KINDS[kind].of(given)


def check_answers(
    examples: list[Example], layout: Layout = OWN_LAYOUT, name: str = "", as_test_set: bool = False
) -> None:
    """Refuse examples of which only some have an answer, or whose answers were not found."""
    lacking = [example for example in examples if example.output is None]
    if 0 < len(lacking) < len(examples):
        raise InductLearnError(
            f"{name_rows(lacking)}: no answer. Fill in or delete each such row, or say what "
            'an empty answer means, as in `Columns(empty_answer="none")`.'
        )
    if not lacking or layout is OWN_LAYOUT:
        return
    alone = "" if as_test_set else ' To learn from the questions alone, give `Columns(output="")`.'
    if layout.output:
        raise InductLearnError(
            f"{name_rows(lacking)}: no answer under {quote(layout.output[0])}. Fill that column "
            f"in, or say what an empty answer means with `Columns(empty_answer=)`.{alone}"
        )
    if layout.spare:
        raise InductLearnError(
            f"{name} seems to have answers under {listed(layout.spare, 'or')}. "
            f"Name their column with `Columns(output=)`.{alone}"
        )


def _without_repeats(examples: list[Example]) -> list[Example]:
    """Whether two spellings are one answer is for the answer's type to say, so both stay."""
    kept: dict[object, Example] = {}
    for one in examples:
        kept.setdefault((one.input, one.media, frozenset({one.output, *one.also_accepted})), one)
    return list(kept.values())


def name_rows(rows: Sequence[Example | FieldRow]) -> str:
    """Such as "tickets.csv, row 4, row 9"."""
    first, *others = (row.origin for row in rows[:10])
    file = first.rpartition(", ")[0] + ", "
    more = f" and {len(rows) - 10:,} more" if len(rows) > 10 else ""
    return ", ".join([first, *(origin.removeprefix(file) for origin in others)]) + more
