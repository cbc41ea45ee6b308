"""The guard round every node of a served graph.

A check at the entrance would not do: a caller can edit a thread's state, and start a run at any
node with `Command(goto=...)`.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

from langgraph.config import get_config
from langgraph.runtime import Runtime

from induct_learn.core.calls.threads import in_own_thread
from induct_learn.core.errors import InductLearnError
from induct_learn.core.settings import Settings
from induct_learn.core.usage import Budget, Usage
from induct_learn.graphs.builder import Step, run_step
from induct_learn.graphs.server.policy import (
    FROM_CALLERS,
    check_request,
    check_state,
    operator_policy,
)

RUNS_REMEMBERED = 10_000


def guarded(step: Step) -> Callable[..., Awaitable[Any]]:
    """Make a node that sees only the settings that the policy grants, and measures each request."""

    # With no type on its state, LangGraph hands it that of whichever graph it is in.
    async def run(state: Any, runtime: Runtime[Any]) -> Any:
        def checked(step: Step) -> Any:
            check_state(state, policy)
            return run_step(step, state, runtime.override(context=settings))

        with for_the_caller():
            policy = operator_policy()
            asked = Settings.of(**(state.get("began_with", {}) | asked_for(runtime)))
            granted = policy.grant(asked)
            budget = _budget_of_run(granted, state.get("usage", {}))
            settings = granted.but(
                budget=budget,
                on_request=partial(check_request, policy=policy),
                longest_instruction=policy.max_characters,
            )
            return await in_own_thread(partial(checked, step), budget)

    return run


def asked_for(runtime: Runtime[Any]) -> dict[str, Any]:
    """Give the settings that this run's context sets."""
    settings = Settings.from_context(runtime.context)
    return settings.model_dump(include=FROM_CALLERS, exclude_unset=True)


@contextmanager
def for_the_caller() -> Iterator[None]:
    try:
        yield
    except InductLearnError as error:
        # LangGraph's server hides the message of all but built-in errors. Its MCP endpoint and
        # Aegra's streams pass on only the name of the class, so that has to say it too.
        raise type(f"InductLearnError({str(error)!r})", (ValueError,), {})(str(error)) from error


def _budget_of_run(granted: Settings, spent: dict[str, Any]) -> Budget:
    """Give the run's one budget, which is kept outside the state where a caller could reset it."""
    budgets = _budgets_of(get_config()["configurable"]["run_id"])
    if not budgets:
        # What was spent before a review still counts.
        before = Usage(calls=max(0, spent.get("calls", 0)), cost=max(0, spent.get("cost", 0)))
        budgets.append(granted.open_budget(before))
    return budgets[0]


@lru_cache(maxsize=RUNS_REMEMBERED)
def _budgets_of(run_id: str) -> list[Budget]:
    return []
