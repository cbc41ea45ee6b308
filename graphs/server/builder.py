"""A served graph is the method's own graph, with stored prompts and the guard."""

from functools import cache
from typing import Any, cast

from langgraph.graph import START

from induct_learn.graphs.builder import Builder, Graph, Router, lay_out
from induct_learn.graphs.methods import find_method
from induct_learn.graphs.server.guard import (
    AsyncNode,
    asked_for,
    check,
    guard_calls,
    guard_node,
    guard_router,
)
from induct_learn.graphs.server.policy import Context, operator_policy
from induct_learn.nodes.node import Node, as_runnable
from induct_learn.nodes.prompt_store import (
    ServedInput,
    ServedOutput,
    ServedState,
    load_prompt,
    save_prompt,
)


@cache  # a server runs `served.py` once for each graph that it lists
def served_graph(method: str) -> Graph:
    operator_policy()  # a mistyped limit stops the server now, not the first run
    name, row = find_method(method)
    graph = _ServedBuilder(
        ServedState, Context, input_schema=ServedInput, output_schema=ServedOutput
    )
    return lay_out(graph, name, row).compile(name=name.replace("-", "_"))


class _ServedBuilder(Builder):
    def add_step(self, name: str, node: Node) -> None:
        self._add_guarded(name, _as_async(name, node))

    def add_router(self, source: str, router: Router, paths: dict[Any, str]) -> None:
        super().add_router(source, guard_router(router), paths)

    def add_start(self, read: Node) -> None:
        read_input = _as_async("read_input", read)

        # One node for both, because the input lasts only one step.
        async def load_and_read(state: ServedState) -> ServedState:
            update = await load_prompt(state)
            update["began_with"] = asked_for()
            await check(update)
            update |= await read_input(state | update)
            if not update["plan"]:  # nothing new to learn, though perhaps a new name
                update |= await save_prompt(state | update)
            return update

        self._add_guarded("read_input", load_and_read, begins_run=True)
        self.add_edge(START, "read_input")

    def add_finish(self) -> str:
        self._add_guarded("save_prompt", save_prompt)
        self.add_edge(super().add_finish(), "save_prompt")
        return "save_prompt"

    def _add_guarded(self, name: str, run: AsyncNode, *, begins_run: bool = False) -> None:
        self.add_node(name, cast(Any, guard_node(run, begins_run=begins_run)))


def _as_async(name: str, node: Node) -> AsyncNode:
    return cast(AsyncNode, as_runnable(guard_calls(node), name).ainvoke)
