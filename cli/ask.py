"""`induct-learn ask`"""

import sys
from pathlib import Path
from typing import Any

from typer import Argument

from induct_learn.cli import options as flags
from induct_learn.cli.display import print_estimate, print_json, require_answer, usage_json


@flags.with_options(flags.ModelFlags, flags.LimitFlags, flags.OtherModelFlags)
def ask(
    prompt_file: Path = flags.PROMPT_FILE,
    question: str = Argument("", help="The question; - is standard input."),
    audio: Path | None = flags.option("A clip that goes with the question."),
    image: Path | None = flags.option("An image that goes with the question."),
    document: Path | None = flags.option("A PDF that goes with the question."),
    dry_run: bool = flags.DRY_RUN,
    as_json: bool = flags.AS_JSON,
    **options: Any,
) -> None:
    """Answer one question with a saved prompt."""
    from induct_learn.answering.prompt import Inference, Prompt, read_question
    from induct_learn.core.settings import Settings

    prompt = Prompt.load(prompt_file)
    may_need_no_model = prompt.classifier or any(each.corrected for each in prompt.all_examples)
    if not (dry_run or may_need_no_model):
        flags.open_model_early(options["model"])
    if question == "-":
        question = flags.as_utf8(sys.stdin.buffer.read(), "Standard input")
    text = flags.as_text(question).strip()
    asked = read_question(prompt, text, audio=audio, image=image, document=document)
    settings = Settings.of(**options)
    inference = Inference(prompt, settings)
    exchange = inference.exchange
    if dry_run:
        usage = exchange.estimate(exchange.requests([asked]), inference.model)
        print_estimate(usage, as_json, model=inference.model.name)
        return

    [prediction] = inference.batch([asked])
    if as_json:
        print_json({**exchange.as_json(prediction), "usage": usage_json(prediction.usage)})
    answer = require_answer(prediction)
    if not as_json:
        print(answer)
