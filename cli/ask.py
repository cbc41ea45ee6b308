"""`induct-learn ask`"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from induct_learn.cli import options as shared
from induct_learn.cli.output import print_answer, print_estimate, print_json, usage_json


def ask(
    prompt_file: shared.PromptFile,
    question: Annotated[str, Argument(help="The question; - is standard input.")] = "",
    audio: Annotated[Path | None, Option(help="A clip that goes with the question.")] = None,
    image: Annotated[Path | None, Option(help="An image that goes with the question.")] = None,
    document: Annotated[Path | None, Option(help="A PDF that goes with the question.")] = None,
    model: shared.ModelName = None,
    transcriber: shared.Transcriber = None,
    embeddings: shared.Embeddings = None,
    as_json: shared.AsJson = False,
    dry_run: shared.DryRun = False,
    max_calls: shared.MaxCalls = None,
    max_cost: shared.MaxCost = None,
    price: shared.Price = None,
    max_tokens: shared.MaxTokens = None,
    timeout: shared.Timeout = None,
) -> None:
    """Answer one question with a saved prompt."""
    options = shared.call_options(locals())
    from induct_learn.answering.ask import Attached, answerer, read_question
    from induct_learn.answering.exchange import Exchange
    from induct_learn.answering.prompt import Prompt
    from induct_learn.core.settings import Settings
    from induct_learn.core.usage import NO_USAGE

    prompt = Prompt.load(prompt_file)
    if not (dry_run or prompt.classifier or any(e.corrected for e in prompt.all_examples)):
        shared.open_model_early(model)
    if question == "-":
        question = shared.as_utf8(sys.stdin.buffer.read(), "Standard input")
    media: Attached = {"audio": audio, "image": image, "document": document}
    asked = read_question(prompt, shared.as_text(question).strip(), media)
    if dry_run:
        answering = answerer(prompt, Settings.of(**options)).model
        exchange = Exchange(prompt, options["embeddings"], model=answering.name)
        usage = sum((exchange.estimate(r, answering) for r in exchange.requests([asked])), NO_USAGE)
        print_estimate(usage, as_json, model=answering.name)
        return

    prediction = prompt.ask(
        asked.input, audio=asked.audio, image=asked.image, document=asked.document, **options
    )
    if as_json:
        print_json({**Exchange(prompt).as_json(prediction), "usage": usage_json(prediction.usage)})
    print_answer(prediction, shown=as_json)
