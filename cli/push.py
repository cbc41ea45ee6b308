"""`induct-learn push`"""

from pathlib import Path

from typer import Argument

from induct_learn.cli.options import PROMPT_FILE, switch


def push(
    prompt_file: Path = PROMPT_FILE,
    name: str = Argument(help="The prompt's name in LangSmith."),
    public: bool = switch("Let anyone read it, demonstrations included.", "--public"),
) -> None:
    """Save a prompt in LangSmith's prompt store, and print its address."""
    from induct_learn.answering.prompt import Prompt
    from induct_learn.graphs.hub import push_prompt

    print(push_prompt(Prompt.load(prompt_file), name, public=public))
