"""The one runner: for each task and cell, learn a prompt, answer the test items, and mark them."""

import hashlib
import logging
import re
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from langsmith import tracing_context

from induct_learn.answering.exchange import Exchange
from induct_learn.answering.prompt import Prompt
from induct_learn.answering.scorer import Mark, Scorer
from induct_learn.core.answers.inference import conform
from induct_learn.core.atomic import write_atomically
from induct_learn.core.calls.caller import Caller
from induct_learn.core.calls.journal import Journal
from induct_learn.core.errors import BudgetSpent, InductLearnError, ModelUnusable
from induct_learn.core.prediction import Prediction
from induct_learn.core.usage import Budget
from induct_learn.evals.disputes import Dispute, find_disputes
from induct_learn.evals.plan import Plan
from induct_learn.evals.saved import JOURNAL, UNFINISHED, Learned, Row, Run, Saved, refuse_unrelated
from induct_learn.evals.task import Task

logger = logging.getLogger(__name__)

OnAnswer = Callable[[object], None]  # called for each test item of each cell


def run_plan(plan: Plan, folder: Path, budget: Budget, on_answer: OnAnswer | None = None) -> Saved:
    refuse_unrelated(folder)
    # Thousands of traces are not what tracing variables were set for. `--langsmith` uploads.
    with tracing_context(enabled=False), closing(Journal(folder / JOURNAL, alone=True)) as journal:
        write_atomically(folder / UNFINISHED, b"")
        try:
            saved = _Runner(plan, folder, budget, journal, on_answer or (lambda _: None)).run()
        except (BudgetSpent, ModelUnusable) as stop:
            if not budget.spent.calls:
                raise
            raise type(stop)(
                f"{stop} The replies so far are kept in {folder}, and a rerun goes on from them."
            ) from None
        saved.write(folder)
    return saved


class _Runner:
    def __init__(
        self, plan: Plan, folder: Path, budget: Budget, journal: Journal, on_answer: OnAnswer
    ) -> None:
        self._plan, self._folder, self._budget = plan, folder, budget
        budget.strict = True  # so that a limit never makes `auto` cut corners
        self._settings, self._on_answer = (
            plan.settings.but(budget=budget, journal=journal),
            on_answer,
        )
        reporting = self._settings.but(
            on_progress=lambda event: on_answer(event) if event["done"] else None
        )
        self._callers = {name: Caller(choice, reporting) for name, choice in plan.models.items()}
        self._scorer = Scorer(self._settings)
        self._prompts: dict[str, list[tuple[str, str]]] = {}
        self._marked: list[tuple[Prompt, list[Mark]]] = []  # on a user's own file

    def run(self) -> Saved:
        plan, suite = self._plan, self._plan.suite
        if kinds := {one.kind for task in suite.tasks for item in task.test for one in item.media}:
            for caller in self._callers.values():
                caller.model.require_senses(kinds)
        learned, rows = [], []
        for task in suite.tasks:
            for at, cell in enumerate(plan.cells):
                prompt, learning = self._learn(at, task)
                marked = self._mark(at, task, prompt, learning.error)
                right = sum(row.verdict == "correct" for row in marked)
                outcome = learning.error or f"{right} of {len(marked)} correct"
                logger.info("%s, %s, %s: %s", task.name, cell.label, cell.model, outcome)
                learned.append(learning)
                rows += marked
        notes = list(suite.notes)
        if self._scorer.judge and (criteria := plan.settings.judge_criteria):
            notes.append(f'{self._scorer.judge.model.name} judged every result by: "{criteria}"')
        unanswered = sum(
            row.verdict == "failed" and row.answer is None and row.usage.calls > 0 for row in rows
        )
        if (failed := self._budget.failed - unanswered) > 0:
            notes.append(
                f"{failed:,} of the calls to learn or to judge failed, which may have "
                "lowered a score. The same command retries them."
            )
        try:
            disputes = self._disputes()
        except ModelUnusable as error:  # the scores are paid for, and stand without these
            disputes = []
            notes.append(f"Likely mistakes in the data were not looked for. {error}")
        run = Run(
            name=suite.name,
            is_benchmark=suite.is_benchmark,
            by_task=suite.by_task,
            groups={task.name: task.group for task in suite.tasks},
            limit=plan.sample.limit,
            seed=plan.sample.seed,
            baseline=plan.baseline,
            notes=notes,
            cells=plan.cells,
            learned=learned,
            prompts=self._prompts,
            spent=self._budget.spent,
            disputes=disputes,
            contradicted=suite.contradicted,
        )
        return Saved(run, rows)

    def _disputes(self) -> list[Dispute]:
        task = self._plan.suite.tasks[0]
        return find_disputes(task.test, self._marked, task.examples, self._settings.embeddings)

    def _learn(self, at: int, task: Task) -> tuple[Prompt | None, Learned]:
        plan, cell = self._plan, self._plan.cells[at]
        if cell.saved:
            prompt = plan.saved[cell.method]
            file = self._keep(prompt, at, task)
            return prompt, Learned(cell=at, task=task.name, file=file, answer=prompt.answer)
        try:
            prompt = plan.learn(cell, task, self._settings)
            file = self._keep(prompt, at, task)
        except InductLearnError as error:
            if isinstance(error, BudgetSpent | ModelUnusable) or self._budget.cancelled:
                raise
            return None, Learned(cell=at, task=task.name, error=f"Learning failed. {error}")
        record = prompt.learned
        assert record is not None
        k = plan.learning_settings(cell, self._settings).k
        return prompt, Learned(
            cell=at,
            task=task.name,
            file=file,
            answer=prompt.answer,
            usage=record.usage,
            pass_rate=record.pass_rate,
            filled=None if record.pass_rate is None else len(record.passed) >= k,
        )

    def _keep(self, prompt: Prompt, at: int, task: Task) -> str:
        """Named after its content, so cells share a file and no run overwrites another's."""
        digest = hashlib.sha256(prompt.model_dump_json().encode()).hexdigest()[:8]
        method = self._plan.cells[at].method.removesuffix(".yaml")
        file = f"prompts/{_slug(task.name)}/{_slug(method)}-{digest}.yaml"
        if not (self._folder / file).exists():
            prompt.save(self._folder / file)
        self._prompts[file] = [
            (role, "\n".join(part if isinstance(part, str) else f"[{part.kind}]" for part in parts))
            for role, parts in prompt.messages()
        ]
        return file

    def _mark(self, at: int, task: Task, prompt: Prompt | None, error: str | None) -> list[Row]:
        cell, items = self._plan.cells[at], task.test
        if prompt is None:
            marks = [Mark(Prediction(None, "", "failed", error), "failed", 0)] * len(items)
            for mark in marks:
                self._on_answer(mark)
        else:
            items, caller = conform(items, prompt.answer), self._callers[cell.model]
            exchange = Exchange(prompt, self._settings.embeddings, model=caller.model.name)
            [marks] = self._scorer.score([(exchange, items)], caller, "inference")
            if not self._plan.suite.is_benchmark:
                self._marked.append((prompt, marks))
        return [
            Row(
                cell=at,
                method=cell.method,
                model=cell.model,
                task=task.name,
                item=number,
                origin=item.origin,
                input=item.input,
                expected=[item.output or "", *item.also_accepted],
                answer=one.answer,
                reasoning=one.reasoning,
                verdict=verdict,
                error=one.error or ("the judge's call failed" if verdict == "failed" else None),
                usage=one.usage,
                confidence=one.confidence,
                needs_review=one.needs_review,
            )
            for number, (item, (one, verdict, _)) in enumerate(zip(items, marks, strict=True), 1)
        ]


def _slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:60] or "task"
