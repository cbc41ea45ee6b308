"""What an evaluation has still to pay for, with nothing sent or written."""

from pathlib import Path

from langsmith import tracing_context

from induct_learn.answering.exchange import TYPICAL_REASONING_TOKENS, Exchange
from induct_learn.core.calls.caller import Caller
from induct_learn.core.errors import BudgetSpent, InductLearnError, ModelUnusable
from induct_learn.core.message import estimate_tokens, user
from induct_learn.core.models.model import Model
from induct_learn.core.settings import Settings
from induct_learn.core.usage import NO_USAGE, Budget, Usage
from induct_learn.evals.grid import Cell
from induct_learn.evals.plan import Plan
from induct_learn.evals.saved import JOURNAL
from induct_learn.evals.task import Task
from induct_learn.graphs.estimate import INSTRUCTION_TOKENS, estimate_learning


def estimate_plan(plan: Plan, folder: Path) -> Usage:
    """Learning is replayed from the journal, under a budget that allows no call."""
    nothing, journal = Budget(max_calls=0), folder / JOURNAL
    nothing.strict = True
    settings = plan.settings.but(budget=nothing, journal=journal if journal.exists() else None)
    with tracing_context(enabled=False):
        return sum((_estimate_task(plan, task, settings) for task in plan.suite.tasks), NO_USAGE)


def _estimate_task(plan: Plan, task: Task, settings: Settings) -> Usage:
    callers = {name: Caller(choice, settings) for name, choice in plan.models.items()}
    answering = NO_USAGE
    learning: dict[Cell, Usage] = {}
    for cell in plan.cells:
        caller = callers[cell.model]
        try:
            prompt = plan.saved[cell.method] if cell.saved else plan.learn(cell, task, settings)
        except BudgetSpent:
            own, examples = plan.learning_settings(cell, settings), plan.examples(cell, task)
            how = cell.method, cell.demonstrations, cell.instruction(task)
            usual, before = (
                estimate_learning(examples, own, *how).usual,
                learning.get(_shared(cell)),
            )
            learning[_shared(cell)] = max(before or usual, usual, key=lambda one: one.calls)
            answering += _guess_answers(cell, task, own.k, caller.model)
        except ModelUnusable:
            raise
        except InductLearnError:
            continue  # it failed on replies that are kept, and would again
        else:
            exchange = Exchange(prompt, settings.embeddings, model=caller.model.name)
            for request in caller.unpaid(exchange.requests(task.test)):
                answering += exchange.estimate(request, caller.model)
    return sum(learning.values(), answering)


def _shared(cell: Cell) -> Cell:
    """The same for cells of which the dearest pays for the others' learning."""
    if cell.method == "auto":
        return cell
    method = "induct" if cell.method == "induct-learn" else cell.method
    return cell.model_copy(
        update={"method": method, "model": "", "demonstrations": None, "k": None}
    )


def _guess_answers(cell: Cell, task: Task, k: int, model: Model) -> Usage:
    """For a prompt that is not learned yet."""
    each = estimate_tokens([user(*one.media, one.input) for one in task.test]) // len(task.test)
    shown = {"none": 0, "plain": k * each, "learned": k * (each + TYPICAL_REASONING_TOKENS)}
    size = INSTRUCTION_TOKENS + shown[cell.recipe(task).demonstrations] + each
    return model.estimate(len(task.test), size, TYPICAL_REASONING_TOKENS)
