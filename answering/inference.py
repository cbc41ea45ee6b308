"""Answering questions with one prompt and one model."""

import asyncio
from collections.abc import Sequence
from functools import partial

from induct_learn.answering.exchange import Exchange, predictions_from, requests_in
from induct_learn.answering.traces import AnswerTracer
from induct_learn.core.calls.caller import Caller, Loop, in_own_thread
from induct_learn.core.errors import InductLearnError, tell
from induct_learn.core.example import Example
from induct_learn.core.prediction import Prediction
from induct_learn.core.settings import Settings
from induct_learn.prompts.fields import PromptFields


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

    def __init__(
        self, prompt: PromptFields, settings: Settings, cascade: float | None = None
    ) -> None:
        self._prompt, self._settings, self._cascade = prompt, settings, cascade
        self._model = answerer(prompt, settings).model
        self.exchange = Exchange(prompt, settings.embeddings, model=self._model.name)

    def batch(self, questions: Sequence[Example]) -> list[Prediction]:
        # With a caller of its own, each batch has its own limits and is cancelled alone.
        return self._answer(questions, Caller(self._model, self._settings))

    async def abatch(self, questions: Sequence[Example]) -> list[Prediction]:
        """Only the calls run on the event loop, which a search or a tracer would block."""
        caller, loop = Caller(self._model, self._settings), asyncio.get_running_loop()
        return await in_own_thread(partial(self._answer, questions, caller, loop), caller)

    def ask(self, question: Example) -> Prediction:
        return self.batch([question])[0]

    async def aask(self, question: Example) -> Prediction:
        return (await self.abatch([question]))[0]

    def _answer(
        self, questions: Sequence[Example], caller: Caller, loop: Loop = None
    ) -> list[Prediction]:
        with AnswerTracer(self._prompt) as tracer:
            if self._cascade is not None:
                from induct_learn.answering.cascade import Cascade  # NumPy is slow to import

                return Cascade(self.exchange, caller, tracer, self._cascade, loop).batch(questions)
            prepared = list(tracer.prepare(self.exchange.prepare, questions))
            replies = caller.batch(list(requests_in(prepared)), "inference", "any", loop)
            return list(predictions_from(prepared, replies))
