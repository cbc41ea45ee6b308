"""The context that nodes get from their runtime: settings, examples and models.

None of it is state, so no checkpoint or trace of a stage copies the examples.
"""

import random
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from langgraph.config import get_config
from langgraph.runtime import Runtime
from pydantic import BaseModel

from induct_learn.answering import embeddings
from induct_learn.answering.confidence import Answered, calibrate
from induct_learn.answering.exchange import Exchange
from induct_learn.answering.prompt import Prompt
from induct_learn.answering.scorer import Mark, Scorer
from induct_learn.core.answers import answer_set
from induct_learn.core.answers.declared import ANSWER_TYPE, declare
from induct_learn.core.answers.types import AnswerType
from induct_learn.core.calls.caller import Caller, Needs
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example, ExampleJson, kinds_in
from induct_learn.core.media.kinds import pack, unpack
from induct_learn.core.methods import Method, Reasoning
from induct_learn.core.settings import OWN_SETTINGS, Settings
from induct_learn.core.usage import Usage
from induct_learn.nodes.state import Candidate, Result, Shared, is_right, without_failures
from induct_learn.prompts.fields import NEAREST, BankUse, Calibration, answer_json
from induct_learn.prompts.templates import fill, media_words

MANY_EXAMPLES = 30  # from which there is a race, and a confidence
MOST_CALLS = 150  # in all of learning
NEAREST_IF_SLOW = 6
# Finding the rules in hundreds of examples takes a model far more thought than one answer.
WRITER_LIMITS = {"timeout": 600, "max_tokens": 20_000}


def settings_of(state: Shared, runtime: Runtime[Any]) -> Settings:
    """Work out a run's settings, whoever its parent is. Progress goes to this runtime's stream."""
    own = get_config()["configurable"].get(OWN_SETTINGS)  # put there by `with_settings`
    settings = Settings.from_context(own if isinstance(own, Settings) else runtime.context)

    def report(event: dict[str, Any]) -> None:
        runtime.stream_writer(event)
        if settings.on_progress:
            settings.on_progress(event)

    budget = settings.open_budget(Usage(**state.get("usage", {})))
    return settings.but(budget=budget, on_progress=report)


def packed(examples: Iterable[Example]) -> list[ExampleJson]:
    """Turn examples into state, with each piece of media as its id."""
    return [example.to_json(lambda media: media.id) for example in examples]


def media_of(examples: Iterable[Example]) -> dict[str, dict[str, Any]]:
    return {media.id: pack(media) for example in examples for media in example.media}


def unpacked(examples: Iterable[ExampleJson], state: Shared) -> list[Example]:
    return [
        Example.from_json(data, "", lambda _, id: unpack(state["media"][id])) for data in examples
    ]


def as_result(number: int, mark: Mark) -> Result:
    prediction, verdict, credit = mark
    return Result(
        number=number,
        answer=prediction.answer,
        reasoning=prediction.reasoning,
        error=prediction.error,
        verdict=verdict,
        credit=credit,
        logprob=prediction.logprob,
    )


@dataclass(init=False, eq=False)
class Context(ABC):
    """What the stages of learning and of `improve` have in common."""

    task: str
    policy: str
    answer: AnswerType
    examples: dict[int, Example]
    needs: Needs  # what a stop does to the calls that write rules

    def __init__(self, state: Shared, settings: Settings, learner: Any, answerer: Caller) -> None:
        self.settings, self.scorer = settings, Scorer(settings)
        self.learner, self.answerer = Caller(learner, settings), answerer
        self.model = answerer.model.name  # of the one that answers
        self._used_before = Usage(**state["usage"])

    @abstractmethod
    def prompt(self, candidate: Candidate) -> Prompt:
        """Make a candidate's prompt."""

    @abstractmethod
    def ask(self, candidate: Candidate, numbers: Sequence[int], step: str) -> list[Result]:
        """Have a candidate answer these examples. One whose call fails is left out."""

    @property
    def calls_left(self) -> float:
        """How many calls may still go on rules and measuring."""
        return float("inf")

    def covering(self, numbers: list[int]) -> list[int]:
        """Reorder the examples' numbers so that the different answers take turns."""
        return answer_set.covering(numbers, lambda number: self.examples[number].answer)

    def numbered(self, numbers: Iterable[int]) -> list[Example]:
        return [self.examples[number] for number in numbers]

    def score(
        self, groups: Sequence[tuple[Exchange, Sequence[int]]], step: str, to_choose: bool = False
    ) -> list[list[Result]]:
        """Have each prompt answer the examples of these numbers, all in one batch."""
        trials = [(exchange, self.numbered(numbers)) for exchange, numbers in groups]
        marks = self.scorer.score(trials, self.answerer, step, to_choose=to_choose)
        return [
            list(map(as_result, numbers, own))
            for (_, numbers), own in zip(groups, marks, strict=True)
        ]

    def calibration(
        self, prompt: Prompt, weighted: Iterable[tuple[Result, float]], uses_bank: bool
    ) -> dict[str, Any] | None:
        """Fit the prompt's confidence on its results, each of which has a weight."""
        answered = [
            Answered(self.examples[r["number"]], r["answer"], is_right(r), r["logprob"], weight)
            for r, weight in weighted
            if r["answer"] is not None
        ]
        doubt = calibrate(prompt, answered, self.settings.embeddings, self.model, uses_bank)
        return doubt.model_dump() if doubt else None

    @property
    def can_mark(self) -> bool:
        return self.scorer.can_mark(self.answer, (e.answer for e in self.examples.values()))

    @property
    def usage(self) -> Usage:
        """What the whole run has used so far."""
        callers = filter(None, (self.learner, self.answerer, self.scorer.judge))
        return sum((caller.used for caller in callers), self._used_before)


class Plan(BaseModel):
    """What a run will learn, and how. `read_input` writes it into the state."""

    task: str
    policy: str = ""
    method: Method  # for `auto`, the one that it stands for
    model: str
    answer: dict[str, Any]
    chosen: list[int]  # the N examples that the inducer sees
    spares: list[int]
    held_out: list[int]  # for the race, where there are examples enough for one
    embeddings: str
    cover_answers: bool
    review: bool
    wants_guideline: bool = False
    is_slow: bool = False  # the answering model
    judge_criteria: str | None = None
    fingerprint: str


class LearnContext(Context):
    """The context of the stages that learn. Its examples go by their number, from 1."""

    needs = "optional"

    def __init__(self, state: Shared, runtime: Runtime[Any]) -> None:
        self.plan = plan = Plan.model_validate(state["plan"])
        settings = settings_of(state, runtime)
        settings = settings.but(
            embeddings=embeddings.for_prompt(settings.embeddings, plan.embeddings),
            judge_criteria=plan.judge_criteria,
        )
        super().__init__(
            state, settings, settings.model, Caller(settings.answering_model, settings)
        )
        if plan.wants_guideline:
            given = settings.model_dump(exclude_defaults=True, include={*WRITER_LIMITS})
            self.learner = Caller(settings.model, settings.but(**WRITER_LIMITS | given))
        if settings.model is None and self.learner.model.name != plan.model:
            raise InductLearnError("The run began with another model. Pass its context again.")
        self.task = plan.task
        self.policy = plan.policy
        self.method = plan.method
        numbered = enumerate(unpacked(state["dataset"], state), 1)
        self.examples = {n: replace(example, origin=f"example {n}") for n, example in numbered}
        self.chosen = self.numbered(plan.chosen)
        self.answers = [example.answer for example in self.examples.values() if example.output]
        self.has_guideline = bool(state["draft"]["read"])
        # An example that contradicts the policy would argue with it, so no prompt shows one.
        against = state["draft"]["against"]
        self.visible = [n for n in plan.chosen + plan.spares if n not in against] or plan.chosen
        self.all_numbers = sorted(self.visible + [n for n in plan.held_out if n not in against])
        self._results = defaultdict[str, dict[int, Result]](dict)
        # A declared Python type is preferred to its JSON, as only it can run its validators.
        declared = declare(settings.answer, settings.labels)
        if declared and not isinstance(declared, str) and answer_json(declared) == plan.answer:
            self.answer = declared
        else:
            self.answer = ANSWER_TYPE.validate_python(plan.answer)

    @property
    def has_other_answerer(self) -> bool:
        return self.model != self.learner.model.name

    @property
    def reasoning(self) -> Reasoning:
        return "by_rules" if self.has_guideline else self.method.reasoning

    @property
    def in_turn(self) -> list[int]:
        """The examples that learning may look at, with the labels taking turns."""
        mixed = random.Random(0).sample(self.visible, len(self.visible))
        return answer_set.covering(mixed, self.labels.__getitem__)

    @property
    def answers_affordable(self) -> float:
        """How many more answers can be asked for and marked within the user's limit on calls."""
        return self.learner.budget.calls_to_plan_for / (2 if self.scorer.judge else 1)

    @property
    def calls_left(self) -> float:
        """Within our own limit as well as the user's. One call is kept for `try_all_examples`."""
        usual = (MOST_CALLS - 1 - self.usage.calls) / (2 if self.scorer.judge else 1)
        return max(0, min(usual, self.answers_affordable))

    @cached_property
    def labels(self) -> dict[int, str]:
        """Each example's label or rarest tag, by its number."""
        return dict(enumerate(answer_set.rarest_labels(self.answer, self.answers), 1))

    @property
    def answer_format(self) -> str:
        # The audio paper's prompt has neither demonstrations nor an Output Format to show the form.
        is_unshown = self.method.is_for_media and self.answer.type == "text"
        samples = answer_set.samples(self.answers) if is_unshown else []
        like = fill("format_like", samples=", ".join(samples)) if samples else ""
        return self.settings.answer_format or like

    def learned(self, draft: Mapping[str, Any]) -> Candidate:
        """Give the papers' own candidate: the instruction, with the demonstrations picked."""
        return Candidate(
            instruction=draft["instruction"], reasoning=self.reasoning, shown=draft["shown"]
        )

    def prompt(self, candidate: Candidate, saved: bool = False) -> Prompt:
        """Make a candidate's prompt. Only the one that is `saved` has the held-out examples."""
        reasoning, shown = candidate.get("reasoning", "none"), candidate.get("shown", [])
        wording = f"reason_{reasoning}"
        if reasoning in ("by_steps", "by_rules"):
            # Asking for steps beside examples that show none would contradict itself.
            if shown and not any(item["reasoning"] for item in shown):
                reasoning = "none"
            if self.answer.type == "number":
                wording = "reason_to_number"
        how = "" if reasoning == "none" else fill(wording, **media_words(self.chosen))
        needs: dict[str, Any] = {
            f"needs_{kind}": all(getattr(example, kind) for example in self.chosen)
            for kind in kinds_in(self.chosen)
        }
        prompt = Prompt(
            task=self.task,
            policy=self.policy,
            method=candidate.get("method", self.method.name),
            instruction=candidate.get("instruction", ""),
            rules=candidate.get("rules", []),
            answer=self.answer,
            answer_format=self.answer_format,
            reply_format=how,
            answer_style="direct" if reasoning == "none" else "reasoned",
            judge_criteria=self.settings.judge_criteria,
            **needs,
        ).but(
            demonstrations=[
                replace(
                    self.examples[item["number"]], reasoning=item["reasoning"], also_accepted=()
                )
                for item in shown
            ]
        )
        prompt = _described(prompt, candidate.get("descriptions"))
        return self.with_bank(prompt, saved) if candidate.get("nearest") else prompt

    def with_bank(self, prompt: Prompt, saved: bool, nearest: bool = True) -> Prompt:
        """Give the prompt the examples that it does not show already."""
        shown = {example.input for example in prompt.demonstrations}
        examples = self.numbered(self.all_numbers if saved else self.visible)
        kept = [replace(e, also_accepted=()) for e in examples if e.input not in shown]
        use = BankUse(
            nearest=nearest * (NEAREST_IF_SLOW if self.plan.is_slow else NEAREST),
            embeddings=self.plan.embeddings,
        )
        return prompt.but(bank=use, examples=kept)

    def compare(
        self, candidates: Mapping[str, Candidate], numbers: Sequence[int], step: str
    ) -> dict[str, list[Result]]:
        """Have the candidates answer the same examples. None is asked the same twice."""
        # Log-probabilities are asked for where the answers may go on to calibrate a confidence.
        doubt = Calibration(model=self.model) if len(self.answers) >= MANY_EXAMPLES else None
        groups, known = [], {name: self._results[repr(own)] for name, own in candidates.items()}
        for name, candidate in candidates.items():
            exchange = Exchange(self.prompt(candidate).but(doubt=doubt), self.settings.embeddings)
            exchange.candidate = name
            groups.append((exchange, [number for number in numbers if number not in known[name]]))
        for name, results in zip(known, self.score(groups, step, to_choose=True), strict=True):
            known[name] |= {result["number"]: result for result in results}
        return {name: [own[number] for number in numbers] for name, own in known.items()}

    def ask(self, candidate: Candidate, numbers: Sequence[int], step: str) -> list[Result]:
        return without_failures(self.compare({step: candidate}, numbers, step))[step]


def _described(prompt: Prompt, descriptions: dict[str, str] | None) -> Prompt:
    """Add a line about each label to the answer's type, or about each field to the instruction."""
    if not descriptions:
        return prompt
    if prompt.labels:
        fields = answer_json(prompt.answer)
        fields["descriptions"] = descriptions | fields.get("descriptions", {})
        return prompt.but(answer=type(prompt.answer).model_validate(fields))
    lines = "".join(f"\n- {name}: {line}" for name, line in descriptions.items())
    return prompt.but(instruction=f"{prompt.instruction}\n\nFields:{lines}")
