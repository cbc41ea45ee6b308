"""The graph of `improve`, and the estimate of its calls.

read_corrections -> (relearn) -> revise -> (review_changes) -> assemble_prompt
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer

from induct_learn.answering.exchange import TYPICAL_ANSWER_TOKENS, TYPICAL_REASONING_TOKENS
from induct_learn.answering.inference import answerer
from induct_learn.answering.prompt import Prompt
from induct_learn.core.message import estimate_tokens
from induct_learn.core.models.model import Model
from induct_learn.core.settings import Settings
from induct_learn.core.usage import NO_USAGE, Usage
from induct_learn.graphs.builder import Builder, Step, build_graph, plain_node
from induct_learn.graphs.estimate import (
    INSTRUCTION_TOKENS,
    WORDING_TOKENS,
    estimate_learning,
    example_tokens,
)
from induct_learn.graphs.redaction import redacting
from induct_learn.graphs.stages import Stage, rules_loop
from induct_learn.nodes import review
from induct_learn.nodes.improve import revise
from induct_learn.nodes.improve.corrections import (
    ImproveInput,
    ImproveOutput,
    ImproveState,
    has_corrections,
    plan_changes,
    read_corrections,
)
from induct_learn.nodes.improve.revise import MOST_CORRECTIONS, SAMPLE, SAMPLE_TO_CALIBRATE
from induct_learn.nodes.rules import MOST_MISTAKES, MOST_RULES
from induct_learn.prompts.fields import NEAREST
from induct_learn.runs.corrections import Correction

ImproveGraph = CompiledStateGraph[ImproveState, Settings, ImproveInput, ImproveOutput]


def build_improve_graph(checkpointer: Checkpointer = None) -> ImproveGraph:
    """Compile the graph that takes a `prompt` and `corrections`, and gives a better `prompt`."""
    graph = StateGraph(
        ImproveState, Settings, input_schema=ImproveInput, output_schema=ImproveOutput
    )
    graph.add_node(read_corrections)
    add_improving(graph, plain_node)
    return redacting(graph.compile(checkpointer, name="improve"))


def add_improving(graph: Builder, wrap: Callable[[Step], Any]) -> None:
    """Add the nodes that follow `read_corrections`."""
    graph.add_node(
        "relearn", wrap(partial(revise.relearn, auto=build_graph("auto", checkpointer=False)))
    )
    graph.add_node("revise", wrap(revise_stage()))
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


def revise_stage() -> Stage:
    graph = StateGraph(
        revise.ReviseState,
        revise.ImproveContext,
        input_schema=revise.Revision,
        output_schema=revise.Revision,
    )
    graph.add_edge(START, "answer_before")
    graph.add_sequence([revise.answer_before, revise.check_policy, revise.check_corrections])
    graph.add_node("rules", rules_loop())
    graph.add_edge("check_corrections", "rules").add_edge("rules", "measure_confidence")
    graph.add_sequence([revise.measure_confidence, revise.compare])
    return graph.compile(name="revise")


def estimate_improving(
    prompt: Prompt, corrections: list[Correction], confirmed: list[str], settings: Settings
) -> tuple[Usage, int]:
    """Estimate the usual usage, and the most calls if every answer fits its type."""
    plan, new = plan_changes(prompt, corrections, confirmed, settings)
    if not new:
        return NO_USAGE, 0
    checked = min(len(new), MOST_CORRECTIONS)
    others = len(prompt.all_examples + new) - checked
    unknown, mistakes = min(checked, plan.given.count(None)), min(checked, MOST_MISTAKES)
    each = example_tokens(new[:checked]) // checked
    size = estimate_tokens(prompt.messages()) + (1 + (prompt.bank.nearest or NEAREST)) * each
    reply = TYPICAL_REASONING_TOKENS if prompt.reasons else TYPICAL_ANSWER_TOKENS
    calls = unknown + checked + min(others, SAMPLE) + MOST_RULES * mistakes
    answering = answerer(prompt, settings).model.estimate
    usual = answering(calls, size, reply)
    learner = Model(settings.named_model or settings.answer_model, settings)
    usual += learner.estimate(1, WORDING_TOKENS + size, INSTRUCTION_TOKENS)
    if plan.relearns:
        usual += estimate_learning(prompt.all_examples + new, settings).usual
        usual += answering(SAMPLE_TO_CALIBRATE, size, reply)
    # Each item before, after and with each rule, and the mistakes with all the rules together.
    most = (2 + MOST_RULES) * (checked + min(others, SAMPLE_TO_CALIBRATE)) + mistakes
    is_judged = settings.is_judged or prompt.judge_criteria
    most += plan.relearns * revise.MOST_CALLS_TO_RELEARN + MOST_CORRECTIONS // MOST_MISTAKES
    return usual, 1 + most * (2 if is_judged else 1)
