import asyncio
from types import SimpleNamespace

import pytest
from agents import (
    AUDIO,
    CLIP,
    CLIP_PATH,
    HEARING,
    LISTENER,
    PROMPT,
    agent_with,
    chat,
    with_an_agent,
)
from langchain_core.messages import AIMessage, HumanMessage, convert_to_openai_messages
from langgraph.checkpoint.memory import InMemorySaver
from loopback import Response
from manual import TICKETS, run_example
from pydantic import BaseModel
from scripted import MODEL, PAIRS, TASK, Scripted

from induct_learn import Clip, InductLearnError, Prompt, learn
from induct_learn.graphs import NoAnswer, as_node, as_template, as_tool

OPENAI_AUDIO = {"type": "input_audio", "input_audio": {"data": CLIP, "format": "mp3"}}
TICKET = {"messages": [("user", "Where is my parcel?")]}


@pytest.fixture(params=["sync", "async"])
def invoke(request):
    if request.param == "sync":
        return lambda runnable, given: runnable.invoke(given)
    return lambda runnable, given: asyncio.run(runnable.ainvoke(given))


def test_the_node_answers_the_last_human_message_with_one_call(provider, invoke):
    history = [("user", "I was charged twice"), ("ai", "billing"), *TICKET["messages"]]
    result = invoke(chat(as_node(PROMPT, model=MODEL)), {"messages": history})
    assert [message.text for message in result["messages"][2:]] == [history[2][1], "shipping"]
    assert result["messages"][-1].response_metadata["reasoning"] == "Thought it over."
    [request] = provider.requests
    assert "charged" not in request.text


def test_the_node_reads_a_state_that_is_an_object_and_needs_a_human_message(provider):
    node = as_node(PROMPT, model=MODEL)
    assert node.invoke(SimpleNamespace(**TICKET))["messages"][0].text == "shipping"
    with pytest.raises(InductLearnError, match="human message"):
        node.invoke({"messages": [AIMessage("Hello")]})


def test_the_message_stream_has_the_nodes_answer_and_not_its_inner_call(provider):
    graph = chat(as_node(PROMPT, model=MODEL))

    async def collect():
        return [event async for event in graph.astream(TICKET, stream_mode="messages")]

    for events in (list(graph.stream(TICKET, stream_mode="messages")), asyncio.run(collect())):
        assert [message.text for message, _ in events] == ["shipping"]


NO_ANSWERS = [(Response("Thought", "length"), "unanswered"), (Response(status=400), "failed")]


@pytest.mark.parametrize(("response", "status"), NO_ANSWERS)
def test_the_node_raises_when_there_is_no_answer(provider, invoke, response, status):
    provider.respond = lambda request: response
    with pytest.raises(NoAnswer) as raised:
        invoke(chat(as_node(PROMPT, model=MODEL)), TICKET)
    assert raised.value.status == status


@pytest.mark.parametrize("block", [AUDIO, OPENAI_AUDIO], ids=["standard", "openai"])
def test_a_clip_in_the_message_reaches_the_node(provider, invoke, block):
    provider.respond = lambda request: "lights_on"
    result = invoke(chat(as_node(LISTENER, model=HEARING)), {"messages": [HumanMessage([block])]})
    assert result["messages"][-1].text == "lights_on"
    assert provider.requests[0].audio == [OPENAI_AUDIO]


def test_a_path_or_url_in_a_message_is_never_opened(provider):
    graph = chat(as_node(LISTENER, model=HEARING))
    for source in ({"url": f"{provider.url}/clip.mp3"}, {"base64": str(CLIP_PATH)}):
        message = HumanMessage([{"type": "audio", "mime_type": "audio/mp3", **source}])
        with pytest.raises(InductLearnError, match="not a path"):
            graph.invoke({"messages": [message]})
    assert not provider.requests


def test_an_agent_gets_its_answer_from_the_tool(provider, invoke):
    provider.respond = with_an_agent(Scripted())
    result = invoke(agent_with(as_tool(PROMPT, model=MODEL)), TICKET)
    *_, from_tool, final = result["messages"]
    assert (final.text, from_tool.artifact) == (
        "Result: shipping",
        {
            "value": "shipping",
            "reasoning": "Thought it over.",
            "confidence": None,
            "needs_review": None,
            "run_id": None,
        },
    )
    assert [request.model for request in provider.requests] == ["agent", "gpt-6-luna", "agent"]
    offered = provider.requests[0].body["tools"][0]["function"]
    assert offered["name"] == "ticket_routing"
    assert list(offered["parameters"]["properties"]) == ["question"]


def test_the_tool_works_with_no_agent(provider, invoke):
    assert invoke(as_tool(PROMPT, model=MODEL), {"question": "Where is my parcel?"}) == "shipping"


def test_the_tools_inner_call_stays_out_of_the_agents_message_stream(provider):
    provider.respond = with_an_agent(Scripted())
    events = agent_with(as_tool(PROMPT, model=MODEL)).stream(TICKET, stream_mode="messages")
    assert [message.text for message, _ in events] == ["", "shipping", "Result: shipping"]


@pytest.mark.parametrize(("response", "status"), NO_ANSWERS)
def test_the_agent_is_told_when_there_is_no_answer(provider, invoke, response, status):
    provider.respond = with_an_agent(lambda request: response)
    from_tool = invoke(agent_with(as_tool(PROMPT, model=MODEL)), TICKET)["messages"][-2]
    assert from_tool.status == "error"
    assert from_tool.text.startswith(f"No answer ({status})")


def test_a_refused_key_stops_the_agent(provider):
    provider.respond = with_an_agent(lambda request: Response(status=401))
    with pytest.raises(InductLearnError, match="refused the key"):
        agent_with(as_tool(PROMPT, model=MODEL)).invoke(TICKET)


def test_the_tool_takes_the_users_clip_from_the_agents_state(provider, invoke):
    provider.respond = with_an_agent(lambda request: "lights_on")
    given = {"messages": [HumanMessage([AUDIO])]}
    result = invoke(agent_with(as_tool(LISTENER, model=HEARING)), given)
    assert result["messages"][-1].text == "Result: lights_on"
    assert provider.requests[1].audio == [OPENAI_AUDIO]


def test_a_tool_for_text_leaves_the_users_clip_out(provider):
    tool = as_tool(PROMPT, model=MODEL)
    state = {"messages": [HumanMessage([AUDIO])]}
    assert tool.invoke({"question": "Where is my parcel?", "state": state}) == "shipping"
    assert not provider.requests[0].audio


@pytest.mark.parametrize("adapter", [as_node, as_tool])
def test_a_missing_model_is_reported_before_the_graph_runs(adapter):
    hosted = learn(PAIRS, TASK, method="few-shot", model=MODEL)
    with pytest.raises(InductLearnError, match="no model is named"):
        adapter(hosted)


def test_the_template_sends_what_ask_sends_with_braces_as_text(provider):
    provider.respond = lambda request: "{}"
    shown = [{"input": "Fill {question} and {{x}} }{", "answer": '{"a": {"b": 1}}'}]
    prompt = Prompt(task="{json}", instruction="Reply {a.b[0]!r}", demonstrations=shown)
    prompt.ask("Is {this} kept?", model=MODEL)
    template = as_template(prompt)
    assert template.input_variables == ["question"]
    messages = template.format_messages(question="Is {this} kept?")
    assert convert_to_openai_messages(messages) == provider.requests[0].body["messages"]


def test_a_template_for_audio_keeps_its_clips_and_takes_another():
    shown = [{"input": "{which}", "audio": Clip.open(CLIP_PATH), "answer": "on"}]
    template = as_template(Prompt(task="voice", needs_audio=True, demonstrations=shown))
    messages = template.format_messages(
        question="Now?", audio=AUDIO["base64"], mime_type="audio/mp3"
    )
    assert messages[1].content == [AUDIO, {"type": "text", "text": "{which}"}]
    assert messages[-1].content == [AUDIO, {"type": "text", "text": "Now?"}]


@pytest.mark.parametrize(
    ("example", "printed"), [("router", "Over to billing."), ("support_agent", "Result: shipping")]
)
def test_the_manuals_examples_run(provider, monkeypatch, capsys, example, printed):
    provider.respond = with_an_agent(Scripted(TICKETS))
    # The loopback provider speaks Chat Completions, which a GPT-6 agent with tools would leave.
    path = f"examples/agent/{example}.py"
    assert run_example(path, "agents.md", monkeypatch, capsys, "openai:any") == [printed]


def test_a_node_refuses_a_video_that_it_would_have_to_drop(provider):
    video = {"type": "video", "base64": "AAAA", "mime_type": "video/mp4"}
    message = HumanMessage([{"type": "text", "text": "I was charged twice"}, video])
    with pytest.raises(InductLearnError, match="video"):
        as_node(PROMPT, model=MODEL).invoke({"messages": [message]})
    assert not provider.requests


def test_the_node_gives_the_pydantic_object(provider):
    class Booking(BaseModel):
        people: int

    provider.respond = Scripted({"": '{"people": 2}'})
    graph = chat(
        as_node(
            learn(
                [("For two", '{"people": 2}')],
                "book",
                method="few-shot",
                answer=Booking,
                model=MODEL,
            ),
            model=MODEL,
        )
    )
    graph.checkpointer, thread = InMemorySaver(), {"configurable": {"thread_id": "1"}}
    given = graph.invoke(TICKET, thread)["messages"][-1]
    kept = graph.get_state(thread).values["messages"][-1]
    assert given.response_metadata["value"] == Booking(people=2)
    assert kept.response_metadata["value"] == {"people": 2}
