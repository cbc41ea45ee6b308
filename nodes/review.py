"""Optional review: the graph pauses so that a person can approve or edit the wording.

Resuming reruns a node from its start, so these make no model call.
"""

from typing import Any, Literal, cast

from langgraph.runtime import Runtime
from langgraph.types import interrupt

from induct_learn.nodes.context import settings_of
from induct_learn.nodes.improving.state import ImproveState, Wording
from induct_learn.nodes.state import State

RESUME_WITH = 'true to approve, or {"instruction": "..."} to replace it'
RESUME_CHANGES_WITH = 'true to approve, or {"rules": [...]} or {"instruction": "..."} to replace'


def wants_review(state: State) -> Literal["review", "go on"]:
    wanted = state["lesson"] and state["lesson"]["review"] and state["draft"]["induced"]
    return "review" if wanted else "go on"


def review_instruction(state: State, runtime: Runtime[Any]) -> State:
    draft, longest = state["draft"], settings_of(state, runtime).longest_instruction
    edits = _edits({"instruction": draft["induced"], "resume_with": RESUME_WITH}, longest)
    induced = edits.get("instruction", draft["induced"])
    return {"draft": {**draft, "reviewed": True, "induced": induced}}


def wants_changes_reviewed(state: ImproveState) -> Literal["review", "go on"]:
    wanted = state["brief"] and state["brief"]["review"] and not state["edited"]
    return "review" if wanted else "go on"


def review_changes(state: ImproveState, runtime: Runtime[Any]) -> ImproveState:
    question = {**state["wording"], "changes": state["changes"], "resume_with": RESUME_CHANGES_WITH}
    edits = _edits(question, settings_of(state, runtime).longest_instruction)
    wording = cast(Wording, {**state["wording"], **edits})
    return {"wording": wording, "edited": wording != state["wording"]}


def after_review(state: ImproveState) -> Literal["approved", "edited"]:
    return "edited" if state["edited"] else "approved"


def _edits(question: dict[str, Any], longest: int | None) -> dict[str, Any]:
    """Asking again keeps the work so far, which an error would strand."""
    while (decision := interrupt(question)) is not True:
        given, edits = decision if isinstance(decision, dict) else {}, dict[str, Any]()
        if isinstance(text := given.get("instruction"), str) and text.strip():
            edits["instruction"] = text.strip()
        if "rules" in question and isinstance(rules := given.get("rules"), list):
            edits["rules"] = list(map(str, rules))
        if not edits:
            question["problem"] = "That neither approved the instruction nor replaced it."
        elif longest and max(len("".join(one)) for one in edits.values()) > longest:
            question["problem"] = f"That is over the limit of {longest:,} characters. Shorten it."
        else:
            return edits
    return {}
