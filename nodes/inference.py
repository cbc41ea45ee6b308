"""Inference: one call for each question, with the learned prompt before it."""

from typing import Any

from langgraph.runtime import Runtime

from induct_learn.core.tracing import describe_graph_run
from induct_learn.nodes.context import read_example, settings_of
from induct_learn.nodes.state import State
from induct_learn.prompts.answering import Inference
from induct_learn.prompts.prompt import Prompt


def inference(state: State, runtime: Runtime[Any]) -> State:
    work = _prepare(state, runtime)
    return {"predictions": list(map(work.exchange.as_json, work.run()))}


async def ainference(state: State, runtime: Runtime[Any]) -> State:
    """Under `ainvoke` a plain node takes one of a few threads, too few for many runs at once."""
    work = _prepare(state, runtime)
    return {"predictions": list(map(work.exchange.as_json, await work.arun()))}


def _prepare(state: State, runtime: Runtime[Any]) -> Inference:
    prompt = Prompt.from_dict(state["prompt"])
    describe_graph_run(prompt.trace_metadata())
    questions = [read_example(one, state) for one in state["asked"]]
    return Inference(prompt, questions, settings_of(state, runtime))
