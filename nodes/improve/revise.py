"""The stage `revise`, which checks the corrected prompt, and the node that then assembles it."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from langgraph.runtime import Runtime

from induct_learn.answering.confidence import FEWEST_ANSWERS
from induct_learn.answering.exchange import Exchange
from induct_learn.answering.inference import answerer
from induct_learn.answering.prompt import Prompt
from induct_learn.core.errors import InductLearnError
from induct_learn.core.prediction import Prediction
from induct_learn.nodes.context import Context, as_result, settings_of, unpacked
from induct_learn.nodes.improve.corrections import (
    Changes,
    Flip,
    ImprovePlan,
    ImproveState,
    corrected,
)
from induct_learn.nodes.rules import RulesInput, RulesOutput, Trial
from induct_learn.nodes.state import Candidate, Result, is_right, numbers_of, right, wrong
from induct_learn.prompts.fields import Calibration, Improvement

FEW_DEMONSTRATIONS = 8
MOST_CORRECTIONS = 40  # that are checked; all of them go into the bank
SAMPLE = 12
SAMPLE_TO_CALIBRATE = 24


class Revision(RulesOutput, total=False):
    """What the stage `revise` reads and writes."""

    edited: bool  # in the review
    before: list[Result]  # the earlier prompt's answers
    doubt: dict[str, Any] | None
    changes: Changes


class ReviseState(Revision, RulesInput, total=False):
    pass


class ImproveContext(Context):
    """The context of `revise`. Its examples are the corrections, then the prompt's own."""

    needs = "all"

    def __init__(self, state: ImproveState, runtime: Runtime[Any]) -> None:
        self.plan = ImprovePlan.model_validate(state["plan"])
        self.earlier = earlier = Prompt.from_dict(state["prompt"])
        settings = settings_of(state, runtime)
        settings = settings.but(judge_criteria=settings.judge_criteria or earlier.judge_criteria)
        learner = settings.named_model or settings.answer_model
        super().__init__(state, settings, learner, answerer(earlier, settings))
        self.corrections = [
            replace(example, origin=row)
            for example, row in zip(unpacked(state["dataset"], state), self.plan.rows, strict=True)
        ]
        taken = {example.identity for example in self.corrections}
        held = {"example": earlier.examples, "demonstration": earlier.demonstrations}
        others = [
            replace(example, origin=f"the prompt's {kind} {number}")
            for kind, examples in held.items()
            for number, example in enumerate(examples, 1)
            if example.identity not in taken
        ]
        self.examples = dict(enumerate(self.corrections + others, 1))
        self.own_numbers = list(self.examples)[len(self.corrections) :]  # of the prompt's examples
        self._corrected = corrected(earlier, self.corrections, self.plan)
        self.policy = earlier.policy
        self.task, self.answer = earlier.task, self._corrected.answer
        # The classifier learns from corrections, but would overrule a person's edit.
        use = earlier.classifier
        stands = use and use.measured_on == earlier.digest and not state["draft"]["edited"]
        self._beaten = use.only_for if use and stands else None
        self._checked = set(numbers_of(state["draft"].get("results", ())))

    def prompt(self, wording: Candidate) -> Prompt:
        """Make the corrected prompt, with this instruction and these rules."""
        prompt = self._corrected.but(**wording, judge_criteria=self.settings.judge_criteria)
        return prompt.with_classifier_for(self._beaten)

    def ask(self, candidate: Candidate, numbers: Sequence[int], step: str) -> list[Result]:
        # Log-probabilities are asked for, in case the confidence is calibrated on these answers.
        unlike_below = (self.earlier.doubt or Calibration()).unlike_below
        doubt = Calibration(model=self.model, unlike_below=unlike_below)
        self._checked.update(numbers)
        return self.ask_with(self.prompt(candidate).but(doubt=doubt), numbers, step)

    def ask_with(self, prompt: Prompt, numbers: Sequence[int], step: str) -> list[Result]:
        """Answer these items with a prompt that does not show them.

        Of many demonstrations, all those being checked are left out at once, as each prefix is
        paid for in full. They are the same ones each time, for a fair comparison.
        """
        shown = {example.identity for example in prompt.demonstrations}
        checked = frozenset(shown & {e.identity for e in self.numbered({*numbers, *self._checked})})
        groups = defaultdict(list)
        for number in numbers:
            own = checked & {self.examples[number].identity}
            groups[own if len(shown) <= FEW_DEMONSTRATIONS else checked].append(number)

        def without(hidden: frozenset[tuple[str, ...]]) -> Exchange:
            kept = [example for example in prompt.demonstrations if example.identity not in hidden]
            own, embeddings = prompt.but(demonstrations=kept), self.settings.embeddings
            return Exchange(own, embeddings, model=self.model, leave_one_out=True)

        scored = self.score([(without(hidden), own) for hidden, own in groups.items()], step)
        results = list(chain(*scored))
        if len(results) > 1 and all(r["verdict"] == "failed" and r["error"] for r in results):
            raise InductLearnError(f"No call of the check succeeded: {results[0]['error']}")
        return [result for result in results if result["verdict"] != "failed"]


def answer_before(state: ReviseState, runtime: Runtime[ImproveContext]) -> ReviseState:
    """Find what the earlier prompt got wrong. A run's output says so, and needs no call."""
    if state["edited"]:  # this is the second time, after a review
        return {}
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
    weighted = [(result, 1) for result in results if result["number"] in fair]
    return {"results": results, "doubt": context.calibration(prompt, weighted, prompt.has_bank)}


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
    """Build the improved prompt, with the record of what it fixed and broke."""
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
