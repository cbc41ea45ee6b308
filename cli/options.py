"""The options that several commands share."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from typer import Argument, Option

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.columns import Columns
from induct_learn.core.methods import METHODS

if TYPE_CHECKING:
    from induct_learn.core.settings import CallOptions

METHOD_HELP = f"One of {', '.join(METHODS)}."

PromptFile = Annotated[Path, Argument(metavar="PROMPT.yaml", help="A prompt file.")]

ModelName = Annotated[
    str | None,
    Option(help="provider:name. Default: INDUCT_LEARN_MODEL, else the embedded local model."),
]
Transcriber = Annotated[
    str | None, Option(help="Turn speech into text first, such as local:openai/whisper-base.")
]
Embeddings = Annotated[
    str | None,
    Option(help="provider:name, to find the nearest examples by; none goes by spelling alone."),
]
Bank = Annotated[
    Literal["auto", "yes", "no"] | None,
    Option(help="Keep the examples in the prompt file. Default: where that measures better."),
]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
DryRun = Annotated[bool, Option("--dry-run", help="State calls, tokens and cost; send nothing.")]
MaxCalls = Annotated[int | None, Option(min=0, help="Stop before making more calls than this.")]
MaxCost = Annotated[float | None, Option(min=0, help="Stop before spending more US dollars.")]
Price = Annotated[
    str | None,
    Option(metavar="IN,OUT", help="US dollars per million tokens, where no price is listed."),
]
MaxTokens = Annotated[int | None, Option(min=1, help="The most tokens in one reply.")]
Timeout = Annotated[float | None, Option(help="Seconds to wait for one reply. Default: 120.")]
Concurrency = Annotated[
    int | None, Option(min=1, help="Calls at once. Default: 8, or 32 for local:.")
]
RequestsPerMinute = Annotated[float | None, Option(help="The most requests in a minute.")]

InputColumn = Annotated[list[str] | None, Option(help="The input's column. May be repeated.")]
OutputColumn = Annotated[
    list[str] | None, Option(help='The answers\' column, or "" for none. Several make one object.')
]
EmptyAnswer = Annotated[str | None, Option(help="What an empty answer means, such as none or {}.")]
AudioColumn = Annotated[str | None, Option(help="The column that names each clip.")]
ImageColumn = Annotated[str | None, Option(help="The column that names each image.")]
DocumentColumn = Annotated[str | None, Option(help="The column that names each PDF.")]
Encoding = Annotated[str | None, Option(help="The file's text encoding, such as cp1252.")]
Delimiter = Annotated[str | None, Option(help="The character between a table's cells.")]
Header = Annotated[Literal["yes", "no"] | None, Option(help="Whether a table starts with names.")]
Quotes = Annotated[
    Literal["csv", "text"] | None, Option(help="Whether quotes wrap cells or are plain characters.")
]
Sheet = Annotated[str | None, Option(help="The sheet of an xlsx file.")]


def as_text(argument: str) -> str:
    """An argument's own characters, also where the locale is not UTF-8."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")


def columns(given: dict[str, Any], remembered: tuple[str, ...] = ()) -> Columns:
    """From a command's own arguments."""
    outputs = tuple(map(as_text, given["output_column"] or ()))

    def text(name: str) -> str | None:
        return (value := given.get(name)) and as_text(value)

    return Columns(
        tuple(map(as_text, given["input_column"] or ())),
        outputs[0] if len(outputs) == 1 else outputs or None,
        audio=text("audio_column"),
        image=text("image_column"),
        document=text("document_column"),
        encoding=text("encoding"),
        delimiter=text("delimiter"),
        sheet=text("sheet"),
        empty_answer=text("empty_answer"),
        header=given["header"],
        quotes=given["quotes"],
        remembered=remembered,
    )


def call_options(given: dict[str, Any]) -> "CallOptions":
    """From a command's own arguments."""
    from induct_learn.core.settings import CallOptions

    options = {name: given.get(name) for name in CallOptions.__annotations__}
    if given["dry_run"]:
        from induct_learn.answering.embeddings import unless_hosted

        options["embeddings"] = unless_hosted(options["embeddings"])
    return cast(CallOptions, options)


def open_model_early(model: str | None) -> None:
    """The embedded model takes seconds to load, on a core that start-up leaves idle."""
    from induct_learn.core.settings import DEFAULT_MODEL, Settings

    provider, _, name = (Settings.of(model=model).named_model or DEFAULT_MODEL).partition(":")
    if provider == "local" and find_spec("openvino_genai"):
        from induct_learn.core.embedded.client import open_early

        open_early(name)


def read_instruction(path: Path | None) -> str:
    """The file's text, or its instruction if it is a prompt file."""
    from induct_learn.answering.prompt import Prompt
    from induct_learn.prompts.file import is_prompt_file
    from induct_learn.prompts.rendering import whole_instruction

    text = (
        whole_instruction(Prompt.load(path)) if path and is_prompt_file(path) else read_text(path)
    )
    if path and not text.strip():
        raise InductLearnError(f"{path} holds no instruction. Write yours in it.")
    return text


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
