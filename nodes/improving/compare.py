"""Setting the improved prompt's answers beside the earlier one's."""

from typing import Any

from langgraph.runtime import Runtime

from induct_learn.core.usage import Usage
from induct_learn.nodes.improving.state import Changes, Flip, ImproveState
from induct_learn.nodes.improving.work import Work
from induct_learn.nodes.state import Result, is_right
from induct_learn.prompts.doubt import Doubt
from induct_learn.prompts.record import Improvement


def compare(state: ImproveState, runtime: Runtime[Any]) -> ImproveState:
    work = Work(state, runtime)
    after = {one["number"]: one for one in state["results"]}
    before = {one["number"]: one for one in state["before"]}
    # An example that is right now is not broken, whatever it was before.
    unknown = [at for at, one in after.items() if at not in before and not is_right(one)]
    before |= {one["number"]: one for one in work.ask(work.earlier, unknown, "compare")}

    def flips(was_right: bool, is_right_now: bool, among: int) -> list[Flip]:
        return [
            _flip(work, before[at], after[at])
            for at in sorted(after.keys() & before.keys())
            if at < among
            and (is_right(before[at]), is_right(after[at])) == (was_right, is_right_now)
        ]

    count, earlier = len(work.corrections), work.earlier
    held = {one.identity for one in earlier.all_examples}
    new = [one for one in work.corrections if one.identity not in held]
    changes: Changes = {
        "added": sum(not one.media for one in new) if work.brief["embeddings"] else 0,
        "replaced": count - len(new),
        "new_names": work.brief["new_names"],
        "rules": state["tried"],
        "checked_corrections": sum(at < count for at in after),
        "checked_examples": sum(at >= count for at in after),
        "fixed": flips(False, True, count),
        "broken": flips(True, False, len(work.items)),
        "still_wrong": flips(False, False, count),
    }
    return {"changes": changes, "usage": work.usage}


def assemble_prompt(state: ImproveState, runtime: Runtime[Any]) -> ImproveState:
    work, changes = Work(state, runtime), state["changes"]
    assert changes
    record = Improvement(
        model=work.answerer.model.name,
        corrections=len(work.corrections),
        checked=changes["checked_corrections"] + changes["checked_examples"],
        fixed=[one["row"] for one in changes["fixed"]],
        broken=[one["row"] for one in changes["broken"]],
        usage=Usage(**state["usage"]),
        digest=work.prompt.digest if _is_unedited(work, state) else None,
    )
    doubt = Doubt(**state["doubt"]) if state["doubt"] else None
    return {"prompt": work.prompt.but(improved=record, doubt=doubt).to_dict()}


def _is_unedited(work: Work, state: ImproveState) -> bool:
    record = work.earlier.improved or work.earlier.learned
    return not state["edited"] and bool(record and record.digest == work.earlier.digest)


def _flip(work: Work, before: Result, after: Result) -> Flip:
    item = work.items[after["number"]]
    return {
        "row": item.origin,
        "input": item.input,
        "before": before["answer"],
        "after": after["answer"],
        "expected": item.answer,
    }
