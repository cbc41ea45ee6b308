"""Examples given as Python objects, as records."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from induct_learn.core.clip import Clip
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.files.layout import Layout
from induct_learn.core.files.rows import Record

# For pairs, strings and Examples, which have no column names of their own.
OWN_LAYOUT = Layout(input=("input",), output="ideal", audio="audio")


def python_records(items: Any) -> Iterator[Record]:
    # Iterating over a data frame or a dict would make examples of its column names.
    if hasattr(items, "columns") and hasattr(items, "to_dict"):
        items = items.to_dicts() if hasattr(items, "to_dicts") else items.to_dict("records")
    if isinstance(items, Mapping | bytes) or not isinstance(items, Iterable):
        raise InductLearnError(
            f"The examples cannot be one {type(items).__name__}. "
            "Give a path, or a list of dicts, (input, answer) pairs or Examples."
        )
    if hasattr(items, "read"):
        raise InductLearnError("The examples cannot be an open file. Give its path.")
    for number, item in enumerate(items, 1):
        yield _record(item, f"example {number}")


def _record(item: Any, origin: str) -> Record:
    if isinstance(item, Mapping):
        return Record(origin, {str(key): value for key, value in item.items()})
    if isinstance(item, Example):
        answers = [item.output, *item.also_accepted]
        fields = {"input": item.input, "ideal": answers, "audio": item.audio}
        return Record(item.origin or origin, fields, laid_out=True)
    if isinstance(item, str):
        return Record(origin, {"input": item}, laid_out=True)
    if isinstance(item, tuple | list) and len(item) == 2:
        role = "audio" if isinstance(item[0], Clip | os.PathLike) else "input"
        return Record(origin, {role: item[0], "ideal": [item[1]]}, laid_out=True)
    raise InductLearnError(
        f"{origin} is not a dict, an (input, answer) pair, a question or an Example. "
        "Give one of those."
    )
