"""The options that say what an answer is, as `learn` and `eval` share them."""

import importlib
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from induct_learn.cli import options as shared
from induct_learn.core.errors import InductLearnError

if TYPE_CHECKING:
    from induct_learn.core.settings import AnswerOptions

Answer = Annotated[
    Literal["label", "labels", "json", "number", "choice", "text"] | None,
    Option(help="The answer's type. Default: inferred from the examples."),
]
LabelsFile = Annotated[
    Path | None, Option(help='A file with each label on a line, or "label: description".')
]
SchemaFile = Annotated[Path | None, Option(help="A file with the answer's JSON Schema.")]
AnswerFormat = Annotated[str | None, Option(help="What an answer looks like, in your words.")]
Judge = Annotated[str | None, Option(help="A model that judges answers that do not match exactly.")]
JudgeCriteria = Annotated[
    str | None,
    Option(help="What makes free text right, in your words. Without --judge, the model judges."),
]
MatcherName = Annotated[
    str | None, Option(metavar="MODULE:FUNCTION", help="Your own function(answer, expected).")
]


def answer_options(given: dict[str, Any]) -> "AnswerOptions":
    """From a command's own arguments."""
    given = dict.fromkeys(("answer", "labels", "schema", "answer_format")) | given
    criteria = given.get("judge_criteria")
    return {
        "answer": given["answer"],
        "labels": given["labels"] and _read_labels(given["labels"]),
        "schema": given["schema"] and _read_schema(given["schema"]),
        "answer_format": given["answer_format"] and shared.as_text(given["answer_format"]),
        "judge": given["judge"],
        "judge_criteria": criteria and shared.as_text(criteria),
        "matcher": given["matcher"] and _load_matcher(given["matcher"]),
    }


def _read_labels(path: Path) -> Any:
    import yaml

    text = shared.read_text(path)
    if path.suffix.lower() in (".json", ".yaml", ".yml") or text.lstrip().startswith(('["', '{"')):
        try:
            labels = yaml.load(text.expandtabs(), yaml.BaseLoader)  # `No` and `007` stay as typed
        except yaml.YAMLError:
            labels = None
    elif path.suffix.lower() in (".csv", ".tsv"):
        labels = _from_table(path)
    else:
        lines = (f"{line.strip()} ".replace("\t", ": ", 1) for line in text.splitlines())
        pairs = (line.partition(": ") for line in lines if line.strip())
        labels = {label.strip(): description.strip() for label, _, description in pairs}
    if not (labels and isinstance(labels, list | dict)):
        raise InductLearnError(f"{path} is not a list of labels. Put each on a line of its own.")
    return labels


def _from_table(path: Path) -> dict[str, str]:
    from induct_learn.core.files.columns import Columns
    from induct_learn.core.files.inputs import read_inputs

    rows = read_inputs(path, Columns(input=("1",)))
    return {row.text: str([*row.fields.values(), ""][1]).strip() for row in rows if row.text}


def _read_schema(path: Path) -> Any:
    try:
        schema = json.loads(shared.read_text(path))
    except ValueError as error:
        raise InductLearnError(f"{path} is not JSON: {error}.") from None
    if not (schema and isinstance(schema, dict)):
        raise InductLearnError(f'{path} is not a JSON Schema, such as {{"type": "object", ...}}.')
    return schema


def _load_matcher(name: str) -> Any:
    module, _, function = name.partition(":")
    sys.path.append(str(Path.cwd()))
    try:
        return getattr(importlib.import_module(module.removesuffix(".py")), function)
    except (ImportError, AttributeError, ValueError) as error:
        raise InductLearnError(f"--matcher {name} is not a MODULE:FUNCTION: {error}.") from None
