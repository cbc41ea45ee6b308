"""Optional review: the graph pauses so that a person can approve, edit or reject the wording.

Resuming reruns a node from its start, so these make no model call. A rejection drops the plan,
and the run ends with nothing learned or changed.
"""

from typing import Any, Literal

from langgraph.runtime import Runtime
from langgraph.types import interrupt

from induct_learn.nodes.context import settings_of
from induct_learn.nodes.state import Shared

RESUME_WITH = 'true to approve, false to reject, or {"instruction": "..."} to replace it'
RESUME_CHANGES_WITH = (
    'true to approve, false to reject, or {"rules": [...]} or {"instruction": "..."} to replace'
)


def wants_review(state: Shared) -> Literal["review", "go on"]:
    wanted = state["plan"] and state["plan"]["review"] and state["draft"]["instruction"]
    return "review" if wanted else "go on"


def review_instruction(state: Shared, runtime: Runtime[Any]) -> Shared:
    question = {"instruction": state["draft"]["instruction"], "resume_with": RESUME_WITH}
    if (edits := _edits(question, runtime)) is None:
        return {"plan": None}
    return {"draft": state["draft"] | edits | {"reviewed": True}}


def is_accepted(state: Shared) -> Literal["accepted", "rejected"]:
    return "accepted" if state["plan"] else "rejected"


def wants_changes_reviewed(state: Shared) -> Literal["review", "go on"]:
    wanted = state["plan"] and state["plan"]["review"] and not state["draft"]["edited"]
    return "review" if wanted else "go on"


def review_changes(state: Shared, runtime: Runtime[Any]) -> Shared:
    draft, wording = state["draft"], state["draft"]["candidate"]
    question = wording | {"changes": draft["changes"], "resume_with": RESUME_CHANGES_WITH}
    if (edits := _edits(question, runtime)) is None:
        return {"plan": None}
    edited = wording | edits
    return {"draft": draft | {"candidate": edited, "edited": edited != wording}}


def after_review(state: Shared) -> Literal["approved", "edited", "rejected"]:
    if not state["plan"]:
        return "rejected"
    return "edited" if state["draft"]["edited"] else "approved"


def _edits(question: dict[str, Any], runtime: Runtime[Any]) -> dict[str, Any] | None:
    """Give the reviewer's edits, or None for a rejection.

    It asks until the reply is usable. That keeps the work so far, which an error would strand.
    """
    longest = settings_of({}, runtime).longest_instruction
    while not isinstance(decision := interrupt(question), bool):
        given, edits = decision if isinstance(decision, dict) else {}, dict[str, Any]()
        if isinstance(text := given.get("instruction"), str) and text.strip():
            edits["instruction"] = text.strip()
        if "rules" in question and isinstance(rules := given.get("rules"), list):
            edits["rules"] = list(map(str, rules))
        if not edits:
            question["problem"] = "That neither approved the instruction nor replaced it."
        elif longest and max(len("".join(edit)) for edit in edits.values()) > longest:
            question["problem"] = f"That is over the limit of {longest:,} characters. Shorten it."
        else:
            return edits
    return {} if decision else None
