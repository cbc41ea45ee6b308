"""Answering questions with one prompt and one model."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from induct_learn.answering.exchange import Exchange, predictions_from, requests_in
from induct_learn.core.calls.caller import Caller
from induct_learn.core.errors import InductLearnError, tell
from induct_learn.core.example import Example
from induct_learn.core.prediction import Prediction
from induct_learn.core.settings import Settings
from induct_learn.core.tracing import redacted
from induct_learn.prompts.fields import PromptFields

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable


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
        self._prompt, self._settings = prompt, settings
        self._model = answerer(prompt, settings).model
        self.exchange = Exchange(prompt, settings.embeddings, model=self._model.name)

    @property
    def _caller(self) -> Caller:
        """A new one for each batch, which so has its own limits and is cancelled alone."""
        return Caller(self._model, self._settings)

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
