"""A served graph is the method's own graph, with stored prompts and the guard."""

from functools import cache
from typing import Any

from langgraph.graph import StateGraph
from langgraph.runtime import Runtime

from induct_learn.core.methods import Method
from induct_learn.graphs import improving
from induct_learn.graphs.builder import Graph, build_graph, nodes_of, wire
from induct_learn.graphs.server.guard import asked_for, for_the_caller, guarded
from induct_learn.graphs.server.policy import ServedSettings, operator_policy
from induct_learn.nodes.prompt_store import load_prompt, save_improved, save_prompt
from induct_learn.nodes.served_state import (
    ServedImproveInput,
    ServedImproveOutput,
    ServedImproveState,
    ServedInput,
    ServedOutput,
    ServedState,
)


@cache  # a server runs `served.py` once for each graph that it lists
def served_graph(method: Method) -> Graph:
    operator_policy()  # a mistyped limit stops the server now, not the first run
    nodes: dict[str, Any] = {name: guarded(node) for name, node in nodes_of(method).items()}
    read_input, inference = nodes["read_input"], nodes.pop("inference")

    # One node for both, because the input lasts only one step.
    async def load_and_read(state: ServedState, runtime: Runtime[Any]) -> Any:
        update: Any = await _loaded(state, runtime)
        update |= await read_input(state | update | {"usage": {}}, runtime)
        if not update["lesson"]:  # nothing new to learn, though perhaps a new name
            update |= await save_prompt(state | update, runtime)
        return update

    nodes |= {"read_input": load_and_read, "save_prompt": save_prompt, "inference": inference}
    builder = StateGraph(
        ServedState, ServedSettings, input_schema=ServedInput, output_schema=ServedOutput
    )
    graph: Graph = wire(builder, nodes).compile(name=method.graph_id)
    # LangGraph cannot see a stage through the guard, and Studio should be able to open it.
    for name, stage in build_graph(method.name).get_subgraphs():
        graph.nodes[name].subgraphs = [stage]
    return graph


@cache
def served_improve() -> Any:
    nodes: dict[str, Any] = {name: guarded(node) for name, node in improving.NODES.items()}
    read_corrections = nodes["read_corrections"]

    async def load_and_read(state: Any, runtime: Runtime[Any]) -> Any:
        update = await _loaded(state, runtime) | {"save_as": state.get("name")}
        return update | await read_corrections(state | update | {"usage": {}}, runtime)

    async def save(state: Any, runtime: Runtime[Any]) -> Any:
        with for_the_caller():
            return await save_improved(state, runtime)

    nodes |= {"read_corrections": load_and_read, "save_prompt": save}
    builder = StateGraph(
        ServedImproveState,
        ServedSettings,
        input_schema=ServedImproveInput,
        output_schema=ServedImproveOutput,
    )
    improving.wire(builder, nodes).add_edge("assemble_prompt", "save_prompt")
    return builder.compile(name="improve")


async def _loaded(state: ServedState, runtime: Runtime[Any]) -> dict[str, Any]:
    with for_the_caller():
        return {**await load_prompt(state, runtime), "began_with": asked_for(runtime)}
