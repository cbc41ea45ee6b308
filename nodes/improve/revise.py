"""The nodes that learn afresh, check and amend the corrected prompt, and assemble it."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from langgraph.runtime import Runtime

from induct_learn.answering.confidence import FEWEST_ANSWERS
from induct_learn.answering.embeddings import for_prompt
from induct_learn.answering.exchange import Exchange
from induct_learn.answering.prompt import Prompt, answerer
from induct_learn.answering.traces import prompt_id
from induct_learn.core.errors import InductLearnError
from induct_learn.core.prediction import Prediction
from induct_learn.core.settings import OWN_SETTINGS
from induct_learn.core.usage import Usage
from induct_learn.nodes.context import MOST_CALLS, Context, as_result, packed, settings_of, unpacked
from induct_learn.nodes.improve.corrections import (
    Changes,
    Flip,
    ImprovePlan,
    ImproveState,
    corrected,
)
from induct_learn.nodes.read_input import MOST_HELD_OUT
from induct_learn.nodes.rules import (
    MARKER,
    MOST_MISTAKES,
    RulesInput,
    RulesOutput,
    Trial,
    ask_about,
)
from induct_learn.nodes.state import Candidate, Result, is_right, numbers_of, right, wrong
from induct_learn.prompts.fields import BankUse, Calibration, Improvement

FEW_DEMONSTRATIONS = 8
MOST_CORRECTIONS = 40  # that are checked; all of them go into the bank
SAMPLE = 12
SAMPLE_TO_CALIBRATE = 24
MOST_CALLS_TO_RELEARN = MOST_CALLS + MOST_HELD_OUT
ROOM_TO_RELEARN = 300  # calls, so that some are left for the steps that follow
LEAST_SHARE_RIGHT = 0.1  # of corrections; with fewer, they were picked for being wrong


class Revision(RulesOutput, total=False):
    """What the stage `revise` reads and writes."""

    edited: bool  # in the review
    before: list[Result]  # the earlier prompt's answers
    doubt: dict[str, Any] | None
    notes: list[str]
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
        self.base = corrected(earlier, self.corrections, self.plan)  # what the rules are added to
        self.task = earlier.task
        self.policy = earlier.policy
        self.answer = self.base.answer
        draft = state["draft"]
        # The prompt on which the classifier and the confidence were measured.
        self.measured, self._is_edited = earlier, draft["edited"]
        self._checked = set(numbers_of(draft.get("results", ())))
        if "relearned" in draft:
            self.take_relearned(draft["relearned"])

    def take_relearned(self, learned: dict[str, Any]) -> Candidate:
        """Go on with a prompt learned afresh. Give its wording, with what a person had written."""
        fresh = Prompt.from_dict(learned)
        earlier = self.earlier
        held = self.base.all_examples
        shown = {example.identity for example in fresh.demonstrations}
        recalled = {example.identity for example in held if example.corrected}
        check = earlier.learned and earlier.learned.check
        is_declined = check and check.classifier_won and not earlier.classifier
        bank = BankUse(nearest=0, embeddings=self.base.bank.embeddings)
        self.base = self.measured = fresh.but(
            policy=earlier.policy,
            input_columns=earlier.input_columns,
            output_column=earlier.output_column,
            conversation=earlier.conversation,
            demonstrations=[
                replace(example, corrected=example.identity in recalled)
                for example in fresh.demonstrations
            ],
            examples=[example for example in held if example.identity not in shown],
            bank=fresh.bank if fresh.has_bank else bank,
            classifier=None if is_declined else fresh.classifier,
        )
        own = earlier.own_lines
        lines = [line for line in own if line not in earlier.rules]
        return Candidate(
            instruction="\n".join([fresh.instruction, "", *lines]).strip(),
            rules=fresh.rules + [rule for rule in earlier.rules if rule in own],
        )

    def prompt(self, wording: Candidate) -> Prompt:
        """Make the corrected prompt, with this instruction and these rules."""
        prompt = self.base.but(**wording, judge_criteria=self.settings.judge_criteria)
        # The classifier learns from corrections, but would overrule a person's edit.
        use = self.measured.classifier
        stands = use and use.measured_on == self.measured.digest and not self._is_edited
        return prompt.with_classifier_for(use.only_for if use and stands else None)

    def answers_before(self) -> list[Result]:
        """Mark the earlier prompt's answers. A run's output has them, and needs no call."""
        given = dict(enumerate(self.plan.given, 1))
        numbers = _drawn(list(given), MOST_CORRECTIONS)
        # All are marked where that is free, as a sheet may have few mistakes among many rows.
        known = [n for n in (numbers if self.scorer.judge else given) if given[n] is not None]
        predictions = [
            Prediction(given[n] or None, "", "answered" if given[n] else "unanswered")
            for n in known
        ]
        asked = self.ask_with(self.earlier, sorted({*numbers} - {*known}), "answer_before")
        marks = self.scorer.mark(self.answer, predictions, self.numbered(known))
        return [r for r in map(as_result, known, marks) if r["verdict"] != "failed"] + asked

    def ask(self, candidate: Candidate, numbers: Sequence[int], step: str) -> list[Result]:
        # Log-probabilities are asked for, in case the confidence is calibrated on these answers.
        unlike_below = (self.measured.doubt or Calibration()).unlike_below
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


def relearn(state: ImproveState, runtime: Runtime[Any], auto: Any) -> ImproveState:
    """Run the graph `auto` on all the examples, and go on with its prompt if that does no worse."""
    context = ImproveContext(state, runtime)
    before = context.answers_before()
    settings = context.settings
    earlier = context.earlier

    def ending(note: str, **more: Any) -> ImproveState:
        draft = state["draft"] | more | {"before": before, "notes": [note]}
        return {"draft": draft, "usage": vars(context.usage)}

    # On mistakes alone anything beats the model, and nothing shows what a new prompt would break.
    if len(right(before)) < LEAST_SHARE_RIGHT * len(before) and not settings.all_checked:
        return ending(
            "Did not learn afresh, as that needs right rows as well as mistakes. If you checked "
            "every row, add `all_checked=True`."
        )
    if context.learner.budget.calls_left < ROOM_TO_RELEARN:
        return ending(
            f"Did not learn afresh, as that needs room for {ROOM_TO_RELEARN} more calls. Raise "
            "`max_calls=` next time."
        )

    numbers = list({e.identity: number for number, e in context.examples.items()}.values())
    learning = settings.but(
        model=settings.named_model or settings.answer_model,
        # A person's lines steer the inducer and reach every candidate, as the policy does.
        policy="\n".join([earlier.policy, *earlier.own_lines]).strip(),
        answer=context.answer,
        answer_format=earlier.answer_format,
        embeddings=for_prompt(settings.embeddings, context.base.bank.embeddings),
        review=False,
    )
    learned = auto.invoke(
        {"task": earlier.task, "examples": packed(context.numbered(numbers))},
        {"configurable": {OWN_SETTINGS: learning}},
        output_keys=["prompt", "plan", "usage"],
    )
    context.learner.used += Usage(**learned["usage"])
    # The race's own score serves, as the new prompt has read the held-out examples since.
    if not (check := learned["prompt"]["learned"].get("check")):
        return ending("Did not learn afresh, as the calls of the race failed.")
    items = [numbers[at - 1] for at in learned["plan"]["held_out"][: check["items"]]]
    old = len(items) - len(wrong(context.ask(state["draft"]["candidate"], items, "compare")))
    wording = context.take_relearned(learned["prompt"])
    new = check["scores"]["classifier" if context.prompt(wording).classifier else check["chosen"]]

    note = (
        f"Learned afresh from {len(numbers):,} examples. Of {len(items)} held-out ones, the new "
        f"prompt got {new} right and the corrected earlier one {old}, so "
    )
    if new < old:
        return ending(f"{note}the earlier one stays.", relearn_at=2 * len(numbers))
    return ending(f"{note}the new one is taken.", relearned=learned["prompt"], candidate=wording)


def answer_before(state: ReviseState, runtime: Runtime[ImproveContext]) -> ReviseState:
    """Find what the earlier prompt got wrong, unless `relearn` or a first pass has done so."""
    return {} if "before" in state else {"before": runtime.context.answers_before()}


def check_policy(state: ReviseState, runtime: Runtime[ImproveContext]) -> ReviseState:
    """Name the corrections that contradict the policy or a person's lines, which both stay."""
    context, earlier = runtime.context, runtime.context.earlier
    mistakes = wrong(state["before"])[:MOST_CORRECTIONS]
    # With no record of who wrote what, a line may well be the model's.
    policy = "\n".join([earlier.policy, *(earlier.own_lines if earlier.induced else ())]).strip()
    if state["edited"] or not policy:
        return {}
    cases = []
    for start in range(0, len(mistakes), MOST_MISTAKES):
        some = mistakes[start : start + MOST_MISTAKES]
        cases += ask_about(some, context, "Conflicts", MOST_MISTAKES, policy=policy)
    rows = [context.examples[n].origin for n in numbers_of(mistakes) if str(n) in cases]
    note = (
        f"The model finds that these contradict your policy or a line that you wrote: "
        f"{'; '.join(rows)}. Your words stay as they are, so change them or the correction."
    )
    return {"notes": [*state["notes"], note]} if rows else {}


def check_corrections(state: ReviseState, runtime: Runtime[ImproveContext]) -> ReviseState:
    """Answer the earlier mistakes and a sample of the rest, and set up the rules loop."""
    context, candidate = runtime.context, state["candidate"]
    # A correction that only confirms an answer is one more example that might break.
    sample = _drawn(numbers_of(right(state["before"])) + context.own_numbers, SAMPLE)
    numbers = _drawn(numbers_of(wrong(state["before"])), MOST_CORRECTIONS) + sample
    results = context.ask(candidate, numbers, "check_corrections")
    corrections = [number for number in numbers_of(results) if number <= len(context.corrections)]
    prompt = context.prompt(candidate)
    # No rule is written after a person's edit, or for the classifier, which cannot read one.
    is_of_use = not (state["edited"] or prompt.is_classified_for(context.model))
    mistakes: list[Any] = [
        result | {"reason": context.plan.reasons[result["number"] - 1]}
        for result in wrong(results)
        if is_of_use and result["number"] in corrections
    ]
    listed = [*filter(MARKER.match, prompt.lines), *prompt.rules]
    trial = Trial(
        mistakes=mistakes,
        items=numbers_of(results),
        to_fix=corrections,
        least_gain=1,
        together_first=True,
        amendable=[line for line in listed if line not in context.earlier.own_lines],
    )
    return {"results": results, "trial": trial}


def measure_confidence(state: ReviseState, runtime: Runtime[ImproveContext]) -> ReviseState:
    """Calibrate the confidence again if the model, the wording or the signals have changed."""
    context = runtime.context
    results = state["results"]
    fair = list[int]()
    prompt, earlier = context.prompt(state["candidate"]), context.measured
    curve = earlier.doubt and earlier.doubt.model == context.model and earlier.doubt.plain
    is_unchanged = (prompt.instruction, prompt.rules) == (earlier.instruction, earlier.rules)
    is_calibrated = curve and is_unchanged and ("dispute" in curve or not prompt.has_bank)
    if context.can_mark and not is_calibrated:
        # Corrections may have been picked for being wrong, so the prompt's own examples are a
        # fairer sample. Without enough of those, corrections serve if some were right before.
        fair = context.own_numbers
        if len(fair) < FEWEST_ANSWERS and right(state["before"]):
            fair = _drawn(fair + numbers_of(state["before"]), SAMPLE_TO_CALIBRATE)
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
        notes=state["notes"],
    )
    return {"changes": changes}


def assemble_prompt(state: ImproveState, runtime: Runtime[Any]) -> ImproveState:
    """Build the improved prompt, with the record of what it fixed and broke."""
    context, draft = ImproveContext(state, runtime), state["draft"]
    prompt, changes = context.prompt(draft["candidate"]), draft["changes"]
    record = Improvement(
        model=context.model,
        corrections=len(context.corrections),
        checked=changes["checked_corrections"] + changes["checked_examples"],
        fixed=[flip["row"] for flip in changes["fixed"]],
        broken=[flip["row"] for flip in changes["broken"]],
        notes=changes["notes"],
        origin=prompt_id(context.earlier),
        usage=context.usage,
    )
    review_below = (context.earlier.doubt or Calibration()).review_below
    doubt = draft["doubt"] and Calibration(**draft["doubt"] | {"review_below": review_below})
    if not draft["edited"]:  # or else any new line may be the reviewer's
        prompt = prompt.with_induced({*prompt.lines} - {*context.earlier.own_lines})
    relearn_at = draft.get("relearn_at", prompt.relearn_at)
    prompt = prompt.but(improved=record, doubt=doubt, relearn_at=relearn_at)
    return {"prompt": prompt.to_dict(), "changes": changes}


def _drawn(numbers: Sequence[int], most: int) -> list[int]:
    return sorted(random.Random(0).sample(numbers, min(most, len(numbers))))
