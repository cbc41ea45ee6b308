"""Each answer as a run of its own in a trace, with its model calls beneath it."""

import hashlib
import json
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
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
IN_METADATA = "source", "needs_review", "confidence"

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
        from langchain_core.runnables import config  # slow to import

        self._prompt, self._skips_replayed = prompt, skips_replayed
        self._config, self._inherited = config.ensure_config(), config.var_child_runnable_config
        self._new_manager = partial(config.get_callback_manager_for_config, self._config)
        self._unfinished = set[Any]()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        for run in self._unfinished:
            run.on_chain_error(error or NoAnswer("failed", "it was stopped"))

    def prepare(
        self, prepare: Callable[..., Iterator[Prepared]], questions: Iterable[Example]
    ) -> Iterator[Prepared]:
        """Prepare the questions so that sending a request starts its run, and the reply ends it."""
        if not self._new_manager().handlers:
            return prepare(questions)
        self._config["callbacks"] = redacting_callbacks(self._config)
        ours, theirs = tee(questions)
        return map(self._traced, ours, prepare(theirs))

    def _traced(self, question: Example, step: Prepared) -> Prepared:
        media = redact({item.kind: item.data for item in question.media})
        inputs, run = {"input": question.input, **media}, None
        if not isinstance(step, Pending):
            return step if step is EMPTY else self._finish(self._start(inputs), step)
        request, read_reply = step  # `read` must not keep the request, which may hold media

        def adopt_call() -> None:
            """Make the answer's run the parent of the call that starts in this context."""
            nonlocal run
            run = run or self._start(inputs)
            self._inherited.set(self._config | {"callbacks": run.get_child()})

        def read(reply: Reply) -> Prediction:
            if self._skips_replayed and not run:
                return read_reply(reply)
            return self._finish(run or self._start(inputs), read_reply(reply))

        return Pending(replace(request, on_send=adopt_call, on_reply=read), read)

    def _start(self, inputs: object) -> Any:
        """Start an answer's run. Its inputs and outputs make a row of a dataset."""
        from langsmith import uuid7

        prompt, manager = self._prompt, self._new_manager()
        run_id = self._config.pop("run_id", None) or uuid7()
        ids = {
            "prompt_version": prompt_version(prompt),
            "prompt_id": prompt_id(prompt),
            "answer_run_id": str(run_id),  # its calls inherit this, so feedback on one finds it
        }
        manager.add_metadata(prompt.trace_metadata() | ids)
        name = self._config.pop("run_name", None) or prompt.task
        self._unfinished.add(run := manager.on_chain_start(None, inputs, run_id, name=name))
        return run

    def _finish(self, run: Any, prediction: Prediction) -> Prediction:
        """End the run, unless the reply's arrival has, and give the prediction its id."""
        if run in self._unfinished:
            self._unfinished.remove(run)
            add_metadata(run, run.run_id, {name: getattr(prediction, name) for name in IN_METADATA})
            if (answer := prediction.answer) is None:
                run.on_chain_error(NoAnswer(prediction.status, prediction.error))
            else:
                value = self._prompt.answer.plain(prediction.value)
                run.on_chain_end({"answer": value if isinstance(value, dict | list) else answer})
        return replace(prediction, run_id=str(run.run_id))
