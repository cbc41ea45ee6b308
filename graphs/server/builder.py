"""A served graph is the method's own graph, with stored prompts and the guard."""

from functools import cache
from typing import Any, cast

from induct_learn.core.settings import Settings
from induct_learn.graphs.builder import Builder, Graph, Router, lay_out
from induct_learn.graphs.methods import find_method
from induct_learn.graphs.server.guard import asked_for, guard_node, guard_router
from induct_learn.graphs.server.policy import operator_policy
from induct_learn.graphs.server.sizes import check_state
from induct_learn.nodes.node import Node
from induct_learn.nodes.prompt_store import (
    ServedInput,
    ServedOutput,
    ServedState,
    load_prompt,
    save_prompt,
)
from induct_learn.nodes.state import State


@cache  # a server runs `served.py` once for each graph that it lists
def served_graph(method: str) -> Graph:
    operator_policy()  # a mistyped limit stops the server now, not the first run
    name, row = find_method(method)
    graph = _ServedBuilder(
        ServedState, Settings, input_schema=ServedInput, output_schema=ServedOutput
    )
    return lay_out(graph, name, row).compile(name=name.replace("-", "_"))


class _ServedBuilder(Builder):
    def add_step(self, name: str, node: Node) -> None:
        self.add_node(name, cast(Any, guard_node(name, node)))

    def add_router(self, source: str, router: Router, paths: dict[Any, str]) -> None:
        self.add_conditional_edges(source, guard_router(router), paths)

    def add_start(self, read: Node) -> None:
        # One node for both, because the input lasts only one step.
        def load_and_read(given: State, settings: Settings) -> State:
            state = cast(ServedState, given)
            update = load_prompt(state) | {"began_with": asked_for()}
            check_state(update, operator_policy())
            update |= cast(ServedState, read(state | update, settings))
            if not update["plan"]:  # nothing new to learn, though perhaps a new name
                update |= save_prompt(state | update)
            return update

        super().add_start(load_and_read)

    def add_finish(self) -> str:
        self.add_step("save_prompt", lambda state, _: save_prompt(cast(ServedState, state)))
        self.add_edge(super().add_finish(), "save_prompt")
        return "save_prompt"
