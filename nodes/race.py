"""The race: candidates answer the same held-out items, and one that is clearly behind drops out."""

from dataclasses import replace
from operator import sub
from statistics import fmean, stdev
from typing import Literal

from langgraph.runtime import Runtime

from induct_learn.core.example import Example
from induct_learn.core.prediction import Prediction
from induct_learn.core.stats import LEVEL, balanced_weights, sign_test
from induct_learn.nodes.candidates import candidates, tokens_to_pay, with_bank
from induct_learn.nodes.context import Context
from induct_learn.nodes.state import Result, Selecting, is_right
from induct_learn.prompts.bank import Bank
from induct_learn.prompts.exchange import Exchange
from induct_learn.prompts.prompt import Prompt
from induct_learn.prompts.record import Check
from induct_learn.prompts.scoring import Mark, marked_for_all

MOST_CALLS = 150  # in all of learning
CALLS_FOR_RULES = 14
ROUND_ITEMS = 8
TWINS = ("nearest", "nearest-alone")  # too alike to be worth the calls that would part them
# In standard errors of the paired difference.
CLEARLY_BEHIND = 1.7
TOLD_APART = 0.8
AS_CHEAP = 1.5  # times the lowest cost: a smaller saving is not worth a lower score

Scores = dict[str, list[float]]  # by candidate, for each item


def wants_race(state: Selecting, runtime: Runtime[Context]) -> Literal["many", "few"]:
    return "many" if runtime.context.lesson["held_out"] else "few"


def race_round(state: Selecting, runtime: Runtime[Context]) -> Selecting:
    context, results = runtime.context, state.get("results", {})
    prompts = candidates(state, context)
    running, asked = state.get("running", list(prompts)), state.get("asked", 0)
    items = _next_items(asked, running, context)
    marks = context.scorer.score(
        {name: prompts[name] for name in running},
        context.examples(items),
        context.answerer,
        "race_round",
        to_choose=True,
    )
    fair, asked = marked_for_all(marks), asked + len(items)
    results = results | {
        name: results.get(name, []) + [as_result(items[at], marks[name][at]) for at in fair]
        for name in running
    }
    scores = {name: _scores(results[name], context) for name in running}
    running = _near_the_leader(scores, CLEARLY_BEHIND)
    if asked >= 2 * ROUND_ITEMS and len(running) > 1:
        # The winner is to answer every item, for its confidence and to meet the classifier.
        to_finish = len(context.lesson["held_out"]) - asked + CALLS_FOR_RULES
        is_affordable = calls_left(context) >= to_finish + ROUND_ITEMS * (len(running) - 1)
        differ = any(scores[name] != scores[running[0]] for name in running)
        level = [name for name in running if name in TWINS or not (differ and is_affordable)]
        kept = level and _best({name: scores[name] for name in level}, _as_saved(state, context))
        running = [name for name in running if name not in level or name == kept]
    stalled = 2 * len(fair) < max(len(items), 1)
    return {"results": results, "running": running, "asked": asked, "stalled": stalled}


def keeps_racing(state: Selecting, runtime: Runtime[Context]) -> Literal["race on", "decided"]:
    going = not state["stalled"] and _next_items(state["asked"], state["running"], runtime.context)
    return "race on" if going else "decided"


def pick_winner(state: Selecting, runtime: Runtime[Context]) -> Selecting:
    context, results = runtime.context, dict(state["results"])
    prompts, running = _as_saved(state, context), state["running"]
    if not any(results.values()):  # nothing could be measured, and examples seldom do harm
        return {
            "winner": "nearest" if "nearest" in prompts else next(iter(prompts)),
            "cut_short": True,
        }
    winner = _best({name: _scores(results[name], context) for name in running}, prompts)
    bank = with_bank(
        prompts[winner].but(demonstrations=[]), context.examples(context.numbers), context
    )
    if classified := classify(bank, results[winner], context):
        results["classifier"] = classified
    classifier_won = bool(classified) and _wins_outright(classified, results[winner], context)
    right = {name: sum(map(is_right, own)) for name, own in results.items()}
    credit = {name: round(sum(one["credit"] for one in own), 2) for name, own in results.items()}
    over_labels = {name: round(_over_labels(own, context), 3) for name, own in results.items()}
    check = Check(
        items=len(results[winner]),
        held_out=True,
        scores=right,
        credit=None if credit == right else credit,
        answered={name: len(own) for name, own in results.items()},
        chosen=winner,
        over_labels=over_labels if prompts[winner].labels else None,
        classifier_won=classifier_won or None,
    )
    is_unfinished = state["asked"] < len(context.lesson["held_out"])
    return {
        "winner": winner,
        "classifier_won": classifier_won,
        "check": check.model_dump(),
        "cut_short": state["stalled"]
        or (is_unfinished and context.answers_affordable < len(running)),
    }


def classify(prompt: Prompt, results: list[Result], context: Context) -> list[Result]:
    """Give the classifier the same items. Where it has no answer, the model's result stands.

    The list is empty if it has no answer to any.
    """
    if context.settings.bank == "no":
        return []
    items = context.examples(result["number"] for result in results)
    found = Bank(prompt, context.embeddings, blind=True).consult(items, classify=True)
    guesses = [own.evidence and own.evidence.guess for own in found]

    def marked(result: Result, item: Example, answer: str) -> Result:
        mark = context.scorer.match(prompt.answer, Prediction(answer, "", "answered"), item)
        return as_result(result["number"], mark)

    return [
        marked(result, item, guess.answer) if guess else result
        for result, item, guess in zip(results, items, guesses, strict=True)
        if any(guesses)
    ]


def _wins_outright(ours: list[Result], theirs: list[Result], context: Context) -> bool:
    gaps = [is_right(own) - is_right(other) for own, other in zip(ours, theirs, strict=True)]
    is_significant = sign_test(gaps.count(1), gaps.count(-1)) < LEVEL
    return is_significant and _over_labels(ours, context) > _over_labels(theirs, context)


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


def _as_saved(state: Selecting, context: Context) -> dict[str, Prompt]:
    return candidates(state | {"all_fit": True}, context, final=True)


def _weights(results: list[Result], context: Context) -> list[float]:
    return balanced_weights([context.labels[result["number"]] for result in results])


def _over_labels(results: list[Result], context: Context) -> float:
    """Give the share of right answers as a mean over the labels."""
    return fmean(map(is_right, results), _weights(results, context))


def _scores(results: list[Result], context: Context) -> list[float]:
    """Score each item so that every label counts alike, and a partly right answer a little."""
    pairs = zip(results, _weights(results, context), strict=True)
    return [weight * (is_right(result) + result["credit"]) / 2 for result, weight in pairs]


def _near_the_leader(scores: Scores, standard_errors: float) -> list[str]:
    leader = max(scores.values(), key=sum)

    def lead(other: list[float]) -> float:
        # One imagined win for each side, so that a few like results are not taken as certain.
        gaps = [*map(sub, leader, other), 0.5, -0.5]
        return float(fmean(gaps) / stdev(gaps) * len(gaps) ** 0.5)

    return [name for name, own in scores.items() if lead(own) < standard_errors]


def _best(scores: Scores, prompts: dict[str, Prompt]) -> str:
    """Of those that cannot be told from the leader, pick the best of the cheapest."""
    costs = {name: tokens_to_pay(prompts[name]) for name in _near_the_leader(scores, TOLD_APART)}
    cheap = [name for name, cost in costs.items() if cost <= AS_CHEAP * min(costs.values())]
    return max(cheap, key=lambda name: (round(sum(scores[name]), 9), -costs[name]))


def _next_items(asked: int, running: list[str], context: Context) -> list[int]:
    count = min(ROUND_ITEMS, int(max(0, calls_left(context))) // len(running))
    return context.lesson["held_out"][asked : asked + count]
