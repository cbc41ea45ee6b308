"""Optional review: the graph pauses so that a person can approve or edit the instruction."""

from langgraph.types import interrupt

from induct_learn.core.settings import Settings
from induct_learn.nodes.state import State

RESUME_WITH = 'true to approve, or {"instruction": "..."} to replace it'


def review_instruction(state: State, settings: Settings) -> State:
    # Resuming reruns a node from its start, so this one makes no model call.
    question = {"instruction": state["induced"], "resume_with": RESUME_WITH}
    while (decision := interrupt(question)) is not True:
        edited = decision.get("instruction") if isinstance(decision, dict) else None
        if isinstance(edited, str) and edited.strip():
            return {"reviewed": True, "induced": edited.strip()}
        # Asking again keeps the work so far, which an error would strand.
        question["problem"] = "That neither approved the instruction nor replaced it."
    return {"reviewed": True}
