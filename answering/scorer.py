"""The one scorer, which says what is correct in learning, improving and evaluation alike."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from induct_learn.answering.exchange import (
    Exchange,
    predictions_from,
    requests_in,
)
from induct_learn.core.answers.answer_set import is_free_text
from induct_learn.core.answers.grading import Verdict, grade
from induct_learn.core.answers.types import AnswerType
from induct_learn.core.calls.caller import Caller
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.message import Request, user
from induct_learn.core.prediction import Prediction
from induct_learn.core.settings import DEFAULT_MODEL, Settings
from induct_learn.prompts.fields import PromptFields
from induct_learn.prompts.templates import fill

Trial = tuple[Exchange, Sequence[Example]]  # a prompt, and the items that it is to answer


class Mark(NamedTuple):
    prediction: Prediction
    verdict: Verdict
    credit: float  # 1 if correct, and otherwise the share of fields or labels that is right


class Scorer:
    def __init__(self, settings: Settings) -> None:
        self._matcher, self._criteria = settings.matcher, (settings.judge_criteria or "").strip()
        self.judge = Caller(judge_of(settings), settings) if settings.is_judged else None

    def score(
        self,
        trials: Sequence[Trial],
        caller: Caller,
        step: str,
        *,
        to_choose: bool = False,
    ) -> list[list[Mark]]:
        """Have each prompt answer its items, in one batch, and mark the answers.

        `to_choose` is for picking a prompt: each item gets a single call, a prompt that the
        provider rejects has only itself to blame, and a limit just leaves the rest `failed`.
        """
        prepared = [list(exchange.prepare(items)) for exchange, items in trials]
        # Prompt by prompt suits caches, but a limit on cost would then cut off only the last.
        order: Any = prepared if caller.budget.max_cost is None else zip_longest(*prepared)
        requests = list(requests_in(chain(*order)))
        if to_choose:
            once = [replace(request, validator=None) for request in requests]
            replies = [
                reply if reply.fault or reply.usage.input_tokens else replace(reply, failed=False)
                for reply in caller.batch(once, step, "optional")
            ]
        else:
            replies = caller.batch(requests, step)
        reply_to, marks = dict(zip(map(id, requests), replies, strict=True)), []
        for (exchange, items), own in zip(trials, prepared, strict=True):
            read = predictions_from(own, (reply_to[id(request)] for request in requests_in(own)))
            marks.append(self.mark(exchange.prompt.answer, list(read), items))
        return marks

    def mark(
        self, answer: AnswerType, predictions: Sequence[Prediction], items: Sequence[Example]
    ) -> list[Mark]:
        """Match each prediction with its item, and put those that differ to any judge."""
        marks = [self.match(answer, *pair) for pair in zip(predictions, items, strict=True)]
        if not self.judge:
            return marks
        disputed = [at for at, mark in enumerate(marks) if mark.verdict == "wrong"]
        requests = [self._to_judge(predictions[at], items[at]) for at in disputed]
        replies = self.judge.batch(requests, "judge", "optional")
        for at, reply in zip(disputed, replies, strict=True):
            if reply.failed:
                marks[at] = Mark(predictions[at], "failed", 0)
            elif not reply.problem and grade(reply.text, "yes").verdict == "correct":
                marks[at] = Mark(predictions[at], "correct", 1)
        return marks

    def match(self, answer: AnswerType, prediction: Prediction, item: Example) -> Mark:
        """Mark one prediction by its type or the user's matcher, with no judge."""
        if (given := prediction.answer) is None:
            return Mark(prediction, "failed" if prediction.status == "failed" else "unanswered", 0)
        accepted = item.accepted
        if self._matcher is None:
            credit = max(answer.credit(given, expected, item.input) for expected in accepted)
        else:
            try:
                credit = float(any(self._matcher(given, expected) for expected in accepted))
            except Exception as error:
                message = f"Your matcher failed on {given[:80]!r}: {error!r}."
                raise InductLearnError(message) from error
        return Mark(prediction, "correct" if credit == 1 else "wrong", credit)

    def can_mark(self, answer: AnswerType, answers: Iterable[str]) -> bool:
        """Tell whether marks mean anything. By exact match alone, good free text is wrong."""
        is_free = answer.type == "text" and is_free_text(answers)
        return bool(self.judge or self._matcher or not is_free)

    def _to_judge(self, prediction: Prediction, item: Example) -> Request:
        text = fill(
            "judge_by_criteria" if self._criteria else "judge",
            criteria=self._criteria,
            question=item.input,
            expected=item.answer,
            answer=prediction.answer or "",
        )
        return Request([user(text)])


def judge_of(settings: Settings) -> Any:
    """Pick the judge. Only the user may say where data goes, never a prompt's file."""
    return settings.judge or settings.named_model or settings.answer_model or DEFAULT_MODEL


def criteria_of(settings: Settings, prompts: Mapping[str, PromptFields]) -> str | None:
    """Give the one standard for all these prompts: the setting, or else what their files say."""
    if named := (settings.judge_criteria or "").strip():
        return named
    owners = {(prompt.judge_criteria or "").strip(): name for name, prompt in prompts.items()}
    owners.pop("", None)
    if len(owners) > 1:
        raise InductLearnError(
            f"{' and '.join(owners.values())} have different judge criteria, so their scores "
            "cannot be compared. Give `judge_criteria=` to judge them alike."
        )
    return next(iter(owners), None)
