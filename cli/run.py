"""`induct-learn run`"""

import shlex
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Argument

from induct_learn.cli import options as flags
from induct_learn.cli.display import (
    print_estimate,
    print_json,
    row_progress,
    say,
    usage_json,
    with_flags,
)
from induct_learn.cli.options import option, switch
from induct_learn.core.errors import InductLearnError
from induct_learn.core.usage import Usage, describe_cost

if TYPE_CHECKING:
    from induct_learn.answering.prompt import Prompt
    from induct_learn.core.models.model import Model


@flags.with_options(flags.ModelFlags, flags.FileFlags, flags.BatchLimitFlags, flags.OtherModelFlags)
def run(
    prompt_file: Path = flags.PROMPT_FILE,
    inputs: str = Argument(help="CSV, TSV, xlsx, JSON or JSON Lines; - is standard input."),
    output: Path | None = option(
        "A .jsonl, .csv or .xlsx file.", "--output", "-o", show_default="answers.jsonl"
    ),
    cascade: float | None = option(
        "Save calls, and keep this share of the model's answers, such as 0.95."
    ),
    pick: int | None = option(
        "Answer only this many rows, for you to check, into picked.csv.", min=1, max=1000
    ),
    dry_run: bool = flags.DRY_RUN,
    as_json: bool = flags.AS_JSON,
    overwrite: bool = switch(
        "Replace an output that was edited or holds other data.", "--overwrite"
    ),
    batch_api: bool = switch(
        "Use OpenAI's or Gemini's batch service: half price, in hours.", "--batch-api"
    ),
    abandon_batches: bool = switch(
        "Give up on batch jobs that are out, and pay again.", "--abandon-batches"
    ),
    **options: Any,
) -> None:
    """Answer every row of a file. The same command goes on where it stopped."""
    from induct_learn.answering.prompt import Prompt
    from induct_learn.core.settings import Settings
    from induct_learn.runs.output import OutputEdited, check_output_path
    from induct_learn.runs.run import FileRun

    if cascade and (batch_api or pick):
        raise InductLearnError(
            "--cascade asks about a whole file in dozens of rounds, so it cannot go with --pick, "
            "or with --batch-api, where each round would take hours."
        )
    prompt = Prompt.load(prompt_file)
    columns = flags.pop_columns(options, remembered=prompt.input_columns)
    settings = Settings.of(**options)
    budget = settings.open_budget()
    output = (output or Path("picked.csv" if pick else "answers.jsonl")).expanduser()
    check_output_path(output, overwrite, input=inputs, prompt=prompt_file)
    job = FileRun(
        prompt, settings.but(budget=budget), inputs, columns, output, batch_api, cascade, pick
    )
    rows = job.inputs.count
    with closing(job.inputs):
        if dry_run:
            _print_prices(job.estimate(), job.model, rows, batch_api, as_json)
            if cascade:
                say("That is the most. What --cascade saves is known only once the model answers.")
            return
        progress = row_progress(job.inputs.to_ask, budget)
        start = partial(job.run, overwrite, abandon_batches, progress, with_flags)
        try:
            stop = start()
        except OutputEdited as refusal:
            _set_aside_if_taken(output, prompt, refusal)
            stop = start()

    statuses = ", ".join(f"{count:,} {status}" for status, count in job.statuses.items())
    written = sum(job.statuses.values())
    if written:
        say(f"{output}: {written:,} of {rows:,} rows ({statuses}).")
    if pick and not stop:
        command = shlex.join(["induct-learn", "improve", str(prompt_file), str(output)])
        say(
            "Check every row, and fill in `correction` where the answer is wrong. Then: "
            f"{command} --all-checked"
        )
    elif job.to_review and prompt.doubt:
        say(f"{job.to_review:,} need review. Fill in their `correction`, and give them to improve.")
    if unanswered := job.first_problem.get("unanswered"):
        say(f"The first that is unanswered is {unanswered}.")
    if written or budget.spent.calls:
        say(f"This run: {budget.spent}.")
    if as_json:
        facts = {"path": str(output), "rows": rows, **job.statuses, "needs_review": job.to_review}
        print_json(
            facts | job.facts | {"finished": stop is None, "usage": usage_json(budget.spent)}
        )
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


def _set_aside_if_taken(output: Path, prompt: "Prompt", refusal: InductLearnError) -> None:
    """Rename an edited output if the prompt holds all its corrections, or else refuse to run."""
    from induct_learn.answering.saving import unused_name
    from induct_learn.core.answers.new_labels import LikelyTypo
    from induct_learn.core.files.columns import Columns
    from induct_learn.core.settings import Settings
    from induct_learn.nodes.improve.corrections import plan_changes
    from induct_learn.runs.corrections import read_corrections

    try:
        given = read_corrections(output, Columns(remembered=prompt.input_columns))
        waiting = bool(plan_changes(prompt, given, [], Settings(bank="no"))[1])
    except LikelyTypo:
        waiting = True
    except InductLearnError:
        raise refusal from None
    if waiting:
        raise InductLearnError(
            f"{output} has corrections that the prompt does not hold. Give it to improve first, "
            "choose another `output=`, or add `overwrite=True` to lose them."
        )
    output.rename(copy := unused_name(output, "corrected"))
    say(f"The prompt holds the corrections in {output}, which is kept as {copy}.")


def _print_prices(live: Usage, model: "Model", rows: int, batch_api: bool, as_json: bool) -> None:
    from induct_learn.runs.batch_jobs import discounted
    from induct_learn.runs.batch_services import SERVICES

    facts: dict[str, object] = {"model": model.name, "rows": rows}
    batch = discounted(live)
    if model.provider in SERVICES and as_json:
        facts |= {"live_cost": live.known_cost, "batch_cost": batch.known_cost}
    elif model.provider in SERVICES and not live.unpriced_calls:
        facts["cost"] = (
            f"{describe_cost(live.cost)} live, {describe_cost(batch.cost)} with --batch-api"
        )
    print_estimate(batch if batch_api else live, as_json, **facts)
