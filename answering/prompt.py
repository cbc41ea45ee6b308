"""A prompt as users have it: loading, saving, and answering one question or a list."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, Unpack

from typing_extensions import TypeForm, TypeVar

from induct_learn.answering.exchange import Exchange, predictions_from, requests_in
from induct_learn.answering.traces import AnswerTracer
from induct_learn.core.answers.declared import declare
from induct_learn.core.answers.types import AnswerType, Listed
from induct_learn.core.calls.caller import Caller, async_twin
from induct_learn.core.errors import InductLearnError, tell
from induct_learn.core.example import Example
from induct_learn.core.files.chat import is_chat
from induct_learn.core.media.kinds import KINDS, Attachment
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
        asked = read_question(self, question, audio=audio, image=image, document=document)
        return Inference(self, Settings.of(**options)).batch([asked])[0]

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
        from induct_learn.core.files.inputs import frame_rows

        if isinstance(questions, str | Mapping):  # it would go letter by letter, or key by key
            raise InductLearnError("A batch takes a list of questions. For one, use ask.")
        rows = enumerate(frame_rows(questions))
        asked = [_as_example(self, row, f"questions[{at}]") for at, row in rows]
        return Inference(self, Settings.of(journal=journal, **options)).batch(asked, cascade)

    aask = async_twin(ask, calls_on_loop=True)
    abatch = async_twin(batch, calls_on_loop=True)


class Inference:
    """Answers questions with one prompt. All are checked first, so a bad one costs nothing."""

    def __init__(self, prompt: PromptFields, settings: Settings) -> None:
        self._settings, self.model = settings, answerer(prompt, settings).model
        self.exchange = Exchange(prompt, settings.embeddings, model=self.model.name)

    def batch(self, questions: Sequence[Example], cascade: float | None = None) -> list[Prediction]:
        caller = Caller(self.model, self._settings)  # so that each batch has limits of its own
        with AnswerTracer(self.exchange.prompt) as tracer:
            if cascade is not None:
                from induct_learn.answering.cascade import Cascade  # NumPy is slow to import

                return Cascade(self.exchange, caller, tracer, cascade).batch(questions)
            prepared = list(tracer.prepare(self.exchange.prepare, questions))
            replies = caller.batch(list(requests_in(prepared)), "inference", "any")
            return list(predictions_from(prepared, replies))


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


def read_question(prompt: Prompt, given: Question, **media: Any) -> Example:
    """Check one question, and attach its media."""
    attached = (KINDS[kind].of(media[kind]) for kind in KINDS if media.get(kind) is not None)
    question = _as_example(prompt, given, "").with_media(attached)
    return Exchange(prompt).check(question) if prompt.needs or question.is_empty else question


def is_one_message(prompt: Prompt, given: object) -> bool:
    """Tell a lone message from a dict of the prompt's columns, which may have the same names."""
    return is_chat([given]) and not (
        isinstance(given, Mapping) and "content" in prompt.input_columns
    )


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
