"""An evaluation's plan: the data read and every choice checked, before any call is paid for."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict

from induct_learn.answering.ask import answerer
from induct_learn.answering.exchange import Exchange
from induct_learn.answering.prompt import Prompt
from induct_learn.answering.scorer import criteria_of, judge_of
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.files.columns import Columns
from induct_learn.core.files.examples import Examples, ExampleSet, read_example_set, read_examples
from induct_learn.core.settings import Settings
from induct_learn.evals.benchmarks import BENCHMARKS, load_benchmark
from induct_learn.evals.grid import Cell, Grid
from induct_learn.evals.own_file import own_suite
from induct_learn.evals.task import Sample, Suite, Task
from induct_learn.graphs.learning import run_method
from induct_learn.nodes.read_input import typed_examples

OWN_FILE_METHODS = ("zero-shot", "few-shot", "auto")
USUAL_BASELINE = "few-shot"

PathName = str | os.PathLike[str]


class DataOptions(TypedDict, total=False):
    test: Examples | None
    instruction: str
    columns: Columns | None
    prompts: Sequence[PathName]
    data: PathName | None
    baseline: str | None


@dataclass(frozen=True)
class Plan:
    suite: Suite
    grid: Grid
    cells: list[Cell]
    saved: dict[str, Prompt]
    baseline: str
    sample: Sample
    settings: Settings
    models: dict[str, Any]

    @property
    def items(self) -> int:
        return sum(len(task.test) for task in self.suite.tasks)

    def examples(self, cell: Cell, task: Task) -> list[Example]:
        if self.suite.is_benchmark or self.grid.varies_examples:
            return cell.examples(task, self.sample.seed)
        return task.examples  # as `learn` would get them

    def learn(self, cell: Cell, task: Task, settings: Settings) -> Prompt:
        """With the method's own graph. `settings` bring the journal, so cells share calls."""
        given = ExampleSet(self.examples(cell, task), task.input_columns)
        settings = self.learning_settings(cell, settings)
        if task.answer:
            settings = settings.but(answer=task.answer, labels=None)
        own = cell.instruction(task)
        return run_method(given, task.phrase, cell.method, cell.demonstrations, own, settings)

    def learning_settings(self, cell: Cell, settings: Settings) -> Settings:
        chosen = {
            "model": self.models[cell.inducer or cell.model],
            # Only `auto` asks the answerer anything, so other prompts serve every answerer.
            "answer_model": self.models[cell.model] if cell.method == "auto" else None,
            "n": cell.n,
            "k": self.settings.k if cell.k is None else cell.k,
            "meta_prompt": self.grid.meta_prompts.get(cell.meta_prompt or ""),
        }
        return settings.but(**chosen)


def make_plan(
    source: Examples, task: str, grid: Grid, sample: Sample, settings: Settings, given: DataOptions
) -> Plan:
    name = source if isinstance(source, str) and source in BENCHMARKS else None
    saved = _saved_prompts(given.get("prompts") or ())
    if not (grid.methods or saved):
        usual = BENCHMARKS[name].methods if name else OWN_FILE_METHODS
        grid = replace(grid, methods=(*usual, *(["human"] if given.get("instruction") else [])))
    for setting in ("n", "k"):
        for value in getattr(grid, setting):
            Settings.of(**{setting: value})
    if not (grid.models or grid.answer_models):
        for prompt in saved.values():
            answerer(prompt, settings)
    cells = grid.cells(list(saved), settings)
    settings = _with_one_judge(settings, grid, saved)

    if name:
        own = {"task": task} | {o: given.get(o) for o in ("test", "instruction", "prompts")}
        _refuse(own, f"is for your own file, not for {name}")
        shown = grid.k if any(cell.k for cell in cells) else ()
        most = max([0, *grid.n, *shown])
        suite = load_benchmark(name, given.get("data"), sample, most)
    else:
        _refuse({"data": given.get("data"), "tasks": sample.tasks}, "is only for a benchmark")
        if given.get("instruction") and all(cell.method != "human" for cell in cells):
            raise InductLearnError("Only the method `human` uses `instruction=`. Add it.")
        if not task and grid.methods:
            raise InductLearnError('Give the task in a short phrase (`task="ticket routing"`).')
        phrase = task or next(iter(saved.values())).task
        own_task = _own_task(source, phrase, given, saved.values())
        if grid.methods:  # all the examples say what an answer is, however few a method gets
            answer, examples = typed_examples(own_task.examples, settings)
            own_task = replace(own_task, answer=answer, examples=examples)
        suite = own_suite(own_task, cells, saved, sample)

    baseline = _baseline(given.get("baseline"), cells)
    plan = Plan(suite, grid, cells, saved, baseline, sample, settings, grid.choices(settings))
    _check(plan)
    return plan


def _with_one_judge(settings: Settings, grid: Grid, saved: dict[str, Prompt]) -> Settings:
    """Every result meets the same criteria and the same judge, by default the first model."""
    if not (criteria := criteria_of(settings, saved)):
        return settings
    first = next(iter((*grid.models, *grid.answer_models)), None)
    return settings.but(judge_criteria=criteria, judge=judge_of(settings.but(model=first)))


def _own_task(source: Examples, phrase: str, given: DataOptions, saved: Collection[Prompt]) -> Task:
    columns, test = given.get("columns") or Columns(), given.get("test")
    remembered = {prompt.input_columns for prompt in saved if prompt.input_columns}
    if any(len(names) > 1 for names in remembered) and len(remembered) > 1 and not columns.input:
        raise InductLearnError(
            "The prompts were learned on different input columns. Name those to send to them all "
            "with `Columns(input=)`, or evaluate them one by one."
        )
    output = next((prompt.output_column for prompt in saved if prompt.output_column), None)
    columns = replace(columns, remembered=min(remembered, default=()), remembered_output=output)
    read = read_example_set(source, columns)
    examples, names, items = read.examples, read.input_columns, []
    if test is not None:
        # Examples may be questions alone, but a test set needs its answers.
        columns = replace(columns, output=columns.output or None, remembered=names)
        items = read_examples(test, columns, as_test_set=True)
    return Task(
        phrase, phrase, phrase, examples, items, given.get("instruction") or "", None, names
    )


def _saved_prompts(paths: Sequence[PathName]) -> dict[str, Prompt]:
    distinct = len({Path(path).name for path in paths}) == len(paths)
    return {Path(path).name if distinct else str(path): Prompt.load(path) for path in paths}


def _baseline(named: str | None, cells: list[Cell]) -> str:
    methods = list(dict.fromkeys(cell.method for cell in cells))
    if named is None:
        return USUAL_BASELINE if USUAL_BASELINE in methods else methods[0]
    for name in (named, named.replace("_", "-"), Path(named).name):
        if name in methods:
            return name
    raise InductLearnError(f"`baseline=` should be one of those compared: {', '.join(methods)}.")


def _check(plan: Plan) -> None:
    for task in plan.suite.tasks:
        for cell in plan.cells:
            if not cell.saved:
                cell.recipe(task)
        for exchange in map(Exchange, plan.saved.values()):
            for item in task.test:
                exchange.check(item)
    fewest = min(len(task.examples) for task in plan.suite.tasks)
    if max(plan.grid.n, default=0) > fewest:
        plan.suite.notes.append(f"N is at most {fewest} where a task has no more examples.")


def _refuse(options: dict[str, Any], reason: str) -> None:
    for name, value in options.items():
        if value:
            raise InductLearnError(f"`{name}=` {reason}. Leave it out.")
