"""`induct-learn show`"""

from typing import Annotated, Literal

from typer import Argument, Option

from induct_learn.cli import options as shared
from induct_learn.cli.output import print_json, say


def show(
    prompt_file: shared.PromptFile,
    question: Annotated[str, Argument(help="Show all that is sent for this question.")] = "",
    format: Annotated[
        Literal["markdown", "messages"], Option(help="`messages` is the exact JSON that is sent.")
    ] = "markdown",
    embeddings: shared.Embeddings = None,
) -> None:
    """Print what is sent before each question, or for one."""
    from induct_learn.answering.exchange import Exchange, Pending
    from induct_learn.answering.prompt import Prompt
    from induct_learn.core.example import Example
    from induct_learn.core.models.wire import to_wire

    prompt = Prompt.load(prompt_file)
    model = prompt.classifier.only_for if prompt.classifier else ""
    exchange = Exchange(prompt, embeddings, model=model)
    messages = exchange.prefix
    if question:
        [step] = exchange.prepare([exchange.check(Example(shared.as_text(question).strip()))])
        messages = step.request.messages if isinstance(step, Pending) else []
        if not isinstance(step, Pending):
            to = model and f" to {model}"
            say(f"Nothing is sent{to}. The prompt's examples alone answer it: {step.answer}")
    elif prompt.shows_nearest:
        say("The examples nearest to each question follow this. Give a question to see them.")
    if format == "messages":
        print_json(to_wire(messages, provider=""))
        return
    for message in messages:
        parts = [str(part) for part in message.parts]
        print(f"## {message.role.capitalize()}", *parts, sep="\n\n", end="\n\n")
