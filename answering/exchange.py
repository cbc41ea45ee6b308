"""The one path from a question to a prediction.

`Exchange.prepare` turns each question into a `Pending` call, or straight into a prediction where
no call is needed. A `Caller` sends the requests, and `predictions_from` reads the replies.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from induct_learn.core.answers.grading import Read, read
from induct_learn.core.errors import InductLearnError, InvalidAnswer
from induct_learn.core.example import Example
from induct_learn.core.media.kinds import KINDS
from induct_learn.core.message import Reply, Request, estimate_tokens
from induct_learn.core.models.model import Model
from induct_learn.core.prediction import Prediction, PredictionJson
from induct_learn.core.usage import Usage
from induct_learn.prompts import rendering
from induct_learn.prompts.fields import PromptFields
from induct_learn.prompts.templates import fill

if TYPE_CHECKING:
    from induct_learn.answering.bank import Bank, Evidence

QUESTIONS_AT_ONCE = 32  # whose neighbours are found together
TYPICAL_REASONING_TOKENS = 150
TYPICAL_ANSWER_TOKENS = 10
# Not `failed`, since trying again would not help.
EMPTY = Prediction(
    None, "", "unanswered", "the input is empty, so it was not sent", needs_review=True
)


class Pending(NamedTuple):
    """A question that needs a call: what to send, and how to read the reply."""

    request: Request
    read: Callable[[Reply], Prediction]


Prepared = Pending | Prediction
Parse = Callable[[str], Read]


def requests_in(prepared: Iterable[Prepared]) -> Iterator[Request]:
    return (step.request for step in prepared if isinstance(step, Pending))


def predictions_from(
    prepared: Iterable[Prepared], replies: Iterable[Reply]
) -> Iterator[Prediction]:
    """Give a prediction for each question, from the replies to `requests_in(prepared)`."""
    remaining = iter(replies)
    return (step.read(next(remaining)) if isinstance(step, Pending) else step for step in prepared)


class Exchange:
    """Renders a prompt once, for any number of questions.

    `model` names who will answer, since the classifier stands in only for a model that it beat.
    With `leave_one_out`, a question that is among the prompt's examples does not find itself.
    Otherwise a corrected input gets its correction with no call, unless `always_ask` is set.
    """

    candidate = ""  # in learning, the name that a trace gives the prompt

    def __init__(
        self,
        prompt: PromptFields,
        embeddings: Any = None,
        *,
        model: str = "",
        leave_one_out: bool = False,
        always_ask: bool = False,
    ) -> None:
        self.prompt, self.prefix = prompt, rendering.prefix(prompt)
        self._bank_options = embeddings, leave_one_out, model
        self._bank: Bank | None = None
        self._reasons, self._needs = prompt.reasons, prompt.needs
        self._read = partial(
            read, answer=prompt.answer, bare=not self._reasons, enveloped=prompt.is_enveloped
        )
        known = [] if always_ask or leave_one_out else prompt.all_examples
        self._corrected = {each.identity: each.answer for each in known if each.corrected}

    def prepare(self, questions: Iterable[Example]) -> Iterator[Prepared]:
        remaining = iter(questions)
        while chunk := list(islice(remaining, QUESTIONS_AT_ONCE)):
            asked = [self.check(question) for question in chunk if not question.is_empty]
            found = iter(self._search(asked) if asked and self.prompt.has_bank else ())
            for question in chunk:
                yield EMPTY if question.is_empty else self._prepare(question, next(found, None))

    def requests(self, questions: Iterable[Example]) -> Iterator[Request]:
        """Give the request of each question that needs a call."""
        return requests_in(self.prepare(questions))

    def check(self, question: Example) -> Example:
        """Return the question, or raise if it is empty or lacks the prompt's media."""
        where = f"{question.origin}: " if question.origin else ""
        for kind in self._needs:
            if not getattr(question, kind):
                raise InductLearnError(
                    f"{where}This prompt is for {KINDS[kind].noun}s. Give one with `{kind}=`, "
                    f"or for a file's rows name their column with `Columns({kind}=)`."
                )
        if question.is_empty:
            raise InductLearnError(f"{where}The question is empty.")
        return question

    def as_json(self, prediction: Prediction) -> PredictionJson:
        fields: Any = {name: getattr(prediction, name) for name in PredictionJson.__annotations__}
        if prediction.answer is not None:
            fields["value"] = self.prompt.answer.plain(prediction.value)
        return cast(PredictionJson, fields)

    def estimate(self, requests: Iterable[Request], model: Model) -> Usage:
        """Estimate what the answers would use, with nothing sent."""
        typical = TYPICAL_REASONING_TOKENS if self._reasons else TYPICAL_ANSWER_TOKENS
        usage = Usage()
        for request in requests:
            shown = [message for message in request.messages if message.role == "assistant"]
            reply = max(typical, estimate_tokens(shown) // max(len(shown), 1))
            usage += model.estimate(1, estimate_tokens(request.messages), reply)
        return usage

    def _search(self, questions: list[Example]) -> "list[Evidence]":
        from induct_learn.answering.bank import Bank  # NumPy is slow to import

        # Not a cached_property, whose lock on Python 3.11 would hold up every other prompt's bank.
        self._bank = self._bank or Bank(self.prompt, *self._bank_options)
        return self._bank.search(questions)

    def _prepare(self, question: Example, evidence: "Evidence | None") -> Prepared:
        text, doubt = question.input, self.prompt.doubt
        with suppress(InvalidAnswer):  # the model answers where the type refuses these answers
            if self._corrected and question.identity in self._corrected:
                correction = self._without_call(text, self._corrected[question.identity])
                return replace(correction, needs_review=False)
            if evidence and evidence.guess and evidence.guess_stands:
                guess = self._without_call(text, evidence.guess.answer)
                return self._with_confidence(guess, text, evidence)
        nearest = evidence.shown if evidence else ()
        # Cached, as a reply is checked when it arrives, and read when its turn comes.
        parse = cache(partial(self._read, question=text))
        request = Request(
            [*self.prefix, *rendering.question(self.prompt, question, nearest)],
            rendering.reply_schema(self.prompt, text),
            partial(_complaint, parse),
            len(self.prefix),
            logprobs_from=doubt.logprobs_from if doubt else "",
            metadata={"candidate": self.candidate, "example": question.origin}
            if self.candidate
            else None,
        )
        return Pending(request, partial(self._prediction, parse, text, evidence))

    def _without_call(self, question: str, answer: str) -> Prediction:
        kind = self.prompt.answer
        # Parsing text would refuse one that reads like a model's refusal.
        value = (
            answer if kind.type == "text" else kind.parse(kind.shown(answer, question), question)
        )
        return Prediction(kind.text(value), "", "answered", value=value, source="examples")

    def _prediction(
        self, parse: Parse, question: str, evidence: "Evidence | None", reply: Reply
    ) -> Prediction:
        if not (problem := reply.problem):
            try:
                value, answer, reasoning = parse(reply.text)
            except InvalidAnswer as reason:
                problem = str(reason)
            else:
                prediction = Prediction(
                    answer, reasoning, "answered", None, reply.usage, value, logprob=reply.logprob
                )
                return self._with_confidence(prediction, question, evidence)
        if reply.failed:
            return Prediction(None, "", "failed", problem, reply.usage, needs_review=True)
        return Prediction(None, reply.text, "unanswered", problem, reply.usage, needs_review=True)

    def _with_confidence(
        self, prediction: Prediction, question: str, evidence: "Evidence | None"
    ) -> Prediction:
        doubt = self.prompt.doubt
        if not (doubt and doubt.is_measured) or (self._bank and not self._bank.is_as_measured):
            return prediction
        from induct_learn.answering.confidence import with_confidence

        return with_confidence(prediction, self.prompt, question, evidence)


def _complaint(parse: Parse, text: str) -> str | None:
    """Say what is wrong with a reply, for the model to try once more."""
    try:
        parse(text)
    except InvalidAnswer as reason:
        return fill("ask_again", reason=str(reason).rstrip("."))
    return None
