"""The one meaning of "correct", and the one scorer, for learning and for evaluation alike."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from induct_learn.core.answers.answer_set import is_free_text
from induct_learn.core.answers.grading import Verdict, grade
from induct_learn.core.answers.types import AnswerType
from induct_learn.core.calls.caller import Caller
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.message import user
from induct_learn.core.prediction import Prediction
from induct_learn.core.request import Request
from induct_learn.core.settings import DEFAULT_MODEL, Settings
from induct_learn.prompts.exchange import Exchange
from induct_learn.prompts.fields import PromptFields
from induct_learn.prompts.templates import fill


class Mark(NamedTuple):
    prediction: Prediction
    verdict: Verdict
    credit: float  # 1 if correct, and otherwise the share of fields or labels that is right


class Scorer:
    def __init__(self, settings: Settings) -> None:
        self._matcher, self._embeddings = settings.matcher, settings.embeddings
        self._settings = settings
        self.judge = Caller(judge_of(settings), settings) if settings.is_judged else None

    def score(
        self,
        candidates: Mapping[str, PromptFields],
        items: Sequence[Example],
        caller: Caller,
        step: str,
        *,
        to_choose: bool = False,
    ) -> dict[str, list[Mark]]:
        """Each candidate's marks on the same items.

        `to_choose` is for picking one: each gets a single call for an item, a candidate that the
        provider rejects has only itself to blame, and a limit just leaves the rest unmarked.
        """
        criteria = criteria_of(self._settings, candidates)
        exchanges = {
            name: Exchange(prompt, self._embeddings, model=caller.model.name)
            for name, prompt in candidates.items()
        }
        trials = [(name, item) for name in candidates for item in items]
        # That order suits prompt caches, but a limit on cost would cut off only the last candidate.
        if caller.budget.max_cost is not None:
            trials = [(name, item) for item in items for name in candidates]
        each = {name: exchange.requests(items) for name, exchange in exchanges.items()}
        requests = [next(each[name]) for name, _ in trials]
        if to_choose:
            requests = [replace(request, objection=None) for request in requests]
        replies = caller.batch(requests, step, needs="optional" if to_choose else "all")

        predictions: dict[str, list[Prediction]] = {name: [] for name in candidates}
        for (name, item), reply in zip(trials, replies, strict=True):
            rejected = to_choose and not (reply.fault or reply.usage.input_tokens)  # as too long
            seen = replace(reply, failed=False) if rejected else reply
            predictions[name].append(exchanges[name].prediction(seen, item))
        return {
            name: self.mark(prompt.answer, predictions[name], items, criteria)
            for name, prompt in candidates.items()
        }

    def mark(
        self,
        answer: AnswerType,
        predictions: Sequence[Prediction],
        items: Sequence[Example],
        criteria: str | None = None,
    ) -> list[Mark]:
        """`criteria` are a prompt's own, which those of the settings overrule."""
        marks = [self.match(answer, *pair) for pair in zip(predictions, items, strict=True)]
        criteria = _trimmed(self._settings.judge_criteria) or criteria
        if not (criteria or self._settings.judge):
            return marks
        self.judge = self.judge or Caller(judge_of(self._settings), self._settings)
        disputed = [at for at, mark in enumerate(marks) if mark.verdict == "wrong"]
        requests = [_to_judge(predictions[at], items[at], criteria) for at in disputed]
        for at, reply in zip(
            disputed, self.judge.batch(requests, "judge", "optional"), strict=True
        ):
            if reply.failed:
                marks[at] = Mark(predictions[at], "failed", 0)
            elif not reply.problem and grade(reply.text, "yes").verdict == "correct":
                marks[at] = Mark(predictions[at], "correct", 1)
        return marks

    def match(self, answer: AnswerType, prediction: Prediction, item: Example) -> Mark:
        """Mark one prediction by its type or the user's matcher, with no judge."""
        if (given := prediction.answer) is None:
            return Mark(prediction, "failed" if prediction.status == "failed" else "unanswered", 0)
        accepted = (item.answer, *item.also_accepted)
        if self._matcher is None:
            credit = max(answer.credit(given, expected, item.input) for expected in accepted)
        else:
            try:
                credit = float(any(self._matcher(given, expected) for expected in accepted))
            except Exception as error:
                message = f"Your matcher failed on {given[:80]!r}: {error!r}."
                raise InductLearnError(message) from error
        return Mark(prediction, "correct" if credit == 1 else "wrong", credit)


def cannot_mark(answer: AnswerType, answers: Iterable[str], settings: Settings) -> bool:
    """With nothing but an exact match to go by, good free text counts as wrong."""
    is_free = answer.type == "text" and is_free_text(answers)
    return is_free and not (settings.is_judged or settings.matcher)


def judge_of(settings: Settings) -> Any:
    """Criteria need a judge, and only the user may say where data goes: never a prompt's file."""
    return settings.judge or settings.named_model or settings.answer_model or DEFAULT_MODEL


def criteria_of(settings: Settings, prompts: Mapping[str, PromptFields]) -> str | None:
    """The one standard for all these prompts: the setting, or else what their files say."""
    if named := _trimmed(settings.judge_criteria):
        return named
    owners = {own: name for name, one in prompts.items() if (own := _trimmed(one.judge_criteria))}
    if len(owners) > 1:
        raise InductLearnError(
            f"{' and '.join(owners.values())} have different judge criteria, so their scores "
            "cannot be compared. Give `judge_criteria=` to judge them alike."
        )
    return next(iter(owners), None)


def marked_for_all(marks: Mapping[str, list[Mark]]) -> list[int]:
    """The places of the items with no failed call. An outage must not pass for a weak prompt."""
    by_item = enumerate(zip(*marks.values(), strict=True))
    return [at for at, each in by_item if all(mark.verdict != "failed" for mark in each)]


def _to_judge(prediction: Prediction, item: Example, criteria: str | None) -> Request:
    """The criteria are in the request, so a journal never gives a judgement made by others."""
    parts = {"question": item.input, "expected": item.answer, "answer": prediction.answer or ""}
    template = "judge_by_criteria" if criteria else "judge"
    return Request([user(fill(template, criteria=criteria or "", **parts))])


def _trimmed(criteria: str | None) -> str:
    return (criteria or "").strip()
