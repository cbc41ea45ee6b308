"""Self-Discover (Zhou et al., 2024): select reasoning heuristics, adapt them, make a plan."""

from induct_learn.core.answers.markup import strip_thinking
from induct_learn.core.answers.reading import REFUSAL
from induct_learn.core.errors import InductLearnError
from induct_learn.core.message import user
from induct_learn.core.models.model import CUT_OFF, Model
from induct_learn.core.models.steps import Step, ask_once
from induct_learn.core.settings import Settings
from induct_learn.nodes.instruction_induction import masked, with_examples
from induct_learn.nodes.state import State
from induct_learn.prompts.sections import echoes, without_afterword
from induct_learn.prompts.templates import fill


def select_heuristics(state: State, settings: Settings) -> Step[State]:
    return {"induced": (yield from _stage("discover_select", state, settings))}


def adapt_heuristics(state: State, settings: Settings) -> Step[State]:
    return {"induced": (yield from _stage("discover_adapt", state, settings))}


def plan_reasoning(state: State, settings: Settings) -> Step[State]:
    plan = yield from _stage("discover_plan", state, settings, saved=True)
    if echoes(plan, [one["input"] for one in state["chosen"]]):
        raise InductLearnError("The model repeated the examples, not a plan. Use a stronger model.")
    return {"induced": masked(without_afterword(plan), state)}


def _stage(wording: str, state: State, settings: Settings, saved: bool = False) -> Step[str]:
    body = with_examples(
        wording, state, labelled=False, heuristics=fill("heuristics"), previous=state["induced"]
    )
    reply = yield from ask_once(Model(settings.model, settings), user(*body))
    text = strip_thinking(reply.text).strip()
    if REFUSAL.match(text):
        raise InductLearnError("self-discover made no plan: the model refused.")
    # Working notes that were cut off can still feed the next stage; a saved plan must be whole.
    if not text or (reply.problem and (saved or reply.problem != CUT_OFF)):
        raise InductLearnError(f"self-discover made no plan: {reply.problem or 'an empty reply'}.")
    return text
