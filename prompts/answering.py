"""Answering from Python: one question or a list, sync or async."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from induct_learn.core.calls.caller import Caller
from induct_learn.core.errors import InductLearnError, tell
from induct_learn.core.example import Example
from induct_learn.core.media import Attachment, Kind
from induct_learn.core.media_kinds import KINDS
from induct_learn.core.prediction import Prediction
from induct_learn.core.request import Reply, Request
from induct_learn.core.settings import Settings
from induct_learn.core.tracing import atraced, each_call_traced, traced
from induct_learn.prompts.exchange import EMPTY, Exchange
from induct_learn.prompts.fields import PromptFields

Attached = Mapping[Kind, Attachment | None]
Question = str | Example | Mapping[str, Any] | None
Options = Mapping[str, Any]


def answerer(prompt: PromptFields, settings: Settings) -> Caller:
    """Calls the model that will answer. The file never chooses where data goes."""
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
    """One call for each question. All are checked first, so a bad one costs nothing."""

    def __init__(self, prompt: PromptFields, questions: list[Example], settings: Settings) -> None:
        self._caller, self._questions = answerer(prompt, settings), questions
        self.exchange = Exchange(prompt, settings.embeddings, model=self._caller.model.name)

    def run(self) -> list[Prediction]:
        return self._read(self._caller.batch(self._requests(), "inference", needs="any"))

    async def arun(self) -> list[Prediction]:
        searches = self.exchange.prompt.has_bank
        requests = await asyncio.to_thread(self._requests) if searches else self._requests()
        return self._read(await self._caller.abatch(requests, "inference", needs="any"))

    def _requests(self) -> list[Request]:
        return list(self.exchange.requests([one for one in self._questions if not one.is_empty]))

    def _read(self, replies: list[Reply]) -> list[Prediction]:
        each, read = iter(replies), self.exchange.prediction
        return [EMPTY if one.is_empty else read(next(each), one) for one in self._questions]


def ask(prompt: PromptFields, given: Question, media: Attached, options: Options) -> Prediction:
    def infer(asked: Example) -> Prediction:
        return Inference(prompt, [asked], Settings.of(**options)).run()[0]

    return traced("inference", infer, one_question(prompt, given, media), prompt.trace_metadata())


async def aask(
    prompt: PromptFields, given: Question, media: Attached, options: Options
) -> Prediction:
    async def infer(asked: Example) -> Prediction:
        return (await Inference(prompt, [asked], Settings.of(**options)).arun())[0]

    if any(media.values()):  # checking it decodes it
        asked = await asyncio.to_thread(one_question, prompt, given, media)
    else:
        asked = one_question(prompt, given, media)
    return await atraced("inference", infer, asked, prompt.trace_metadata())


def batch(prompt: PromptFields, given: Iterable[Question], options: Options) -> list[Prediction]:
    with each_call_traced("inference", prompt.trace_metadata()):
        return Inference(prompt, _questions(prompt, given), Settings.of(**options)).run()


async def abatch(
    prompt: PromptFields, given: Iterable[Question], options: Options
) -> list[Prediction]:
    with each_call_traced("inference", prompt.trace_metadata()):
        return await Inference(prompt, _questions(prompt, given), Settings.of(**options)).arun()


def one_question(prompt: PromptFields, given: Question, media: Attached) -> Example:
    attached = (KINDS[kind].of(one) for kind, one in media.items() if one is not None)
    asked = _as_example(prompt, given, "").with_media(attached)
    if prompt.needs:
        Exchange(prompt).check(asked)
    if asked.is_empty:
        raise InductLearnError("The question is empty.")
    return asked


def _questions(prompt: PromptFields, given: Iterable[Question]) -> list[Example]:
    if hasattr(given, "columns"):
        from induct_learn.core.files.objects import frame_rows

        given = frame_rows(given)
    if isinstance(given, str | Mapping):  # it would be asked letter by letter, or key by key
        raise InductLearnError("A batch takes a list of questions. For one, use ask.")
    return [_as_example(prompt, one, f"questions[{place}]") for place, one in enumerate(given)]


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
