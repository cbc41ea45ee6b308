"""Optional review: the graph pauses so that a person can approve or edit the instruction."""

from typing import Any, Literal

from langgraph.runtime import Runtime
from langgraph.types import interrupt

from induct_learn.nodes.context import settings_of
from induct_learn.nodes.state import State

RESUME_WITH = 'true to approve, or {"instruction": "..."} to replace it'


def wants_review(state: State) -> Literal["review", "go on"]:
    wanted = state["lesson"] and state["lesson"]["review"] and state["draft"]["induced"]
    return "review" if wanted else "go on"


def review_instruction(state: State, runtime: Runtime[Any]) -> State:
    # Resuming reruns a node from its start, so this one makes no model call.
    draft, longest = state["draft"], settings_of(state, runtime).longest_instruction
    question = {"instruction": draft["induced"], "resume_with": RESUME_WITH}
    while (decision := interrupt(question)) is not True:
        edited = decision.get("instruction") if isinstance(decision, dict) else None
        # Asking again keeps the work so far, which an error would strand.
        if not (isinstance(edited, str) and edited.strip()):
            question["problem"] = "That neither approved the instruction nor replaced it."
        elif longest and len(edited) > longest:
            question["problem"] = f"That is over the limit of {longest:,} characters. Shorten it."
        else:
            return {"draft": {**draft, "reviewed": True, "induced": edited.strip()}}
    return {"draft": {**draft, "reviewed": True}}
