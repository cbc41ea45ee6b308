"""A prompt as a Runnable, as a graph's conditional edge, and as a node on keys of the state."""

import asyncio
from dataclasses import dataclass
from enum import Enum
from typing import TypedDict

import pytest
from hosted import MISTRAL
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langgraph.graph import END, START, MessagesState, StateGraph
from loopback import Response
from pydantic import BaseModel
from scripted import EXAMPLES, MODEL, PAIRS, TASK, Scripted

from induct_learn import InductLearnError, Prompt
from induct_learn.graphs import NoAnswer, as_node, as_router, as_runnable

TEAMS = ["billing", "technical", "shipping"]
ROUTING = Prompt(task=TASK, answer={"type": "label", "labels": TEAMS})
# It doubts every input that is not one of its examples.
DOUBTING = Prompt.from_dict(
    ROUTING.to_dict()
    | {"examples": [{"input": text, "answer": team} for text, team in PAIRS]}
    | {"doubt": {"unlike_below": 0.9}}
)
PARCEL = "Where is my parcel?"
TICKET = {"messages": [("user", PARCEL)]}

WAYS = {
    "invoke": lambda runnable, given: runnable.invoke(given),
    "ainvoke": lambda runnable, given: asyncio.run(runnable.ainvoke(given)),
}
each_way = pytest.mark.parametrize("invoke", WAYS.values(), ids=WAYS)


class Desk(MessagesState):
    ticket: str
    team: str


def desk(router, nodes=(*TEAMS, "person")):
    builder = StateGraph(Desk)
    for name in nodes:
        builder.add_node(name, lambda state, name=name: {"team": name})
    return builder.add_conditional_edges(START, router).compile()


def test_the_runnable_takes_text_columns_and_messages(provider):
    runnable = as_runnable(ROUTING, model=MODEL)
    history = [HumanMessage("I was charged twice"), AIMessage("Sorry"), HumanMessage(PARCEL)]
    template = ChatPromptTemplate([("user", "{ticket}")]).invoke({"ticket": PARCEL})
    for given in PARCEL, {"Input": PARCEL}, history, history[-1], TICKET, template:
        assert runnable.invoke(given) == "shipping"
    assert {request.last for request in provider.requests} == {PARCEL}


def test_the_runnable_batches_and_streams(provider):
    runnable, texts = as_runnable(ROUTING, model=MODEL), list(EXAMPLES)

    async def use():
        return await runnable.abatch(texts), [chunk async for chunk in runnable.astream(PARCEL)]

    expected = list(EXAMPLES.values()), ["shipping"]
    assert (runnable.batch(texts), list(runnable.stream(PARCEL))) == asyncio.run(use()) == expected


def test_a_batch_keeps_to_its_concurrency(provider):
    runnable = as_runnable(ROUTING, model=MODEL, concurrency=1)
    asyncio.run(runnable.abatch(list(EXAMPLES)))
    assert len({request.port for request in provider.requests}) == 1


def test_a_limit_holds_for_each_answer_on_its_own(provider):
    runnable = as_runnable(ROUTING, model=MODEL, max_calls=1)
    assert runnable.batch(list(EXAMPLES)) == list(EXAMPLES.values())


@each_way
def test_the_runnable_falls_back_where_there_is_no_answer(provider, invoke):
    provider.respond = lambda request: Response("Hm", "length")
    runnable = as_runnable(ROUTING, model=MODEL)
    safe = runnable.with_fallbacks([RunnableLambda(str.upper)], exceptions_to_handle=(NoAnswer,))
    assert invoke(safe, "help") == "HELP"


def test_the_runnable_gives_the_pydantic_object(provider):
    class Booking(BaseModel):
        people: int

    provider.respond = Scripted({"": '{"people": 2}'})
    prompt = Prompt(task="book", answer={"type": "json"}).with_answer(Booking)
    assert as_runnable(prompt, model=MODEL).invoke("For two") == Booking(people=2)


@pytest.mark.parametrize("adapter", [as_runnable, as_node, as_router])
def test_the_callers_metadata_and_tags_are_on_every_run(provider, adapter):
    seen = []

    class Listener(BaseCallbackHandler):
        def on_chain_start(self, *args, metadata, tags, **kwargs):
            seen.append((metadata.get("v"), "mine" in tags))

        on_chat_model_start = on_chain_start

    config = {"metadata": {"v": 7}, "tags": ["mine"], "callbacks": [Listener()]}
    adapter(ROUTING, model=MODEL).invoke(TICKET, config)
    assert len(seen) > 1
    assert set(seen) == {(7, True)}


def test_an_adapter_outlasts_an_event_loop_and_pays_for_no_call_twice(provider):
    runnable = as_runnable(ROUTING, model=MISTRAL, max_retries=0)
    assert [asyncio.run(runnable.ainvoke(PARCEL)) for _ in range(2)] == ["shipping"] * 2
    assert len(provider.requests) == 2


@each_way
def test_the_router_picks_the_node_and_adds_no_message(provider, invoke):
    result = invoke(desk(as_router(ROUTING, model=MODEL)), TICKET)
    assert (result["team"], len(result["messages"]), len(provider.requests)) == ("shipping", 1, 1)


def test_routes_rename_some_labels_and_the_graph_shows_every_edge(provider):
    router = as_router(ROUTING, {"shipping": "depot", "technical": END}, "person", model=MODEL)
    graph = desk(router, ["billing", "depot", "person"])
    edges = {edge.target for edge in graph.get_graph().edges if edge.conditional}
    assert edges == {"billing", "depot", "person", END}
    assert graph.invoke(TICKET)["team"] == router(TICKET) == "depot"


def test_routes_may_be_keyed_by_an_enum(provider):
    Team = Enum("Team", {team.upper(): team for team in TEAMS})
    router = as_router(ROUTING.with_answer(Team), {Team.SHIPPING: "depot"}, model=MODEL)
    assert router.invoke(PARCEL) == "depot"


def test_a_route_that_leads_nowhere_is_refused_before_any_call(provider):
    with pytest.raises(InductLearnError, match=r'names "biling".*"billing"'):
        as_router(ROUTING, {"biling": "refunds"}, model=MODEL)
    with pytest.raises(InductLearnError, match="no list of labels"):
        as_router(Prompt(task=TASK), model=MODEL)
    with pytest.raises(ValueError, match="technical"):
        desk(as_router(ROUTING, model=MODEL), ["billing", "shipping"])
    assert not provider.requests


@pytest.mark.parametrize(
    "reply", [Response("Hm", "length"), Response(status=400), '{"answer": "sales"}']
)
@pytest.mark.parametrize("prompt", [ROUTING, Prompt(task=TASK)], ids=["label", "text"])
def test_a_missing_answer_goes_to_the_fallback_or_raises(provider, prompt, reply):
    provider.respond = lambda request: reply
    routes = {"billing": "billing"}
    assert desk(as_router(prompt, routes, "person", model=MODEL)).invoke(TICKET)["team"] == "person"
    with pytest.raises(NoAnswer):
        desk(as_router(prompt, routes, model=MODEL)).invoke(TICKET)


def test_a_doubtful_answer_goes_to_the_fallback_or_is_reported(provider, caplog):
    provider.respond = Scripted(EXAMPLES | {"Bonjour": "billing"})
    careful = as_router(DOUBTING, fallback="person", model=MODEL)
    assert careful.batch([PARCEL, "Bonjour"]) == ["shipping", "person"]
    assert "doubtful" not in caplog.text
    assert as_router(DOUBTING, model=MODEL).invoke("Bonjour") == "billing"
    assert "doubtful" in caplog.text


def test_a_refused_key_is_no_reason_to_fall_back(provider):
    provider.respond = lambda request: Response(status=401)
    with pytest.raises(InductLearnError, match="refused the key"):
        as_router(ROUTING, fallback="person", model=MODEL).invoke(PARCEL)


def test_several_labels_lead_to_several_nodes_and_none_to_the_fallback(provider):
    provider.respond = lambda request: f'{{"answer": {request.last}}}'
    prompt = Prompt(task=TASK, answer={"type": "labels", "labels": TEAMS})
    router = as_router(prompt, {"shipping": "depot"}, "person", model=MODEL)
    assert router.batch(['["billing", "shipping"]', "[]"]) == [["billing", "depot"], "person"]


def test_nothing_of_a_router_or_a_keyed_node_is_in_the_message_stream(provider):
    builder = StateGraph(Desk).add_node("sort", as_node(ROUTING, "ticket", "team", model=MODEL))
    builder.add_node("reply", lambda state: {"messages": [AIMessage(f"To {state['team']}")]})
    router = as_router(ROUTING, dict.fromkeys(TEAMS, "reply"), input_key="ticket", model=MODEL)
    graph = builder.add_edge(START, "sort").add_conditional_edges("sort", router).compile()
    given = {"ticket": PARCEL, "messages": [("user", "I was charged twice")]}

    async def collect():
        return [event async for event in graph.astream(given, stream_mode="messages")]

    for events in list(graph.stream(given, stream_mode="messages")), asyncio.run(collect()):
        assert [message.text for message, _ in events] == ["To shipping"]


def test_a_state_gives_the_prompts_columns_and_no_other_key(provider):
    @dataclass(slots=True)
    class Mail:
        subject: str
        body: str
        messages: list
        password: str = "secret"

    node = as_node(ROUTING.but(input_columns=("subject", "body")), output_key="team", model=MODEL)
    assert node.invoke(Mail("Help", PARCEL, ["Hello"])) == {"team": "shipping"}
    assert provider.requests[0].last == f"subject: Help\nbody: {PARCEL}"


def test_a_state_with_no_question_is_never_guessed_at(provider):
    class Order(TypedDict):
        customer: str

    with pytest.raises(InductLearnError, match="input_key"):
        as_router(ROUTING, fallback="person", model=MODEL).invoke(Order(customer="Ada"))
    with pytest.raises(InductLearnError, match='nothing under "ticket"'):
        as_node(ROUTING, "ticket", model=MODEL).invoke(TICKET)
    assert not provider.requests


def test_a_keys_list_or_number_is_asked_whole(provider):
    provider.respond = Scripted({"": "billing"})
    node = as_node(ROUTING, "order", "team", model=MODEL)
    for order in ["lamp", "desk"], 0:
        node.invoke({"order": order})
    assert [request.last for request in provider.requests] == ['["lamp", "desk"]', "0"]
