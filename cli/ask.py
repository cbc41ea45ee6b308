"""`induct-learn ask`"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from induct_learn.cli import options as shared
from induct_learn.cli.output import print_estimate, print_json, say, usage_json


def ask(
    prompt_file: shared.PromptFile,
    question: Annotated[str, Argument(help="The question; - is standard input.")] = "",
    audio: Annotated[Path | None, Option(help="A clip that goes with the question.")] = None,
    model: shared.ModelName = None,
    transcriber: shared.Transcriber = None,
    as_json: shared.AsJson = False,
    dry_run: shared.DryRun = False,
    max_calls: shared.MaxCalls = None,
    max_cost: shared.MaxCost = None,
    max_tokens: shared.MaxTokens = None,
    timeout: shared.Timeout = None,
) -> None:
    """Answer one question with a saved prompt."""
    from induct_learn.core.clip import Clip
    from induct_learn.core.example import Example
    from induct_learn.core.settings import CallOptions, Settings
    from induct_learn.prompts.prompt import Prompt

    prompt = Prompt.load(prompt_file)
    if question == "-":
        question = shared.as_utf8(sys.stdin.buffer.read(), "Standard input")
    asked = Example(shared.as_text(question).strip(), audio=Clip.open(audio) if audio else None)
    options: CallOptions = {
        "model": model,
        "transcriber": transcriber,
        "max_calls": max_calls,
        "max_cost": max_cost,
        "max_tokens": max_tokens,
        "timeout": timeout,
    }
    if dry_run:
        answerer = prompt.answerer(Settings.of(**options))
        print_estimate(prompt.estimate(asked, answerer), as_json, model=answerer.name)
        return

    prediction = prompt.ask(asked.input, audio=asked.audio, **options)
    if as_json:
        print_json({**vars(prediction), "usage": usage_json(prediction.usage)})
    elif prediction.answer is not None:
        print(prediction.answer)
    if prediction.status != "answered":
        say(f"No answer: {prediction.error}")
        raise Exit(1)
