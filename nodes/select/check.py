"""The check, for few examples: the learned prompt is kept unless something plainer clearly wins."""

from typing import Literal

from langgraph.runtime import Runtime

from induct_learn.nodes.context import MANY_EXAMPLES, LearnContext
from induct_learn.nodes.select.candidates import SelectState, check_record
from induct_learn.nodes.state import numbers_of, right, without_failures

MARGIN = 2  # one example's lead is noise
CALLS_WITHOUT_FALLBACKS = 25
CALLS_WITH_FALLBACKS = 45
EXAMPLES_IN_STATED_BUDGET = 9
MOST_SPARES = 12
ENOUGH_ITEMS = 6


def pick_items(state: SelectState, runtime: Runtime[LearnContext]) -> SelectState:
    """Pick examples that no candidate shows, as many as the limits allow."""
    context, plan = runtime.context, runtime.context.plan
    shown = numbers_of(state["candidates"].get("few-shot", {}).get("shown", []))
    spares = [number for number in plan.spares if number not in shown][:MOST_SPARES]
    if not (shown and state["instruction"]) or (context.method.is_for_media and not spares):
        return {"items": []}
    # One or two spares could never show a clear lead, so seen examples make up the number.
    seen = [number for number in plan.chosen if number not in shown]
    items, allowed = spares + seen[: max(0, ENOUGH_ITEMS - len(spares))], context.answers_affordable
    if len(context.visible) <= EXAMPLES_IN_STATED_BUDGET and not context.scorer.judge:
        most = CALLS_WITH_FALLBACKS if state["fallbacks"] else CALLS_WITHOUT_FALLBACKS
        allowed = max(0, min(allowed, most - context.usage.calls))
    return {"items": items[: int(min(allowed / len(state["candidates"]), len(items)))]}


def can_check(state: SelectState) -> Literal["check", "too few to check on"]:
    return "check" if len(state["items"]) >= MARGIN else "too few to check on"


def score_candidates(state: SelectState, runtime: Runtime[LearnContext]) -> SelectState:
    context, items = runtime.context, state["items"]
    asked = context.compare(state["candidates"], items, "score_candidates")
    errors = (r["error"] for own in asked.values() for r in own if not r["reasoning"])
    problem = next(filter(None, errors), None)
    notes = [f"Calls of the check failed: {problem.partition(' (')[0]}"] if problem else []
    scores = without_failures(asked)
    fair = numbers_of(scores["learned"])
    if len(fair) < MARGIN:
        return {"notes": notes, "cut_short": True}
    counts = {name: len(right(results)) for name, results in scores.items()}
    best = max(scores, key=lambda name: (counts[name], sum(r["credit"] for r in scores[name])))
    # With no answer wholly right, partial credit is all there is to go by.
    winner = best if counts[best] - counts["learned"] >= MARGIN or not counts[best] else "learned"
    return {
        "candidate": state["candidates"][winner],
        "check": check_record(scores, winner, held_out=set(fair) <= set(context.plan.spares)),
        "cut_short": len(fair) < len(items),
        "fallbacks": [] if winner == "learned" else [winner],
        "notes": notes,
    }


def wants_confidence(
    state: SelectState, runtime: Runtime[LearnContext]
) -> Literal["measure", "too few"]:
    return "measure" if len(runtime.context.answers) >= MANY_EXAMPLES else "too few"
