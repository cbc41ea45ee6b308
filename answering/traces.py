"""Each answer as a run of its own in a trace, with its model calls beneath it."""

import hashlib
import json
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import tee
from typing import Any

from induct_learn.answering.exchange import EMPTY, Pending, Prepared
from induct_learn.core.errors import NoAnswer
from induct_learn.core.example import Example
from induct_learn.core.message import Reply
from induct_learn.core.prediction import Prediction
from induct_learn.core.tracing import add_metadata, redact, redacting_callbacks
from induct_learn.prompts.fields import PromptFields

NOT_IN_VERSION = "learned improved method output_column judge_criteria induced relearn_at".split()  # noqa: SIM905

# By `id`, as a prompt cannot be hashed, and its copies would inherit an attribute.
_versions: dict[int, str] = {}


def digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:12]


def prompt_version(prompt: PromptFields) -> str:
    """Digest all in the prompt that decides an answer, its examples included."""
    if id(prompt) not in _versions:
        _versions[id(prompt)] = digest(prompt.to_dict() | dict.fromkeys(NOT_IN_VERSION))
        weakref.finalize(prompt, _versions.pop, id(prompt), None)
    return _versions[id(prompt)]


def prompt_id(prompt: PromptFields) -> str:
    """Identify a prompt through its versions. `improve` keeps this, as do edits after learning."""
    origin = prompt.improved and prompt.improved.origin
    return origin or (prompt.learned and prompt.learned.fingerprint) or prompt_version(prompt)


class AnswerTracer(AbstractContextManager["AnswerTracer"]):
    """Traces the answers given in its block, if LangChain has a tracer or any other callback.

    With `skips_replayed`, a reply that needed no new call is left out, as it was traced before.
    """

    def __init__(self, prompt: PromptFields, skips_replayed: bool = False) -> None:
        from langchain_core.runnables.config import ensure_config  # slow to import

        self.prompt, self.skips_replayed = prompt, skips_replayed
        self.config = ensure_config()
        self.unfinished: set[Any] = set()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        for run in self.unfinished:
            run.on_chain_error(error or NoAnswer("failed", "it was stopped"))

    def prepare(
        self, prepare: Callable[..., Iterator[Prepared]], questions: Iterable[Example]
    ) -> Iterator[Prepared]:
        """Prepare the questions so that sending a request starts its run, and the reply ends it."""
        if not self.callback_manager().handlers:
            return prepare(questions)
        ours, theirs = tee(questions)
        return map(self._traced, ours, prepare(theirs))

    def callback_manager(self) -> Any:
        from langchain_core.runnables.config import get_callback_manager_for_config

        return get_callback_manager_for_config(
            self.config | {"callbacks": redacting_callbacks(self.config)}
        )

    def _traced(self, question: Example, step: Prepared) -> Prepared:
        span = _Span(self, question)
        if not isinstance(step, Pending):
            return step if step is EMPTY else span.finish(step)
        read_reply = step.read  # the request may hold media, which is let go once it is sent

        def read(reply: Reply) -> Prediction:
            if self.skips_replayed and not span.run:
                return read_reply(reply)
            return span.prediction or span.finish(read_reply(reply))

        return Pending(replace(step.request, on_send=span.adopt_call, on_reply=read), read)


class _Span:
    """One answer's run. Its inputs and outputs are a row of a dataset."""

    run: Any = None
    prediction: Prediction | None = None

    def __init__(self, tracer: AnswerTracer, question: Example) -> None:
        self._tracer = tracer
        media = redact({item.kind: item.data for item in question.media})
        self._inputs = {"input": question.input, **media}

    def adopt_call(self) -> None:
        """Make this run the parent of the call that starts in this context."""
        from langchain_core.runnables.config import var_child_runnable_config

        var_child_runnable_config.set(
            self._tracer.config | {"callbacks": self._started().get_child()}
        )

    def finish(self, prediction: Prediction) -> Prediction:
        run, answer = self._started(), prediction.answer
        names = "source", "needs_review", "confidence"
        add_metadata(run, run.run_id, {name: getattr(prediction, name) for name in names})
        if answer is None:
            run.on_chain_error(NoAnswer(prediction.status, prediction.error))
        else:
            value = self._tracer.prompt.answer.plain(prediction.value)
            run.on_chain_end({"answer": value if isinstance(value, dict | list) else answer})
        self._tracer.unfinished.remove(run)
        self.prediction = replace(prediction, run_id=str(run.run_id))
        return self.prediction

    def _started(self) -> Any:
        from langsmith import uuid7

        if not self.run:
            prompt, config = self._tracer.prompt, self._tracer.config
            run_id = config.pop("run_id", None) or uuid7()
            identity = {"prompt_version": prompt_version(prompt), "prompt_id": prompt_id(prompt)}
            manager = self._tracer.callback_manager()
            # Its calls inherit this, so that feedback on one of them finds the answer.
            manager.add_metadata(
                prompt.trace_metadata() | identity | {"answer_run_id": str(run_id)}
            )
            name = config.pop("run_name", None) or prompt.task
            self.run = manager.on_chain_start(None, self._inputs, run_id, name=name)
            self._tracer.unfinished.add(self.run)
        return self.run
