"""The inference step: a question becomes a request, and its reply a prediction."""

from functools import partial

from induct_learn.core.answers.replies import Read, read
from induct_learn.core.answers.types import Misfit
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.message import estimate_tokens, user
from induct_learn.core.models.model import Model
from induct_learn.core.prediction import Prediction, PredictionJson
from induct_learn.core.request import Reply, Request
from induct_learn.core.usage import Usage
from induct_learn.prompts import rendering
from induct_learn.prompts.fields import PromptFields
from induct_learn.prompts.templates import fill

TYPICAL_REASONING_TOKENS = 150
TYPICAL_ANSWER_TOKENS = 10
# Not `failed`, since trying again would not help.
EMPTY = Prediction(None, "", "unanswered", "the input is empty, so it was not sent")


class Exchange:
    """Renders the prompt once, for any number of questions."""

    def __init__(self, prompt: PromptFields) -> None:
        self.prompt, self.prefix = prompt, rendering.prefix(prompt)
        self._reasons = prompt.reasons

    def check(self, question: Example) -> None:
        where = f"{question.origin}: " if question.origin else ""
        if self.prompt.needs_audio and not question.audio:
            raise InductLearnError(f"{where}This prompt is for audio. Give a clip (`audio=`).")
        if question.is_empty:
            raise InductLearnError(f"{where}The question is empty.")

    def request(self, question: Example, text: str | None = None) -> Request:
        """`text` is sent in place of the question's own."""
        self.check(question)
        return Request(
            [*self.prefix, user(question.audio, text or question.input)],
            rendering.reply_schema(self.prompt, question.input),
            partial(self._objection, question.input),
            len(self.prefix),
        )

    def prediction(self, reply: Reply, question: Example) -> Prediction:
        if reply.failed:
            return Prediction(None, "", "failed", reply.problem, reply.usage)
        if reply.problem:
            return Prediction(None, reply.text, "unanswered", reply.problem, reply.usage)
        try:
            value, answer, reasoning = self._read(question.input, reply.text)
        except Misfit as reason:
            return Prediction(None, reply.text, "unanswered", str(reason), reply.usage)
        return Prediction(answer, reasoning, "answered", None, reply.usage, value)

    def as_json(self, one: Prediction) -> PredictionJson:
        return {
            "answer": one.answer,
            "value": None if one.answer is None else self.prompt.answer.plain(one.value),
            "reasoning": one.reasoning,
            "status": one.status,
            "error": one.error,
        }

    def estimate(self, request: Request, model: Model) -> Usage:
        """What one answer would use, with nothing sent."""
        reply = TYPICAL_REASONING_TOKENS if self._reasons else TYPICAL_ANSWER_TOKENS
        return model.estimate(1, estimate_tokens(request.messages), reply)

    def _read(self, question: str, text: str) -> Read:
        answer, enveloped = self.prompt.answer, self.prompt.is_enveloped
        return read(text, answer, question, bare=not self._reasons, enveloped=enveloped)

    def _objection(self, question: str, text: str) -> str | None:
        try:
            self._read(question, text)
        except Misfit as reason:
            return fill("ask_again", reason=str(reason).rstrip("."))
        return None
