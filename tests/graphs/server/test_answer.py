"""The graphs `answer` and `publish`, in this process, with a store and a checkpointer in memory."""

import json
from functools import lru_cache

import pytest
from banks import RIGHT, ROWS, banked
from langchain_core.messages import HumanMessage
from langsmith_standin import langsmith as langsmith
from loopback import Response
from manual import ROOT
from scripted import MODEL, PAIRS, TASK, Scripted
from servers import CLIP, InProcess

from induct_learn import Prompt
from induct_learn.answering import index
from induct_learn.graphs.server import builder
from induct_learn.graphs.server.policy import operator_policy

QUESTION, TEAM = "Something about my courier", "shipping"
LEARN = {"task": TASK, "examples": [{"input": text, "output": team} for text, team in PAIRS[:3]]}


@pytest.fixture
def server(provider, monkeypatch):
    provider.respond = RIGHT
    monkeypatch.setenv("INDUCT_LEARN_MODEL", MODEL)
    monkeypatch.setattr(builder, "cached", lru_cache(2)(builder.cached.__wrapped__))
    operator_policy.cache_clear()
    yield InProcess()
    operator_policy.cache_clear()


def publish(server, prompt=None, name="routing", **given):
    given |= {"prompt": prompt.to_dict()} if prompt else {}
    return server.run("publish", {"name": name, **given})["stored"]["version"]


def ask(server, given=None, thread=None, **context):
    given = {"question": QUESTION} if given is None else given
    return server.run("answer", given, {"name": "routing"} | context, thread)


def answers(result):
    return [prediction["answer"] for prediction in result["predictions"]]


def test_a_question_a_list_or_messages_is_answered_and_the_version_named(server):
    version = publish(server, banked(input_columns=["ticket"]))
    result = ask(server)
    assert (answers(result), result["version"], result["messages"]) == ([TEAM], version, [])
    assert set(result) == {"predictions", "version", "messages"}
    several = [{"ticket": "Zebra crossing?"}, {"input": QUESTION}]
    assert answers(ask(server, {"questions": several})) == ["technical", TEAM]
    for message in HumanMessage(QUESTION), {"role": "user", "content": QUESTION}:
        result = ask(server, {"messages": [message]})
        assert (answers(result), result["messages"][-1].text) == ([TEAM], TEAM)


def test_a_thread_keeps_its_conversation_but_not_an_earlier_question(server):
    publish(server, banked())
    ask(server, thread="chat")
    ask(server, {"messages": [("user", QUESTION)]}, "chat")
    result = ask(server, {"messages": [("user", "Zebra crossing?")]}, "chat")
    assert [message.text for message in result["messages"][1::2]] == [TEAM, "technical"]
    assert answers(ask(server, thread="chat")) == [TEAM]


def test_a_prompt_for_conversations_is_given_the_whole_thread(server, provider):
    publish(server, Prompt(task=TASK, conversation=True))
    for text in QUESTION, "Yes":
        ask(server, {"messages": [("user", text)]}, "chat")
    assert all(text in provider.requests[1].last for text in (QUESTION, TEAM, "Yes"))


@pytest.mark.parametrize(
    ("given", "context", "message"),
    [
        ({}, {}, "Give one of `question`"),
        ({"input": QUESTION}, {}, "Give one of `question`"),
        ({"question": QUESTION, "questions": [QUESTION]}, {}, "not both"),
        ({"question": QUESTION, "messages": [("user", "Hi")]}, {}, "Give one of `question`"),
        ({"questions": QUESTION}, {}, "should be a list"),
        ({"question": " "}, {}, "is empty"),
        ({"question": {"audio": "examples/voice/new.mp3"}}, {}, "not a path"),
        ({"question": "x" * 20_001}, {}, "MAX_CHARACTERS"),
        ({"messages": [("user", "x" * 20_001)]}, {}, "MAX_CHARACTERS"),
        ({"messages": [("user", [{"type": "audio", "base64": CLIP * 999}])]}, {}, "MEDIA_BYTES"),
        ({"messages": [("user", [{"type": "image", "url": "new.png"}])]}, {}, "a URL"),
        (None, {"name": ""}, "in the context"),
        (None, {"name": "other"}, "no prompt named 'other'"),
        (None, {"version": "prod"}, "no such tag"),
        (None, {"model": "openai:gpt-6.3-astra"}, "ALLOWED_MODELS"),
    ],
)
def test_what_cannot_be_answered_is_refused_before_a_call(
    server, provider, given, context, message
):
    publish(server, Prompt(task=TASK))
    with pytest.raises(ValueError, match=message):
        ask(server, given, **context)
    assert not provider.requests


def test_a_failed_call_fails_the_run_and_a_message_never_goes_without_its_reply(server, provider):
    publish(server, banked())
    provider.respond = lambda request: "No idea."
    assert ask(server)["predictions"][0]["status"] == "unanswered"
    with pytest.raises(ValueError, match="No answer"):
        ask(server, {"messages": [("user", QUESTION)]})
    provider.respond = lambda request: Response("Down.", status=503)
    with pytest.raises(ValueError, match="Down"):
        ask(server)


def test_a_tag_stays_where_it_was_put_until_it_is_moved_or_rolled_back(server, provider):
    first = publish(server, Prompt(task=TASK, instruction="The first."), tag="prod")
    second = server.run("few-shot", LEARN | {"name": "routing"})["stored"]["version"]
    third = publish(server, Prompt(task=TASK, instruction="The third."))
    assert (ask(server, version="prod")["version"], ask(server)["version"]) == (first, third)
    assert ["The first." in request.text for request in provider.requests] == [True, False]

    assert publish(server, version=second, tag="prod") == second
    for _ in range(2):  # a repeat is no further step to roll back
        assert publish(server, version="latest", tag="prod") == third
    assert server.run("few-shot", {"name": "routing", "version": "prod"})["stored"] == {
        "name": "routing",
        "version": third,
    }
    for earlier in second, first:
        assert publish(server, tag="prod", roll_back=True) == earlier
        assert ask(server, version="prod")["version"] == earlier
    with pytest.raises(ValueError, match="no earlier version"):
        publish(server, tag="prod", roll_back=True)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"version": "20200101-000000-00000000"}, "no version"),
        ({"version": "staging"}, "no such tag"),
        ({"version": "latest", "roll_back": True}, "one of"),
        ({}, "one of"),
        ({"version": "latest", "tag": "2027"}, "a letter"),
        ({"prompt": {"format_version": 3, "task": TASK, "rule": []}}, "no field `rule`"),
        ({"prompt": Prompt(task=TASK, instruction="x" * 200_001).to_dict()}, "MAX_REQUEST"),
        ({"prompt": Prompt(task=TASK).model_dump()}, "to_dict"),
    ],
)
def test_a_mistake_in_publishing_moves_nothing(server, given, message):
    version = publish(server, Prompt(task=TASK), tag="prod")
    with pytest.raises(ValueError, match=message):
        server.run("publish", {"name": "routing", "tag": "prod"} | given)
    held = {item.key: item.value.get("version") for item in server.store.search(("prompts",))}
    assert held == {version: None, "latest": version, "prod": version}


def test_a_prompt_that_got_nothing_right_is_kept_but_does_not_go_live(server, provider):
    good = publish(server, banked())
    provider.respond = Scripted({"": "No idea."})
    learned = server.run("induct-learn", LEARN | {"name": "routing"})
    correction = {"input": QUESTION, "output": TEAM}
    improved = server.run("improve", {"name": "routing", "corrections": [correction]})
    provider.respond = RIGHT
    for result in learned, improved:
        assert "nothing right" in result["warning"]
        assert answers(ask(server, **result["stored"])) == [TEAM]
    assert ask(server)["version"] == good

    improved = server.run("improve", {"name": "routing", "corrections": [correction]})
    assert (improved["warning"], ask(server)["version"]) == (None, improved["stored"]["version"])


@pytest.mark.parametrize("release", ["format_1", "format_2"])
def test_a_prompt_that_a_release_stored_answers_and_takes_a_tag(server, provider, release):
    stored = json.loads((ROOT / "tests" / release / "stored.json").read_text())
    server.store.put(("prompts", "routing"), "20261001-120000-3fa9c1d2", stored)
    server.store.put(("prompts", "routing"), "latest", {"version": "20261001-120000-3fa9c1d2"})
    publish(server, version="latest", tag="prod")
    assert answers(ask(server, version="prod")) == [TEAM]


def test_each_caller_gets_their_own_prompt_under_the_same_name_and_version(server, provider):
    for caller in "ann", "anna":
        prompt = Prompt(task=f"of {caller}.").to_dict()
        server.store.put(("users", caller, "prompts", "routing"), "1", prompt)
    for caller in "ann", "anna", "ann":
        server.caller = caller
        ask(server, version="1")
        assert f"of {caller}." in provider.requests[-1].text
    server.caller = "bob"
    with pytest.raises(ValueError, match="no version"):
        ask(server, version="1")


def test_a_bank_is_indexed_once_while_it_is_among_the_last_used(server, monkeypatch):
    built = []
    monkeypatch.setattr(index, "built_once", lambda _, __, build: built.append(1) or build())
    first, second, third = (publish(server, banked()) for _ in range(3))
    counts = []
    for version in first, first, second, first, third, first, second:
        ask(server, version=version)
        counts.append(len(built))
    assert counts == [1, 1, 2, 2, 3, 3, 4]


def test_a_deleted_version_stops_answering(server, monkeypatch):
    monkeypatch.setattr(builder, "READ_AGAIN_SECONDS", 0)
    version = publish(server, Prompt(task=TASK))
    ask(server)
    server.store.delete(("prompts", "routing"), version)
    with pytest.raises(ValueError, match="no version"):
        ask(server)


def test_the_output_checkpoints_and_trace_do_not_grow_with_the_bank(server, langsmith):
    sizes, rows = [], list(ROWS.items())
    for count in 120, 2000:
        examples = [{"input": f"{rows[n % 120][0]} {n:04}", "answer": TEAM} for n in range(count)]
        server.store.put(("prompts", "routing"), f"{count:04}", banked(examples=examples).to_dict())
        langsmith.received.clear()
        result = ask(server, thread=str(count), version=f"{count:04}")
        checkpoints = list(server.checkpointer.list({"configurable": {"thread_id": str(count)}}))
        sizes.append([len(str(kept)) for kept in (result, checkpoints, langsmith.runs)])
        assert "ChatOpenAI" in [run["name"] for run in langsmith.runs]
    small, large = sizes
    assert large[0] < 2000
    assert large == pytest.approx(small, rel=0.03)
