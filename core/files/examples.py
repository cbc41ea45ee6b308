"""Reading examples and test sets: from a file, from Python objects or from a LangSmith dataset."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from io import IOBase
from pathlib import Path
from typing import Any, NamedTuple

from induct_learn.core.errors import InductLearnError, listed, naming, quote
from induct_learn.core.example import Example, decode
from induct_learn.core.files import limits
from induct_learn.core.files.chat import (
    call_schemas,
    carried_tools,
    closing_reply,
    decisions,
    is_chat,
)
from induct_learn.core.files.columns import AUTOMATIC, OUTPUT_NAMES, Columns, FieldRow, fold, folded
from induct_learn.core.files.inputs import frame_rows
from induct_learn.core.files.layout import (
    Layout,
    choose_layout,
    media_kind,
    media_path,
)
from induct_learn.core.files.source import open_source
from induct_learn.core.files.values import as_json, as_text, measure
from induct_learn.core.media.kinds import KINDS, Media
from induct_learn.core.tracing import connected, lacks_media

DATASET_PREFIX = "langsmith:"
# For pairs, strings and Examples, which have no column names of their own.
OWN_LAYOUT = Layout(["input"], ["ideal"], {kind: kind for kind in KINDS})

# Beside one of these keys, Prodigy's `answer` is the annotator's verdict on the row.
PRODIGY_KEYS = {"accept", "label", "spans", "_input_hash"}
VERDICTS = ("accept", "reject", "ignore")
# The keys with which Label Studio, Labelbox and Argilla record who annotated, and how.
ANNOTATION_RECORD = re.compile(
    r"""['"](from_name|completed_by|label_details)['"]:|'user_id': [^{}]*'status': 'submitted'"""
)

Examples = str | os.PathLike[str] | Iterable[Example | Mapping[str, Any] | Sequence[Any]]

logger = logging.getLogger(__name__)


class ExampleSet(NamedTuple):
    examples: list[Example]
    # The columns that made the input; none if the source has no column names.
    input_columns: tuple[str, ...]
    # The one column that held the answers, if the user named it or its name is not a usual one.
    output_column: str | None = None
    # The answers' JSON Schema, where they are calls of tools.
    schema: dict[str, Any] | None = None


def read_examples(
    source: Examples, columns: Columns = AUTOMATIC, as_test_set: bool = False
) -> list[Example]:
    return read_example_set(source, columns, as_test_set).examples


def read_example_set(
    source: Examples,
    columns: Columns = AUTOMATIC,
    as_test_set: bool = False,
    tools: Sequence[Any] | None = None,
) -> ExampleSet:
    """Read a path, "-", "langsmith:NAME" or Python items. A test set keeps its repeats."""
    if isinstance(source, str) and source.startswith(DATASET_PREFIX):
        return _read_dataset(source, columns, as_test_set, tools)
    if isinstance(source, str | os.PathLike):
        with open_source(source, columns) as (name, folder, read_rows):
            rows = held(read_rows(), name)
    else:
        name, folder = "The list", Path()
        rows = held(python_rows(source), name)
    return from_rows(rows, columns, name, folder, as_test_set, tools=tools)


def held(stream: Iterable[FieldRow], name: str) -> list[FieldRow]:
    """Gather rows in memory, up to the limits on examples."""
    rows, size = [], 0
    for row in stream:
        rows.append(row)
        size += measure(row.fields, row.origin)
        limits.EXAMPLES.check(len(rows), name)
        limits.EXAMPLES_SIZE.check(size / limits.MB, name)
    return rows


def from_rows(
    rows: list[FieldRow],
    columns: Columns,
    name: str,
    folder: Path | None,
    as_test_set: bool = False,
    beside: Sequence[FieldRow] = (),
    joined: Iterable[str] = (),
    tools: Sequence[Any] | None = None,
) -> ExampleSet:
    """Make an example of each row.

    Media is a path from `folder`, or base64 if there is no folder. The rows `beside` only show
    which system message the whole file shares. `joined` is as for `choose_layout`. With `tools`,
    or rows that list and call their own, each decision of a conversation is an example instead.
    """
    has_answers = columns.output != ""
    loose = [row for row in rows if not row.laid_out]
    layout = choose_layout(loose, columns, name, True, joined) if loose else OWN_LAYOUT
    if has_answers and not beside:
        rows = _accepted(rows, layout, columns, name)
    layout.refuse_paths(loose or rows, name)
    shared = layout.shared_system([*(loose or rows), *beside], name)
    if tools is None and has_answers and not layout.output:
        tools = carried_tools(rows, layout.input, name)
    schema = None
    if tools:
        calls = call_schemas(tools)
        by_row = (decisions(row, layout.input, layout.output, shared, calls) for row in rows)
        rows = held((each for made in by_row for each in made), name)
        schema = {"type": "array", "items": {"anyOf": list(calls.values())}}
    if not rows:
        raise InductLearnError(f"{name} has no examples. Add a few inputs with their answers.")

    examples = []
    for row in rows:
        own = OWN_LAYOUT if row.laid_out else layout
        answer, *others = (has_answers and _answers(row, own)) or [None]
        example = Example(own.question(row, shared), answer, None, tuple(others), row.origin)
        examples.append(example.with_media(_media(row, own, folder)))
    if empty := [example for example in examples if example.is_empty]:
        raise InductLearnError(f"{name_rows(empty)}: no input. Fill in or delete each such row.")

    if has_answers and (layout.output or any(example.output for example in examples)):
        if columns.empty_answer:
            examples = [replace(e, output=e.output or columns.empty_answer) for e in examples]
        check_answers(examples)
    if has_answers and loose and examples[0].output is None:
        _refuse_missed_answers(examples, layout, name, as_test_set)
    if layout.spare and not tools:
        layout.report_choice(name)
    if not as_test_set:
        examples = _without_repeats(examples)

    if tools or not any(row.named for row in loose):
        return ExampleSet(examples, (), None, schema)
    is_remembered = len(layout.output) == 1 and (
        columns.output or folded(layout.output) - OUTPUT_NAMES
    )
    return ExampleSet(examples, tuple(layout.input), layout.output[0] if is_remembered else None)


def _answers(row: FieldRow, layout: Layout) -> list[Any]:
    """List a row's accepted answers, each as text."""
    values = {column: row.get(column) for column in layout.output}
    if len(values) > 1:
        fields = {
            column: value if isinstance(value, int | float | list | tuple | Mapping) else text
            for column, value in values.items()
            if (text := as_text(value, row.origin))
        }
        return [as_json(fields, row.origin)] if fields else []
    column, value = next(iter(values.items()), ("", None))
    if value is None:
        value = next(filter(is_chat, map(row.get, layout.input)), None)
    if is_chat(value):
        value = closing_reply(value, row.origin)
    items = value if isinstance(value, list | tuple) and fold(column) == "ideal" else [value]
    return list(dict.fromkeys(text for item in items if (text := as_text(item, row.origin))))


def _media(row: FieldRow, layout: Layout, folder: Path | None) -> Iterator[Media]:
    for kind, value in layout.media_cells(row):
        if folder and not isinstance(value, Media | bytes):
            value = media_path(value, kind, folder, row.origin)
        with naming(row.origin):
            yield KINDS[kind].of(value) if folder else decode(kind, str(value))


def check_answers(examples: list[Example]) -> None:
    """Refuse examples of which only some have an answer."""
    lacking = [example for example in examples if example.output is None]
    if 0 < len(lacking) < len(examples):
        raise InductLearnError(
            f"{name_rows(lacking)}: no answer. Fill in or delete each such row, or say what "
            'an empty answer means, as in `Columns(empty_answer="none")`.'
        )


def _refuse_missed_answers(
    examples: list[Example], layout: Layout, name: str, as_test_set: bool
) -> None:
    """Refuse examples with no answers, if their file seems meant to have some."""
    alone = "" if as_test_set else ' To learn from the questions alone, give `Columns(output="")`.'
    if layout.output:
        raise InductLearnError(
            f"{name_rows(examples)}: no answer under {quote(layout.output[0])}. Fill that column "
            f"in, or say what an empty answer means with `Columns(empty_answer=)`.{alone}"
        )
    if layout.spare:
        raise InductLearnError(
            f"{name} seems to have answers under {listed(layout.spare, 'or')}. "
            f"Name their column with `Columns(output=)`.{alone}"
        )


def _accepted(rows: list[FieldRow], layout: Layout, columns: Columns, name: str) -> list[FieldRow]:
    """Keep the rows that no annotator turned down. Stop if the answers are a tool's own records."""
    if any(ANNOTATION_RECORD.search(str(row.get(key))) for row in rows for key in layout.output):
        raise InductLearnError(
            f"{name}: the answers are an annotation tool's records of who chose what. Export "
            "the labels alone, as CSV or Label Studio's JSON-MIN does."
        )
    if not all(row.get("answer") in VERDICTS and PRODIGY_KEYS & row.fields.keys() for row in rows):
        return rows
    if "answer" in layout.output:
        if columns.output or columns.remembered_output:
            return rows
        raise InductLearnError(
            f'{name}: "answer" seems to hold an annotator\'s verdict on each row. Name the column '
            'that has the answers, as in `Columns(output="accept")`, even if it is "answer".'
        )
    kept = [row for row in rows if row.get("answer") == "accept"]
    if len(kept) < len(rows):
        logger.warning("Left out %s rejected or ignored rows of %s.", len(rows) - len(kept), name)
    return kept


def _without_repeats(examples: list[Example]) -> list[Example]:
    """Drop each example that repeats an input with the same answers.

    Whether two spellings are one answer is for the answer's type to say, so both stay.
    """
    kept: dict[object, Example] = {}
    for example in examples:
        kept.setdefault((example.identity, frozenset(example.accepted)), example)
    return list(kept.values())


def name_rows(rows: Sequence[Example | FieldRow]) -> str:
    """Name rows in a message, as in "tickets.csv, row 4, row 9"."""
    first, *others = (row.origin for row in rows[:10])
    file = first.rpartition(", ")[0] + ", "
    more = f" and {len(rows) - 10:,} more" if len(rows) > 10 else ""
    return ", ".join([first, *(origin.removeprefix(file) for origin in others)]) + more


# Sources other than files


def python_rows(items: Any) -> Iterator[FieldRow]:
    items = frame_rows(items)
    if isinstance(items, Mapping | bytes | IOBase) or not isinstance(items, Iterable):
        raise InductLearnError(
            f"The examples cannot be one {type(items).__name__}. "
            "Give a path, or a list of dicts, (input, answer) pairs or Examples."
        )
    for number, item in enumerate(items, 1):
        origin = f"example {number}"
        fields: dict[str, Any]
        match item:
            case Mapping():
                yield FieldRow(origin, {str(key): item[key] for key in item})
                continue
            case Example():
                origin = item.origin or origin
                fields = {media.kind: media for media in item.media}
                fields |= {"input": item.input, "ideal": item.accepted}
            case str():
                fields = {"input": item}
            case _ if is_chat(item):
                yield FieldRow(origin, {"messages": item}, named=False)
                continue
            case [os.PathLike() as path, answer]:
                fields = {media_kind(str(path)) or "audio": path, "ideal": [answer]}
            case [given, answer]:
                fields = {
                    given.kind if isinstance(given, Media) else "input": given,
                    "ideal": [answer],
                }
            case _:
                raise InductLearnError(
                    f"{origin} is not a dict, an (input, answer) pair, a question or an Example. "
                    "Give one of those."
                )
        yield FieldRow(origin, fields, named=False, laid_out=True)


def _read_dataset(
    source: str, columns: Columns, as_test_set: bool, tools: Sequence[Any] | None
) -> ExampleSet:
    """Read a LangSmith dataset, which itself says what is an input and what an output."""
    name = source.removeprefix(DATASET_PREFIX)
    if not name:
        raise InductLearnError("Name the dataset, as in langsmith:tickets.")
    with connected(f"read the dataset {name!r}") as client:
        found = list(client.list_examples(dataset_name=name, limit=limits.EXAMPLES.most + 1))
    # Which examples are learned from depends on their order, so it must not vary.
    found.sort(key=lambda item: (item.created_at, item.id))

    if any(lacks_media(item.inputs or {}) for item in found):
        raise InductLearnError(
            f"{source} has rows from traces, which hold no media. Add it as base64."
        )
    inputs = {fold(key) for item in found for key in item.inputs or {}}
    if any(is_chat(_as_chat(value)) for item in found for value in (item.inputs or {}).values()):
        inputs.discard("tools")  # they are what the model was offered, and no part of the question
    if inputs == {"input"}:  # as a trace has it, with the prompt's columns already joined
        columns = replace(columns, remembered=())
    rows, outputs = [], set()
    for number, item in enumerate(found, 1):
        fields = {key: _as_chat(value) for key, value in (item.inputs or {}).items()}
        for key, value in (item.outputs or {}).items():
            column = f"outputs.{key}" if fold(key) in inputs else key
            fields[column] = _as_chat(value)
            outputs.add(column)
        rows.append(FieldRow(f"{source}, example {number}", fields))

    if columns.output is None and len(outputs) <= 1:
        columns = replace(columns, output=min(outputs, default=""))
    # A dataset that others can edit must not name files on this machine, so it has no folder.
    return from_rows(
        held(rows, source), columns, source, None, as_test_set, joined=inputs, tools=tools
    )


def _as_chat(value: Any) -> Any:
    """Find the messages in a dataset's value: a lone one, or a model's traced batch or reply."""
    match value:
        case [[{"message": message}]] | [{"message": message}] | message if is_chat([message]):
            return [message]
        case [chat] if is_chat(chat):
            return chat
    return value
