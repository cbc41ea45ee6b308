"""A prompt: plain data that is rendered as chat messages and works with any model."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, Unpack

from pydantic import Field, PlainSerializer, PlainValidator, ValidationError, model_validator

from induct_learn.core.answers.extraction import read_json_object, read_reply
from induct_learn.core.answers.labels import as_label
from induct_learn.core.answers.reading import Reading
from induct_learn.core.clip import Clip
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.message import Message, assistant, estimate_tokens, system, user
from induct_learn.core.models.model import Model, Reply
from induct_learn.core.models.steps import Call, Step, adrive, drive
from induct_learn.core.prediction import Prediction
from induct_learn.core.runs.batch import Batch
from induct_learn.core.runs.replies import areplies, replies
from induct_learn.core.settings import CallOptions, Settings
from induct_learn.core.tracing import atraced, each_call_traced, traced
from induct_learn.core.usage import Usage
from induct_learn.prompts import file
from induct_learn.prompts.record import Data, Record

FORMAT_VERSION = 1
TYPICAL_REASONING_TOKENS = 150
TYPICAL_ANSWER_TOKENS = 10
ASKS_FOR_JSON = re.compile(r"\banswer (?:is|as) (?:a|one) JSON object\b")

AnswerStyle = Literal["bare", "line", "tagged"]
Audio = Clip | bytes | str | os.PathLike[str]

# In memory a clip, in JSON its base64, and in the prompt file a path beside that file.
StoredClip = Annotated[
    Clip,
    PlainValidator(lambda given: given if isinstance(given, Clip) else Clip.from_base64(given)),
    PlainSerializer(Clip.to_base64, when_used="json"),
]


class Demonstration(Data):
    input: str = ""
    audio: StoredClip | None = None
    reasoning: str = ""
    answer: str

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.input.strip() or self.audio):
            raise ValueError("it needs an `input` or `audio`")
        return self


class Prompt(Data):
    task: str
    method: str = "human"
    instruction: str = ""
    answer_format: str = ""
    labels: list[str] = Field(default_factory=list)  # an answer that means one is spelt like it
    reply_format: str = ""
    answer_style: AnswerStyle = "bare"  # how a demonstration's answer is written
    needs_audio: bool = False
    demonstrations: list[Demonstration] = Field(default_factory=list)
    learned: Record | None = None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Prompt":
        data = file.read(Path(path))
        _refuse_other_versions(data, str(path))
        return cls.from_dict(file.with_clips(data, Path(path)), str(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        file.write(Path(path), self.to_dict(), [one.audio for one in self.demonstrations])

    @classmethod
    def from_dict(cls, data: Mapping[str, Any], origin: str = "The prompt") -> "Prompt":
        _refuse_other_versions(data, origin)
        try:
            return cls.model_validate({k: v for k, v in data.items() if k != "format_version"})
        except ValidationError as error:
            raise InductLearnError(f"{origin}: {file.describe_mistake(error)}") from None

    def to_dict(self) -> dict[str, Any]:
        data = self.model_dump(mode="json", exclude_none=True)
        data["demonstrations"] = [
            one.model_dump(mode="json", exclude_defaults=True) for one in self.demonstrations
        ]
        return {"format_version": FORMAT_VERSION} | data

    @property
    def formats(self) -> str:
        return f"{self.answer_format} {self.reply_format}".strip()

    def messages(self) -> list[Message]:
        """What is sent before every question. It never varies, so providers can cache it."""
        sections = (f"Task: {self.task}", self.instruction, self.formats)
        messages = [system("\n\n".join(filter(None, map(str.strip, sections))))]
        for one in self.demonstrations:
            messages += [user(one.audio, one.input), assistant(self._as_reply(one))]
        return messages

    def ask(
        self, question: str = "", *, audio: Audio | None = None, **options: Unpack[CallOptions]
    ) -> Prediction:
        def infer(asked: Example) -> Prediction:
            settings = Settings.of(**options)
            return drive(self.answer([asked], self.answerer(settings)), settings.open_budget())[0]

        asked = Example(question, audio=_as_clip(audio))
        return traced("inference", infer, asked, self.trace_metadata())

    async def aask(
        self, question: str = "", *, audio: Audio | None = None, **options: Unpack[CallOptions]
    ) -> Prediction:
        async def infer(asked: Example) -> Prediction:
            settings = Settings.of(**options)
            step = self.answer([asked], self.answerer(settings))
            return (await adrive(step, settings.open_budget()))[0]

        asked = Example(question, audio=_as_clip(audio))
        return await atraced("inference", infer, asked, self.trace_metadata())

    def batch(
        self,
        questions: Iterable[str | Example],
        *,
        journal: str | os.PathLike[str] | None = None,
        **options: Unpack[CallOptions],
    ) -> list[Prediction]:
        """One prediction for each question, in order.

        With a `journal` file, a repeat pays only for what is missing or failed. If a limit or the
        provider stops the batch after some answers, the rest come back as `failed`.
        """
        settings, batch = Settings.of(**options), Batch(questions, self.request)
        model, budget = self.answerer(settings), settings.open_budget()
        with batch.keeping_answers(), each_call_traced("inference", self.trace_metadata()):
            for reply in replies(batch.requests, model, budget, journal, fill_in=True):
                batch.replies.append(reply)
        return batch.predictions(self.read)

    async def abatch(
        self,
        questions: Iterable[str | Example],
        *,
        journal: str | os.PathLike[str] | None = None,
        **options: Unpack[CallOptions],
    ) -> list[Prediction]:
        settings, batch = Settings.of(**options), Batch(questions, self.request)
        model, budget = self.answerer(settings), settings.open_budget()
        with batch.keeping_answers(), each_call_traced("inference", self.trace_metadata()):
            async for reply in areplies(batch.requests, model, budget, journal, fill_in=True):
                batch.replies.append(reply)
        return batch.predictions(self.read)

    def trace_metadata(self) -> dict[str, Any]:
        """What a trace can be filtered by."""
        record = self.learned or Record(model="")
        return {
            "method": self.method,
            "task": self.task,
            "n": len(record.learned_from),
            "k": len(self.demonstrations),
            "pass_rate": record.pass_rate,
            "fallbacks": record.fallbacks,
        }

    def answerer(self, settings: Settings) -> Model:
        """The model that will answer. The file never chooses where data goes."""
        choice = settings.answer_model or settings.named_model
        if choice is None and self.learned:
            meant_for = self.learned.answer_model or self.learned.model
            if not meant_for.startswith("local:"):
                raise InductLearnError(
                    f"This prompt was learned for {meant_for}, and no model is named. "
                    f"Add --model {meant_for} (or any other), or set INDUCT_LEARN_MODEL."
                )
        return Model(choice, settings)

    def answer(self, questions: Iterable[str | Example], model: Model) -> Step[list[Prediction]]:
        """The inference step: one call for each question."""
        asked = [one if isinstance(one, Example) else Example(one) for one in questions]
        replies = yield [Call(model, self.request(one)) for one in asked]
        return [self.read(reply, one) for reply, one in zip(replies, asked, strict=True)]

    def estimate(self, question: Example, model: Model) -> Usage:
        """What one answer would use, with nothing sent."""
        reply = TYPICAL_ANSWER_TOKENS if self.answer_style == "bare" else TYPICAL_REASONING_TOKENS
        return model.estimate(1, estimate_tokens(self.request(question)), reply)

    def request(self, question: Example) -> list[Message]:
        where = f"{question.origin}: " if question.origin else ""
        if self.needs_audio and not question.audio:
            raise InductLearnError(f"{where}This prompt is for audio. Give a clip (--audio).")
        if question.is_empty:
            raise InductLearnError(f"{where}The question is empty.")
        return [*self.messages(), user(question.audio, question.input)]

    def read(self, reply: Reply, question: Example) -> Prediction:
        if reply.problem:
            status: Literal["failed", "unanswered"] = "failed" if reply.failed else "unanswered"
            return Prediction(None, reply.text, status, reply.problem, reply.usage)
        answer, reasoning = self._find_answer(reply.text, question.input)
        if answer is None:
            return Prediction(None, reply.text, "unanswered", "it gave no answer", reply.usage)
        return Prediction(answer, reasoning, "answered", usage=reply.usage)

    def _find_answer(self, reply: str, question: str) -> Reading:
        if ASKS_FOR_JSON.search(self.answer_format):
            return read_json_object(reply)
        bare = self.answer_style == "bare"
        reading = read_reply(reply, question, bare=bare, finished=True)
        return as_label(reading, self.labels, question)

    def _as_reply(self, one: Demonstration) -> str:
        reasoning = one.reasoning.strip()
        if self.answer_style == "tagged":
            deduction = reasoning and f"<deduction>{reasoning}</deduction>\n"
            return f"{deduction}<final_answer>{one.answer}</final_answer>"
        if self.answer_style == "line" or reasoning:
            return f"{reasoning}\nFinal answer: {one.answer}".lstrip()
        return one.answer


def _as_clip(audio: Audio | None) -> Clip | None:
    if audio is None or isinstance(audio, Clip):
        return audio
    return Clip.from_bytes(audio) if isinstance(audio, bytes) else Clip.open(Path(audio))


def _refuse_other_versions(data: Mapping[str, Any], origin: str) -> None:
    version = str(data.get("format_version", ""))
    if not version.isdecimal():
        raise InductLearnError(
            f"{origin} is not a prompt: it needs the field `format_version: {FORMAT_VERSION}`."
        )
    if int(version) > FORMAT_VERSION:
        raise InductLearnError(
            f"{origin} has format version {version}, and this induct-learn reads up to "
            f"{FORMAT_VERSION}. Upgrade induct-learn to use it."
        )
