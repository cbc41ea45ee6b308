"""What a node gets from its runtime: the settings, and within a stage the examples and models."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from langgraph.config import get_config
from langgraph.runtime import Runtime

from induct_learn.core.answers.declared import ANSWER_TYPE, declare
from induct_learn.core.answers.types import AnswerType
from induct_learn.core.bank import meaning
from induct_learn.core.calls.caller import Caller
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example, ExampleJson
from induct_learn.core.media_kinds import unpack
from induct_learn.core.settings import OWN_SETTINGS, Settings
from induct_learn.core.usage import Usage
from induct_learn.nodes.hold_out import rarest_labels
from induct_learn.nodes.state import Carried, Lesson, State
from induct_learn.prompts.fields import answer_json
from induct_learn.prompts.scoring import Scorer


def settings_of(state: Carried, runtime: Runtime[Any]) -> Settings:
    """The one place where a run's settings are worked out, whoever its parent is."""
    own = get_config()["configurable"].get(OWN_SETTINGS)  # put there by `with_settings`
    settings = Settings.from_context(own if isinstance(own, Settings) else runtime.context)

    def report(event: dict[str, Any]) -> None:
        runtime.stream_writer(event)
        if settings.on_progress:
            settings.on_progress(event)

    budget = settings.open_budget(Usage(**state.get("usage", {})))
    return settings.but(budget=budget, on_progress=report)


def read_example(data: ExampleJson, state: Carried) -> Example:
    return Example.from_json(data, "", lambda kind, id: unpack(state["clips"][id]))


@dataclass(frozen=True)
class Context:
    """A stage's context. Examples are here and not in its state, so no checkpoint copies them."""

    lesson: Lesson
    settings: Settings
    learner: Caller
    answerer: Caller
    scorer: Scorer
    _state: State

    @classmethod
    def of(cls, state: State, runtime: Runtime[Any]) -> "Context":
        """Progress goes to this runtime's stream, which would not get a sub-graph's own events."""
        assert state["lesson"], "only a run that learns has stages"
        settings = settings_of(state, runtime)
        settings = settings.but(
            embeddings=meaning.for_prompt(settings.embeddings, state["lesson"]["embeddings"])
        )
        learner = Caller(settings.model, settings)
        if settings.model is None and learner.model.name != state["lesson"]["model"]:
            raise InductLearnError("The run began with another model. Pass its context again.")
        answerer = Caller(settings.answering_model, settings)
        return cls(state["lesson"], settings, learner, answerer, Scorer(settings), state)

    @cached_property
    def answer(self) -> AnswerType:
        """A declared Python type is preferred to its JSON, as only it can run its validators."""
        declared = declare(self.settings.answer, self.settings.labels)
        whole = None if isinstance(declared, str) else declared
        if whole and answer_json(whole) == self.lesson["answer"]:
            return whole
        return ANSWER_TYPE.validate_python(self.lesson["answer"])

    @property
    def chosen(self) -> list[Example]:
        return self.examples(self.lesson["chosen"])

    @property
    def numbers(self) -> list[int]:
        """Of the examples that learning may look at."""
        return self.lesson["chosen"] + self.lesson["spares"]

    @property
    def all_numbers(self) -> list[int]:
        return sorted(self.numbers + self.lesson["held_out"])

    @property
    def embeddings(self) -> Any:
        return self.settings.embeddings

    @property
    def answers(self) -> list[str]:
        return [one["output"] for one in self._state["pool"] if one.get("output")]

    @cached_property
    def labels(self) -> dict[int, str]:
        """Each example's label or rarest tag, by its number."""
        return dict(enumerate(rarest_labels(self.answer, self.answers), 1))

    @property
    def usage(self) -> Usage:
        """Of the whole run so far."""
        callers = filter(None, (self.learner, self.answerer, self.scorer.judge))
        return sum((caller.used for caller in callers), Usage(**self._state["usage"]))

    @property
    def answers_affordable(self) -> float:
        """How many more may be asked for and marked within the limit on calls."""
        return self.learner.budget.calls_to_plan_for / (2 if self.scorer.judge else 1)

    def examples(self, numbers: Iterable[int]) -> list[Example]:
        return [read_example(self._state["pool"][number - 1], self._state) for number in numbers]

    def answer_of(self, number: int) -> str:
        return self._state["pool"][number - 1].get("output") or ""
