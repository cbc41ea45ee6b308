"""`induct-learn run`"""

import os
import sys
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Argument, Option

from induct_learn.cli import options as flags
from induct_learn.cli.display import print_estimate, print_json, say, usage_json
from induct_learn.core.errors import InductLearnError
from induct_learn.core.usage import Usage, describe_cost

if TYPE_CHECKING:
    from induct_learn.core.models.model import Model


@flags.with_options(flags.FileFlags, flags.BatchLimitFlags, flags.OtherModelFlags)
def run(
    prompt_file: Path = flags.PROMPT_FILE,
    inputs: str = Argument(help="CSV, TSV, xlsx, JSON or JSON Lines; - is standard input."),
    output: Path = Option("answers.jsonl", "--output", "-o", help="A .jsonl, .csv or .xlsx file."),
    model: str | None = flags.MODEL,
    dry_run: bool = flags.DRY_RUN,
    as_json: bool = flags.AS_JSON,
    overwrite: bool = flags.switch(
        "Replace an output that was edited or holds other data.", "--overwrite"
    ),
    batch_api: bool = flags.switch(
        "Use OpenAI's or Gemini's batch service: half price, in hours.", "--batch-api"
    ),
    abandon_batches: bool = flags.switch(
        "Give up on batch jobs that are out, and pay again.", "--abandon-batches"
    ),
    **options: Any,
) -> None:
    """Answer every row of a file. The same command goes on where it stopped."""
    from induct_learn.answering.prompt import Prompt
    from induct_learn.core.files.inputs import read_inputs
    from induct_learn.core.settings import Settings
    from induct_learn.runs.batches.services import service_for
    from induct_learn.runs.output import Edited, refuse_unrelated
    from induct_learn.runs.questions import Questions
    from induct_learn.runs.run import FileRun

    prompt = Prompt.load(prompt_file)
    columns = flags.pop_columns(options, remembered=prompt.input_columns)
    settings = Settings.of(model=model, **options)
    budget = settings.open_budget()
    output = output.expanduser()
    job = FileRun(prompt, settings.but(budget=budget), output)
    if batch_api:
        service_for(job.model)
    _check_output(output, inputs, prompt_file)
    if not overwrite:
        refuse_unrelated(output)
    rows = read_inputs(inputs, columns)
    with closing(Questions(rows, job.exchange.check)) as questions:
        if dry_run:
            _print_prices(job.estimate(questions), job.model, questions.count, batch_api, as_json)
            return
        start = partial(
            job.run,
            questions,
            inputs,
            overwrite=overwrite,
            batch_api=batch_api,
            abandon=abandon_batches,
        )
        try:
            stop = start()
        except Edited as refusal:
            from induct_learn.cli.run_again import set_aside_if_taken

            set_aside_if_taken(output, prompt, refusal)
            stop = start()

    statuses = ", ".join(f"{count:,} {status}" for status, count in job.statuses.items())
    written = sum(job.statuses.values())
    if written:
        say(f"{output}: {written:,} of {questions.count:,} rows ({statuses}).")
    if job.to_review and prompt.doubt:
        say(f"{job.to_review:,} need review. Fill in their `correction`, and give them to improve.")
    if unanswered := job.first_problem.get("unanswered"):
        say(f"The first that is unanswered is {unanswered}.")
    if written or budget.spent.calls:
        say(f"This run: {budget.spent}.")
    if as_json:
        facts = {
            "path": str(output),
            "rows": questions.count,
            **job.statuses,
            "needs_review": job.to_review,
        }
        print_json(facts | {"finished": stop is None, "usage": usage_json(budget.spent)})
    if isinstance(stop, InductLearnError):
        raise InductLearnError(f"{stop} Answers so far are kept, and a rerun goes on from them.")
    if stop:
        jobs = " Jobs that were submitted keep running." if batch_api else ""
        say(f"Interrupted.{jobs} The same command goes on where it stopped.")
        raise KeyboardInterrupt  # Typer exits with 130
    if failed := job.first_problem.get("failed"):
        raise InductLearnError(
            f"The first that failed is {failed} The same command retries the failed rows."
        )


def _print_prices(live: Usage, model: "Model", rows: int, batch_api: bool, as_json: bool) -> None:
    from induct_learn.runs.batches.caller import discounted
    from induct_learn.runs.batches.services import SERVICES

    facts: dict[str, object] = {"model": model.name, "rows": rows}
    batch = discounted(live)
    if model.provider in SERVICES and as_json:
        facts |= {"live_cost": live.known_cost, "batch_cost": batch.known_cost}
    elif model.provider in SERVICES and not live.unpriced_calls:
        facts["cost"] = (
            f"{describe_cost(live.cost)} live, {describe_cost(batch.cost)} with --batch-api"
        )
    print_estimate(batch if batch_api else live, as_json, **facts)


def _check_output(output: Path, inputs: str, prompt_file: Path) -> None:
    from induct_learn.runs.formats import FORMATS

    try:
        found = output.stat()
    except FileNotFoundError:
        found = None
    except OSError as error:
        raise InductLearnError(f"Cannot write {output}: {error.strerror}. Change -o.") from None
    if found:
        for name, path in ("input", inputs), ("prompt", prompt_file):
            with suppress(OSError):
                read = (
                    os.fstat(sys.stdin.fileno()) if path == "-" else Path(path).expanduser().stat()
                )
                if os.path.samestat(found, read):
                    raise InductLearnError(f"{output} is the {name}. Choose another -o.")
        if not (output.is_file() and os.access(output, os.R_OK | os.W_OK)):
            raise InductLearnError(f"Cannot write {output}. Give -o a file that may be written.")
    if output.suffix.lower() not in FORMATS:
        raise InductLearnError(
            f"Cannot tell the format of {output}. End -o in .jsonl, .csv or .xlsx."
        )
