"""A LangSmith dataset, named as `langsmith:NAME`, as rows."""

from dataclasses import replace
from typing import Any

from induct_learn.core.errors import InductLearnError, naming
from induct_learn.core.example import decode
from induct_learn.core.files import limits
from induct_learn.core.files.chat import is_chat
from induct_learn.core.files.columns import Columns, fold
from induct_learn.core.files.layout import media_columns, remembered_input
from induct_learn.core.files.rows import FieldRow
from induct_learn.core.media.base import Kind
from induct_learn.core.tracing import connected

PREFIX = "langsmith:"


def read_dataset(source: str, columns: Columns) -> tuple[list[FieldRow], Columns]:
    """The rows, oldest first, and the columns with what the dataset itself settles."""
    name = source.removeprefix(PREFIX)
    if not name:
        raise InductLearnError(f"Name the dataset, as in {PREFIX}tickets.")
    with connected(f"read the dataset {name!r}") as client:
        found = list(client.list_examples(dataset_name=name, limit=limits.EXAMPLES + 1))
    # Which examples are learned from depends on their order, so it must not vary.
    found.sort(key=lambda row: (row.created_at, row.id))

    inputs = list(dict.fromkeys(key for row in found for key in row.inputs or {}))
    outputs = {
        key: f"outputs.{key}" if fold(key) in map(fold, inputs) else key
        for row in found
        for key in row.outputs or {}
    }

    rows = []
    for number, row in enumerate(found, 1):
        origin = f"{source}, example {number}"
        fields = dict(row.inputs or {})
        fields |= {outputs[key]: _answer(value) for key, value in (row.outputs or {}).items()}
        rows.append(FieldRow(origin, fields))

    media = media_columns(rows, columns, source, taken=outputs.values()) if rows else {}
    rows = [_decoded(row, media) for row in rows]

    output = columns.output
    if output is None and len(outputs) <= 1:
        output = next(iter(outputs.values()), "")
    columns = replace(columns, output=output)
    if rows and not columns.input and not remembered_input(rows, columns, source):
        text = tuple(key for key in inputs if key not in (*media.values(), *columns.outputs))
        columns = replace(columns, input=text)
    return rows, columns


def _answer(value: Any) -> Any:
    # A chat dataset's output is one message, not a list of them.
    return [value] if is_chat([value]) else value


def _decoded(row: FieldRow, media: dict[Kind, str]) -> FieldRow:
    """Only as data: a dataset that others can edit must not name files on this machine."""
    kinds = {fold(column): kind for kind, column in media.items()}
    with naming(row.origin):
        fields = {
            key: decode(kinds[fold(key)], str(value)) if value and fold(key) in kinds else value
            for key, value in row.fields.items()
        }
    return FieldRow(row.origin, fields)
