"""The rungs that `auto` climbs when fewer than k chains pass. None writes a chain backwards."""

from induct_learn.core.models.model import Model
from induct_learn.core.models.steps import Call, Step
from induct_learn.core.settings import Settings
from induct_learn.nodes.instruction_induction import induction_request, read_instruction
from induct_learn.nodes.pick_demonstrations import plain_examples
from induct_learn.nodes.state import Attempt, State
from induct_learn.prompts.templates import fill

MISTAKES_SHOWN = 3
SPARES_PER_DEMONSTRATION = 2


def use_spares(state: State, settings: Settings) -> State:
    return {
        "practising": state["spares"][: SPARES_PER_DEMONSTRATION * settings.k],
        "fallbacks": [*state["fallbacks"], "spares"],
    }


def instruction_repair(state: State, settings: Settings) -> Step[State]:
    mistakes = [one for one in state["attempts"] if one["verdict"] in ("wrong", "unanswered")]
    # Only examples that the inducer has seen, so that the spares stay held out.
    seen = [one for one in mistakes if one["item"] in state["chosen"]][:MISTAKES_SHOWN]
    failures = "\n\n".join(map(_describe, seen))
    request = fill("repair", instruction=state["induced"], mistakes=failures)
    messages = induction_request(state, settings, after=request)
    [reply] = yield [Call(Model(settings.model, settings), messages, optional=True)]
    repaired, _ = read_instruction(reply, state)
    return {
        "repaired": repaired if repaired and repaired != state["induced"] else None,
        "practising": [attempt["item"] for attempt in state["attempts"]],
        "fallbacks": [*state["fallbacks"], "repair"],
    }


def fill_with_examples(state: State, settings: Settings) -> State:
    return {
        "shown": plain_examples(state, settings.k, beside=state["shown"]) + state["shown"],
        "fallbacks": [*state["fallbacks"], "plain-examples"],
    }


def _describe(attempt: Attempt) -> str:
    item, given = attempt["item"], attempt["prediction"]["answer"] or "(none)"
    return f"Input: {item['input']}\nAnswer given: {given}\nRight answer: {item['output']}"
