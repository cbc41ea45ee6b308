"""The check: the learned prompt is kept unless something plainer clearly wins."""

from typing import Literal

from langgraph.runtime import Runtime

from induct_learn.nodes.candidates import candidates, shown_plainly
from induct_learn.nodes.context import Context
from induct_learn.nodes.state import Draft, Selecting
from induct_learn.prompts.record import Check
from induct_learn.prompts.scoring import marked_for_all

MARGIN = 2  # one example's lead is noise
CALLS_WITHOUT_FALLBACKS = 25
CALLS_WITH_FALLBACKS = 45
EXAMPLES_IN_STATED_BUDGET = 9
MOST_SPARES = 12
ENOUGH_ITEMS = 6


def pick_items(state: Selecting, runtime: Runtime[Context]) -> Selecting:
    """Examples that no candidate shows, as many as the limits allow."""
    context, lesson = runtime.context, runtime.context.lesson
    shown = [one["number"] for one in shown_plainly(state, context)]
    spares = [number for number in lesson["spares"] if number not in shown][:MOST_SPARES]
    seen = [number for number in lesson["chosen"] if number not in shown]
    unheard = lesson["method"] == "audio-induct" and not spares
    if not (shown and state["induced"] and context.answers) or unheard:
        return {"items": []}
    # One or two spares could never show a clear lead, so seen examples make up the number.
    items = spares + seen[: max(0, ENOUGH_ITEMS - len(spares))]

    allowed, count = context.answers_affordable, len(candidates(state, context))
    if len(context.numbers) <= EXAMPLES_IN_STATED_BUDGET and not context.settings.is_judged:
        cap = CALLS_WITH_FALLBACKS if state["fallbacks"] else CALLS_WITHOUT_FALLBACKS
        allowed = max(0, min(allowed, cap - context.usage.calls))
    return {"items": items[: int(min(allowed, count * len(items)) // count)]}


def can_check(state: Selecting) -> Literal["check", "too few to check on"]:
    return "check" if len(state["items"]) >= MARGIN else "too few to check on"


def score_candidates(state: Selecting, runtime: Runtime[Context]) -> Draft:
    context, items = runtime.context, state["items"]
    prompts, examples = candidates(state, context), context.examples(items)
    marks = context.scorer.score(
        prompts, examples, context.answerer, "score_candidates", to_choose=True
    )
    fair = marked_for_all(marks)
    right = {name: sum(own[at].verdict == "correct" for at in fair) for name, own in marks.items()}
    credit = {name: round(sum(own[at].credit for at in fair), 2) for name, own in marks.items()}
    check = Check(
        items=len(fair),
        held_out=all(items[at] in context.lesson["spares"] for at in fair),
        scores=right,
        credit=None if credit == right else credit,
        chosen=_winner(right, credit),
    )
    broken = [one.prediction for own in marks.values() for one in own]
    problem = next((one.error for one in broken if one.error and not one.reasoning), None)
    notes = [f"Calls of the check failed: {problem.partition(' (')[0]}"] if problem else []
    if len(fair) < MARGIN:
        return {"notes": notes, "cut_short": True}
    fallbacks = [check.chosen] if check.chosen != "learned" else []
    return {
        "check": check.model_dump(),
        "winner": check.chosen,
        "cut_short": len(fair) < len(items),
        "fallbacks": fallbacks,
        "notes": notes,
    }


def _winner(right: dict[str, int], credit: dict[str, float]) -> str:
    first, best = next(iter(right)), max(right, key=lambda name: (right[name], credit[name]))
    # With no answer wholly right, partial credit is all there is to go by.
    return best if right[best] - right[first] >= MARGIN or not right[best] else first
