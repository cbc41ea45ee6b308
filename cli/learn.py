"""`induct-learn learn`"""

import os
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from induct_learn.cli import options as shared
from induct_learn.cli.output import (
    INTERRUPTED,
    print_estimate,
    print_json,
    say,
    step_progress,
    usage_json,
)
from induct_learn.core.errors import InductLearnError

METHOD_HELP = (
    "auto, induct-learn, audio-induct, strategy-induct, induct, self-discover, human, few-shot, "
    "zero-shot, zero-shot-cot or strategic-cot."
)


def learn(
    task: Annotated[str, Option(help='The task in a short phrase, such as "ticket routing".')],
    examples: Annotated[
        str | None,
        Argument(help="CSV, TSV, xlsx, JSON, JSON Lines, langsmith:DATASET, or - for stdin."),
    ] = None,
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")] = Path(
        "prompt.yaml"
    ),
    method: Annotated[str, Option(help=METHOD_HELP)] = "auto",
    model: shared.ModelName = None,
    answer_model: Annotated[str | None, Option(help="The model that will use the prompt.")] = None,
    n: Annotated[int | None, Option("-n", min=1, help="Examples to learn from.")] = None,
    k: Annotated[int | None, Option("-k", min=0, help="Demonstrations. Default: 3.")] = None,
    demonstrations: Annotated[
        Literal["none", "plain", "learned"] | None, Option(help="Instead of the method's own.")
    ] = None,
    instruction: Annotated[Path | None, Option(help="A file with your own instruction.")] = None,
    answer_format: Annotated[str | None, Option(help="What an answer looks like.")] = None,
    judge: shared.Judge = None,
    matcher: shared.MatcherName = None,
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
    max_tokens: shared.MaxTokens = None,
    timeout: shared.Timeout = None,
    concurrency: shared.Concurrency = None,
    requests_per_minute: shared.RequestsPerMinute = None,
) -> None:
    """Learn a prompt from examples and save it."""
    from induct_learn.core.files.examples import read_examples
    from induct_learn.core.settings import LearnOptions, Settings

    columns = shared.columns(input_column, output_column, audio_column, encoding, delimiter, sheet)
    rows = read_examples(examples, columns) if examples else []
    own_instruction = shared.read_text(instruction)
    if instruction and not own_instruction.strip():
        raise InductLearnError(f"{instruction} is empty. Write your instruction in it.")
    _check_writable(output)
    options: LearnOptions = {
        "model": model,
        "answer_model": answer_model,
        "judge": judge,
        "matcher": shared.load_matcher(matcher),
        "transcriber": transcriber,
        "n": n,
        "k": k,
        "answer_format": answer_format and shared.as_text(answer_format),
        "max_calls": max_calls,
        "max_cost": max_cost,
        "max_tokens": max_tokens,
        "timeout": timeout,
        "concurrency": concurrency,
        "requests_per_minute": requests_per_minute,
    }

    from induct_learn.cli.summary import summarise
    from induct_learn.graphs import learning
    from induct_learn.graphs.estimate import estimate_learning
    from induct_learn.graphs.methods import method_meant

    method = method_meant(method, own_instruction)
    if dry_run:
        settings = Settings.of(**options)
        estimate = estimate_learning(rows, settings, method, demonstrations, own_instruction)
        facts = {
            "method": estimate.method,
            "examples": len(rows),
            "most_calls": estimate.most_calls,
        }
        print_estimate(estimate.usual, as_json, **facts)
        return
    try:
        with step_progress() as show:
            options["on_progress"] = show
            prompt = learning.learn(
                rows,
                shared.as_text(task),
                method=method,
                demonstrations=demonstrations,
                instruction=own_instruction,
                **options,
            )
    except KeyboardInterrupt:
        say("Interrupted. Nothing was saved.")
        raise Exit(INTERRUPTED) from None
    prompt.save(output)
    say(summarise(prompt, rows, output, was_auto=method == "auto"))
    if as_json and prompt.learned:
        usage = usage_json(prompt.learned.usage)
        print_json({"path": str(output), "prompt": prompt.to_dict(), "usage": usage})


def _check_writable(output: Path) -> None:
    """Before any call is paid for, and so that no other kind of file is overwritten."""
    from induct_learn.prompts.file import is_prompt_file

    folder = next(parent for parent in output.resolve().parents if parent.exists())
    if output.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InductLearnError(f"Cannot write {output}. Give -o a file in a writable folder.")
    if output.exists() and output.stat().st_size and not is_prompt_file(output):
        raise InductLearnError(f"{output} exists and is not a prompt file. Choose another -o.")
