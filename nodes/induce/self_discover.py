"""Self-Discover (Zhou et al., 2024): select reasoning heuristics, adapt them, make a plan."""

from langgraph.runtime import Runtime

from induct_learn.core.answers.markup import strip_thinking
from induct_learn.core.answers.reading import REFUSAL
from induct_learn.core.errors import InductLearnError
from induct_learn.core.message import Request, user
from induct_learn.nodes.context import LearnContext
from induct_learn.nodes.induce.inducer import InduceState, ask_once, masked, with_examples
from induct_learn.nodes.induce.privacy import echoes
from induct_learn.nodes.induce.sections import (
    STEPS,
    read_sections,
    sections_schema,
    without_afterword,
)
from induct_learn.prompts.templates import fill


def select_heuristics(state: InduceState, runtime: Runtime[LearnContext]) -> InduceState:
    return {"heuristics": _ask("select_heuristics", fill("heuristics"), runtime.context)}


def adapt_heuristics(state: InduceState, runtime: Runtime[LearnContext]) -> InduceState:
    return {"heuristics": _ask("adapt_heuristics", state["heuristics"], runtime.context)}


def plan_reasoning(state: InduceState, runtime: Runtime[LearnContext]) -> InduceState:
    plan = _ask("plan_reasoning", state["heuristics"], runtime.context, STEPS)
    if echoes(plan, [example.input for example in runtime.context.chosen]):
        raise InductLearnError("The model repeated the examples, not a plan. Use a stronger model.")
    return {"instruction": masked(plan, runtime.context.answer, runtime.context.chosen)}


def _ask(step: str, heuristics: str, context: LearnContext, key: str = "Ways") -> str:
    body = with_examples(step, context, labelled=False, heuristics=heuristics)
    reply = ask_once(context, Request([user(*body)], sections_schema([key])), step)
    text = strip_thinking(reply.text).strip()
    if REFUSAL.match(text):
        raise InductLearnError("self-discover made no plan: the model refused.")
    # Working notes that were cut off can still feed the next step; a saved plan must be whole.
    if not text or (reply.problem and (key == STEPS or not reply.cut_at)):
        raise InductLearnError(f"self-discover made no plan: {reply.problem or 'an empty reply'}.")
    return read_sections(text, [key]).get(key) or without_afterword(text)
