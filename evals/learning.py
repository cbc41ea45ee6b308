"""Learning with every call kept in the journal.

So a stopped run goes on from the very call, and cells share whatever they have in common: one
induction serves each kind of demonstration, each k and each answerer.
"""

import inspect
from collections.abc import Callable
from dataclasses import asdict
from itertools import groupby
from typing import TypeVar, cast

from induct_learn.core.example import Example
from induct_learn.core.message import Message
from induct_learn.core.models.model import Model, Reply
from induct_learn.core.models.steps import Step
from induct_learn.core.settings import Settings
from induct_learn.core.usage import NO_USAGE, Usage
from induct_learn.evals.grid import Cell
from induct_learn.evals.task import Task
from induct_learn.graphs.builder import Builder, Graph, lay_out
from induct_learn.graphs.learning import graph_input
from induct_learn.graphs.methods import find_method
from induct_learn.nodes.node import Node
from induct_learn.nodes.state import Input, Output, State
from induct_learn.prompts.prompt import Prompt

T = TypeVar("T")
Send = Callable[[list[list[Message]], Model], list[Reply]]


def drive_with(step: Step[T], send: Send) -> tuple[T, Usage]:
    """The step's result, and what its calls used when they were paid for."""
    usage = NO_USAGE
    try:
        calls = next(step)
        while True:
            replies = []
            for model, together in groupby(calls, lambda call: call.model):
                replies += send([call.messages for call in together], model)
            usage = sum((reply.usage for reply in replies), usage)
            calls = step.send(replies)
    except StopIteration as finished:
        return finished.value, usage


class Learner:
    """Runs the methods' own graphs. They are told of no limit, so `auto` never cuts corners."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._graphs: dict[object, Graph] = {}

    def learn(self, cell: Cell, task: Task, examples: list[Example], settings: Settings) -> Prompt:
        key = cell.method, cell.demonstrations
        if key not in self._graphs:
            name, row = find_method(*key)
            self._graphs[key] = lay_out(_Builder(self._send), name, row).compile(name=name)
        given = graph_input(examples, task.phrase, cell.instruction(task))
        return Prompt.from_dict(self._graphs[key].invoke(given, context=settings)["prompt"])


class _Builder(Builder):
    def __init__(self, send: Send) -> None:
        super().__init__(State, Settings, input_schema=Input, output_schema=Output)
        self._send = send

    def add_step(self, name: str, node: Node) -> None:
        def driven(state: State, settings: Settings) -> State:
            step = cast(Step[State], node(state, settings))
            update: State
            update, usage = drive_with(step, self._send)
            update["usage"] = asdict(Usage(**state["usage"]) + usage)
            return update

        super().add_step(name, driven if inspect.isgeneratorfunction(node) else node)
