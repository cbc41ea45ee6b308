"""The rungs that `auto` climbs when fewer than k chains pass. None writes a chain backwards."""

from typing import Literal

from langgraph.runtime import Runtime

from induct_learn.nodes.context import Context
from induct_learn.nodes.inducer import induction_request, read_instruction
from induct_learn.nodes.pick_demonstrations import plain_examples
from induct_learn.nodes.state import Practising, passed
from induct_learn.prompts.templates import fill

MISTAKES_SHOWN = 3
SPARES_PER_DEMONSTRATION = 2


def wants_practice(state: Practising, runtime: Runtime[Context]) -> Literal["practise", "skip"]:
    wanted = state["induced"] and runtime.context.lesson["demonstrations"] == "learned"
    return "practise" if wanted else "skip"


def enough_chains(
    state: Practising, runtime: Runtime[Context]
) -> Literal["k passed", "try spares", "repair", "nothing left"]:
    context, chains = runtime.context, state["chains"]
    if len(passed(chains)) >= _wanted(context):
        return "k passed"
    if context.lesson["held_out"]:  # the race has other ways to use so many examples
        return "nothing left"
    if not state.get("rung") and 0 < len(_spares(context)) <= context.answers_affordable:
        return "try spares"
    # An instruction that a person approved is theirs to change.
    may_repair = state.get("rung") != "repair" and not state["reviewed"]
    return "repair" if may_repair and len(chains) < context.answers_affordable else "nothing left"


def use_spares(state: Practising, runtime: Runtime[Context]) -> Practising:
    return {"rung": "spares", "practising": _spares(runtime.context), "fallbacks": ["spares"]}


def instruction_repair(state: Practising, runtime: Runtime[Context]) -> Practising:
    context = runtime.context
    # Only examples that the inducer has seen, so that the spares stay held out.
    mistakes = [
        fill("mistake", input=one.input, given=chain["answer"] or "(none)", right=one.answer)
        for chain in state["chains"]
        if chain["verdict"] in ("wrong", "unanswered")
        and chain["number"] in context.lesson["chosen"]
        for one in context.examples([chain["number"]])
    ][:MISTAKES_SHOWN]
    wording = fill("repair", instruction=state["induced"], mistakes="\n\n".join(mistakes))
    request = induction_request(context, after=wording)
    [reply] = context.learner.batch([request], "instruction_repair", "optional")
    repaired, _ = read_instruction(reply, context)
    return {
        "rung": "repair",
        "repaired": repaired if repaired and repaired != state["induced"] else None,
        "practising": [chain["number"] for chain in state["chains"]],
        "fallbacks": ["repair"],
    }


def was_repaired(state: Practising) -> Literal["repaired", "unchanged"]:
    return "repaired" if state["repaired"] else "unchanged"


def enough_shown(state: Practising, runtime: Runtime[Context]) -> Literal["k shown", "too few"]:
    too_few = len(passed(state["chains"])) < _wanted(runtime.context)
    return "too few" if too_few and not runtime.context.lesson["held_out"] else "k shown"


def fill_with_examples(state: Practising, runtime: Runtime[Context]) -> Practising:
    shown = plain_examples(runtime.context, beside=state["shown"]) + state["shown"]
    return {"shown": shown, "fallbacks": ["plain-examples"]}


def _wanted(context: Context) -> int:
    return min(context.settings.k, len(context.numbers))


def _spares(context: Context) -> list[int]:
    return context.lesson["spares"][: SPARES_PER_DEMONSTRATION * context.settings.k]
