"""The stage `revise`, which checks the corrected prompt, and the node that then assembles it."""

import random
from collections.abc import Sequence
from typing import Any, Literal

from langgraph.runtime import Runtime

from induct_learn.answering.confidence import FEWEST_ANSWERS, Answered, calibrate
from induct_learn.core.prediction import Prediction
from induct_learn.nodes.context import as_result
from induct_learn.nodes.improve.context import ImproveContext
from induct_learn.nodes.improve.state import Changes, Flip, ImproveState, ReviseState
from induct_learn.nodes.rules import Trial
from induct_learn.nodes.state import is_right, numbers_of, right, wrong
from induct_learn.prompts.record import Calibration, Improvement

MOST_CORRECTIONS = 40  # that are checked; all of them go into the bank
SAMPLE = 12
SAMPLE_TO_CALIBRATE = 24


def was_edited(state: ReviseState) -> Literal["first time", "edited"]:
    return "edited" if state["edited"] else "first time"


def answer_before(state: ReviseState, runtime: Runtime[ImproveContext]) -> ReviseState:
    """Find what the earlier prompt got wrong. A run's output says so, and needs no call."""
    context = runtime.context
    given = dict(enumerate(context.plan.given, 1))
    numbers = _drawn(list(given), MOST_CORRECTIONS)
    known = [number for number in numbers if given[number] is not None]
    predictions = [
        Prediction(given[n] or None, "", "answered" if given[n] else "unanswered") for n in known
    ]
    asked = context.ask_with(context.earlier, sorted({*numbers} - {*known}), "answer_before")
    marks = context.scorer.mark(context.answer, predictions, context.numbered(known))
    return {"before": [r for r in map(as_result, known, marks) if r["verdict"] != "failed"] + asked}


def check_corrections(state: ReviseState, runtime: Runtime[ImproveContext]) -> ReviseState:
    """Answer the earlier mistakes and a sample of the rest, and set up the rules loop."""
    context, candidate = runtime.context, state["candidate"]
    # A correction that only confirms an answer is one more example that might break.
    sample = _drawn(numbers_of(right(state["before"])) + context.own_numbers, SAMPLE)
    results = context.ask(
        candidate, numbers_of(wrong(state["before"])) + sample, "check_corrections"
    )
    corrections = [number for number in numbers_of(results) if number <= len(context.corrections)]
    # No rule is written after a person's edit, or for the classifier, which cannot read one.
    is_of_use = not (state["edited"] or context.prompt(candidate).is_classified_for(context.model))
    trial = Trial(
        mistakes=[r for r in wrong(results) if is_of_use and r["number"] in corrections],
        items=numbers_of(results),
        to_fix=corrections,
        least_gain=1,
        together_first=True,
    )
    return {"results": results, "trial": trial}


def measure_confidence(state: ReviseState, runtime: Runtime[ImproveContext]) -> ReviseState:
    """Calibrate the confidence again if the model, the wording or the signals have changed."""
    context, results, fair = runtime.context, state["results"], list[int]()
    prompt, earlier = context.prompt(state["candidate"]), context.earlier
    curve = earlier.doubt and earlier.doubt.model == context.model and earlier.doubt.plain
    is_unchanged = (prompt.instruction, prompt.rules) == (earlier.instruction, earlier.rules)
    is_calibrated = curve and is_unchanged and ("dispute" in curve or not prompt.has_bank)
    if context.can_mark and not is_calibrated:
        # Corrections may have been picked for being wrong, so the prompt's own examples are a
        # fairer sample. Without enough of those, corrections serve if some were right before.
        fair = context.own_numbers
        if len(fair) < FEWEST_ANSWERS and right(state["before"]):
            fair = fair + numbers_of(state["before"])
        done = set(numbers_of(results))
        wanted = max(0, SAMPLE_TO_CALIBRATE - len(done.intersection(fair)))
        more = _drawn([number for number in fair if number not in done], wanted)
        results = results + context.ask(state["candidate"], more, "measure_confidence")
    answered = [
        Answered(context.examples[r["number"]], r["answer"], is_right(r), r["logprob"], 1)
        for r in results
        if r["number"] in fair and r["answer"] is not None
    ]
    doubt = calibrate(prompt, answered, context.settings.embeddings, context.model, prompt.has_bank)
    return {"results": results, "doubt": doubt.model_dump() if doubt else None}


def compare(state: ReviseState, runtime: Runtime[ImproveContext]) -> ReviseState:
    """Set the improved prompt's answers beside the earlier one's."""
    context, count = runtime.context, len(runtime.context.corrections)
    # An example that is right now is not broken, whatever it was before.
    known = numbers_of(state["before"])
    unknown = [number for number in numbers_of(wrong(state["results"])) if number not in known]
    asked = context.ask_with(context.earlier, unknown, "compare")
    before = {result["number"]: result for result in state["before"] + asked}
    after = {result["number"]: result for result in state["results"]}

    def flips(was_right: bool, is_right_now: bool, last: int) -> list[Flip]:
        return [
            Flip(
                row=(item := context.examples[n]).origin,
                input=item.input,
                before=before[n]["answer"],
                after=after[n]["answer"],
                expected=item.answer,
            )
            for n in sorted(after.keys() & before.keys())
            if n <= last and (is_right(before[n]), is_right(after[n])) == (was_right, is_right_now)
        ]

    held = {example.identity for example in context.earlier.all_examples}
    new = [example for example in context.corrections if example.identity not in held]
    changes = Changes(
        added=sum(not example.media for example in new) if context.plan.embeddings else 0,
        replaced=count - len(new),
        new_names=context.plan.new_names,
        rules=state["tried"],
        checked_corrections=sum(number <= count for number in after),
        checked_examples=sum(number > count for number in after),
        fixed=flips(False, True, count),
        broken=flips(True, False, len(context.examples)),
        still_wrong=flips(False, False, count),
    )
    return {"changes": changes}


def assemble_prompt(state: ImproveState, runtime: Runtime[Any]) -> ImproveState:
    context, draft = ImproveContext(state, runtime), state["draft"]
    prompt, changes = context.prompt(draft["candidate"]), draft["changes"]
    last = context.earlier.improved or context.earlier.learned
    is_unedited = not draft["edited"] and last and last.digest == context.earlier.digest
    record = Improvement(
        model=context.model,
        corrections=len(context.corrections),
        checked=changes["checked_corrections"] + changes["checked_examples"],
        fixed=[flip["row"] for flip in changes["fixed"]],
        broken=[flip["row"] for flip in changes["broken"]],
        usage=context.usage,
        digest=prompt.digest if is_unedited else None,
    )
    doubt = Calibration(**draft["doubt"]) if draft["doubt"] else None
    return {"prompt": prompt.but(improved=record, doubt=doubt).to_dict(), "changes": changes}


def _drawn(numbers: Sequence[int], most: int) -> list[int]:
    return sorted(random.Random(0).sample(numbers, min(most, len(numbers))))
