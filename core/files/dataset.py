"""A LangSmith dataset, named as `langsmith:NAME`, as rows."""

from dataclasses import replace
from typing import Any

from induct_learn.core.clip import Clip
from induct_learn.core.errors import InductLearnError
from induct_learn.core.files import limits
from induct_learn.core.files.chat import is_chat
from induct_learn.core.files.columns import AUDIO_NAMES, Columns, fold
from induct_learn.core.files.layout import remembered_input
from induct_learn.core.files.rows import FieldRow
from induct_learn.core.langsmith_client import connected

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
    wanted = AUDIO_NAMES if columns.audio is None else {fold(columns.audio)}
    audio = next((key for key in inputs if fold(key) in wanted), "")
    if columns.audio and not audio:
        raise InductLearnError(f"{source} has no input {columns.audio!r}. Check `Columns(audio=)`.")

    rows = []
    for number, row in enumerate(found, 1):
        origin = f"{source}, example {number}"
        fields = dict(row.inputs or {})
        fields |= {outputs[key]: _answer(value) for key, value in (row.outputs or {}).items()}
        if fields.get(audio):
            fields[audio] = _clip(fields[audio], origin)
        rows.append(FieldRow(origin, fields))

    output = columns.output
    if output is None and len(outputs) <= 1:
        output = next(iter(outputs.values()), "")
    columns = replace(columns, output=output, audio=audio)
    if rows and not columns.input and not remembered_input(rows, columns, source):
        text = tuple(key for key in inputs if key not in (audio, *columns.outputs))
        columns = replace(columns, input=text)
    return rows, columns


def _answer(value: Any) -> Any:
    # A chat dataset's output is one message, not a list of them.
    return [value] if is_chat([value]) else value


def _clip(value: Any, origin: str) -> Clip:
    """Only as data: a dataset that others can edit must not name files on this machine."""
    try:
        return Clip.from_base64(str(value))
    except InductLearnError as error:
        raise InductLearnError(f"{origin}: {error}") from None
