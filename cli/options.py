"""The options that several commands share."""

import importlib
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.columns import Columns

PromptFile = Annotated[Path, Argument(metavar="PROMPT.yaml", help="A prompt file.")]

ModelName = Annotated[
    str | None,
    Option(help="provider:name. Default: INDUCT_LEARN_MODEL, else the embedded local model."),
]
Transcriber = Annotated[
    str | None, Option(help="Turn speech into text first, such as local:openai/whisper-base.")
]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
DryRun = Annotated[bool, Option("--dry-run", help="State calls, tokens and cost; send nothing.")]
MaxCalls = Annotated[int | None, Option(min=0, help="Stop before making more calls than this.")]
MaxCost = Annotated[float | None, Option(min=0, help="Stop before spending more US dollars.")]
MaxTokens = Annotated[int | None, Option(min=1, help="The most tokens in one reply.")]
Timeout = Annotated[float | None, Option(help="Seconds to wait for one reply. Default: 120.")]
Concurrency = Annotated[int | None, Option(min=1, help="Calls at once. Default: 8.")]
RequestsPerMinute = Annotated[float | None, Option(help="The most requests in a minute.")]

Judge = Annotated[str | None, Option(help="A model that judges answers that do not match exactly.")]
MatcherName = Annotated[
    str | None, Option(metavar="MODULE:FUNCTION", help="Your own function(answer, expected).")
]

InputColumn = Annotated[list[str] | None, Option(help="The input's column. May be repeated.")]
OutputColumn = Annotated[str | None, Option(help='The answers\' column, or "" if there is none.')]
AudioColumn = Annotated[str | None, Option(help="The column that names each clip.")]
Encoding = Annotated[str | None, Option(help="The file's text encoding, such as cp1252.")]
Delimiter = Annotated[str | None, Option(help="The character between a table's cells.")]
Sheet = Annotated[str | None, Option(help="The sheet of an xlsx file.")]


def as_text(argument: str) -> str:
    """An argument's own characters, also where the locale is not UTF-8."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")


def columns(inputs: list[str] | None, *others: str | None) -> Columns:
    """`others` are the remaining fields of `Columns`, in its order."""
    return Columns(tuple(map(as_text, inputs or ())), *(one and as_text(one) for one in others))


def load_matcher(name: str | None) -> Any:
    if name is None:
        return None
    module, _, function = name.partition(":")
    sys.path.append(str(Path.cwd()))
    try:
        return getattr(importlib.import_module(module.removesuffix(".py")), function)
    except (ImportError, AttributeError, ValueError) as error:
        raise InductLearnError(f"--matcher {name} is not a MODULE:FUNCTION: {error}.") from None


def read_text(path: Path | None) -> str:
    try:
        return as_utf8(path.read_bytes(), str(path)) if path else ""
    except OSError as error:
        raise InductLearnError(f"Cannot read {path}: {error.strerror}.") from None


def as_utf8(content: bytes, name: str) -> str:
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise InductLearnError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
