"""A prompt as users have it: loading, saving, and answering one question or a list."""

import asyncio
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, Unpack

from typing_extensions import TypeForm, TypeVar

from induct_learn.answering.exchange import Exchange
from induct_learn.answering.inference import Inference
from induct_learn.core.answers.declared import declare
from induct_learn.core.answers.types import AnswerType, Listed
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.files.chat import is_chat
from induct_learn.core.media.kinds import KINDS, Attachment, Kind
from induct_learn.core.message import Message
from induct_learn.core.prediction import Prediction, Value
from induct_learn.core.settings import CallOptions, Settings
from induct_learn.prompts import file, rendering
from induct_learn.prompts.fields import PromptFields

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

PathName = str | os.PathLike[str]
# Text, a dict of the prompt's columns, or messages.
Asked: TypeAlias = "str | Mapping[str, Any] | Sequence[Any] | BaseMessage"
Question: TypeAlias = "Asked | Example | None"
Declared = TypeVar("Declared", default=Any)
# What `answer=` takes. From a Python type, a type checker knows that of the values.
Answer: TypeAlias = TypeForm[Declared] | str | Mapping[str, Any] | AnswerType | None


class Prompt(PromptFields, Generic[Value]):
    """Plain data that is rendered as chat messages, and works with any model."""

    @classmethod
    def load(cls, path: PathName, *, answer: Answer[Declared] = None) -> "Prompt[Declared]":
        """Read a prompt file. `answer` is the values' Python type, such as a Pydantic model."""
        return cls.from_dict(file.read(Path(path)), str(path)).with_answer(answer)

    def save(self, path: PathName) -> None:
        file.write(Path(path), self.to_dict(), self.demonstrations)

    def with_answer(self, answer: Answer[Declared]) -> "Prompt[Declared]":
        """Copy the prompt, so that its values have this Python type."""
        prompt: Prompt = self
        declared = declare(answer)
        if declared is None or isinstance(declared, str):
            return prompt
        if declared.type != self.answer.type:
            raise InductLearnError(
                f"This prompt's answers are of the type {self.answer.type}, and `answer=` gives "
                f"{declared.type}. Learn it again with that type."
            )
        if isinstance(declared, Listed) and isinstance(self.answer, Listed):
            known = self.answer.descriptions
            kept = {label: known[label] for label in declared.labels if label in known}
            declared = declared.model_copy(update={"descriptions": declared.descriptions | kept})
        prompt = prompt.but(answer=declared)
        if declared != self.answer:  # its examples must still fit, or its file would not load
            self.from_dict(prompt.to_dict(), "`answer=` does not suit this prompt")
        return prompt

    def messages(self) -> list[Message]:
        """Give what is sent before every question. It never varies, so providers can cache it."""
        return rendering.prefix(self)

    def ask(
        self,
        question: Asked = "",
        *,
        audio: Attachment | None = None,
        image: Attachment | None = None,
        document: Attachment | None = None,
        **options: Unpack[CallOptions],
    ) -> Prediction[Value]:
        """Answer one question: text, messages, or a dict that has the prompt's input columns."""
        asked = read_question(
            self, question, {"audio": audio, "image": image, "document": document}
        )
        return Inference(self, Settings.of(**options)).ask(asked)

    async def aask(
        self,
        question: Asked = "",
        *,
        audio: Attachment | None = None,
        image: Attachment | None = None,
        document: Attachment | None = None,
        **options: Unpack[CallOptions],
    ) -> Prediction[Value]:
        media: Any = {"audio": audio, "image": image, "document": document}
        read = partial(read_question, self, question, media)
        # Checking media decodes it, which would block the event loop.
        asked = await asyncio.to_thread(read) if any(media.values()) else read()
        return await Inference(self, Settings.of(**options)).aask(asked)

    def batch(
        self,
        questions: Iterable[Question],
        *,
        journal: PathName | None = None,
        cascade: float | None = None,
        **options: Unpack[CallOptions],
    ) -> list[Prediction[Value]]:
        """Answer each question, in order.

        With a `journal` file, a repeat pays only for what is missing or failed. If a limit or the
        provider stops the batch after some answers, the rest come back as `failed`. With
        `cascade=0.95`, a classifier saves calls while 95% of the answers stay the model's.
        """
        asked = _read_questions(self, questions)
        return Inference(self, Settings.of(journal=journal, **options), cascade).batch(asked)

    async def abatch(
        self,
        questions: Iterable[Question],
        *,
        journal: PathName | None = None,
        cascade: float | None = None,
        **options: Unpack[CallOptions],
    ) -> list[Prediction[Value]]:
        asked = _read_questions(self, questions)
        return await Inference(self, Settings.of(journal=journal, **options), cascade).abatch(asked)


def read_question(prompt: Prompt, given: Question, media: Mapping[Kind, Any]) -> Example:
    """Check one question, and attach its media."""
    attached = (KINDS[kind].of(data) for kind, data in media.items() if data is not None)
    question = _as_example(prompt, given, "").with_media(attached)
    return Exchange(prompt).check(question) if prompt.needs or question.is_empty else question


def is_one_message(prompt: Prompt, given: object) -> bool:
    """Tell a lone message from a dict of the prompt's columns, which may have the same names."""
    return is_chat([given]) and not (
        isinstance(given, Mapping) and "content" in prompt.input_columns
    )


def _read_questions(prompt: Prompt, given: Iterable[Question]) -> list[Example]:
    if hasattr(given, "columns"):
        from induct_learn.core.files.inputs import frame_rows

        given = frame_rows(given)
    if isinstance(given, str | Mapping):  # it would be asked letter by letter, or key by key
        raise InductLearnError("A batch takes a list of questions. For one, use ask.")
    return [_as_example(prompt, item, f"questions[{at}]") for at, item in enumerate(given)]


def _as_example(prompt: Prompt, given: object, origin: str) -> Example:
    if isinstance(given, Example):
        return given
    if is_one_message(prompt, given):
        given = [given]
    if is_chat(given):
        given = {"messages": given}
    if isinstance(given, Mapping):
        from induct_learn.core.files.inputs import question_from

        return replace(question_from(given, prompt.input_columns), origin=origin)
    if not isinstance(given, str | None):
        raise InductLearnError(
            f"{origin or 'The question'} is a {type(given).__name__}. "
            "Give text, messages, a dict of columns or an Example."
        )
    return Example(given or "", origin=origin)
