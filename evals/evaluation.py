"""`evaluate` and `aevaluate`: compare methods and models on items that learning never saw."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, Literal, Unpack, cast

from induct_learn.core.calls.threads import in_own_thread
from induct_learn.core.errors import InductLearnError, require
from induct_learn.core.files.examples import Examples
from induct_learn.core.methods import Demonstrations
from induct_learn.core.settings import AnswerOptions, CallOptions, Settings
from induct_learn.core.usage import Budget
from induct_learn.evals.experiment import check_access, upload
from induct_learn.evals.gates import Floors, Gates
from induct_learn.evals.grid import Grid
from induct_learn.evals.plan import DataOptions, PathName, Plan, make_plan
from induct_learn.evals.report import Report, write_report
from induct_learn.evals.runner import OnAnswer, run_plan
from induct_learn.evals.task import Sample

DEFAULT_FOLDER = "eval-report"
_LISTS = ("methods", "models", "answer_models", "demonstrations", "n", "k", "prompts")
# `learn` takes one of each under these names, and they mean the same here.
_ONE_OF = {"method": "methods", "model": "models", "answer_model": "answer_models"}


class EvalOptions(CallOptions, AnswerOptions, DataOptions, total=False):
    method: str
    methods: Sequence[str]
    models: Sequence[Any]
    answer_model: Any
    answer_models: Sequence[Any]
    demonstrations: Demonstrations | Sequence[Demonstrations]
    n: int | Sequence[int]
    k: int | Sequence[int]
    draws: int
    orders: int
    meta_prompts: Mapping[str, str]
    tasks: Sequence[str] | int
    limit: int | None
    seed: int
    bank: Literal["auto", "yes", "no"] | None
    budget: Budget | None


def evaluate(
    examples: Examples,
    task: str = "",
    *,
    output: PathName = DEFAULT_FOLDER,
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
    return _checked(plan, Path(output), plan.settings.open_budget(), langsmith, gates)


async def aevaluate(
    examples: Examples,
    task: str = "",
    *,
    output: PathName = DEFAULT_FOLDER,
    langsmith: bool = False,
    fail_under: Floors = None,
    fail_if_worse: bool = False,
    margin: float | None = None,
    **options: Unpack[EvalOptions],
) -> Report:
    """The async twin of `evaluate`. It works on a thread, as it reads and writes many files."""
    plan = await asyncio.to_thread(plan_evaluation, examples, task, **options)
    budget = plan.settings.open_budget()
    work = partial(
        _checked, plan, Path(output), budget, langsmith, Gates(fail_under, fail_if_worse, margin)
    )
    return await in_own_thread(work, budget)


def plan_evaluation(examples: Examples, task: str = "", **options: Unpack[EvalOptions]) -> Plan:
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if unknown := sorted(given.keys() - EvalOptions.__optional_keys__):
        raise InductLearnError(
            f"There is no option {unknown[0]!r}. "
            f"There are: {', '.join(sorted(EvalOptions.__optional_keys__))}."
        )
    for name in _LISTS:
        given[name] = _as_list(given.get(name, ()))
    for one, several in _ONE_OF.items():
        given[several] += _as_list(given.pop(one, ()))
    if isinstance(tasks := given.get("tasks"), str):
        given["tasks"] = [tasks]

    def take(names: Iterable[str]) -> dict[str, Any]:
        return {name: given.pop(name) for name in names if name in given}

    grid = Grid(**take(field.name for field in fields(Grid)))
    sample = Sample(**take(field.name for field in fields(Sample)))
    data = cast(DataOptions, take(DataOptions.__optional_keys__))
    return make_plan(examples, task.strip(), grid, sample, Settings.of(**given), data)


def carry_out(
    plan: Plan,
    folder: Path,
    budget: Budget,
    *,
    langsmith: bool = False,
    on_answer: OnAnswer | None = None,
) -> Report:
    if plan.suite.is_benchmark:
        require("eval", "A benchmark's report", "scipy", "matplotlib")
    if langsmith:
        check_access()
    saved = run_plan(plan, folder.expanduser(), budget, on_answer)
    report = write_report(saved, folder.expanduser())
    if langsmith:
        upload(report, saved)
    return report


def _checked(plan: Plan, folder: Path, budget: Budget, langsmith: bool, gates: Gates) -> Report:
    gates.check_plan(plan)
    report = carry_out(plan, folder, budget, langsmith=langsmith)
    if gates != Gates():
        report.require(gates)
    return report


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | range) else [value]
