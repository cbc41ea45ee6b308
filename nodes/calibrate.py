"""Calibrating the confidence on the answers of the prompt as it will be saved."""

from collections import Counter
from statistics import fmean
from typing import Literal

from langgraph.runtime import Runtime

from induct_learn.core.answers.answer_set import have_classes
from induct_learn.nodes.candidates import candidates, with_bank
from induct_learn.nodes.context import Context
from induct_learn.nodes.hold_out import MANY_EXAMPLES
from induct_learn.nodes.race import as_result, calls_left, classify
from induct_learn.nodes.state import Selecting, is_right
from induct_learn.prompts.doubt import Doubt
from induct_learn.prompts.measuring import Answered, with_confidence, with_unlike_limit
from induct_learn.prompts.scoring import cannot_mark, marked_for_all

SPARES_TO_CALIBRATE = 24  # where there was no race


def wants_confidence(state: Selecting, runtime: Runtime[Context]) -> Literal["measure", "too few"]:
    return "measure" if len(runtime.context.answers) >= MANY_EXAMPLES else "too few"


def measure_winner(state: Selecting, runtime: Runtime[Context]) -> Selecting:
    """Have the winner answer the items that it has not answered in its final wording."""
    context, winner = runtime.context, state["winner"]
    results, held_out = state.get("results", {}).get(winner, []), context.lesson["held_out"]
    if (held_out and not state["rules"]) or _cannot_mark(context):
        return {"results": {winner: results}}
    prompt = candidates(state, context)[winner].but(doubt=Doubt(model=context.answerer.model.name))
    done = {result["number"] for result in results}
    shown = {example.identity for example in prompt.demonstrations}
    numbers = [
        number
        for number in held_out or context.lesson["spares"][:SPARES_TO_CALIBRATE]
        if number not in done and context.examples([number])[0].identity not in shown
    ][: int(max(0, calls_left(context)))]
    items, caller = context.examples(numbers), context.answerer
    marks = context.scorer.score({winner: prompt}, items, caller, "measure_winner", to_choose=True)
    new = [as_result(numbers[at], marks[winner][at]) for at in marked_for_all(marks)]
    return {"results": {winner: results + new}}


def calibrate(state: Selecting, runtime: Runtime[Context]) -> Selecting:
    context, results = runtime.context, state["results"][state["winner"]]
    prompt, bank = candidates(state, context, final=True)[state["winner"]], context.settings.bank
    # A prompt of reasoning takes the examples in only where they can give a second opinion.
    has_use = state["winner"] != "learned" or have_classes(context.answer, context.answers)
    if bank == "yes" or (bank != "no" and has_use and context.lesson["held_out"]):
        prompt = with_bank(prompt, context.examples(context.all_numbers), context)
        prompt = with_unlike_limit(prompt, context.embeddings)
    if state["classifier_won"]:
        results = classify(prompt, results, context) or results

    # Rare labels have more than their share of the items, which the weights undo.
    numbers = [] if _cannot_mark(context) else [result["number"] for result in results]
    labels, totals = [context.labels[n] for n in numbers], Counter(context.labels.values())
    shares = [totals[label] / labels.count(label) for label in labels]
    answered = [
        Answered(item, result["answer"], is_right(result), result["logprob"], share / fmean(shares))
        for item, result, share in zip(context.examples(numbers), results, shares, strict=False)
    ]
    doubt = with_confidence(prompt, answered, context.embeddings, context.answerer.model.name).doubt
    return {"doubt": doubt.model_dump() if doubt else None}


def _cannot_mark(context: Context) -> bool:
    return cannot_mark(context.answer, context.answers, context.settings)
