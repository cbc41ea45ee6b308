"""Learning with every call kept in the journal.

So a stopped run goes on from the very call, and cells share whatever they have in common: one
induction serves each kind of demonstration, each k and each answerer.
"""

import inspect
from dataclasses import asdict
from typing import cast

from induct_learn.core.example import Example
from induct_learn.core.models.model import Reply
from induct_learn.core.models.steps import Call, Send, Step, drive_with
from induct_learn.core.settings import Settings
from induct_learn.core.usage import Usage
from induct_learn.evals.grid import Cell
from induct_learn.evals.task import Task
from induct_learn.graphs.builder import Builder, Graph, lay_out
from induct_learn.graphs.learning import graph_input
from induct_learn.graphs.methods import find_method
from induct_learn.nodes.node import Node
from induct_learn.nodes.state import Input, Output, State
from induct_learn.prompts.prompt import Prompt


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
            used: list[Usage] = []  # when the replies were paid for, which may be in another run

            def send(calls: list[Call]) -> list[Reply]:
                replies = self._send(calls)
                used.extend(reply.usage for reply in replies)
                return replies

            update: State = drive_with(cast(Step[State], node(state, settings)), send)
            update["usage"] = asdict(sum(used, Usage(**state["usage"])))
            return update

        super().add_step(name, driven if inspect.isgeneratorfunction(node) else node)
