"""`induct-learn push` and `induct-learn pull`"""

from pathlib import Path

from typer import Argument, Option

from induct_learn.cli.display import say
from induct_learn.cli.options import PROMPT_FILE, option, switch


def push(
    prompt_file: Path = PROMPT_FILE,
    name: str = Argument(help="The prompt's name in LangSmith."),
    tag: str | None = option("A tag, such as prod, to move to this prompt's commit."),
    public: bool = switch("Let anyone read it, examples included.", "--public"),
) -> None:
    """Save a prompt in LangSmith's prompt store, and print its address."""
    from induct_learn.answering.prompt import Prompt
    from induct_learn.graphs.hub import push_prompt

    print(push_prompt(Prompt.load(prompt_file), name, tag=tag, public=public))


def pull(
    name: str = Argument(help="NAME for its newest commit, NAME:TAG or NAME:COMMIT."),
    output: Path = Option(..., "--output", "-o", help="The prompt file to write."),
) -> None:
    """Write a prompt that was pushed to LangSmith into a file."""
    from induct_learn.answering import saving
    from induct_learn.graphs.hub import pull_prompt

    saving.check_writable(output)
    earlier = saving.content_of(output)
    saving.save_improved(pull_prompt(name), output, earlier)  # which keeps a copy of the earlier
    say(f"Saved {output}.")
