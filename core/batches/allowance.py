"""What may still be submitted. A job cannot be stopped at a limit, so its worst case must fit."""

from collections.abc import Iterable
from dataclasses import replace

from induct_learn.core.batches.ledger import BatchJob
from induct_learn.core.errors import BudgetSpent
from induct_learn.core.models.model import Model
from induct_learn.core.request import Request
from induct_learn.core.usage import Budget, Usage, describe_cost

SHARE_OF_PRICE = 0.5


def discounted(usage: Usage) -> Usage:
    return replace(usage, cost=usage.cost * SHARE_OF_PRICE)


class Allowance:
    def __init__(self, model: Model, budget: Budget, out: Iterable[BatchJob]) -> None:
        self._model, self._budget = model, budget
        self.refusal: BudgetSpent | None = None
        self._calls, self._cost = 0, 0.0
        for job in out:
            worst = model.estimate(job.rows, job.input_tokens // job.rows + 1, job.max_tokens)
            self._calls += job.rows
            self._cost += discounted(worst).cost

    def admits(self, request: Request) -> bool:
        budget = self._budget
        self._calls += 1
        self._cost += self._model.cost_range(request.messages, budget)[1] * SHARE_OF_PRICE
        if self._calls > budget.calls_left:
            self.refusal = BudgetSpent(
                f"Stopped at the limit of {budget.max_calls} calls. Raise `max_calls=` to go on."
            )
        elif budget.max_cost is not None and budget.spent.cost + self._cost > budget.max_cost:
            self.refusal = BudgetSpent(
                f"Stopped at {describe_cost(budget.spent.cost)}: another row could pass the limit "
                f"of {describe_cost(budget.max_cost)}, if replies took all of their "
                f"{self._model.max_tokens:,} tokens. Raise `max_cost=`, or lower `max_tokens=`."
            )
        return self.refusal is None
