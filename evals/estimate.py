"""What an evaluation has still to pay for, with nothing sent or written."""

from contextlib import ExitStack, closing
from pathlib import Path

from langsmith import tracing_context

from induct_learn.core.errors import InductLearnError
from induct_learn.core.message import estimate_tokens, user
from induct_learn.core.models.model import Model, Reply
from induct_learn.core.models.steps import Call
from induct_learn.core.runs.journal import Journal
from induct_learn.core.runs.keys import keys_for
from induct_learn.core.usage import NO_USAGE, Usage
from induct_learn.evals.grid import Cell
from induct_learn.evals.learning import Learner
from induct_learn.evals.plan import Plan
from induct_learn.evals.saved import JOURNAL
from induct_learn.evals.task import Task
from induct_learn.graphs.estimate import INSTRUCTION_TOKENS, estimate_learning
from induct_learn.prompts.prompt import TYPICAL_REASONING_TOKENS, Prompt


class _NotKept(Exception):
    pass


def estimate_plan(plan: Plan, folder: Path) -> Usage:
    with ExitStack() as stack, tracing_context(enabled=False):
        path = folder / JOURNAL
        journal = stack.enter_context(closing(Journal(path, True))) if path.exists() else None
        estimator = _Estimator(plan, journal)
        return sum(map(estimator.task, plan.suite.tasks), NO_USAGE)


class _Estimator:
    def __init__(self, plan: Plan, journal: Journal | None) -> None:
        self._plan, self._journal = plan, journal
        self._learner = Learner(self._recall)
        self._counted: set[bytes] = set()

    def task(self, task: Task) -> Usage:
        plan, answering = self._plan, NO_USAGE
        learning: dict[Cell, Usage] = {}
        for cell in plan.cells:
            model = Model(plan.models[cell.model], plan.settings)
            if cell.saved:
                answering += self._answers(plan.saved[cell.method], task, model)
                continue
            examples, settings = plan.examples(cell, task), plan.learning_settings(cell)
            try:
                prompt = self._learner.learn(cell, task, examples, settings)
            except _NotKept:
                own = cell.instruction(task)
                usual = estimate_learning(examples, settings, cell.method, cell.demonstrations, own)
                before = learning.get(_shared(cell), NO_USAGE)
                learning[_shared(cell)] = max(before, usual.usual, key=lambda one: one.calls)
                answering += _guess_answers(cell, task, settings.k, model)
            except InductLearnError:
                continue  # it failed on replies that are kept, and would again
            else:
                answering += self._answers(prompt, task, model)
        return sum(learning.values(), answering)

    def _kept(self, key: bytes) -> Reply | None:
        reply = self._journal.get(key) if self._journal else None
        return None if reply is None or reply.failed else reply

    def _recall(self, calls: list[Call]) -> list[Reply]:
        keys = [keys_for(call.model)(call.messages) for call in calls]
        found = list(filter(None, map(self._kept, keys)))
        if len(found) < len(calls):
            raise _NotKept
        return found

    def _answers(self, prompt: Prompt, task: Task, model: Model) -> Usage:
        key_of, usage = keys_for(model), NO_USAGE
        for item in task.test:
            key = key_of(prompt.request(item))
            if key not in self._counted and not self._kept(key):
                self._counted.add(key)
                usage += prompt.estimate(item, model)
        return usage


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
    each = estimate_tokens([user(one.audio, one.input) for one in task.test]) // len(task.test)
    shown = {"none": 0, "plain": k * each, "learned": k * (each + TYPICAL_REASONING_TOKENS)}
    size = INSTRUCTION_TOKENS + shown[cell.recipe(task).demonstrations] + each
    return model.estimate(len(task.test), size, TYPICAL_REASONING_TOKENS)
