"""The graph `answer`: it answers with the stored prompt that its context names.

The prompt stays out of the state, so no output, trace or checkpoint grows with it.
"""

from functools import lru_cache
from time import monotonic
from typing import Annotated, Any

from langchain_core.messages import AnyMessage
from langgraph.channels import EphemeralValue
from langgraph.graph import StateGraph, add_messages
from langgraph.runtime import Runtime
from typing_extensions import TypedDict

from induct_learn.answering.prompt import Inference
from induct_learn.core.errors import InductLearnError, NoAnswer
from induct_learn.core.tracing import describe_graph_run
from induct_learn.graphs.adapters import as_message, question_in
from induct_learn.graphs.server.builder import for_the_caller, guarded
from induct_learn.graphs.server.policy import (
    ServedSettings,
    check_state,
    checked_prompt,
    operator_policy,
)
from induct_learn.graphs.server.store import LATEST, Versions
from induct_learn.nodes.read_input import read_questions

# No graph changes a version, but its owner can edit or delete it through the Store API.
READ_AGAIN_SECONDS = 60

Question = str | dict[str, Any]


class AnswerContext(ServedSettings):
    """The stored prompt's `name` and its `version` or tag, beside the settings of the calls."""

    name: str = ""
    version: str = LATEST


class Conversation(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]


class AnswerInput(Conversation, total=False):
    """Give one of `question`, `questions` and `messages`."""

    question: Annotated[Question, EphemeralValue]
    questions: Annotated[list[Question], EphemeralValue]


class AnswerOutput(Conversation, total=False):
    predictions: list[dict[str, Any]]
    version: str


class Cached:
    """One version of one caller's prompt: decoded once, and indexed once for each model."""

    data: Any = None
    fresh_until = 0.0

    async def refresh(self, versions: Versions, version: str) -> None:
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


@lru_cache(operator_policy().cached_prompts)
def cached(namespace: tuple[str, ...], version: str) -> Cached:
    return Cached()


async def answer(state: AnswerInput, runtime: Runtime[AnswerContext]) -> Any:
    with for_the_caller():
        if not ((pin := runtime.context) and pin.name):
            raise InductLearnError(
                "Give a stored prompt's `name`, and any `version`, in the context of the run "
                "or of its assistant."
            )
        versions = Versions(pin.name, runtime)
        # A tag is read for every run, so its move counts at once in every process.
        version = await versions.resolve(pin.version or LATEST)
        prompt = cached(versions.namespace, version)
        await prompt.refresh(versions, version)
    return await guarded(prompt.answer)(state, runtime) | {"version": version}


builder = StateGraph(AnswerInput, AnswerContext, output_schema=AnswerOutput)
answer_graph = builder.add_node(answer).set_entry_point("answer").compile(name="answer")
