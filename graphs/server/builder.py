"""The served graphs: `publish`, `answer`, and those that learn or improve a stored prompt.

Each of the latter is the method's own graph, with a guard round every node.
A check at the entrance would not do: a caller can edit a thread's state, and start a run at any
node with `Command(goto=...)`.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from time import monotonic
from typing import Any

from langgraph.config import get_config
from langgraph.graph import END, StateGraph
from langgraph.runtime import Runtime

from induct_learn.answering.prompt import Inference
from induct_learn.core.calls.caller import async_twin
from induct_learn.core.errors import InductLearnError, NoAnswer
from induct_learn.core.methods import METHODS
from induct_learn.core.settings import Settings
from induct_learn.core.tracing import describe_graph_run
from induct_learn.core.usage import Budget, Usage
from induct_learn.graphs.adapters import as_message, question_in
from induct_learn.graphs.builder import Step, add_improving, add_learning, plain_node
from induct_learn.graphs.server import store
from induct_learn.graphs.server.policy import (
    FROM_CALLERS,
    ServedSettings,
    check_request,
    check_state,
    checked_prompt,
    operator_policy,
)
from induct_learn.nodes.assemble_prompt import inference
from induct_learn.nodes.improve.corrections import read_corrections
from induct_learn.nodes.read_input import any_questions, read_input, read_questions

RUNS_REMEMBERED = 10_000
# No graph changes a version, but its owner can edit or delete it through the Store API.
READ_AGAIN_SECONDS = 60


def guarded(step: Step) -> Callable[..., Awaitable[Any]]:
    """Make a node that sees only the settings that the policy grants, and measures each request."""

    # With no type on its state, LangGraph hands it that of whichever graph it is in.
    def run(state: Any, runtime: Runtime[Any]) -> Any:
        with for_the_caller():
            policy = operator_policy()
            granted = policy.grant(Settings.of(**state.get("began_with", {}) | asked_for(runtime)))
            check_state(state, policy)
            # What was spent before a review still counts.
            spent = state.get("usage", {})
            before = Usage(calls=max(0, spent.get("calls", 0)), cost=max(0, spent.get("cost", 0)))
            kept = _kept_for(get_config()["configurable"]["run_id"])
            settings = granted.but(
                budget=kept.setdefault("budget", granted.open_budget(before)),
                on_request=partial(check_request, policy=policy),
                longest_instruction=policy.max_characters,
            )
            return plain_node(step)(state, runtime.override(context=settings))

    return async_twin(run)


def asked_for(runtime: Runtime[Any]) -> dict[str, Any]:
    """Give the settings that this run's context sets."""
    settings = Settings.from_context(runtime.context)
    return settings.model_dump(include=FROM_CALLERS, exclude_unset=True)


@contextmanager
def for_the_caller() -> Iterator[None]:
    try:
        yield
    except InductLearnError as error:
        # LangGraph's server hides the message of all but built-in errors. Its MCP endpoint and
        # Aegra's streams pass on only the name of the class, so that has to say it too.
        raise type(f"InductLearnError({str(error)!r})", (ValueError,), {})(str(error)) from error


@lru_cache(RUNS_REMEMBERED)
def _kept_for(run_id: str) -> dict[str, Budget]:
    """Hold a run's one budget outside the state, where a caller could reset it."""
    return {}


@cache  # a server runs `served.py` once for each graph that it lists
def served_graph(name: str) -> Any:
    method = METHODS[name]

    async def load_and_read(state: Any, runtime: Runtime[Any]) -> Any:
        update = await _load_and_read(partial(read_input, method=method), state, runtime)
        if not update["plan"]:  # nothing new to learn, though perhaps a new name
            update |= await save_prompt(state | update, runtime)
        return update

    graph = StateGraph(
        store.ServedState,
        ServedSettings,
        input_schema=store.ServedInput,
        output_schema=store.ServedOutput,
    )
    graph.add_node("read_input", load_and_read)
    add_learning(graph, method, guarded)
    graph.add_node(save_prompt).add_edge("assemble_prompt", "save_prompt")
    graph.add_conditional_edges(
        "save_prompt", any_questions, {"questions": "inference", "done": END}
    )
    return graph.add_node("inference", guarded(inference)).compile(name=method.graph_id)


@cache
def served_improve() -> Any:
    async def load_and_read(state: Any, runtime: Runtime[Any]) -> Any:
        update = await _load_and_read(read_corrections, state, runtime)
        return update | {"save_as": state.get("name")}

    graph = StateGraph(
        store.ServedImproveState,
        ServedSettings,
        input_schema=store.ServedImproveInput,
        output_schema=store.ServedImproveOutput,
    )
    graph.add_node("read_corrections", load_and_read)
    add_improving(graph, guarded)
    graph.add_node(save_prompt).add_edge("assemble_prompt", "save_prompt")
    return graph.compile(name="improve")


async def publish(state: Any, runtime: Runtime[Any]) -> Any:
    """Store a prompt, move a tag, or roll a tag back. It calls no model."""
    name, prompt, tag, version = map(state.get, ("name", "prompt", "tag", "version"))
    with for_the_caller():
        versions, saved = store.Versions(name, runtime), dict[str, Any](warning=None)
        if sum(map(bool, (prompt, version, state.get("roll_back")))) != 1 or not (prompt or tag):
            raise InductLearnError(
                "Give a `prompt` to store, or a `tag` with one of `prompt`, `version`, `roll_back`."
            )
        if tag and not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{,63}", str(tag)):
            raise InductLearnError("A `tag` is a letter, then up to 63 letters, digits, - or _.")
        if prompt:
            await asyncio.to_thread(checked_prompt, prompt)
            saved = await save_prompt({"save_as": name, "prompt": prompt}, runtime)
            version = saved["stored"]["version"]
        if tag:
            async with versions.locked():
                version = await versions.move(tag, version and await versions.resolve(version))
    return saved | {"stored": {"name": name, "version": version}}


publish_graph = (
    StateGraph(store.PublishInput, output_schema=store.Saved)
    .add_node(publish)
    .set_entry_point("publish")
    .compile(name="publish")
)


async def _load_and_read(read: Step, state: Any, runtime: Runtime[Any]) -> dict[str, Any]:
    """Load any stored prompt and read the input, in one node, as the input lasts only one step."""
    with for_the_caller():
        update = {**await store.load_prompt(state, runtime), "began_with": asked_for(runtime)}
    return {**update, **await guarded(read)(state | update | {"usage": {}}, runtime)}


async def save_prompt(state: Any, runtime: Runtime[Any]) -> Any:
    with for_the_caller():
        return await store.save_prompt(state, runtime)


class AnswerContext(ServedSettings):
    """The stored prompt's `name` and its `version` or tag, beside the settings of the calls."""

    name: str = ""
    version: str = store.LATEST


class Cached:
    """One version of one caller's prompt: decoded once, and indexed once for each model."""

    data: Any = None
    fresh_until = 0.0

    async def refresh(self, versions: store.Versions, version: str) -> None:
        if self.fresh_until <= monotonic():
            if (data := await versions.read(version)) != self.data:
                self.data, self.exchanges = data, dict[str, Any]()
            self.fresh_until = monotonic() + READ_AGAIN_SECONDS

    def answer(self, state: Any, runtime: Runtime[Any]) -> dict[str, Any]:
        exchanges, model = self.exchanges, runtime.context.answering_model
        prompt = exchanges[model].prompt if model in exchanges else checked_prompt(self.data)
        inference = Inference(prompt, runtime.context)
        inference.exchange = exchange = exchanges.setdefault(model, inference.exchange)
        questions, messages = read_questions(state, prompt.input_columns), state["messages"]
        # A thread keeps its messages, and those that have their reply are not this run's input.
        is_chat = messages and not (questions and messages[-1].type == "ai")
        if bool(is_chat) == bool(questions):
            raise InductLearnError("Give one of `question`, `questions` and `messages`.")
        if is_chat:
            questions = [question_in(prompt, messages)]
            check_state({"question": questions[0].input}, operator_policy())

        first, *others = predictions = inference.batch(questions)
        # With the id, feedback that is left on the graph's own run counts for its one answer.
        describe_graph_run({} if others else {"answer_run_id": first.run_id})
        if all(prediction.status == "failed" for prediction in predictions):
            raise NoAnswer("failed", first.error)
        return {
            "predictions": [exchange.as_json(p) | {"run_id": p.run_id} for p in predictions],
            "messages": as_message(first) if is_chat else [],
        }


@lru_cache(operator_policy().cached_prompts)  # so a mistyped limit stops the server at its start
def cached(namespace: tuple[str, ...], version: str) -> Cached:
    return Cached()


async def answer(state: store.AnswerInput, runtime: Runtime[AnswerContext]) -> Any:
    """Answer with the stored prompt that the context names.

    The prompt stays out of the state, so no output, trace or checkpoint grows with it.
    """
    with for_the_caller():
        if not ((pin := runtime.context) and pin.name):
            raise InductLearnError(
                "Give a stored prompt's `name`, and any `version`, in the context of the run "
                "or of its assistant."
            )
        versions = store.Versions(pin.name, runtime)
        # A tag is read for every run, so its move counts at once in every process.
        version = await versions.resolve(pin.version or store.LATEST)
        prompt = cached(versions.namespace, version)
        await prompt.refresh(versions, version)
    return await guarded(prompt.answer)(state, runtime) | {"version": version}


answer_graph = (
    StateGraph(store.AnswerInput, AnswerContext, output_schema=store.AnswerOutput)
    .add_node(answer)
    .set_entry_point("answer")
    .compile(name="answer")
)
