"""The inference step: a question becomes a request, and its reply a prediction."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from induct_learn.core.answers.replies import Read, read
from induct_learn.core.answers.types import Misfit
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.media_kinds import KINDS
from induct_learn.core.message import assistant, estimate_tokens
from induct_learn.core.models.model import Model
from induct_learn.core.prediction import Prediction, PredictionJson, Source
from induct_learn.core.request import Reply, Request
from induct_learn.core.usage import Usage
from induct_learn.prompts import rendering
from induct_learn.prompts.fields import PromptFields
from induct_learn.prompts.templates import fill

if TYPE_CHECKING:
    from induct_learn.prompts.bank import Bank
    from induct_learn.prompts.signals import Evidence, Reader

QUESTIONS_AT_ONCE = 32  # whose neighbours are found together
EVIDENCE_KEPT = 4096  # for questions that wait for their reply
TYPICAL_REASONING_TOKENS = 150
TYPICAL_ANSWER_TOKENS = 10
# Not `failed`, since trying again would not help.
EMPTY = Prediction(
    None, "", "unanswered", "the input is empty, so it was not sent", needs_review=True
)


class Exchange:
    """Renders the prompt once, for any number of questions."""

    def __init__(
        self,
        prompt: PromptFields,
        embeddings: Any = None,
        *,
        model: str = "",
        blind: bool = False,
        recalls: bool = True,
    ) -> None:
        """With `blind`, a question that is in the bank does not find itself there.
        Otherwise one that was corrected gets its correction with no call, if it `recalls`.
        The classifier answers only for a `model` that it beat."""
        held = prompt.all_examples if recalls and not blind else []
        self._corrected = {one.identity: one.answer for one in held if one.corrected}
        self.prompt, self.prefix = prompt, rendering.prefix(prompt)
        self._reasons, self._needs, self._embeddings = prompt.reasons, prompt.needs, embeddings
        self._model, self._blind = model, blind
        self._evidence: OrderedDict[str, Evidence | None] = OrderedDict()

    @cached_property
    def _bank(self) -> "Bank":
        from induct_learn.prompts.bank import Bank  # NumPy is slow to import

        return Bank(self.prompt, self._embeddings, self._blind, self._model)

    @cached_property
    def _reader(self) -> "Reader":
        from induct_learn.prompts.signals import Reader

        return Reader(self.prompt.answer)

    def check(self, question: Example) -> None:
        where = f"{question.origin}: " if question.origin else ""
        for kind in self._needs:
            if not getattr(question, kind):
                raise InductLearnError(
                    f"{where}This prompt is for {KINDS[kind].noun}s. Give one with `{kind}=`, "
                    f"or for a file's rows name their column with `Columns({kind}=)`."
                )
        if question.is_empty:
            raise InductLearnError(f"{where}The question is empty.")

    def requests(self, questions: Iterable[Example]) -> Iterator[Request]:
        each = iter(questions)
        kept = max(len(questions) if isinstance(questions, Sized) else 0, EVIDENCE_KEPT)
        while some := list(islice(each, QUESTIONS_AT_ONCE)):
            for one in some:
                self.check(one)
            found = (
                self._bank.consult(some) if self.prompt.has_bank else [((), None, None)] * len(some)
            )
            for one, (shown, classified, evidence) in zip(some, found, strict=True):
                if evidence:
                    self._evidence[one.input] = evidence
                    self._evidence.move_to_end(one.input)
                    if len(self._evidence) > kept:
                        self._evidence.popitem(last=False)
                answer = (
                    self._corrected.get(one.identity, classified) if self._corrected else classified
                )
                yield self._request(one, shown) if answer is None else self._known(one, answer)

    def request(self, question: Example) -> Request:
        return next(self.requests([question]))

    def _request(self, question: Example, shown: Sequence[Example]) -> Request:
        return Request(
            [*self.prefix, *rendering.question(self.prompt, question, shown)],
            rendering.reply_schema(self.prompt, question.input),
            partial(self._objection, question.input),
            len(self.prefix),
            logprobs_from=self.prompt.doubt.logprobs_from if self.prompt.doubt else "",
        )

    def _known(self, question: Example, answer: str) -> Request:
        reply = rendering.as_reply(self.prompt, Example(question.input, answer))
        return Request([assistant(reply)], known=reply)

    def prediction(self, reply: Reply, question: Example) -> Prediction:
        one, doubt = self._prediction(reply, question), self.prompt.doubt
        if one.answer is None:
            return replace(one, needs_review=True)
        if question.identity in self._corrected:  # the user's own answer
            return replace(one, needs_review=False)
        if not (doubt and (doubt.items or doubt.unlike_below is not None)):
            return one
        evidence = None
        if self.prompt.has_bank:
            if question.input not in self._evidence:
                self._evidence[question.input] = self._bank.consult([question])[0].evidence
            evidence = self._evidence[question.input]
            if not self._bank.is_as_measured:
                return one
        return doubt.applied(one, self._reader.signals(question.input, one.answer, evidence))

    def _prediction(self, reply: Reply, question: Example) -> Prediction:
        if reply.failed:
            return Prediction(None, "", "failed", reply.problem, reply.usage)
        if reply.problem:
            return Prediction(None, reply.text, "unanswered", reply.problem, reply.usage)
        try:
            value, answer, reasoning = self._read(question.input, reply.text)
        except Misfit as reason:
            return Prediction(None, reply.text, "unanswered", str(reason), reply.usage)
        source: Source = "model" if reply.usage.calls else "examples"
        return Prediction(
            answer, reasoning, "answered", None, reply.usage, value, source, logprob=reply.logprob
        )

    def as_json(self, one: Prediction) -> PredictionJson:
        return {
            "answer": one.answer,
            "value": None if one.answer is None else self.prompt.answer.plain(one.value),
            "reasoning": one.reasoning,
            "status": one.status,
            "error": one.error,
            "source": one.source,
            "confidence": one.confidence,
            "needs_review": one.needs_review,
        }

    def estimate(self, request: Request, model: Model) -> Usage:
        """What one answer would use, with nothing sent."""
        shown = [one for one in request.messages if one.role == "assistant"]
        typical = TYPICAL_REASONING_TOKENS if self._reasons else TYPICAL_ANSWER_TOKENS
        reply = max(typical, estimate_tokens(shown) // max(len(shown), 1))
        return model.estimate(int(request.known is None), estimate_tokens(request.messages), reply)

    def _read(self, question: str, text: str) -> Read:
        answer, enveloped = self.prompt.answer, self.prompt.is_enveloped
        return read(text, answer, question, bare=not self._reasons, enveloped=enveloped)

    def _objection(self, question: str, text: str) -> str | None:
        try:
            self._read(question, text)
        except Misfit as reason:
            return fill("ask_again", reason=str(reason).rstrip("."))
        return None
