"""The two revisions of a guideline. Each is kept only if the answering model does well with it.

Before the race, it is put in words that another answering model can follow. After the race, it is
amended by the held-out examples, which its writer has not read until then.
"""

from collections.abc import Sequence

from langgraph.runtime import Runtime

from induct_learn.nodes.context import LearnContext
from induct_learn.nodes.induce.guideline import TOKENS_IN_A_CALL, ask_for_guideline, in_parts
from induct_learn.nodes.select.compare import MARGIN, SelectState
from induct_learn.nodes.state import Candidate, Result, numbers_of, right, wrong

ITEMS_TO_REHEARSE = 12  # and as many again if any is wrong
ITEMS_TO_TRY = 8  # of the mistakes, and of the right answers


def clarify_guideline(state: SelectState, runtime: Runtime[LearnContext]) -> SelectState:
    """Have the answering model practise, and the inducer reword what it could not follow."""
    context, candidate = runtime.context, runtime.context.learned(state)
    spares = [number for number in context.in_turn if number not in context.plan.chosen]
    if context.calls_left <= 4 * ITEMS_TO_REHEARSE:
        return {}
    results = context.ask(candidate, spares[:ITEMS_TO_REHEARSE], "rehearse")
    if wrong(results):
        results = context.ask(candidate, spares[: 2 * ITEMS_TO_REHEARSE], "rehearse")
    if len(mistakes := wrong(results)) < MARGIN:
        return {}
    numbers, earlier = numbers_of(mistakes), state["instruction"]
    text, _ = ask_for_guideline(
        context, numbers, earlier, state["read"], mistakes, "guideline_clarify"
    )
    gain = _gain(candidate, text, results, context)
    if gain is None or gain <= 0:
        return {"notes": [f"A rewording of the guideline for {context.model} did no better."]}
    note = f"Reworded the guideline for {context.model}: {gain} more of {len(results)} were right."
    return {"instruction": text, "notes": [note]}


def read_held_out(state: SelectState, runtime: Runtime[LearnContext]) -> SelectState:
    """Show the inducer the held-out examples, with the winner's mistakes on them.

    The scores and the confidence stay those from before, since no unread example is left.
    """
    context = runtime.context
    candidate = state["candidate"]
    results = state["results"]
    numbers = in_parts(context.plan.held_out, TOKENS_IN_A_CALL, context)[0]
    tried = wrong(results)[:ITEMS_TO_TRY] + right(results)[:ITEMS_TO_TRY]
    if state["cut_short"] or context.calls_left <= len(tried):
        return {}
    earlier = candidate["instruction"]
    text, against = ask_for_guideline(context, numbers, earlier, state["read"], wrong(results))
    update: SelectState = {"against": state["against"] + against}
    gain = _gain(candidate, text, [r for r in tried if r["number"] not in against], context)
    if gain is None or gain < 0:
        return update
    amended = candidate | {"instruction": text}
    return update | {"candidate": amended, "read": state["read"] + len(numbers)}


def _gain(
    candidate: Candidate, guideline: str, before: Sequence[Result], context: LearnContext
) -> int | None:
    """Count how many more of these examples are right with another guideline, if there is one."""
    if not guideline:
        return None
    after = context.ask(candidate | {"instruction": guideline}, numbers_of(before), "try_guideline")
    return len(right(after)) - len(right(before))
