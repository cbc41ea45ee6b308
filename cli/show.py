"""`induct-learn show`"""

from typing import Annotated, Literal

from typer import Option

from induct_learn.cli import options as shared
from induct_learn.cli.output import print_json


def show(
    prompt_file: shared.PromptFile,
    format: Annotated[
        Literal["markdown", "messages"], Option(help="`messages` is the exact JSON that is sent.")
    ] = "markdown",
) -> None:
    """Print what is sent before each question."""
    from induct_learn.core.models.wire import to_wire
    from induct_learn.prompts.prompt import Prompt

    messages = Prompt.load(prompt_file).messages()
    if format == "messages":
        print_json(to_wire(messages, provider=""))
        return
    for message in messages:
        parts = [str(part) for part in message.parts]
        print(f"## {message.role.capitalize()}", *parts, sep="\n\n", end="\n\n")
