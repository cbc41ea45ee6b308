"""`induct-learn show`"""

from pathlib import Path
from typing import Literal

from typer import Argument, Option

from induct_learn.cli.display import print_json, say
from induct_learn.cli.options import EMBEDDINGS, PROMPT_FILE, as_text


def show(
    prompt_file: Path = PROMPT_FILE,
    question: str = Argument("", help="Show all that is sent for this question."),
    format: Literal["markdown", "messages"] = Option(
        "markdown", help="`messages` is the exact JSON that is sent."
    ),
    embeddings: str | None = EMBEDDINGS,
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
        [step] = exchange.prepare([exchange.check(Example(as_text(question).strip()))])
        if isinstance(step, Pending):
            messages = step.request.messages
        else:
            messages = []
            to = model and f" to {model}"
            say(f"Nothing is sent{to}. The prompt's examples alone answer it: {step.answer}")
    elif prompt.shows_nearest:
        say("The examples nearest to each question follow this. Give a question to see them.")
    if format == "messages":
        print_json(to_wire(messages, provider=""))
        return
    for message in messages:
        print(f"## {message.role.capitalize()}", *message.parts, sep="\n\n", end="\n\n")
