"""The options that several commands share, each declared once.

A group of options is a class, and its docstring is its heading in `--help`. `with_options`
adds groups to a command, which gets their values in `**options`, under the names that the Python
functions take. A field's type is that of the typed value; one that is left out gives None.
"""

import json
import sys
from collections.abc import Callable
from copy import copy
from importlib import import_module
from importlib.util import find_spec
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Any, Literal, get_type_hints

from typer import Argument, Context, Option

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.columns import Columns
from induct_learn.core.methods import METHODS

METHOD_HELP = f"One of {', '.join(METHODS)}."

Command = Callable[..., None]
Repeated = list[str] | None


def option(help: str, *flags: str, read: Any = None, **more: Any) -> Any:
    """Declare an option. `read` turns what was typed into the value that the command gets."""
    if read:
        more["callback"] = lambda value: value and read(value)
    return Option(None, *flags, help=help, **more)


def switch(help: str, flag: str, **more: Any) -> Any:
    """Declare an option that takes no value."""
    return Option(False, flag, help=help, **more)


def with_options(*groups: type) -> Callable[[Command], Command]:
    """Put the groups' fields in the place of a command's `**options`, where Typer reads them."""

    def add_to(command: Any) -> Any:
        *parameters, _ = signature(command).parameters.values()
        for group in groups:
            for name, kind in get_type_hints(group).items():
                flag = copy(getattr(group, name))  # it may stand under another heading elsewhere
                flag.rich_help_panel = group.__doc__
                parameters.append(
                    Parameter(name, Parameter.KEYWORD_ONLY, default=flag, annotation=kind)
                )
        command.__signature__ = Signature(parameters)
        return command

    return add_to


def as_text(typed: Any) -> Any:
    """Restore the characters of an argument, or a list of them, where the locale is not UTF-8."""
    if isinstance(typed, list):
        return list(map(as_text, typed))
    return typed and typed.encode(errors="surrogateescape").decode(errors="replace")


def as_utf8(content: bytes, name: object) -> str:
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise InductLearnError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None


def read_text(path: Path) -> str:
    try:
        return as_utf8(path.read_bytes(), path)
    except OSError as error:
        raise InductLearnError(f"Cannot read {path}: {error.strerror}.") from None


def read_instruction(path: Path) -> str:
    """Read a file's text, or its instruction if it is a prompt file."""
    from induct_learn.answering.prompt import Prompt
    from induct_learn.prompts import file, rendering

    is_prompt = file.is_prompt_file(path)
    text = rendering.whole_instruction(Prompt.load(path)) if is_prompt else read_text(path)
    if not text.strip():
        raise InductLearnError(f"{path} holds no instruction. Write yours in it.")
    return text


def _read_labels(path: Path) -> Any:
    import yaml

    from induct_learn.core.files.inputs import read_inputs

    text = read_text(path)
    suffix = path.suffix.lower()
    if suffix in (".json", ".yaml", ".yml") or text.lstrip().startswith(('["', '{"')):
        try:
            labels = yaml.load(text.expandtabs(), yaml.BaseLoader)  # `No` and `007` stay as typed
        except yaml.YAMLError:
            labels = None
    elif suffix in (".csv", ".tsv"):
        rows = read_inputs(path, Columns(("1",)))
        labels = {row.text: str([*row.fields.values(), ""][1]).strip() for row in rows if row.text}
    else:
        lines = (f"{line.strip()} ".replace("\t", ": ", 1) for line in text.splitlines())
        pairs = (line.partition(": ") for line in lines if line.strip())
        labels = {label.strip(): description.strip() for label, _, description in pairs}
    if not (labels and isinstance(labels, list | dict)):
        raise InductLearnError(f"{path} is not a list of labels. Put each on a line of its own.")
    return labels


def _read_schema(path: Path) -> Any:
    try:
        schema = json.loads(read_text(path))
    except ValueError as error:
        raise InductLearnError(f"{path} is not JSON: {error}.") from None
    if not (schema and isinstance(schema, dict)):
        raise InductLearnError(f'{path} is not a JSON Schema, such as {{"type": "object", ...}}.')
    return schema


def _import_matcher(name: str) -> Any:
    module, _, function = name.partition(":")
    sys.path.append(str(Path.cwd()))
    try:
        return getattr(import_module(module.removesuffix(".py")), function)
    except (ImportError, AttributeError, ValueError) as error:
        raise InductLearnError(f"--matcher {name} is not a MODULE:FUNCTION: {error}.") from None


def _local_if_dry_run(context: Context, embeddings: str | None) -> Any:
    """Keep a dry run from sending texts to hosted embeddings."""
    if not context.params.get("dry_run"):
        return embeddings
    from induct_learn.answering.embeddings import unless_hosted

    return unless_hosted(embeddings)


PROMPT_FILE = Argument(metavar="PROMPT.yaml", help="A prompt file.")
EMBEDDINGS = option(
    "provider:name, to find the nearest examples by; none goes by spelling alone.",
    callback=_local_if_dry_run,
)
BANK = option("Keep the examples in the prompt file. Default: where that measures better.")
AS_JSON = switch("Print the result as JSON.", "--json")
# An eager option is parsed first, so the others can see it.
DRY_RUN = switch("State calls, tokens and cost; send nothing.", "--dry-run", is_eager=True)


class ModelFlags:
    """Options"""

    model: str = option(
        "provider:name. Default: INDUCT_LEARN_MODEL, else the embedded local model."
    )


class LearningModelFlags(ModelFlags):
    """Options"""

    answer_model: str = option("The model that will use the prompt.")


class AnswerFlags:
    """The answer's type"""

    answer: Literal["label", "labels", "json", "number", "choice", "text"] = option(
        "The answer's type. Default: inferred from the examples."
    )
    labels: Path = option(
        'A file with each label on a line, or "label: description".', read=_read_labels
    )
    schema: Path = option("A file with the answer's JSON Schema.", read=_read_schema)
    answer_format: str = option("What an answer looks like, in your words.", read=as_text)


class JudgeFlags:
    """Judging answers"""

    judge: str = option("A model that judges answers that do not match exactly.")
    judge_criteria: str = option(
        "What makes free text right, in your words. Without --judge, the model judges.",
        read=as_text,
    )
    matcher: str = option(
        "Your own function(answer, expected).", read=_import_matcher, metavar="MODULE:FUNCTION"
    )


class FileFlags:
    """Reading the file"""

    input_column: Repeated = option("The input's column. May be repeated.")
    output_column: Repeated = option(
        'The answers\' column, or "" for none. Several make one object.'
    )
    audio_column: str = option("The column that names each clip.")
    image_column: str = option("The column that names each image.")
    document_column: str = option("The column that names each PDF.")
    encoding: str = option("The file's text encoding, such as cp1252.")
    delimiter: str = option("The character between a table's cells.")
    header: Literal["yes", "no"] = option("Whether a table starts with names.")
    quotes: Literal["csv", "text"] = option("Whether quotes wrap cells or are plain characters.")
    sheet: str = option("The sheet of an xlsx file.")


class ExampleFileFlags(FileFlags):
    """Reading the file"""

    empty_answer: str = option("What an empty answer means, such as none or {}.")


class LimitFlags:
    """Limits on calls"""

    max_calls: int = option("Stop before making more calls than this.", min=0)
    max_cost: float = option("Stop before spending more US dollars.", min=0)
    price: str = option(
        "US dollars per million tokens, where no price is listed.", metavar="IN,OUT"
    )
    max_tokens: int = option("The most tokens in one reply.", min=1)
    timeout: float = option("Seconds to wait for one reply. Default: 120.")
    max_retries: int = option("Further tries of a call that fails. Default: 5.", min=0)


class BatchLimitFlags(LimitFlags):
    """Limits on calls"""

    concurrency: int = option("Calls at once. Default: 8, or 32 for local:.", min=1)
    requests_per_minute: float = option("The most requests in a minute.")


class OtherModelFlags:
    """Other models"""

    transcriber: str = option("Turn speech into text first, such as local:openai/whisper-base.")
    embeddings: str = EMBEDDINGS


def pop_columns(options: dict[str, Any], **remembered: Any) -> Columns:
    """Take the options for reading a file out of `options`, which leaves the settings."""
    given = {
        name.removesuffix("_column"): as_text(options.pop(name, None))
        for name in get_type_hints(ExampleFileFlags)
    }
    return Columns(**given, **remembered)


def open_model_early(model: str | None) -> None:
    """Start loading the embedded model, which takes seconds, while the rest is imported."""
    from induct_learn.core.settings import DEFAULT_MODEL, Settings

    provider, _, name = (Settings(model=model).named_model or DEFAULT_MODEL).partition(":")
    if provider == "local" and find_spec("openvino_genai"):
        from induct_learn.core.embedded.client import open_early

        open_early(name)
