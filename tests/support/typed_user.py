"""A user's program, which `mypy --strict` must pass. It is never run."""

from typing import Any, Literal, assert_type

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel

from induct_learn import Prediction, Prompt, aimprove, alearn, improve, learn
from induct_learn.graphs import (
    Method,
    NoAnswer,
    as_middleware,
    as_node,
    as_router,
    as_runnable,
    as_template,
    as_tool,
    build_graph,
    pull_prompt,
    push_prompt,
)


class Booking(BaseModel):
    people: int


class Desk(MessagesState):
    ticket: str
    team: str


def track(order: str) -> str:
    """Find out where an order is."""
    return order


async def values_have_their_types() -> None:
    prompt = Prompt.load("booking.yaml", answer=Booking)
    assert_type(prompt, Prompt[Booking])
    assert_type(prompt.ask("For two").value, Booking | None)
    assert_type((await prompt.aask([HumanMessage("For two")])).value, Booking | None)
    assert_type(prompt.batch(["For two", {"input": "For one"}]), list[Prediction[Booking]])
    assert_type(as_runnable(prompt, max_retries=1).invoke("For two"), Booking)
    assert_type(await as_runnable(prompt).abatch(["For two"]), list[Booking])
    assert_type(learn("bookings.jsonl", "book", answer=Booking, k=2), Prompt[Booking])
    assert_type(await alearn("bookings.jsonl", "book", answer=Booking), Prompt[Booking])
    assert_type(improve(prompt, "corrected.csv"), Prompt[Booking])
    assert_type(await aimprove(prompt, "corrected.csv"), Prompt[Booking])
    assert_type(pull_prompt("booking:prod").with_answer(Booking), Prompt[Booking])
    assert_type(Prompt.load("bookings.yaml", answer=list[Booking]), Prompt[list[Booking]])
    assert_type(Prompt.load("routing.yaml"), Prompt[Any])
    assert_type(learn("tickets.csv", "route", answer="label"), Prompt[Any])
    assert_type(learn("tickets.csv", "route", answer={"type": "object"}), Prompt[Any])
    learn("tickets.csv", "route", answer=Literal["billing", "shipping"])
    learn("tickets.csv", "route", modle="typo")  # type: ignore[call-arg]


def adapters_fit_langgraph(prompt: Prompt, method: Method) -> None:
    model = ChatOpenAI().with_fallbacks([ChatOpenAI()])
    builder = StateGraph(Desk)
    builder.add_node("reply", as_node(prompt, model=model))
    builder.add_node("sort", as_node(prompt, input_key="ticket", output_key="team"))
    builder.add_node("learn", build_graph(method))
    builder.add_conditional_edges(START, as_router(prompt, {"billing": "reply"}, fallback="sort"))
    as_runnable(prompt).with_fallbacks([as_runnable(prompt)], exceptions_to_handle=(NoAnswer,))
    (as_template(prompt) | model).invoke({"question": "Where is it?"})
    push_prompt(prompt, "routing", tag="prod")
    chooser = learn([[HumanMessage("Hi"), AIMessage("Hello")]], "choose", tools=[track])
    agent = create_agent(
        "openai:any", [track, as_tool(prompt)], middleware=[as_middleware(chooser)]
    )
    agent.invoke({"messages": [HumanMessage("Where is it?")]})
