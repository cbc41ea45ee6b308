"""Optional review: the graph pauses so that a person can approve or edit the instruction."""

from langgraph.types import interrupt

from induct_learn.core.errors import InductLearnError
from induct_learn.core.settings import Settings
from induct_learn.nodes.state import State


def review_instruction(state: State, settings: Settings) -> State:
    # Resuming reruns a node from its start, so this one makes no model call.
    decision = interrupt(
        {
            "instruction": state["induced"],
            "resume_with": 'true to approve, or {"instruction": "..."} to replace it',
        }
    )
    if decision is True:
        return {"reviewed": True}
    edited = decision.get("instruction") if isinstance(decision, dict) else None
    if not isinstance(edited, str) or not edited.strip():
        raise InductLearnError("The instruction was neither approved nor replaced, so it stops.")
    return {"reviewed": True, "induced": edited.strip()}
