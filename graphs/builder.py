"""The builders: of the graph for a row of the method table, and of the graph of `improve`.

read_input -> induce -> (review_instruction) -> practise -> select -> assemble_prompt -> inference
read_corrections -> (relearn) -> revise -> (review_changes) -> assemble_prompt
"""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any, Unpack

from langchain_core.runnables import ensure_config
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import Checkpointer

from induct_learn.core.methods import Demonstrations, Method, find_method
from induct_learn.core.settings import OWN_SETTINGS, LearnOptions, Settings
from induct_learn.core.tracing import redacting_callbacks
from induct_learn.graphs import stages
from induct_learn.graphs.adapters import Inline
from induct_learn.nodes import review
from induct_learn.nodes.assemble_prompt import assemble_prompt, inference
from induct_learn.nodes.improve import revise
from induct_learn.nodes.improve.corrections import (
    ImproveInput,
    ImproveOutput,
    ImproveState,
    has_corrections,
    read_corrections,
)
from induct_learn.nodes.read_input import any_questions, learn_or_answer, read_input
from induct_learn.nodes.state import Input, Output, State

Graph = CompiledStateGraph[State, Settings, Input, Output]
Builder = StateGraph[Any, Any, Any, Any]
Step = Callable[[Any, Runtime[Any]], Any] | stages.Stage


def build_graph(
    method: str | Method = "auto",
    checkpointer: Checkpointer = None,
    *,
    demonstrations: Demonstrations | None = None,
) -> Graph:
    """Compile a method's graph. `demonstrations` replaces the kind that the method uses."""
    row = find_method(method, demonstrations)
    graph = StateGraph(State, Settings, input_schema=Input, output_schema=Output)
    graph.add_node("read_input", partial(read_input, method=row))
    add_learning(graph, row, plain_node)
    graph.add_conditional_edges(
        "assemble_prompt", any_questions, {"questions": "inference", "done": END}
    )
    # Under `ainvoke` a plain node takes one of a few threads, too few for many runs at once.
    graph.add_node("inference", Inline(lambda state: inference(state, get_runtime()), "inference"))
    return _redacting(graph.compile(checkpointer, name=row.name))


def add_learning(graph: Builder, method: Method, wrap: Callable[[Step], Any]) -> None:
    """Add the nodes between `read_input` and `inference`, leaving out what the method lacks."""
    after_practise = "select" if method.selects else "assemble_prompt"
    after_review = "practise" if method.demonstrations != "none" else after_practise
    first = "induce" if method.steps else after_review
    graph.add_edge(START, "read_input")
    graph.add_conditional_edges(
        "read_input", learn_or_answer, {"learn": first, "questions": "inference", "done": END}
    )
    if method.steps:
        graph.add_node("induce", wrap(stages.induce_stage(method)))
        graph.add_conditional_edges(
            "induce", review.wants_review, {"review": "review_instruction", "go on": after_review}
        )
        graph.add_node("review_instruction", wrap(review.review_instruction))
        graph.add_conditional_edges(
            "review_instruction", review.is_accepted, {"accepted": after_review, "rejected": END}
        )
    if method.demonstrations != "none":
        graph.add_node("practise", wrap(stages.practise_stage(method)))
        graph.add_edge("practise", after_practise)
    if method.selects:
        graph.add_node("select", wrap(stages.select_stage())).add_edge("select", "assemble_prompt")
    graph.add_node("assemble_prompt", wrap(assemble_prompt))


def build_improve_graph(
    checkpointer: Checkpointer = None,
) -> CompiledStateGraph[ImproveState, Settings, ImproveInput, ImproveOutput]:
    """Compile the graph that takes a `prompt` and `corrections`, and gives a better `prompt`."""
    graph = StateGraph(
        ImproveState, Settings, input_schema=ImproveInput, output_schema=ImproveOutput
    )
    graph.add_node(read_corrections)
    add_improving(graph, plain_node)
    return _redacting(graph.compile(checkpointer, name="improve"))


def add_improving(graph: Builder, wrap: Callable[[Step], Any]) -> None:
    """Add the nodes that follow `read_corrections`."""
    graph.add_node(
        "relearn", wrap(partial(revise.relearn, auto=build_graph("auto", checkpointer=False)))
    )
    graph.add_node("revise", wrap(stages.revise_stage()))
    graph.add_node("review_changes", wrap(review.review_changes))
    graph.add_node("assemble_prompt", wrap(revise.assemble_prompt))
    graph.add_edge(START, "read_corrections")
    graph.add_conditional_edges(
        "read_corrections",
        has_corrections,
        {"all known": END, "some are new": "revise", "enough to race": "relearn"},
    )
    graph.add_edge("relearn", "revise")
    graph.add_conditional_edges(
        "revise",
        review.wants_changes_reviewed,
        {"review": "review_changes", "go on": "assemble_prompt"},
    )
    graph.add_conditional_edges(
        "review_changes",
        review.after_review,
        {"approved": "assemble_prompt", "edited": "revise", "rejected": END},
    )


def plain_node(step: Step) -> Any:
    """Make a node that runs a function, or a stage on the draft.

    A stage is called from a node, and not added as one, because its context is not its parent's.
    Sharing the parent's state would copy every example and clip into the stage's checkpoints,
    and its progress would reach only those who stream with `subgraphs=True`.
    """

    def node(state: Any, runtime: Runtime[Any]) -> Any:
        if not isinstance(step, CompiledStateGraph):
            return step(state, runtime)
        context_type: Any = step.context_schema
        context = context_type(state, runtime)
        written = step.invoke(state["draft"], context=context)  # Studio finds the stage here
        return {"draft": state["draft"] | written, "usage": asdict(context.usage)}

    return node


def with_settings(
    graph: Graph, *, review: bool = False, answer: Any = None, **options: Unpack[LearnOptions]
) -> Graph:
    """Copy the graph, so that it uses these settings and ignores whatever context it is given."""
    return graph.with_config(
        configurable={OWN_SETTINGS: Settings.of(review=review, answer=answer, **options)}
    )


class RedactingGraph(stages.Stage):
    """Keeps media and keys out of its own trace, whoever invokes it.

    A graph's run is sent before any node starts. Every way to start one leads through here.
    """

    def stream(self, input: Any, config: Any = None, **options: Any) -> Any:
        return super().stream(input, self._with_callbacks(config or {}), **options)

    def astream(self, input: Any, config: Any = None, **options: Any) -> Any:
        return super().astream(input, self._with_callbacks(config or {}), **options)

    def _with_callbacks(self, config: Any) -> Any:
        callbacks = redacting_callbacks(ensure_config(), self.config or {}, config)
        return {**config, "callbacks": callbacks}


def _redacting(graph: stages.Stage) -> stages.Stage:
    graph.__class__ = RedactingGraph  # `compile` takes no class
    return graph
