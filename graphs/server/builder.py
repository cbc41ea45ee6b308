"""A served graph is the method's own graph, with stored prompts and the guard."""

from functools import cache, partial
from typing import Any

from langgraph.graph import END, StateGraph
from langgraph.runtime import Runtime

from induct_learn.core.methods import METHODS
from induct_learn.graphs.builder import add_improving, add_learning
from induct_learn.graphs.server import store
from induct_learn.graphs.server.guard import asked_for, for_the_caller, guarded
from induct_learn.graphs.server.policy import ServedSettings, operator_policy
from induct_learn.nodes.assemble_prompt import inference
from induct_learn.nodes.improve.corrections import read_corrections
from induct_learn.nodes.read_input import any_questions, read_input


@cache  # a server runs `served.py` once for each graph that it lists
def served_graph(name: str) -> Any:
    operator_policy()  # a mistyped limit stops the server now, not the first run
    method = METHODS[name]
    read = guarded(partial(read_input, method=method))

    # One node for both, because the input lasts only one step.
    async def load_and_read(state: Any, runtime: Runtime[Any]) -> Any:
        update = await _loaded(state, runtime)
        update |= await read(state | update | {"usage": {}}, runtime)
        if not update["plan"]:  # nothing new to learn, though perhaps a new name
            update |= await store.save_prompt(state | update, runtime)
        return update

    graph = StateGraph(
        store.ServedState,
        ServedSettings,
        input_schema=store.ServedInput,
        output_schema=store.ServedOutput,
    )
    graph.add_node("read_input", load_and_read)
    add_learning(graph, method, guarded)
    graph.add_node(store.save_prompt).add_edge("assemble_prompt", "save_prompt")
    graph.add_conditional_edges(
        "save_prompt", any_questions, {"questions": "inference", "done": END}
    )
    return graph.add_node("inference", guarded(inference)).compile(name=method.graph_id)


@cache
def served_improve() -> Any:
    read = guarded(read_corrections)

    async def load_and_read(state: Any, runtime: Runtime[Any]) -> Any:
        update = await _loaded(state, runtime) | {"save_as": state.get("name")}
        return update | await read(state | update | {"usage": {}}, runtime)

    async def save_prompt(state: Any, runtime: Runtime[Any]) -> Any:
        with for_the_caller():
            return await store.save_improved(state, runtime)

    graph = StateGraph(
        store.ServedImproveState,
        ServedSettings,
        input_schema=store.ServedImproveInput,
        output_schema=store.ServedImproveOutput,
    )
    graph.add_node("read_corrections", load_and_read)
    add_improving(graph, guarded)
    graph.add_node(save_prompt).add_edge("assemble_prompt", "save_prompt")
    return graph.compile(name="improve")


async def _loaded(state: Any, runtime: Runtime[Any]) -> dict[str, Any]:
    with for_the_caller():
        return {**await store.load_prompt(state, runtime), "began_with": asked_for(runtime)}
