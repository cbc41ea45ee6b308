"""The conditional edges. Each only chooses; the builder maps its answer to a node."""

from typing import Literal

from induct_learn.core.usage import Usage
from induct_learn.nodes.check import check_items
from induct_learn.nodes.ladder import SPARES_PER_DEMONSTRATION
from induct_learn.nodes.node import current_settings
from induct_learn.nodes.state import State, known_answers, passed, plan_of

Validity = Literal["valid", "to review", "invalid", "invalid twice", "unusable"]


def learn_or_answer(state: State) -> Literal["learn", "questions", "done"]:
    return "learn" if state["plan"] else any_questions(state)


def learn_by_data(state: State) -> Literal["learn", "no answers", "questions", "done"]:
    if state["plan"] and plan_of(state)["method"] == "strategy-induct":
        return "no answers"
    return learn_or_answer(state)


def any_questions(state: State) -> Literal["questions", "done"]:
    return "questions" if state["asked"] else "done"


def wants_review(state: State) -> Literal["valid", "to review"]:
    return "to review" if current_settings().review else "valid"


def is_instruction_valid(state: State) -> Validity:
    if not state["problem"]:
        return wants_review(state)
    return "invalid twice" if "asked-again" in state["fallbacks"] else "invalid"


def are_sections_valid(state: State) -> Validity:
    return "unusable" if state["problem"] else wants_review(state)


def can_fall_back(state: State) -> Literal["answers", "no answers"]:
    return "answers" if known_answers(state) else "no answers"


def wants_practice(state: State) -> Literal["practise", "check", "nothing to check on"]:
    return "practise" if plan_of(state)["demonstrations"] == "learned" else can_check(state)


def enough_chains(state: State) -> Literal["enough", "try spares", "repair", "nothing left"]:
    settings = current_settings()
    attempts = state["attempts"]
    if len(passed(attempts)) >= min(settings.k, len(state["chosen"]) + len(state["spares"])):
        return "enough"
    calls_left = settings.open_budget(Usage(**state["usage"])).calls_left
    calls_left /= 2 if settings.judge else 1
    spares = min(len(state["spares"]), SPARES_PER_DEMONSTRATION * settings.k)
    if "spares" not in state["fallbacks"] and 0 < spares <= calls_left:
        return "try spares"
    # An instruction that a person approved is theirs to change.
    if "repair" in state["fallbacks"] or state["reviewed"] or calls_left <= len(attempts):
        return "nothing left"
    return "repair"


def was_repaired(state: State) -> Literal["repaired", "unchanged"]:
    return "repaired" if state["repaired"] else "unchanged"


def enough_demonstrations(state: State) -> Literal["too few", "check", "nothing to check on"]:
    examples = len(state["chosen"]) + len(state["spares"])
    if len(state["shown"]) < min(current_settings().k, examples):
        return "too few"
    return can_check(state)


def can_check(state: State) -> Literal["check", "nothing to check on"]:
    possible = known_answers(state) and check_items(state, current_settings())
    return "check" if possible else "nothing to check on"


def check_winner(state: State) -> Literal["learned holds", "plainer wins"]:
    check = state["check"]
    return "plainer wins" if check and check["chosen"] != "learned" else "learned holds"
