"""The guard round every node and router of a served graph.

A check at the entrance would not do: a caller can edit a thread's state, and start a run at any
node with `Command(goto=...)`.
"""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, wraps
from typing import Any, cast

from langgraph.config import get_config
from langgraph.runtime import get_runtime

from induct_learn.core.errors import InductLearnError
from induct_learn.core.models.steps import Step
from induct_learn.core.settings import Settings
from induct_learn.core.usage import NO_USAGE, Budget, Usage
from induct_learn.graphs.builder import Router
from induct_learn.graphs.server.policy import FROM_CALLERS, operator_policy
from induct_learn.graphs.server.sizes import check_request, check_state
from induct_learn.nodes.node import Node, granted_settings
from induct_learn.nodes.prompt_store import ServedState
from induct_learn.nodes.state import State

RUNS_REMEMBERED = 10_000

AsyncNode = Callable[[ServedState], Awaitable[ServedState]]


def guard_node(run: AsyncNode, *, begins_run: bool = False) -> AsyncNode:
    async def guarded(state: ServedState) -> ServedState:
        with _under_policy({} if begins_run else state.get("began_with", {})):
            await check(state)
            return await run(state)

    return guarded


async def check(state: ServedState) -> None:
    await asyncio.to_thread(check_state, state, operator_policy())


def guard_router(router: Router) -> Router:
    def guarded(state: State) -> str:
        with _under_policy(cast(ServedState, state).get("began_with", {})):
            return router(state)

    return guarded


def guard_calls(node: Callable[..., Any]) -> Node:
    """Checks what a node is about to send, wherever in the state it came from."""
    if not inspect.isgeneratorfunction(node):
        return node

    @wraps(node)
    def checked(state: State, settings: Settings) -> Step[State]:
        step, replies = node(state, settings), None
        try:
            while True:
                calls = step.send(replies)
                for call in calls:
                    check_request(call.messages, operator_policy())
                replies = yield calls
        except StopIteration as finished:
            update: State = finished.value
            return update

    return checked


def asked_for() -> dict[str, Any]:
    """What this run's context sets."""
    settings = Settings.from_context(get_runtime().context)
    return settings.model_dump(include=FROM_CALLERS, exclude_unset=True)


@contextmanager
def _under_policy(earlier: dict[str, Any]) -> Iterator[None]:
    try:
        granted = operator_policy().grant(Settings.of(**(earlier | asked_for())))
        token = granted_settings.set(_RunSettings(**dict(granted)))
        try:
            yield
        finally:
            granted_settings.reset(token)
    except InductLearnError as error:
        raise _for_the_caller(error) from error


def _for_the_caller(error: InductLearnError) -> ValueError:
    # LangGraph's server hides the message of all but built-in errors. Its MCP endpoint and
    # Aegra's streams pass on only the name of the class, so that has to say it too.
    kind: type[ValueError] = type(f"InductLearnError({str(error)!r})", (ValueError,), {})
    return kind(str(error))


class _RunSettings(Settings):
    def open_budget(self, spent: Usage = NO_USAGE) -> Budget:
        """One budget for the whole run, kept outside the state where a caller could reset it."""
        budgets = _budgets_of(get_config()["configurable"]["run_id"])
        if not budgets:
            # What was spent before a review still counts.
            before = Usage(calls=max(0, spent.calls), cost=max(0, spent.cost))
            budgets.append(Budget(self.max_calls, self.max_cost, before))
        return budgets[0]


@lru_cache(maxsize=RUNS_REMEMBERED)
def _budgets_of(run_id: str) -> list[Budget]:
    return []
