"""Turning a step into a graph node that runs under both `invoke` and `ainvoke`."""

import inspect
import itertools
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import asdict
from typing import Any

from langgraph.config import get_config
from langgraph.runtime import get_runtime

from induct_learn.core.models.model import Reply
from induct_learn.core.models.steps import Step, adrive, drive
from induct_learn.core.settings import OWN_SETTINGS, Settings
from induct_learn.core.usage import Usage
from induct_learn.nodes.inline import Inline
from induct_learn.nodes.state import State

# A node takes the state and the settings and returns the keys it changed. One that needs a
# model is a step: it yields its calls on the way.
Node = Callable[[State, Settings], State | Step[State]]

# Set by a served graph, where the run's context is only what the caller asked for.
granted_settings: ContextVar[Settings | None] = ContextVar("granted_settings", default=None)


def current_settings() -> Settings:
    own = get_config()["configurable"].get(OWN_SETTINGS)  # put there by `with_settings`
    context = own if isinstance(own, Settings) else get_runtime().context
    return granted_settings.get() or Settings.from_context(context)


def as_runnable(node: Node, name: str) -> Inline[State, State]:
    def plain(state: State) -> State:
        update = node(state, current_settings())
        assert isinstance(update, dict)
        return update

    def run(state: State) -> State:
        visit = _Visit(node, name, state)
        return drive(visit.step, visit.budget, visit.observe) | visit.totals()

    async def arun(state: State) -> State:
        visit = _Visit(node, name, state)
        return await adrive(visit.step, visit.budget, visit.observe) | visit.totals()

    if inspect.isgeneratorfunction(node):
        return Inline(run, arun, name)
    return Inline(plain, name=name)


class _Visit:
    """One run of a node: it streams progress and adds up what the node's calls used."""

    def __init__(self, node: Node, name: str, state: State) -> None:
        settings = current_settings()
        step = node(state, settings)
        assert not isinstance(step, dict)
        self.step = step
        self._before = Usage(**state["usage"])
        self.budget = settings.open_budget(self._before)
        self._name = name
        self._used: list[Usage] = []
        self._done = itertools.count(1)
        self._listeners = [get_runtime().stream_writer, settings.on_progress]
        self._write({"step": name, "done": 0, "total": None})

    def observe(self, reply: Reply, together: int) -> None:
        self._used.append(reply.usage)
        done = next(self._done)
        self._write({"step": self._name, "done": done, "total": max(done, together)})

    def _write(self, event: dict[str, Any]) -> None:
        for listener in filter(None, self._listeners):
            listener(event)

    def totals(self) -> State:
        return {"usage": asdict(sum(self._used, self._before))}
