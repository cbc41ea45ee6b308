"""Answering from Python: one question or a list, sync or async."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from induct_learn.answering.exchange import Exchange, predictions_from, requests_in
from induct_learn.core.calls.caller import Caller
from induct_learn.core.errors import InductLearnError, tell
from induct_learn.core.example import Example
from induct_learn.core.media.base import Attachment, Kind
from induct_learn.core.media.kinds import KINDS
from induct_learn.core.prediction import Prediction
from induct_learn.core.settings import Settings
from induct_learn.core.tracing import redacted
from induct_learn.prompts.fields import PromptFields

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable

Attached = Mapping[Kind, Attachment | None]
Question = str | Example | Mapping[str, Any] | None


def answerer(prompt: PromptFields, settings: Settings) -> Caller:
    """Make the caller of the model that will answer. The file never chooses where data goes."""
    choice = settings.answer_model or settings.named_model
    if choice is None and prompt.learned:
        meant_for = prompt.learned.answer_model or prompt.learned.model
        if not meant_for.startswith("local:"):
            raise InductLearnError(
                f"This prompt was learned for {meant_for}, and no model is named. "
                f'Add `model="{meant_for}"` (or any other), or set INDUCT_LEARN_MODEL.'
            )
    caller, doubt = Caller(choice, settings), prompt.doubt
    if doubt and doubt.plain and doubt.model != caller.model.name:
        tell(f"The confidence was calibrated on {doubt.model}, and may be off for another model.")
    return caller


class Inference:
    """Answers questions with one prompt. All are checked first, so a bad one costs nothing."""

    def __init__(self, prompt: PromptFields, settings: Settings) -> None:
        self._prompt, self._caller = prompt, answerer(prompt, settings)
        self.exchange = Exchange(prompt, settings.embeddings, model=self._caller.model.name)

    def batch(self, questions: Sequence[Example]) -> list[Prediction]:
        prepared = list(self.exchange.prepare(questions))
        replies = self._caller.batch(list(requests_in(prepared)), "inference", "any")
        return list(predictions_from(prepared, replies))

    async def abatch(self, questions: Sequence[Example]) -> list[Prediction]:
        steps = self.exchange.prepare(questions)
        searches = self._prompt.has_bank  # which would block the event loop
        prepared = await asyncio.to_thread(list, steps) if searches else list(steps)
        replies = await self._caller.abatch(list(requests_in(prepared)), "inference", "any")
        return list(predictions_from(prepared, replies))

    def ask(self, question: Example) -> Prediction:
        """Answer one question as a named span of a trace, with its model call beneath it."""
        with redacted():
            return self._span().invoke(question, {"metadata": self._prompt.trace_metadata()})

    async def aask(self, question: Example) -> Prediction:
        with redacted():
            return await self._span().ainvoke(question, {"metadata": self._prompt.trace_metadata()})

    def _span(self) -> "Runnable[Example, Prediction]":
        from langchain_core.runnables import RunnableLambda  # slow to import

        async def answer(question: Example) -> Prediction:
            return (await self.abatch([question]))[0]

        return RunnableLambda(lambda question: self.batch([question])[0], answer, "inference")


def read_question(prompt: PromptFields, given: Question, media: Attached) -> Example:
    """Check one question, and attach its media."""
    attached = (KINDS[kind].of(file) for kind, file in media.items() if file is not None)
    question = _as_example(prompt, given, "").with_media(attached)
    return Exchange(prompt).check(question) if prompt.needs or question.is_empty else question


def read_questions(prompt: PromptFields, given: Iterable[Question]) -> list[Example]:
    if hasattr(given, "columns"):
        from induct_learn.core.files.objects import frame_rows

        given = frame_rows(given)
    if isinstance(given, str | Mapping):  # it would be asked letter by letter, or key by key
        raise InductLearnError("A batch takes a list of questions. For one, use ask.")
    return [_as_example(prompt, item, f"questions[{at}]") for at, item in enumerate(given)]


def _as_example(prompt: PromptFields, given: object, origin: str) -> Example:
    if isinstance(given, Example):
        return given
    if isinstance(given, Mapping):
        from induct_learn.core.files.objects import question_from

        return replace(question_from(given, prompt.input_columns), origin=origin)
    if not isinstance(given, str | None):
        raise InductLearnError(
            f"{origin or 'The question'} is a {type(given).__name__}. "
            "Give text, a dict of columns or an Example."
        )
    return Example(given or "", origin=origin)
