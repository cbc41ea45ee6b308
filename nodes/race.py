"""The race: candidates answer the same held-out items, and one that is clearly behind drops out."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, stdev
from typing import Literal

from langgraph.runtime import Runtime

from induct_learn.nodes.candidates import candidates, tokens_to_pay
from induct_learn.nodes.context import Context
from induct_learn.nodes.state import Result, Selecting, is_right
from induct_learn.prompts.exchange import Exchange
from induct_learn.prompts.prompt import Prompt
from induct_learn.prompts.record import Check
from induct_learn.prompts.scoring import Mark, marked_for_all

MOST_CALLS = 150  # in all of learning
CALLS_FOR_RULES = 25
ROUND_ITEMS = 8
SELDOM_WRONG = 0.85  # a share of right answers
TWINS = ("nearest", "nearest-alone")  # too alike to be worth the calls that would part them
# In standard errors of the paired difference.
CLEARLY_BEHIND = 1.7
TOLD_APART = 0.8
AS_CHEAP = 1.5  # times the lowest cost: a smaller saving is not worth a lower score


def wants_race(state: Selecting, runtime: Runtime[Context]) -> Literal["many", "few"]:
    return "many" if runtime.context.lesson["held_out"] else "few"


def race_round(state: Selecting, runtime: Runtime[Context]) -> Selecting:
    context, results = runtime.context, state.get("results", {})
    prompts = candidates(state, context)
    running = state.get("running", list(prompts))
    items = _next_items(results, running, context)
    marks = context.scorer.score(
        {name: prompts[name] for name in running},
        context.examples(items),
        context.answerer,
        "race_round",
        to_choose=True,
    )
    fair = marked_for_all(marks)
    results = results | {
        name: results.get(name, []) + [as_result(items[at], marks[name][at]) for at in fair]
        for name in running
    }
    leader = max(running, key=lambda name: sum(map(merit, results[name])))
    still = [name for name in running if _lead(results[leader], results[name]) < CLEARLY_BEHIND]
    if set(TWINS) <= set(still) and len(results[leader]) >= 2 * ROUND_ITEMS:
        kept = _best(TWINS, results, _as_saved(state, context))
        still = [name for name in still if name not in TWINS or name == kept]
    return {"results": results, "running": still, "stalled": len(fair) < max(len(items), 1)}


def keeps_racing(state: Selecting, runtime: Runtime[Context]) -> Literal["race on", "decided"]:
    # A lone winner has a second round too, to learn rules from one and try them on the other.
    running, results = state["running"], state["results"]
    own = results[running[0]]
    undecided = len(running) > 1 or len(own) < 2 * ROUND_ITEMS or _may_lose(own, runtime.context)
    going = undecided and not state["stalled"] and _next_items(results, running, runtime.context)
    return "race on" if going else "decided"


def _may_lose(own: list[Result], context: Context) -> bool:
    """To the examples' own vote, which more of its answers would show."""
    may_vote = context.answer.type in ("label", "labels", "json") and context.settings.bank != "no"
    return may_vote and fmean(map(is_right, own)) < SELDOM_WRONG


def pick_winner(state: Selecting, runtime: Runtime[Context]) -> Selecting:
    results, prompts = state["results"], _as_saved(state, runtime.context)
    cut_short = (
        state["stalled"] or runtime.context.answers_affordable < CALLS_FOR_RULES + ROUND_ITEMS
    )
    if not any(results.values()):  # nothing could be measured, and examples seldom do harm
        return {
            "winner": "nearest" if "nearest" in prompts else next(iter(prompts)),
            "cut_short": True,
        }
    winner = _best(state["running"], results, prompts)
    right = {name: sum(map(is_right, own)) for name, own in results.items()}
    credit = {name: round(sum(one["credit"] for one in own), 2) for name, own in results.items()}
    check = Check(
        items=len(results[winner]),
        held_out=True,
        scores=right,
        credit=None if credit == right else credit,
        answered={name: len(own) for name, own in results.items()},
        chosen=winner,
    )
    return {"winner": winner, "check": check.model_dump(), "cut_short": cut_short}


def try_all_examples(state: Selecting, runtime: Runtime[Context]) -> Selecting:
    """With the held-out examples added, a prompt of many may no longer fit the model's context."""
    context = runtime.context
    if state["winner"] != "many" or context.usage.calls >= MOST_CALLS:
        return {}
    whole = _as_saved(state, context)["many"]
    longest = max(context.examples(context.all_numbers), key=lambda one: len(one.input))
    request = replace(Exchange(whole).request(longest), objection=None)
    [reply] = context.answerer.batch([request], "try_all_examples", "optional")
    return {"all_fit": not reply.failed}


def calls_left(context: Context) -> float:
    """One is kept for `try_all_examples`, and each answer may need a judge's call too."""
    usual = (MOST_CALLS - 1 - context.usage.calls) / (2 if context.scorer.judge else 1)
    return min(usual, context.answers_affordable)


def as_result(number: int, mark: Mark) -> Result:
    one = mark.prediction
    return {"number": number, "answer": one.answer, "credit": mark.credit, "logprob": one.logprob}


def merit(result: Result) -> float:
    """Partly right answers count a little, which tells candidates apart on fewer items."""
    return (is_right(result) + result["credit"]) / 2


def _as_saved(state: Selecting, context: Context) -> dict[str, Prompt]:
    return candidates(state | {"all_fit": True}, context, final=True)


def _best(
    names: Sequence[str], results: dict[str, list[Result]], prompts: dict[str, Prompt]
) -> str:
    """Of those that cannot be told from the leader, the best of the cheapest for an answer."""
    scores = {name: sum(map(merit, results[name])) for name in names}
    leader = max(names, key=scores.__getitem__)
    equals = [name for name in names if _lead(results[leader], results[name]) < TOLD_APART]
    costs = {name: tokens_to_pay(prompts[name]) for name in equals}
    cheap = [name for name in equals if costs[name] <= AS_CHEAP * min(costs.values())]
    return max(cheap, key=lambda name: (scores[name], -costs[name]))


def _next_items(
    results: dict[str, list[Result]], running: list[str], context: Context
) -> list[int]:
    done, left = len(results.get(running[0], ())), calls_left(context)
    affordable = int(max(0, left - (CALLS_FOR_RULES if done >= 2 * ROUND_ITEMS else 0)))
    return context.lesson["held_out"][done : done + min(ROUND_ITEMS, affordable // len(running))]


def _lead(leader: list[Result], other: list[Result]) -> float:
    gaps = [merit(mine) - merit(theirs) for mine, theirs in zip(leader, other, strict=True)]
    # One imagined win for each side, so that a few like results are not taken as certain.
    gaps += [0.5, -0.5]
    return float(fmean(gaps) / stdev(gaps) * len(gaps) ** 0.5)
