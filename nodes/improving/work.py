"""What the steps of `improve` work with: the two prompts, the items and the models."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

from langgraph.runtime import Runtime

from induct_learn.core.answers.declared import ANSWER_TYPE
from induct_learn.core.calls.caller import Caller
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.prediction import Prediction
from induct_learn.core.usage import Usage
from induct_learn.nodes.context import read_example, settings_of
from induct_learn.nodes.improving.state import ImproveState
from induct_learn.nodes.race import as_result
from induct_learn.nodes.state import Result
from induct_learn.prompts.answering import answerer
from induct_learn.prompts.correcting import corrected, with_answer_type
from induct_learn.prompts.doubt import Doubt
from induct_learn.prompts.exchange import Exchange
from induct_learn.prompts.prompt import Prompt
from induct_learn.prompts.scoring import Scorer

FEW_DEMONSTRATIONS = 8


class Work:
    def __init__(self, state: ImproveState, runtime: Runtime[Any]) -> None:
        assert state["brief"], "only a run with corrections has work"
        self._state, self.brief = state, state["brief"]
        self.earlier = Prompt.from_dict(state["prompt"])
        settings = settings_of(state, runtime)
        criteria = settings.judge_criteria or self.earlier.judge_criteria
        self.settings = settings = settings.but(judge_criteria=criteria)
        self.answerer, self.scorer = answerer(self.earlier, settings), Scorer(settings)
        self.learner = Caller(settings.named_model or settings.answer_model, settings)
        self.corrections = [
            replace(read_example(one, state), origin=row)
            for one, row in zip(state["pool"], self.brief["rows"], strict=True)
        ]

    @cached_property
    def items(self) -> list[Example]:
        taken = {one.identity for one in self.corrections}
        held = {"example": self.earlier.examples, "demonstration": self.earlier.demonstrations}
        return self.corrections + [
            replace(one, origin=f"the prompt's {kind} {number}")
            for kind, examples in held.items()
            for number, one in enumerate(examples, 1)
            if one.identity not in taken
        ]

    @cached_property
    def prompt(self) -> Prompt:
        """The one so far."""
        answer = ANSWER_TYPE.validate_python(self.brief["answer"])
        wider = with_answer_type(self.earlier, answer, self.brief["new_names"])
        prompt = corrected(wider, self.corrections, self.brief["embeddings"])
        prompt = prompt.but(**self._state["wording"], judge_criteria=self.settings.judge_criteria)
        # The classifier learns from corrections, but would overrule a person's edit.
        use = self.earlier.classifier
        stands = use and use.measured_on == self.earlier.digest and not self._state["edited"]
        return prompt.with_classifier_for(use.only_for if use and stands else None)

    @property
    def is_calibrated(self) -> bool:
        """For this model and wording, and for signals from a bank if there now is one."""
        earlier, doubt = self.earlier, self.earlier.doubt
        curve = doubt and doubt.model == self.answerer.model.name and doubt.plain
        is_same = self._state["wording"] == {
            "instruction": earlier.instruction,
            "rules": earlier.rules,
        }
        return bool(curve and is_same and ("dispute" in curve or not self.prompt.has_bank))

    @property
    def usage(self) -> dict[str, Any]:
        """Of the whole run so far."""
        callers = filter(None, (self.learner, self.answerer, self.scorer.judge))
        return asdict(sum((caller.used for caller in callers), Usage(**self._state["usage"])))

    def ask_model(self, places: Iterable[int], step: str, *more_rules: str) -> list[Result]:
        """Answer these items with the prompt so far."""
        unlike_below = (self.prompt.doubt or Doubt()).unlike_below
        unmeasured = Doubt(model=self.answerer.model.name, unlike_below=unlike_below)
        prompt = self.prompt.but(doubt=unmeasured)
        return self.ask(prompt.but(rules=[*prompt.rules, *more_rules]), places, step)

    def ask(self, prompt: Prompt, places: Iterable[int], step: str) -> list[Result]:
        """No item sees itself. One whose call fails is left out."""
        asked = [
            (place, exchange, request)
            for exchange, own in self._blind(prompt, list(places))
            for place, request in zip(
                own, exchange.requests([self.items[at] for at in own]), strict=True
            )
        ]
        replies = self.answerer.batch([request for *_, request in asked], step)
        if len(replies) > 1 and all(reply.failed for reply in replies):
            raise InductLearnError(f"No call of the check succeeded: {replies[0].problem}")
        predictions = {
            place: exchange.prediction(reply, self.items[place])
            for (place, exchange, _), reply in zip(asked, replies, strict=True)
        }
        return self.marked(predictions)

    def marked(self, predictions: dict[int, Prediction]) -> list[Result]:
        items = [self.items[place] for place in predictions]
        marks = self.scorer.mark(self.prompt.answer, list(predictions.values()), items)
        pairs = zip(predictions, marks, strict=True)
        return [as_result(place, mark) for place, mark in pairs if mark.verdict != "failed"]

    def _blind(self, prompt: Prompt, places: Sequence[int]) -> list[tuple[Exchange, list[int]]]:
        """An item that is a demonstration is asked without it. Many are left out all at once, as
        each prefix is paid for in full, and the same ones each time, for a fair comparison."""
        shown, groups = {one.identity for one in prompt.demonstrations}, defaultdict(list)
        checked = [*places, *(one["number"] for one in self._state["results"])]
        among = frozenset(shown.intersection(self.items[at].identity for at in checked))
        for place in places:
            own = among & {self.items[place].identity}
            groups[own if len(shown) <= FEW_DEMONSTRATIONS else among].append(place)

        def without(hidden: frozenset[tuple[str, ...]]) -> Exchange:
            kept = [one for one in prompt.demonstrations if one.identity not in hidden]
            model, embeddings = self.answerer.model.name, self.settings.embeddings
            return Exchange(prompt.but(demonstrations=kept), embeddings, model=model, blind=True)

        return [(without(hidden), own) for hidden, own in groups.items()]
