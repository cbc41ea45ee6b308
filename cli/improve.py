"""`induct-learn improve`"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option, confirm

from induct_learn.cli import answers
from induct_learn.cli import options as shared
from induct_learn.cli.output import print_estimate, print_json, say, step_progress, usage_json
from induct_learn.core.errors import InductLearnError
from induct_learn.core.usage import Budget

if TYPE_CHECKING:
    from induct_learn.answering.prompt import Prompt
    from induct_learn.runs.corrections import Correction


def improve(
    prompt_file: shared.PromptFile,
    corrections: Annotated[
        str, Argument(help="A run's output with `correction` filled in, or any examples file.")
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", help="Default: PROMPT, of which a copy is kept.")
    ] = None,
    new_label: Annotated[
        list[str] | None, Option(help="A new label or field that only looks like a typo.")
    ] = None,
    model: shared.ModelName = None,
    answer_model: Annotated[str | None, Option(help="The model that will use the prompt.")] = None,
    judge: answers.Judge = None,
    judge_criteria: answers.JudgeCriteria = None,
    matcher: answers.MatcherName = None,
    transcriber: shared.Transcriber = None,
    embeddings: shared.Embeddings = None,
    bank: Annotated[
        Literal["yes", "no"] | None, Option(help="no keeps the corrections out of the file.")
    ] = None,
    input_column: shared.InputColumn = None,
    output_column: shared.OutputColumn = None,
    empty_answer: shared.EmptyAnswer = None,
    audio_column: shared.AudioColumn = None,
    image_column: shared.ImageColumn = None,
    document_column: shared.DocumentColumn = None,
    encoding: shared.Encoding = None,
    delimiter: shared.Delimiter = None,
    header: shared.Header = None,
    quotes: shared.Quotes = None,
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
    """Correct a prompt, and see what that fixed and broke. A rerun goes on where it stopped."""
    arguments = dict(locals())
    if not dry_run:
        shared.open_model_early(answer_model or model)
    from induct_learn.answering.prompt import Prompt
    from induct_learn.cli import prompt_output
    from induct_learn.cli.changes import describe_changes, prompt_diff
    from induct_learn.core.calls.journal import journal_path
    from induct_learn.core.settings import Settings
    from induct_learn.graphs.estimate import estimate_improving
    from induct_learn.graphs.learning import run_improve
    from induct_learn.runs.corrections import read_corrections

    output = output or prompt_file
    prompt_output.check_writable(output)
    earlier, prompt = prompt_output.content_of(output), Prompt.load(prompt_file)
    columns = shared.columns(arguments, prompt.input_columns)
    given = read_corrections(corrections, replace(columns, remembered_output=prompt.output_column))
    confirmed = _asked_about_typos(prompt, given, list(map(shared.as_text, new_label or ())))
    journal = journal_path(output)
    options: Any = {**shared.call_options(arguments), **answers.answer_options(arguments)}
    options |= {"answer_model": answer_model, "bank": bank, "budget": Budget(max_calls, max_cost)}
    if dry_run:
        usage, most = estimate_improving(prompt, given, confirmed, Settings.of(**options))
        print_estimate(usage, as_json, corrections=len(given), most_calls=most)
        return

    with prompt_output.resumable(journal), step_progress() as options["on_progress"]:
        settings = Settings.of(**options, journal=journal)
        better, changes = run_improve(prompt, given, confirmed, settings)
        if changes or output != prompt_file:
            prompt_output.save_improved(better, output, earlier)
        journal.unlink(missing_ok=True)
    diff, spent = prompt_diff(prompt, better), options["budget"].spent
    if as_json:
        facts = {"path": str(output), "diff": diff, "changes": changes}
        print_json(facts | {"usage": usage_json(spent)})
    elif changes:
        print(f"{diff}\n\n{describe_changes(changes)}".strip())
    if not changes:
        say("The prompt holds all these corrections already, so nothing has changed.")
    else:
        held = len(better.all_examples)
        say(f"Used {spent}.\nSaved {output}. It contains {held:,} of your examples.")


def _asked_about_typos(prompt: "Prompt", given: "list[Correction]", known: list[str]) -> list[str]:
    """The names that are new. Where nobody is there to ask, the error asks."""
    from induct_learn.core.answers.new_labels import LikelyTypo, widened

    in_sheet = any(correction.given is not None for correction in given)
    while True:
        try:
            widened(prompt.answer, [one.example for one in given], known, in_sheet)
        except LikelyTypo as typo:
            if not (sys.stdin.isatty() and sys.stderr.isatty()):
                raise
            say(typo.question)
            if not confirm("Keep it as a new name?", err=True):
                raise InductLearnError("Correct that row, and run this again.") from None
            known.append(typo.written)
        else:
            return known
