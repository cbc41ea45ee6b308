"""`induct-learn push`"""

from typing import Annotated

from typer import Argument, Option

from induct_learn.cli import options as shared


def push(
    prompt_file: shared.PromptFile,
    name: Annotated[str, Argument(help="The prompt's name in LangSmith.")],
    public: Annotated[
        bool, Option("--public", help="Let anyone read it, demonstrations included.")
    ] = False,
) -> None:
    """Save a prompt in LangSmith's prompt store, and print its address."""
    from induct_learn.answering.prompt import Prompt
    from induct_learn.graphs.adapters import push_prompt

    print(push_prompt(Prompt.load(prompt_file), name, public=public))
