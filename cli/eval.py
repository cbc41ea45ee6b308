"""`induct-learn eval`"""

from pathlib import Path
from typing import Any, Literal

from typer import Argument, Option

from induct_learn.cli import options as flags
from induct_learn.cli.display import print_estimate, print_json, row_progress, say, with_flags
from induct_learn.cli.options import Repeated, option, switch
from induct_learn.core.errors import InductLearnError

# Headings in --help.
CHECKS = "Checks for CI"
REPORT = "The report"


def _split(values: list[str]) -> list[str]:
    """List the values of an option that may be repeated, or hold several with commas between."""
    return [part.strip() for part in ",".join(values).split(",") if part.strip()]


def _read_each(paths: list[Path]) -> dict[str, str]:
    return {str(path): flags.read_text(path) for path in paths}


class UsualFlags:
    """Options"""

    test: str = option("The test set. Default: the examples that no method learns from.")
    methods: Repeated = option(f"May be repeated. {flags.METHOD_HELP}", "--method", read=_split)
    prompts: list[Path] = option("A saved prompt. May be repeated.", "--prompt")
    model: Repeated = option("provider:name. May be repeated.")
    limit: int = option("Test on a random sample of this many rows, in each subtask.", min=1)


class ComparisonFlags:
    """What to compare"""

    baseline: str = option("What the others are compared with. Default: few-shot, else the first.")
    answer_model: Repeated = option("Answers with what each --model learned. May be repeated.")
    instruction: Path = option("A file for the method `human`.", read=flags.read_instruction)
    bank: Literal["auto", "yes", "no"] = flags.BANK


class ExperimentFlags:
    """Benchmarks and experiments"""

    data: Path = option("A benchmark's folder. Default: download.")
    tasks: Repeated = option("A benchmark's tasks: names, or how many.", read=_split)
    n: Repeated = option("Examples to learn from; 3,6,9 is a sweep.", "-n", read=_split)
    k: Repeated = option("Demonstrations; 1,2,3 is a sweep.", "-k", read=_split)
    demonstrations: Repeated = option("Any of none,plain,learned.", read=_split)
    draws: int = option("Try this many choices of examples.", min=1)
    orders: int = option("Try this many orders of the examples.", min=1)
    meta_prompts: list[Path] = option(
        "A file of wording to compare with the inducer's own.", "--meta-prompt", read=_read_each
    )
    seed: int = option("For samples, draws and orders. Default: 0.")


@flags.with_options(
    UsualFlags,
    ComparisonFlags,
    flags.AnswerFlags,
    flags.JudgeFlags,
    flags.ExampleFileFlags,
    flags.BatchLimitFlags,
    flags.OtherModelFlags,
    ExperimentFlags,
)
def eval(
    source: str | None = Argument(
        None, metavar="FILE|bbh-induct|evals-induct|bba|mmar", help="Examples, or a benchmark."
    ),
    task: str = Option("", help="With a FILE, the task in a short phrase."),
    output: Path = Option("eval-report", "--output", "-o", help="The folder to write."),
    dry_run: bool = flags.DRY_RUN,
    as_json: bool = flags.AS_JSON,
    fail_under: Repeated = option(
        "Exit with 1 below an accuracy (0.9) or a label's recall (urgent=0.95).",
        rich_help_panel=CHECKS,
    ),
    fail_if_worse: bool = switch(
        "Exit with 1 if a later --prompt is worse than the first, or loses a label.",
        "--fail-if-worse",
        rich_help_panel=CHECKS,
    ),
    margin: float | None = option(
        "Exit with 1 unless a later prompt or model is at most this much worse: 0.02.",
        rich_help_panel=CHECKS,
    ),
    rebuild: bool = switch(
        "Only rewrite the report in -o, with no model call.", "--rebuild", rich_help_panel=REPORT
    ),
    langsmith: bool = switch(
        "Record the results as LangSmith experiments.", "--langsmith", rich_help_panel=REPORT
    ),
    **options: Any,
) -> None:
    """Compare methods, models and saved prompts on rows that learning never saw."""
    from induct_learn.cli.eval_display import print_report
    from induct_learn.evals.gates import Gates
    from induct_learn.evals.plan import plan_evaluation
    from induct_learn.evals.report import Report
    from induct_learn.evals.results import UNFINISHED
    from induct_learn.evals.run import carry_out, estimate_plan

    gates = Gates(fail_under, fail_if_worse, margin)
    folder = output.expanduser()
    if rebuild and dry_run:
        raise InductLearnError("--rebuild calls no model, so it has no --dry-run. Leave one out.")
    if rebuild:
        if gates != Gates() and (folder / UNFINISHED).exists():
            raise InductLearnError(
                f"The last run in {folder} did not finish, so its predictions are missing or "
                "older. Run that evaluation again, which goes on where it stopped."
            )
        report = Report.rebuild(folder, langsmith)
    elif source is None:
        raise InductLearnError("Name a file of examples, bbh-induct, evals-induct, bba or mmar.")
    else:
        gates.require_prompts(options["prompts"] or ())
        columns = flags.pop_columns(options)
        plan = plan_evaluation(source, flags.as_text(task), columns=columns, **options)
        gates.check_plan(plan)
        tasks = plan.suite.tasks
        items = sum(len(subtask.test) for subtask in tasks)
        if dry_run:
            print_estimate(
                estimate_plan(plan, folder),
                as_json,
                tasks=len({subtask.group for subtask in tasks}),
                subtasks=len(tasks),
                test_items=items,
                results=len(plan.cells),
            )
            for note in plan.suite.notes:
                say(with_flags(note))
            return
        budget = plan.settings.open_budget()
        try:
            with row_progress(items * len(plan.cells), budget) as advance:
                report = carry_out(plan, folder, budget, langsmith, advance)
        except KeyboardInterrupt:
            say("Interrupted. The same command goes on where it stopped.")
            raise
        finally:
            if budget.spent.calls:
                say(f"This run: {budget.spent}.")

    if as_json:
        print_json(report.model_dump(mode="json"))
    else:
        print_report(report)
    for note in report.notes:
        say(with_flags(note))
    say(f"The full report is {output / 'report.html'}.")
    gates.check(report)
