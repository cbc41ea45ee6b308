"""The papers' steps that write an instruction, and what follows when it is not usable."""

from typing import Literal

from langgraph.runtime import Runtime

from induct_learn.core.answers.markup import strip_thinking
from induct_learn.core.answers.reading import REFUSAL
from induct_learn.core.errors import InductLearnError
from induct_learn.core.message import Request, user
from induct_learn.nodes.context import LearnContext
from induct_learn.nodes.induce import inducer
from induct_learn.nodes.induce.inducer import InduceState
from induct_learn.nodes.induce.privacy import echoes
from induct_learn.nodes.induce.sections import (
    STEPS,
    read_sections,
    sections_schema,
    without_afterword,
)
from induct_learn.prompts.templates import fill


def has_answers(
    state: InduceState, runtime: Runtime[LearnContext]
) -> Literal["answers", "no answers"]:
    return "answers" if runtime.context.answers else "no answers"


def strategy_generation(state: InduceState, runtime: Runtime[LearnContext]) -> InduceState:
    """With no answers to learn from, ask how each question would be solved."""
    context = runtime.context
    wording = fill("strategy", task=context.task, answer_format=inducer.answer_wording(context))
    requests = [Request([user(*e.media, e.input, wording)]) for e in context.chosen]
    replies = context.learner.batch(requests, "strategy_generation")
    if all(reply.problem for reply in replies):
        raise InductLearnError(f"The model wrote no strategy: {replies[0].problem}")
    return {"strategies": ["" if r.problem else strip_thinking(r.text) for r in replies]}


def instruction_induction(state: InduceState, runtime: Runtime[LearnContext]) -> InduceState:
    """Turn the examples into a structured instruction, in one call."""
    context, earlier = runtime.context, state.get("problem")
    again = fill("induction_again", problem=earlier) if earlier else ""
    request = inducer.induction_request(context, state.get("strategies", ()), before=again)
    reply = inducer.ask_once(context, request, "instruction_induction")
    instruction, problem = inducer.read_instruction(reply, context)
    fallbacks = ["asked-again"] if again else []
    return {"instruction": instruction, "problem": problem, "fallbacks": fallbacks}


def after_induction(state: InduceState) -> Literal["valid", "invalid", "invalid twice"]:
    if not state["problem"]:
        return "valid"
    return "invalid twice" if "asked-again" in state["fallbacks"] else "invalid"


def induction_by_section(state: InduceState, runtime: Runtime[LearnContext]) -> InduceState:
    """Ask for one section at a time, which small models manage."""
    context, strategies = runtime.context, state.get("strategies", ())

    def request(name: str) -> Request:
        wanted = fill(f"section_{name.lower().replace(' ', '_')}")
        body = inducer.with_examples("section", context, strategies, request=wanted, name=name)
        return Request([user(*body)], sections_schema([name]))

    names = inducer.section_names(context)
    replies = context.learner.batch(list(map(request, names)), "induction_by_section")
    found = {
        name: read_sections(reply.text, [name]).get(name)
        or ("" if "{" in reply.text[:9] else without_afterword(strip_thinking(reply.text)))
        for name, reply in zip(names, replies, strict=True)
        if not reply.problem
    }
    instruction, problem = inducer.validated(found, context)
    problem = next((reply.problem for reply in replies if reply.problem), problem)
    return {"instruction": instruction, "problem": problem, "fallbacks": ["by-section"]}


def after_sections(state: InduceState) -> Literal["valid", "unusable"]:
    return "unusable" if state["problem"] else "valid"


def no_instruction(state: InduceState, runtime: Runtime[LearnContext]) -> InduceState:
    """Stop, as a broken instruction is never saved. Only `auto` has something else to offer."""
    problem = f"The model wrote no usable instruction in three tries: {state['problem']}."
    if not (runtime.context.method.selects and runtime.context.answers):
        raise InductLearnError(f'{problem} Use a stronger `model=`, or `method="few-shot"`.')
    return {"fallbacks": ["few-shot"], "notes": [problem]}


# Self-Discover (Zhou et al., 2024): select reasoning heuristics, adapt them, and make a plan


def select_heuristics(state: InduceState, runtime: Runtime[LearnContext]) -> InduceState:
    return {"heuristics": _ask("select_heuristics", fill("heuristics"), runtime.context)}


def adapt_heuristics(state: InduceState, runtime: Runtime[LearnContext]) -> InduceState:
    return {"heuristics": _ask("adapt_heuristics", state["heuristics"], runtime.context)}


def plan_reasoning(state: InduceState, runtime: Runtime[LearnContext]) -> InduceState:
    plan = _ask("plan_reasoning", state["heuristics"], runtime.context, STEPS)
    if echoes(plan, [example.input for example in runtime.context.chosen]):
        raise InductLearnError("The model repeated the examples, not a plan. Use a stronger model.")
    return {"instruction": inducer.masked(plan, runtime.context.answer, runtime.context.chosen)}


def _ask(step: str, heuristics: str, context: LearnContext, key: str = "Ways") -> str:
    body = inducer.with_examples(step, context, labelled=False, heuristics=heuristics)
    reply = inducer.ask_once(context, Request([user(*body)], sections_schema([key])), step)
    text = strip_thinking(reply.text).strip()
    if REFUSAL.match(text):
        raise InductLearnError("self-discover made no plan: the model refused.")
    # Working notes that were cut off can still feed the next step; a saved plan must be whole.
    if not text or (reply.problem and (key == STEPS or not reply.cut_at)):
        raise InductLearnError(f"self-discover made no plan: {reply.problem or 'an empty reply'}.")
    return read_sections(text, [key]).get(key) or without_afterword(text)
