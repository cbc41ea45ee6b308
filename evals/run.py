"""Running an evaluation: for each task and cell, learn a prompt, answer the items and mark them."""

import hashlib
import logging
import re
from collections.abc import Callable
from contextlib import closing
from itertools import product
from pathlib import Path
from typing import Unpack

from langsmith import tracing_context

from induct_learn.answering.exchange import TYPICAL_REASONING_TOKENS, Exchange
from induct_learn.answering.prompt import PathName, Prompt
from induct_learn.answering.scorer import Mark, Scorer
from induct_learn.core.answers.conform import conform
from induct_learn.core.atomic import write_atomically
from induct_learn.core.calls.caller import Caller, async_twin
from induct_learn.core.calls.journal import Journal
from induct_learn.core.errors import BudgetSpent, InductLearnError, ModelUnusable, require
from induct_learn.core.example import kinds_in
from induct_learn.core.files.examples import Examples
from induct_learn.core.message import estimate_tokens, user
from induct_learn.core.prediction import Prediction
from induct_learn.core.settings import Settings
from induct_learn.core.usage import NO_USAGE, Budget, Usage
from induct_learn.evals.disputes import find_disputes
from induct_learn.evals.gates import Floors, Gates
from induct_learn.evals.grid import GridCell, Task
from induct_learn.evals.plan import EvalOptions, EvalPlan, plan_evaluation
from induct_learn.evals.report import Report, check_langsmith
from induct_learn.evals.results import (
    JOURNAL,
    UNFINISHED,
    EvalRun,
    Learning,
    MarkedRow,
    refuse_unrelated,
)
from induct_learn.graphs.estimate import INSTRUCTION_TOKENS, estimate_learning

JUDGE_FAILED = "the judge's call failed"

OnAnswer = Callable[[object], None]  # called for each test item of each cell

logger = logging.getLogger(__name__)


def evaluate(
    examples: Examples,
    task: str = "",
    *,
    output: PathName = "eval-report",
    langsmith: bool = False,
    fail_under: Floors = None,
    fail_if_worse: bool = False,
    margin: float | None = None,
    **options: Unpack[EvalOptions],
) -> Report:
    """Evaluate on your own examples, or on `bbh-induct`, `evals-induct`, `bba` or `mmar`.

    The folder `output` gets the prompts, predictions and report. A repeat with the same folder
    pays only for what is missing. `fail_under`, `fail_if_worse` and `margin` raise once the report
    is written, as their flags make `eval` exit with 1.
    """
    plan = plan_evaluation(examples, task, **options)
    gates = Gates(fail_under, fail_if_worse, margin)
    gates.check_plan(plan)
    report = carry_out(plan, Path(output), plan.settings.open_budget(), langsmith)
    if gates != Gates():
        gates.check(report)
    return report


aevaluate = async_twin(evaluate)


def carry_out(
    plan: EvalPlan,
    folder: Path,
    budget: Budget,
    langsmith: bool = False,
    on_answer: OnAnswer = lambda _: None,
) -> Report:
    """Run a plan, and write its prompts, predictions and report to the folder."""
    if plan.benchmark:
        require("eval", "A benchmark's report", "scipy", "matplotlib")
    if langsmith:
        check_langsmith()
    folder = folder.expanduser()
    refuse_unrelated(folder)
    budget.strict = True  # so that a limit never makes `auto` cut corners
    # Thousands of traces are not what tracing variables were set for. `--langsmith` uploads.
    with tracing_context(enabled=False), closing(Journal(folder / JOURNAL, alone=True)) as journal:
        write_atomically(folder / UNFINISHED, b"")
        try:
            run = _run(plan, folder, plan.settings.but(budget=budget, journal=journal), on_answer)
        except (BudgetSpent, ModelUnusable) as stop:
            if not budget.spent.calls:
                raise
            raise type(stop)(
                f"{stop} The replies so far are kept in {folder}, and a rerun goes on from them."
            ) from None
        run.write(folder)
    return Report.rebuild(folder, langsmith)


def _run(plan: EvalPlan, folder: Path, settings: Settings, on_answer: OnAnswer) -> EvalRun:
    suite = plan.suite
    budget = settings.open_budget()
    scorer = Scorer(settings)
    reporting = settings.but(on_progress=lambda event: on_answer(event) if event["done"] else None)
    callers = {name: Caller(choice, reporting) for name, choice in plan.models.items()}
    for caller in callers.values():
        caller.model.require_senses(kinds_in(item for task in suite.tasks for item in task.test))

    learned = []
    rows = []
    messages = {}
    marked = []
    for task, (at, cell) in product(suite.tasks, enumerate(plan.cells)):
        learned.append(learning := Learning(cell=at, task=task.name))
        items = task.test
        caller = callers[cell.model]
        try:
            prompt = plan.prompt(cell, task, settings)
            learning.file = _save(prompt, cell, task, folder)
        except InductLearnError as error:
            if isinstance(error, BudgetSpent | ModelUnusable):
                raise
            learning.error = f"Learning failed. {error}"
            marks = [Mark(Prediction(None, "", "failed", learning.error), "failed", 0)] * len(items)
            for mark in marks:
                on_answer(mark)
        else:
            learning.answer = prompt.answer
            messages[learning.file] = _as_text(prompt)
            if not cell.saved and (record := prompt.learned):
                learning.usage = record.usage
                learning.pass_rate = record.pass_rate
                if record.pass_rate is not None:
                    learning.filled = len(record.passed) >= cell.shown
            items = conform(items, prompt.answer)
            exchange = Exchange(prompt, settings.embeddings, model=cell.model)
            [marks] = scorer.score([(exchange, items)], caller, "inference")
            if not plan.benchmark:
                marked.append((prompt, marks))
        for number, (item, (given, verdict, _)) in enumerate(zip(items, marks, strict=True), 1):
            rows.append(
                MarkedRow(
                    cell=at,
                    method=cell.method,
                    model=cell.model,
                    task=task.name,
                    item=number,
                    origin=item.origin,
                    input=item.input,
                    expected=item.accepted,
                    answer=given.answer,
                    reasoning=given.reasoning,
                    verdict=verdict,
                    error=given.error or (JUDGE_FAILED if verdict == "failed" else None),
                    usage=given.usage,
                    confidence=given.confidence,
                    needs_review=given.needs_review,
                )
            )
        right = sum(mark.verdict == "correct" for mark in marks)
        outcome = learning.error or f"{right} of {len(marks)} correct"
        logger.info(f"{task.name}, {cell.label}, {cell.model}: {outcome}")

    notes = list(suite.notes)
    if scorer.judge and settings.judge_criteria:
        notes.append(
            f'{scorer.judge.model.name} judged every result by: "{settings.judge_criteria}"'
        )
    failed_answers = sum(
        row.verdict == "failed" and row.answer is None and row.usage.calls > 0 for row in rows
    )
    if budget.failed > failed_answers:
        notes.append(
            f"{budget.failed - failed_answers:,} of the calls to learn or to judge failed, which "
            "may have lowered a score. The same command retries them."
        )
    try:
        disputes = find_disputes(suite.tasks[0], marked, settings.embeddings)
    except ModelUnusable as error:  # the scores are paid for, and stand without these
        disputes = []
        notes.append(f"Likely mistakes in the data were not looked for. {error}")
    return EvalRun(
        name=plan.benchmark or suite.tasks[0].phrase,
        is_benchmark=bool(plan.benchmark),
        by_task=suite.by_task,
        groups={task.name: task.group for task in suite.tasks},
        limit=plan.sample.limit,
        seed=plan.sample.seed,
        baseline=plan.baseline,
        notes=notes,
        cells=plan.cells,
        learned=learned,
        prompts=messages,
        spent=budget.spent,
        disputes=disputes,
        contradicted=suite.contradicted,
        rows=rows,
    )


def _save(prompt: Prompt, cell: GridCell, task: Task, folder: Path) -> str:
    """Save a prompt under its digest, so that cells share a file and no run overwrites one."""
    digest = hashlib.sha256(prompt.model_dump_json().encode()).hexdigest()[:8]
    file = f"prompts/{_slug(task.name)}/{_slug(cell.method.removesuffix('.yaml'))}-{digest}.yaml"
    if not (folder / file).exists():
        prompt.save(folder / file)
    return file


def _slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:60] or "task"


def _as_text(prompt: Prompt) -> list[tuple[str, str]]:
    return [
        (role, "\n".join(part if isinstance(part, str) else f"[{part.kind}]" for part in parts))
        for role, parts in prompt.messages()
    ]


@tracing_context(enabled=False)
def estimate_plan(plan: EvalPlan, folder: Path) -> Usage:
    """Estimate what is still to pay, by replaying the journal under a budget of no calls."""
    no_calls = Budget(max_calls=0)
    journal = folder / JOURNAL
    no_calls.strict = True
    settings = plan.settings.but(budget=no_calls, journal=journal if journal.exists() else None)
    callers = {name: Caller(choice, settings) for name, choice in plan.models.items()}
    answering = NO_USAGE
    learning = dict[object, Usage]()
    for task, cell in product(plan.suite.tasks, plan.cells):
        caller = callers[cell.model]
        try:
            prompt = plan.prompt(cell, task, settings)
        except BudgetSpent:  # it is not learned yet
            usual = estimate_learning(
                plan.examples(cell, task),
                plan.learning_settings(cell, settings),
                cell.method,
                cell.demonstrations,
                cell.instruction(task),
            ).usual
            # Of the cells that share an induction, the dearest pays for the others' learning.
            method = cell.method.replace("induct-learn", "induct")
            induction = method, cell.inducer, cell.n, cell.draw, cell.order, cell.meta_prompt
            key = task.name, cell if cell.recipe.selects else induction
            learning[key] = max(learning.get(key, usual), usual, key=lambda usage: usage.calls)
            size = _guess_request_tokens(cell, task)
            answering += caller.model.estimate(len(task.test), size, TYPICAL_REASONING_TOKENS)
        except ModelUnusable:
            raise
        except InductLearnError:
            continue  # it failed on replies that are kept, and would again
        else:
            exchange = Exchange(prompt, settings.embeddings, model=cell.model)
            unpaid = caller.unpaid(exchange.requests(task.test))
            answering += exchange.estimate(unpaid, caller.model)
    return sum(learning.values(), answering)


def _guess_request_tokens(cell: GridCell, task: Task) -> int:
    each = estimate_tokens([user(*item.media, item.input) for item in task.test]) // len(task.test)
    size = {"none": 0, "plain": each, "learned": each + TYPICAL_REASONING_TOKENS}
    return INSTRUCTION_TOKENS + cell.shown * size[cell.recipe_for(task).demonstrations] + each
