"""The context of `improve`: the prompt before and after, the items to check, and the models."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langgraph.runtime import Runtime

from induct_learn.answering.ask import answerer
from induct_learn.answering.exchange import Exchange
from induct_learn.answering.prompt import Prompt
from induct_learn.core.errors import InductLearnError
from induct_learn.nodes.context import Context, as_result, settings_of, unpacked
from induct_learn.nodes.improve.corrections import ImprovePlan, corrected
from induct_learn.nodes.improve.state import ImproveState
from induct_learn.nodes.state import Candidate, Result
from induct_learn.prompts.record import Calibration

FEW_DEMONSTRATIONS = 8


class ImproveContext(Context):
    needs = "all"

    def __init__(self, state: ImproveState, runtime: Runtime[Any]) -> None:
        self.plan, self.earlier = (
            ImprovePlan.model_validate(state["plan"]),
            Prompt.from_dict(state["prompt"]),
        )
        earlier, settings = self.earlier, settings_of(state, runtime)
        settings = settings.but(judge_criteria=settings.judge_criteria or earlier.judge_criteria)
        learner = settings.named_model or settings.answer_model
        super().__init__(state, settings, learner, answerer(earlier, settings))
        self.model = self.answerer.model.name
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
        self.task, self.answer = earlier.task, self._corrected.answer
        # The classifier learns from corrections, but would overrule a person's edit.
        use = earlier.classifier
        stands = use and use.measured_on == earlier.digest and not state["draft"]["edited"]
        self._beaten = use.only_for if use and stands else None
        self._checked = {result["number"] for result in state["draft"].get("results", ())}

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

        trials = [(without(hidden), self.numbered(own)) for hidden, own in groups.items()]
        marks = self.scorer.score(trials, self.answerer, step)
        results = [
            result
            for own, marked in zip(groups.values(), marks, strict=True)
            for result in map(as_result, own, marked)
        ]
        if len(results) > 1 and all(r["verdict"] == "failed" and r["error"] for r in results):
            raise InductLearnError(f"No call of the check succeeded: {results[0]['error']}")
        return [result for result in results if result["verdict"] != "failed"]
