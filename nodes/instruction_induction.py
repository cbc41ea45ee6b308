"""Instruction induction: one call that turns the examples into a structured instruction."""

from typing import Literal

from langgraph.runtime import Runtime

from induct_learn.core.errors import InductLearnError
from induct_learn.nodes.context import Context
from induct_learn.nodes.inducer import ask_once, induction_request, read_instruction
from induct_learn.nodes.state import Draft, Inducing
from induct_learn.prompts.templates import fill


def instruction_induction(state: Inducing, runtime: Runtime[Context]) -> Inducing:
    context, earlier = runtime.context, state.get("problem")
    again = fill("induction_again", problem=earlier) if earlier else ""
    request = induction_request(context, state.get("strategies", ()), before=again)
    induced, problem = read_instruction(
        ask_once(context, request, "instruction_induction"), context
    )
    fallbacks = ["asked-again"] if again else []
    return {
        "induced": induced,
        "problem": problem,
        "asked_twice": bool(again),
        "fallbacks": fallbacks,
    }


def no_instruction(state: Inducing, runtime: Runtime[Context]) -> Draft:
    """A broken instruction is never saved. Only `auto` has something else to offer."""
    problem = f"The model wrote no usable instruction in three tries: {state['problem']}."
    if not (runtime.context.lesson["is_auto"] and runtime.context.answers):
        raise InductLearnError(f'{problem} Use a stronger `model=`, or `method="few-shot"`.')
    return {"winner": "few-shot", "fallbacks": ["few-shot"], "notes": [problem]}


def has_answers(state: Inducing, runtime: Runtime[Context]) -> Literal["answers", "no answers"]:
    return "answers" if runtime.context.answers else "no answers"


def after_induction(state: Inducing) -> Literal["valid", "invalid", "invalid twice"]:
    if not state["problem"]:
        return "valid"
    return "invalid twice" if state["asked_twice"] else "invalid"
