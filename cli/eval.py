"""`induct-learn eval`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from induct_learn.cli import answers
from induct_learn.cli import options as shared
from induct_learn.cli.flags import with_flags
from induct_learn.cli.output import INTERRUPTED, print_estimate, print_json, say
from induct_learn.core.errors import InductLearnError

if TYPE_CHECKING:
    from induct_learn.evals.gates import Gates
    from induct_learn.evals.plan import Plan
    from induct_learn.evals.report import Report

Several = list[str] | None


def eval(
    source: Annotated[
        str | None,
        Argument(metavar="FILE|bbh-induct|evals-induct|bba|mmar", help="Examples, or a benchmark."),
    ] = None,
    output: Annotated[Path, Option("--output", "-o", help="The folder to write.")] = Path(
        "eval-report"
    ),
    task: Annotated[str, Option(help="With a FILE, the task in a short phrase.")] = "",
    test: Annotated[str | None, Option(help="The test set. Default: unused examples.")] = None,
    method: Annotated[Several, Option(help=f"May be repeated. {shared.METHOD_HELP}")] = None,
    prompt: Annotated[list[Path] | None, Option(help="A saved prompt. May be repeated.")] = None,
    baseline: Annotated[str | None, Option(help="Default: few-shot, else the first.")] = None,
    fail_under: Annotated[
        Several,
        Option(help="Exit with 1 below an accuracy (0.9) or a label's recall (urgent=0.95)."),
    ] = None,
    fail_if_worse: Annotated[
        bool,
        Option(
            "--fail-if-worse",
            help="Exit with 1 if a later --prompt is worse than the first, or loses a label.",
        ),
    ] = False,
    margin: Annotated[
        float | None,
        Option(help="Exit with 1 unless a later prompt or model is at most this much worse: 0.02."),
    ] = None,
    model: Annotated[Several, Option(help="provider:name. May be repeated.")] = None,
    answer_model: Annotated[
        Several, Option(help="Answers with what each --model learned. May be repeated.")
    ] = None,
    n: Annotated[Several, Option("-n", help="Examples to learn from; 3,6,9 is a sweep.")] = None,
    k: Annotated[Several, Option("-k", help="Demonstrations; 1,2,3 is a sweep.")] = None,
    demonstrations: Annotated[Several, Option(help="Any of none,plain,learned.")] = None,
    draws: Annotated[int, Option(min=1, help="Try this many choices of examples.")] = 1,
    orders: Annotated[int, Option(min=1, help="Try this many orders of the examples.")] = 1,
    meta_prompt: Annotated[
        list[Path] | None, Option(help="A file of wording to compare with the inducer's own.")
    ] = None,
    data: Annotated[Path | None, Option(help="A benchmark's folder. Default: download.")] = None,
    tasks: Annotated[Several, Option(help="A benchmark's tasks: names, or how many.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Test items in each subtask.")] = None,
    seed: Annotated[int, Option(help="For samples, draws and orders.")] = 0,
    rebuild: Annotated[
        bool, Option("--rebuild", help="Only rewrite the report in -o, with no model call.")
    ] = False,
    langsmith: Annotated[
        bool, Option("--langsmith", help="Record the results as LangSmith experiments.")
    ] = False,
    instruction: Annotated[Path | None, Option(help="A file for the method `human`.")] = None,
    answer: answers.Answer = None,
    labels: answers.LabelsFile = None,
    schema: answers.SchemaFile = None,
    answer_format: answers.AnswerFormat = None,
    judge: answers.Judge = None,
    judge_criteria: answers.JudgeCriteria = None,
    matcher: answers.MatcherName = None,
    transcriber: shared.Transcriber = None,
    embeddings: shared.Embeddings = None,
    bank: shared.Bank = None,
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
    """Compare methods, models and saved prompts on items that learning never saw."""
    arguments = dict(locals())
    from induct_learn.evals.gates import Gates

    gates = Gates(fail_under, fail_if_worse, margin)
    if rebuild and dry_run:
        raise InductLearnError("--rebuild calls no model, so it has no --dry-run. Leave one out.")
    if rebuild:
        report = _rebuild(output.expanduser(), langsmith, gates != Gates())
        _conclude(report, output, as_json, gates)
        return
    if source is None:
        raise InductLearnError("Name a file of examples, bbh-induct, evals-induct, bba or mmar.")

    from induct_learn.evals.evaluation import plan_evaluation

    gates.require_prompts(prompt or ())
    names = _listed(tasks)
    options: Any = {**shared.call_options(arguments), **answers.answer_options(arguments)}
    plan = plan_evaluation(
        source,
        shared.as_text(task),
        test=test,
        methods=_listed(method),
        prompts=prompt or (),
        baseline=baseline,
        answer_models=answer_model or (),
        n=_numbers(n, "-n"),
        k=_numbers(k, "-k"),
        demonstrations=_listed(demonstrations),
        draws=draws,
        orders=orders,
        meta_prompts={str(path): shared.read_text(path) for path in meta_prompt or ()},
        data=data,
        tasks=int(names[0]) if len(names) == 1 and names[0].isdecimal() else names,
        limit=limit,
        seed=seed,
        bank=bank,
        instruction=shared.read_instruction(instruction),
        columns=shared.columns(arguments),
        **options,
    )
    gates.check_plan(plan)
    if dry_run:
        _estimate(plan, output.expanduser(), as_json)
    else:
        _conclude(_run(plan, output, langsmith), output, as_json, gates)


def _estimate(plan: "Plan", output: Path, as_json: bool) -> None:
    from induct_learn.evals.estimate import estimate_plan

    tasks = plan.suite.tasks
    print_estimate(
        estimate_plan(plan, output),
        as_json,
        tasks=len({task.group for task in tasks}),
        subtasks=len(tasks),
        test_items=plan.items,
        results=len(plan.cells),
    )
    for note in plan.suite.notes:
        say(with_flags(note))


def _run(plan: "Plan", output: Path, langsmith: bool) -> "Report":
    from induct_learn.cli.run_progress import Progress
    from induct_learn.evals.evaluation import carry_out

    budget = plan.settings.open_budget()
    try:
        with Progress(plan.items * len(plan.cells), budget).shown() as advance:
            return carry_out(plan, output, budget, langsmith=langsmith, on_answer=advance)
    except KeyboardInterrupt:
        say("Interrupted. The same command goes on where it stopped.")
        raise Exit(INTERRUPTED) from None
    finally:
        if budget.spent.calls:
            say(f"This run: {budget.spent}.")


def _rebuild(output: Path, langsmith: bool, is_gated: bool) -> "Report":
    from induct_learn.evals.experiment import upload
    from induct_learn.evals.report import Report, require_finished
    from induct_learn.evals.saved import Saved

    if is_gated:
        require_finished(output)
    report = Report.rebuild(output)
    if langsmith:
        upload(report, Saved.read(output))
    return report


def _conclude(report: "Report", output: Path, as_json: bool, gates: "Gates") -> None:
    from induct_learn.cli.eval_detail import print_detail
    from induct_learn.cli.eval_verdict import print_table

    if as_json:
        print_json(report.model_dump(mode="json"))
    else:
        print_table(report)
        print_detail(report)
    for note in report.notes:
        say(with_flags(note))
    say(f"The full report is {output / 'report.html'}.")
    report.require(gates)


def _listed(values: Several) -> list[Any]:
    """An option may be repeated, or hold values with commas between them."""
    return [part.strip() for value in values or () for part in value.split(",") if part.strip()]


def _numbers(values: Several, flag: str) -> list[int]:
    if not all(map(str.isdecimal, _listed(values))):
        raise InductLearnError(f"{flag} takes whole numbers, such as 3 or 3,6,9.")
    return list(map(int, _listed(values)))
