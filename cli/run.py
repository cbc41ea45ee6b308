"""`induct-learn run`"""

import os
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from induct_learn.cli import options as shared
from induct_learn.cli.output import INTERRUPTED, print_estimate, print_json, say, usage_json
from induct_learn.core.errors import InductLearnError


def run(
    prompt_file: shared.PromptFile,
    inputs: Annotated[
        str, Argument(help="CSV, TSV, xlsx, JSON or JSON Lines; - is standard input.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="A .jsonl or .csv file.")] = Path(
        "answers.jsonl"
    ),
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace an output that was edited or holds other data.")
    ] = False,
    model: shared.ModelName = None,
    transcriber: shared.Transcriber = None,
    input_column: shared.InputColumn = None,
    output_column: shared.OutputColumn = None,
    audio_column: shared.AudioColumn = None,
    encoding: shared.Encoding = None,
    delimiter: shared.Delimiter = None,
    sheet: shared.Sheet = None,
    as_json: shared.AsJson = False,
    dry_run: shared.DryRun = False,
    max_calls: shared.MaxCalls = None,
    max_cost: shared.MaxCost = None,
    price: shared.Price = None,
    max_tokens: shared.MaxTokens = None,
    timeout: shared.Timeout = None,
    concurrency: shared.Concurrency = None,
    requests_per_minute: shared.RequestsPerMinute = None,
) -> None:
    """Answer every row of a file. The same command goes on where it stopped."""
    arguments = dict(locals())
    from induct_learn.cli.run_job import FileRun
    from induct_learn.core.files.inputs import read_inputs
    from induct_learn.core.runs.answers_file import refuse_unrelated
    from induct_learn.core.runs.questions import Questions
    from induct_learn.core.settings import Settings
    from induct_learn.prompts.prompt import Prompt

    prompt = Prompt.load(prompt_file)
    settings = Settings.of(**shared.call_options(arguments))
    budget = settings.open_budget()
    job = FileRun(prompt, settings.but(budget=budget), output.expanduser())
    output = output.expanduser()
    _check_output(output, inputs, prompt_file)
    if not overwrite:
        refuse_unrelated(output)
    rows = read_inputs(inputs, shared.columns(arguments, prompt.input_columns))
    with closing(Questions(rows, job.exchange.check)) as questions:
        if dry_run:
            usage = job.estimate(questions)
            print_estimate(usage, as_json, model=job.model.name, rows=questions.count)
            return
        source = "standard input" if inputs == "-" else Path(inputs).name
        stop = job.run(questions, source, overwrite)

    statuses = ", ".join(f"{count:,} {status}" for status, count in job.statuses.items())
    written = sum(job.statuses.values())
    if written:
        say(f"{output}: {written:,} of {questions.count:,} rows ({statuses}).")
    if unanswered := job.first_problem.get("unanswered"):
        say(f"The first that is unanswered is {unanswered}.")
    if written or budget.spent.calls:
        say(f"This run: {budget.spent}.")
    if as_json:
        facts = {"path": str(output), "rows": questions.count, **job.statuses}
        print_json(facts | {"finished": stop is None, "usage": usage_json(budget.spent)})
    if isinstance(stop, InductLearnError):
        raise InductLearnError(f"{stop} Answers so far are kept, and a rerun goes on from them.")
    if stop:
        say("Interrupted. The same command goes on where it stopped.")
        raise Exit(INTERRUPTED)
    if failed := job.first_problem.get("failed"):
        raise InductLearnError(
            f"The first that failed is {failed} The same command retries the failed rows."
        )


def _check_output(output: Path, inputs: str, prompt_file: Path) -> None:
    from induct_learn.core.runs.formats import FORMATS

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
        raise InductLearnError(f"Cannot tell the format of {output}. End -o in .jsonl or .csv.")
