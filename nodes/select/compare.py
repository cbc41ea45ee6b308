"""The nodes that choose a prompt: a check for few examples, and a race for many.

In the check, the learned prompt is kept unless something plainer clearly wins. In the race, the
candidates answer held-out items round by round, and one that is clearly behind drops out.
Then the winner takes its final form, and gets its confidence.
"""

from collections import Counter
from dataclasses import replace
from operator import sub
from statistics import fmean, stdev
from typing import Any, Literal

from langgraph.runtime import Runtime

from induct_learn.answering.bank import Bank
from induct_learn.answering.exchange import Exchange
from induct_learn.answering.prompt import Prompt
from induct_learn.core.answers.answer_set import have_classes
from induct_learn.core.prediction import Prediction
from induct_learn.core.stats import LEVEL, balanced_weights, sign_test
from induct_learn.nodes.context import MANY_EXAMPLES, MOST_CALLS, LearnContext, as_result
from induct_learn.nodes.rules import RulesInput, Trial
from induct_learn.nodes.select.candidates import (
    PLAIN,
    for_a_check,
    for_a_race,
    many_examples,
    tokens_to_pay,
)
from induct_learn.nodes.state import (
    Candidate,
    Notes,
    Reading,
    Result,
    Shown,
    is_right,
    numbers_of,
    right,
    without_failures,
    wrong,
)
from induct_learn.prompts.fields import Check

MARGIN = 2  # one example's lead is noise
CALLS_WITHOUT_FALLBACKS = 25
CALLS_WITH_FALLBACKS = 45
EXAMPLES_IN_STATED_BUDGET = 9
MOST_SPARES = 12
ENOUGH_ITEMS = 6

ROUND_ITEMS = 8
FIRST_ITEMS = 32  # on which the likeliest candidate may prove good enough
ITEMS_FOR_A_MISTAKE = 16  # with no more mistakes than that, no race could tell a better one
CALLS_IF_RIGHT = 60
CALLS_TO_AMEND = 11
CALLS_FOR_RULES = 14
ITEMS_FOR_RULES = 12
TWINS = ("nearest", "nearest-alone")  # too alike to be worth the calls that would part them
# In standard errors of the paired difference.
CLEARLY_BEHIND = 1.7
TOLD_APART = 0.8
TOLD_FROM_A_GUIDELINE = 1.2  # about two items, as the others cost several times as much
WORTH_OF_AN_INSTRUCTION = 3  # in a tie it stays, unless it takes this many times the cost
AS_CHEAP = 1.5  # times the lowest cost: a smaller saving is not worth a lower score

Points = dict[str, list[float]]  # by candidate, for each item

SPARES_TO_CALIBRATE = 24  # where there was no race


class SelectInput(Notes, Reading, total=False):
    instruction: str
    reviewed: bool
    shown: list[Shown]


class SelectOutput(Notes, Reading, total=False):
    candidate: Candidate  # the winner
    check: dict[str, Any]
    doubt: dict[str, Any] | None
    cut_short: bool  # a limit or failed calls ended the comparison early


class SelectState(SelectInput, SelectOutput, RulesInput, total=False):
    candidates: dict[str, Candidate]
    costs: dict[str, float]  # of an answer, by candidate
    items: list[int]  # those not yet asked
    scores: dict[str, list[Result]]  # by candidate
    running: list[str]
    stopped_early: bool


def wants_race(
    state: SelectState, runtime: Runtime[LearnContext]
) -> Literal["few", "many", "many, for another model"]:
    if not runtime.context.plan.held_out:
        return "few"
    may_reword = state["read"] and not state["reviewed"] and runtime.context.has_other_answerer
    return "many, for another model" if may_reword else "many"


# The check


def pick_items(state: SelectState, runtime: Runtime[LearnContext]) -> SelectState:
    """List the candidates, and pick the items to check them on. The likeliest stands for now."""
    context = runtime.context
    if not context.answers:
        return {"items": []}
    candidates = for_a_check(context.learned(state), context)
    if not state["instruction"]:
        return {"items": [], "candidate": candidates["few-shot"]}
    allowed = context.answers_affordable
    if len(context.visible) <= EXAMPLES_IN_STATED_BUDGET and not context.scorer.judge:
        most = CALLS_WITH_FALLBACKS if state["fallbacks"] else CALLS_WITHOUT_FALLBACKS
        allowed = max(0, min(allowed, most - context.usage.calls))
    items = _not_shown(numbers_of(candidates["few-shot"]["shown"]), context)
    items = items[: int(min(allowed / len(candidates), len(items)))]
    return {"items": items, "candidates": candidates, "candidate": candidates["learned"]}


def _not_shown(shown: list[int], context: LearnContext) -> list[int]:
    """Pick examples that no candidate shows: spares first, as the inducer has not seen those."""
    unshown = [number for number in context.visible if number not in shown]
    spares = [number for number in unshown if number not in context.plan.chosen][:MOST_SPARES]
    if not shown or (context.method.is_for_media and not spares):
        return []
    # One or two spares could never show a clear lead, so seen examples make up the number.
    seen = [number for number in unshown if number in context.plan.chosen]
    return spares + seen[: max(0, ENOUGH_ITEMS - len(spares))]


def can_check(
    state: SelectState, runtime: Runtime[LearnContext]
) -> Literal["check", "measure", "too few"]:
    return "check" if len(state["items"]) >= MARGIN else wants_confidence(state, runtime)


def score_candidates(state: SelectState, runtime: Runtime[LearnContext]) -> SelectState:
    """Have every candidate answer the items. The learned one stays unless it is clearly beaten."""
    context, items = runtime.context, state["items"]
    asked = context.compare(state["candidates"], items, "score_candidates")
    errors = [
        r["error"] for own in asked.values() for r in own if r["error"] and not r["reasoning"]
    ]
    notes = [f"Calls of the check failed: {error.partition(' (')[0]}" for error in errors[:1]]
    scores = without_failures(asked)
    fair = numbers_of(scores["learned"])
    if len(fair) < MARGIN:
        return {"notes": notes, "cut_short": True}
    counts = {name: len(right(results)) for name, results in scores.items()}
    best = max(scores, key=lambda name: (counts[name], sum(r["credit"] for r in scores[name])))
    # With no answer wholly right, partial credit is all there is to go by.
    winner = best if counts[best] - counts["learned"] >= MARGIN or not counts[best] else "learned"
    is_unseen = set(fair) <= set(context.plan.spares) and not context.has_guideline
    return {
        "candidate": state["candidates"][winner],
        "check": check_record(scores, winner, held_out=is_unseen),
        "cut_short": len(fair) < len(items),
        "fallbacks": [] if winner == "learned" else [winner],
        "notes": notes,
    }


def wants_confidence(
    state: SelectState, runtime: Runtime[LearnContext]
) -> Literal["measure", "too few"]:
    return "measure" if len(runtime.context.answers) >= MANY_EXAMPLES else "too few"


# The race


def start_race(state: SelectState, runtime: Runtime[LearnContext]) -> SelectState:
    """List the candidates, each priced as it would be saved. The likeliest stands for now."""
    context = runtime.context
    candidates = for_a_race(context.learned(state), context)
    saved = dict(candidates)
    if "many" in saved:
        saved["many"] = saved["many"] | {"shown": many_examples(context, saved=True)}
    return {
        "candidates": candidates,
        "candidate": candidates[_likeliest(candidates)],
        "costs": {
            # A hosted cache lasts minutes, and its tokens count against the rate limit.
            name: tokens_to_pay(context.prompt(own, True), is_cached=not context.has_guideline)
            for name, own in saved.items()
        },
        "scores": {name: [] for name in saved},
        "running": list(saved),
        "items": context.plan.held_out,
        "stopped_early": False,
        "cut_short": False,
    }


def try_first(state: SelectState, runtime: Runtime[LearnContext]) -> SelectState:
    """Have the likeliest candidate answer alone, and call the race off if it hardly errs."""
    context = runtime.context
    name = _likeliest(state["candidates"])
    results = list[Result]()
    calls = CALLS_IF_RIGHT - context.usage.calls - CALLS_TO_AMEND * context.has_guideline
    count = min(FIRST_ITEMS, calls // (2 if context.scorer.judge else 1), context.calls_left // 4)
    items = state["items"][: int(max(count, ITEMS_FOR_A_MISTAKE))]
    is_good = count > 0 and len(items) * len(state["running"]) <= context.calls_left
    for end in range(ROUND_ITEMS, len(items) + ROUND_ITEMS, ROUND_ITEMS):
        if is_good:
            asked = context.compare({name: state["candidate"]}, items[:end], "try_first")
            missed = round(len(asked[name]) * (1 - _over_labels(asked[name], context)))
            is_good = max(len(wrong(asked[name])), missed) <= len(items) // ITEMS_FOR_A_MISTAKE
            results = without_failures(asked)[name]
    if not is_good:
        return {}
    return {"scores": {name: results}, "running": [name], "items": [], "stopped_early": True}


def race_round(state: SelectState, runtime: Runtime[LearnContext]) -> SelectState:
    """Have those still running answer the next items, and drop any that is clearly behind."""
    context = runtime.context
    running = state["running"]
    count = _round_size(state, context)
    items, left = state["items"][:count], state["items"][count:]
    entrants = {name: state["candidates"][name] for name in running}
    new = without_failures(context.compare(entrants, items, "race_round"))
    scores = state["scores"] | {name: state["scores"][name] + new[name] for name in running}
    is_stalled = 2 * len(new[running[0]]) < max(len(items), 1)

    points = {name: _points(scores[name], context) for name in running}
    running = near_the_leader(points, CLEARLY_BEHIND)
    if len(context.plan.held_out) - len(left) >= 2 * ROUND_ITEMS:
        # The winner is to answer every item, for its confidence and to meet the classifier.
        to_go_on = len(left) + CALLS_FOR_RULES + ROUND_ITEMS * (len(running) - 1)
        differ = any(points[name] != points[running[0]] for name in running)
        goes_on = differ and context.calls_left >= to_go_on
        settled = {name: points[name] for name in running if name in TWINS or not goes_on}
        kept = settled and best(settled, state)
        running = [name for name in running if name not in settled or name == kept]
    return {"scores": scores, "running": running, "items": left, "cut_short": is_stalled}


def keeps_racing(
    state: SelectState, runtime: Runtime[LearnContext]
) -> Literal["race on", "decided"]:
    going = not state["cut_short"] and _round_size(state, runtime.context)
    return "race on" if going else "decided"


def pick_winner(state: SelectState, runtime: Runtime[LearnContext]) -> SelectState:
    """Pick the model's best prompt, and set the classifier against it."""
    context = runtime.context
    scores = dict(state["scores"])
    running = state["running"]
    if not any(scores.values()):
        return {"cut_short": True, "results": []}
    winner = best({name: _points(scores[name], context) for name in running}, state)
    results, classifier_won = scores[winner], False
    if classified := classify(context.prompt({"nearest": True}), results, context):
        scores["classifier"] = classified
        # Few sets of tags are wholly right, so partly right ones count too, as in the race.
        gaps = list(map(sub, _points(classified, context), _points(results, context)))
        wins, losses = sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps)
        is_ahead = _over_labels(classified, context) > _over_labels(results, context)
        classifier_won = is_ahead and sign_test(wins, losses) < LEVEL
    over_labels = {name: round(_over_labels(own, context), 3) for name, own in scores.items()}
    check = check_record(
        scores,
        winner,
        held_out=True,
        answered={name: len(own) for name, own in scores.items()},
        over_labels=over_labels if context.answer.type in ("label", "labels") else None,
        classifier_won=classifier_won or None,
        stopped_early=state["stopped_early"] or None,
        tokens={name: round(cost) for name, cost in state["costs"].items() if name in scores},
    )
    met_a_limit = bool(state["items"]) and context.answers_affordable < len(running)
    return {
        "candidate": state["candidates"][winner] | {"rules": []},
        "results": results,
        "check": check,
        "cut_short": state["cut_short"] or met_a_limit,
    }


def how_to_amend(state: SelectState) -> Literal["guideline", "rules"]:
    is_ours = state["read"] and state["candidate"].get("instruction") and not state["reviewed"]
    return "guideline" if is_ours else "rules"


def pick_mistakes(state: SelectState, runtime: Runtime[LearnContext]) -> SelectState:
    """Set up the rules loop: rules come from earlier mistakes, and are tried on the later items."""
    results = state["results"]
    split = len(results) - min(ITEMS_FOR_RULES, len(results) // 2)
    items = numbers_of(results[split:])
    may_gain = len(wrong(results[split:])) >= MARGIN and runtime.context.calls_left > len(items)
    is_settled = may_gain and (state["stopped_early"] or state["check"]["classifier_won"])
    is_wanted = may_gain and not (is_settled or state["reviewed"] or runtime.context.plan.is_slow)
    mistakes = wrong(results[:split]) if is_wanted else []
    trial = Trial(
        mistakes=mistakes, items=items, to_fix=items, least_gain=MARGIN, together_first=False
    )
    return {"trial": trial}


def classify(prompt: Prompt, results: list[Result], context: LearnContext) -> list[Result]:
    """Give the classifier the same items. Where it has no answer, the model's result stands.

    The list is empty if it has no answer to any.
    """
    if context.settings.bank == "no":
        return []
    items = context.numbered(numbers_of(results))
    bank = Bank(prompt, context.settings.embeddings, leave_one_out=True)
    guesses = [evidence.guess for evidence in bank.search(items, classify=True)]

    def marked(number: int, answer: str) -> Result:
        prediction, item = Prediction(answer, "", "answered"), context.examples[number]
        return as_result(number, context.scorer.match(context.answer, prediction, item))

    pairs = zip(results, guesses, strict=True) if any(guesses) else ()
    return [marked(result["number"], guess.answer) if guess else result for result, guess in pairs]


def check_record(scores: dict[str, list[Result]], chosen: str, **details: Any) -> dict[str, Any]:
    """Sum up a comparison for the prompt's record."""
    counts = {name: len(right(results)) for name, results in scores.items()}
    credit = {name: round(sum(r["credit"] for r in results), 2) for name, results in scores.items()}
    details["credit"] = None if credit == counts else credit
    return Check(items=len(scores[chosen]), scores=counts, chosen=chosen, **details).model_dump()


def near_the_leader(points: Points, standard_errors: float) -> list[str]:
    leader = max(points.values(), key=sum)

    def lead(other: list[float]) -> float:
        # One imagined win for each side, so that a few like results are not taken as certain.
        gaps = [*map(sub, leader, other), 0.5, -0.5]
        return float(fmean(gaps) / stdev(gaps) * len(gaps) ** 0.5)

    return [name for name, own in points.items() if lead(own) < standard_errors]


def best(points: Points, state: SelectState) -> str:
    """Of those that cannot be told from the leader, pick the best of the cheapest."""
    level = near_the_leader(points, TOLD_FROM_A_GUIDELINE if state["read"] else TOLD_APART)
    costs = {
        name: cost / WORTH_OF_AN_INSTRUCTION
        if state["candidates"][name].get("instruction")
        else cost
        for name, cost in state["costs"].items()
    }
    lowest = min(costs[name] for name in level)
    cheap = [name for name in level if costs[name] <= AS_CHEAP * lowest]
    return max(cheap, key=lambda name: (round(sum(points[name]), 9), -costs[name]))


def _likeliest(candidates: dict[str, Candidate]) -> str:
    # It may be saved with no race, and a weak model's own instruction can do harm unseen.
    order = (PLAIN, "nearest-alone", "nearest", *candidates)
    return next(name for name in order if name in candidates)


def _round_size(state: SelectState, context: LearnContext) -> int:
    calls = context.calls_left - CALLS_TO_AMEND * context.has_guideline
    return max(0, min(ROUND_ITEMS, len(state["items"]), int(calls) // len(state["running"])))


def _weights(results: list[Result], context: LearnContext) -> list[float]:
    return balanced_weights([context.labels[number] for number in numbers_of(results)])


def _over_labels(results: list[Result], context: LearnContext) -> float:
    """Give the share of right answers as a mean over the labels."""
    return fmean(map(is_right, results), _weights(results, context))


def _points(results: list[Result], context: LearnContext) -> list[float]:
    """Score each item so that every label counts alike, and a partly right answer a little."""
    pairs = zip(results, _weights(results, context), strict=True)
    return [weight * (is_right(result) + result["credit"]) / 2 for result, weight in pairs]


# The winner


def measure_winner(state: SelectState, runtime: Runtime[LearnContext]) -> SelectState:
    """Have the winner answer the items that it has not answered in its final wording."""
    context = runtime.context
    candidate = state["candidate"]
    results = state.get("results", [])
    if context.plan.held_out and not candidate.get("rules"):
        return {}
    done = numbers_of([*results, *candidate.get("shown", [])])
    items = context.plan.held_out or context.plan.spares[:SPARES_TO_CALIBRATE]
    numbers = [number for number in items if number not in done][: int(context.calls_left)]
    return {"results": results + context.ask(candidate, numbers, "measure_winner")}


def try_all_examples(state: SelectState, runtime: Runtime[LearnContext]) -> SelectState:
    """Add the held-out examples to a prompt of many, if one call shows that the model takes it."""
    context = runtime.context
    if state.get("check", {}).get("chosen") != "many" or context.usage.calls >= MOST_CALLS:
        return {}
    whole = state["candidate"] | {"shown": many_examples(context, saved=True)}
    longest = max(context.numbered(context.all_numbers), key=lambda example: len(example.input))
    [request] = Exchange(context.prompt(whole)).requests([longest])
    requests = [replace(request, validator=None)]
    [reply] = context.answerer.batch(requests, "try_all_examples", "optional")
    return {} if reply.failed else {"candidate": whole}


def calibrate(state: SelectState, runtime: Runtime[LearnContext]) -> SelectState:
    """Fit the confidence on the winner's answers."""
    context = runtime.context
    results = state["results"]
    check = state.get("check", {})
    prompt, bank = context.prompt(state["candidate"], saved=True), context.settings.bank
    # A prompt of reasoning takes the examples in only where they can give a second opinion.
    has_use = check.get("chosen") not in ("learned", PLAIN) or have_classes(
        context.answer, context.answers
    )
    if uses_bank := bank == "yes" or (bank != "no" and has_use and bool(context.plan.held_out)):
        prompt = context.with_bank(prompt, saved=True)
    if check.get("classifier_won"):
        results = classify(prompt, results, context) or results

    # Rare labels have more than their share of the items, which the weights undo.
    labels = [context.labels[number] for number in numbers_of(results)]
    totals = Counter(context.labels.values())
    shares = [totals[label] / labels.count(label) for label in labels]
    weights = [share / fmean(shares) for share in shares]
    return {"doubt": context.calibration(prompt, zip(results, weights, strict=True), uses_bank)}
