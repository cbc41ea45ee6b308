"""The last steps of selecting: the winner takes its final form, and gets its confidence."""

from collections import Counter
from dataclasses import replace
from statistics import fmean

from langgraph.runtime import Runtime

from induct_learn.answering import confidence
from induct_learn.answering.exchange import Exchange
from induct_learn.core.answers.answer_set import have_classes
from induct_learn.nodes.context import MOST_CALLS, LearnContext
from induct_learn.nodes.select.candidates import SelectState, many_examples
from induct_learn.nodes.select.compare import classify
from induct_learn.nodes.state import is_right, numbers_of

SPARES_TO_CALIBRATE = 24  # where there was no race


def measure_winner(state: SelectState, runtime: Runtime[LearnContext]) -> SelectState:
    """Have the winner answer the items that it has not answered in its final wording."""
    context, candidate, results = runtime.context, state["candidate"], state.get("results", [])
    if not context.can_mark:
        return {"results": []}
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
    context, results, check = runtime.context, state["results"], state.get("check", {})
    prompt, bank = context.prompt(state["candidate"], saved=True), context.settings.bank
    # A prompt of reasoning takes the examples in only where they can give a second opinion.
    has_use = check.get("chosen") != "learned" or have_classes(context.answer, context.answers)
    if uses_bank := bank == "yes" or (bank != "no" and has_use and bool(context.plan.held_out)):
        prompt = context.with_bank(prompt, saved=True)
    if check.get("classifier_won"):
        results = classify(prompt, results, context) or results

    # Rare labels have more than their share of the items, which the weights undo.
    labels = [context.labels[number] for number in numbers_of(results)]
    totals = Counter(context.labels.values())
    shares = [totals[label] / labels.count(label) for label in labels]
    answered = [
        confidence.Answered(
            context.examples[r["number"]], r["answer"], is_right(r), r["logprob"], w / fmean(shares)
        )
        for r, w in zip(results, shares, strict=True)
        if r["answer"] is not None
    ]
    model, embeddings = context.answerer.model.name, context.settings.embeddings
    doubt = confidence.calibrate(prompt, answered, embeddings, model, uses_bank)
    return {"doubt": doubt.model_dump() if doubt else None}
