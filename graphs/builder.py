"""One builder turns a row of the method table into that method's state graph.

read_input -> induce -> (review) -> practise -> select -> assemble_prompt -> inference
"""

from collections.abc import Callable
from dataclasses import asdict
from functools import cache, partial
from itertools import pairwise
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import Checkpointer

from induct_learn.core.methods import Demonstrations, Method, find_method
from induct_learn.core.settings import Settings
from induct_learn.graphs.stages import Stage, stages_of
from induct_learn.nodes.assemble_prompt import assemble_prompt
from induct_learn.nodes.context import Context
from induct_learn.nodes.inference import ainference, inference
from induct_learn.nodes.inline import Inline
from induct_learn.nodes.read_input import any_questions, learn_or_answer, read_input
from induct_learn.nodes.review import review_instruction, wants_review
from induct_learn.nodes.state import Input, Output, State

Graph = CompiledStateGraph[State, Settings, Input, Output]
Builder = StateGraph[Any, Any, Any, Any]
Node = Callable[[State, Runtime[Any]], State]


def build_graph(
    method: str = "auto",
    checkpointer: Checkpointer = None,
    *,
    demonstrations: Demonstrations | None = None,
) -> Graph:
    """A method's compiled graph. `demonstrations` replaces the kind that the method uses."""
    row = find_method(method, demonstrations)
    nodes: dict[str, Any] = dict(nodes_of(row))
    nodes["inference"] = Inline[State, State](
        lambda state: inference(state, get_runtime()),
        lambda state: ainference(state, get_runtime()),
    )
    graph = StateGraph(State, Settings, input_schema=Input, output_schema=Output)
    return wire(graph, nodes).compile(checkpointer, name=row.name)


@cache
def nodes_of(method: Method) -> dict[str, Node]:
    """In the order in which they run."""
    nodes: dict[str, Node] = {"read_input": partial(read_input, method=method)}
    for stage in stages_of(method):
        nodes[stage.get_name()] = _as_node(stage)
        if stage.name == "induce":
            nodes["review_instruction"] = review_instruction
    return nodes | {"assemble_prompt": assemble_prompt, "inference": inference}


def wire(graph: Builder, nodes: dict[str, Any]) -> Builder:
    for name, node in nodes.items():
        graph.add_node(name, node)
    _, *learning, _ = nodes
    answering: dict[Any, str] = {"questions": "inference", "done": END}
    graph.add_edge(START, "read_input")
    graph.add_conditional_edges("read_input", learn_or_answer, {"learn": learning[0]} | answering)
    for source, target in pairwise(learning):
        if target == "review_instruction":
            after = learning[learning.index(target) + 1]
            graph.add_conditional_edges(source, wants_review, {"review": target, "go on": after})
        else:
            graph.add_edge(source, target)
    graph.add_conditional_edges(learning[-1], any_questions, answering)
    return graph.add_edge("inference", END)


def _as_node(stage: Stage) -> Node:
    """A sub-graph whose state and context differ from its parent's is called from a node."""

    def run_stage(state: State, runtime: Runtime[Any]) -> State:
        context = Context.of(state, runtime)
        draft: Any = stage.invoke(state["draft"], context=context)
        return {"draft": draft, "usage": asdict(context.usage)}

    return run_stage
