"""Pushing a prompt to LangSmith, tagging it and pulling it back."""

import json
from pathlib import Path

import pytest
from agents import CLIP, LISTENER, PROMPT
from banks import banked
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain_core.prompts import ChatPromptTemplate
from langsmith import Client
from langsmith_standin import langsmith as langsmith
from pydantic import BaseModel
from scripted import MODEL

from induct_learn import InductLearnError, Prompt
from induct_learn.graphs import as_template, pull_prompt, push_prompt

EDITED = PROMPT.but(instruction="Refunds are billing.")
CORRECTED = banked(examples=[{"input": "A refund", "answer": "billing", "corrected": True}])
SOMETIMES_SPOKEN = Prompt(
    task="commands",
    demonstrations=[{"audio": CLIP, "answer": "on"}, {"input": "No", "answer": "off"}],
)


@pytest.mark.parametrize("audio", [None, CLIP], ids=["text", "audio"])
def test_a_pushed_prompt_is_private_and_comes_back_with_its_braces(langsmith, cli, audio):
    shown = [{"input": "{question} {{x}}", "audio": audio, "answer": '{"a": {"b": 1}}'}]
    prompt = Prompt(
        task="{json}", answer_style="bare", needs_audio=bool(audio), demonstrations=shown
    )
    prompt.save("p.yaml")
    result = cli("push", "p.yaml", "braces")
    assert (result.code, langsmith.prompts["braces"]["is_public"]) == (0, False)
    assert "/prompts/braces/" in result.out

    given = {"question": "{this}", "audio": CLIP, "mime_type": "audio/mp3"}
    pulled = Client().pull_prompt("braces", skip_cache=True).format_messages(**given)
    assert pulled == as_template(prompt).format_messages(**given)
    assert [message.text for message in pulled[1:]] == [
        shown[0]["input"],
        shown[0]["answer"],
        "{this}",
    ]


@pytest.mark.parametrize("prompt", [banked(), CORRECTED, SOMETIMES_SPOKEN])
def test_any_prompt_comes_back_whole(langsmith, cli, prompt):
    prompt.save("p.yaml")
    assert "A fixed template cannot" in cli("push", "p.yaml", "routing", "--tag", "prod").err
    assert cli("pull", "routing:prod", "-o", "pulled.yaml").code == 0
    assert Prompt.load("pulled.yaml") == pull_prompt("routing") == prompt
    assert pull_prompt("routing").to_dict() == prompt.to_dict()


@pytest.mark.slow
@settings(max_examples=10, derandomize=True, suppress_health_check=list(HealthCheck), deadline=None)
@given(st.text(), st.text(min_size=1).filter(str.strip))
def test_any_text_comes_back(langsmith, instruction, text):
    prompt = Prompt(task="t", instruction=instruction, examples=[{"input": text, "answer": text}])
    push_prompt(prompt, "texts")
    assert pull_prompt("texts") == prompt


def test_a_schema_keeps_the_order_of_its_fields_and_takes_a_python_type(langsmith):
    class Order(BaseModel):
        size: int
        lc: int

    prompt = Prompt(task="orders", answer={"type": "json", "schema": Order.model_json_schema()})
    push_prompt(prompt, "orders")
    assert pull_prompt("orders").messages() == prompt.messages()
    assert pull_prompt("orders", answer=Order).answer.parse('{"size": 1, "lc": 2}', "").size == 1


def test_the_template_of_a_prompt_with_examples_does_not_trace_them(langsmith):
    push_prompt(CORRECTED, "routing")
    template = Client().pull_prompt("routing", skip_cache=True)
    assert template.invoke({"question": "Hi"}).to_messages()[-1].text == "Hi"
    assert langsmith.runs
    assert "A refund" not in json.dumps(langsmith.runs)


def test_pushing_again_commits_only_a_change(langsmith):
    for prompt in (PROMPT, PROMPT, LISTENER):
        assert "/prompts/routing/" in push_prompt(prompt, "routing")
    assert len(langsmith.commits["routing"]) == 2
    push_prompt(PROMPT, "routing")
    assert pull_prompt("routing") == PROMPT


def test_a_tag_moves_on_and_back(langsmith, monkeypatch):
    monkeypatch.setattr("langsmith_standin.PAGE", 1)
    first = push_prompt(PROMPT, "routing", tag="prod")
    assert pull_prompt("routing:prod") == PROMPT
    push_prompt(EDITED, "routing", tag="prod")
    assert pull_prompt("routing:prod") == EDITED

    earlier = pull_prompt(f"routing:{langsmith.commits['routing'][1]['commit_hash'][:8]}")
    assert push_prompt(earlier, "routing", tag="prod") == first
    assert (pull_prompt("routing:prod"), pull_prompt("routing")) == (PROMPT, EDITED)


def test_pulling_loses_no_file(langsmith, cli):
    push_prompt(PROMPT, "routing")
    EDITED.save("p.yaml")
    Path("notes.txt").write_text("Mine")
    assert cli("pull", "routing", "-o", "notes.txt").code == 1
    assert "none of that name" in cli("pull", "routing:absent", "-o", "p.yaml").err
    assert cli("pull", "routing", "-o", "p.yaml").code == 0
    assert (Prompt.load("p.yaml"), Prompt.load("p.before.yaml")) == (PROMPT, EDITED)


def test_a_commit_made_or_edited_in_langsmith_is_refused(langsmith):
    Client().push_prompt("theirs", object=ChatPromptTemplate([("user", "{question}")]))
    push_prompt(PROMPT, "edited")
    langsmith.commits["edited"][0]["manifest"]["kwargs"]["messages"].pop(0)
    for name in ("theirs", "edited"):
        with pytest.raises(InductLearnError, match="only a template"):
            pull_prompt(name)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"demonstrations": [{"audio": "examples/voice/new.mp3", "answer": "a"}]}, "bytes"),
        ({"model": {"lc": 1, "type": "constructor", "id": ["ChatOpenAI"]}}, "no field `model`"),
        ({"learned": {"model": MODEL}}, "no model is named"),
    ],
)
def test_a_pulled_prompt_opens_no_file_and_chooses_no_model(provider, langsmith, change, message):
    push_prompt(PROMPT, "routing")
    stored = langsmith.commits["routing"][0]["manifest"]["kwargs"]["induct_learn"]
    stored[0] = json.dumps(PROMPT.to_dict() | change)
    with pytest.raises(InductLearnError, match=message):
        pull_prompt("routing").ask("Where is my parcel?")
    assert not provider.requests


def test_examples_go_into_a_public_prompt_only_on_request(langsmith):
    push_prompt(PROMPT, "routing", public=True)
    with pytest.raises(InductLearnError, match="public=True"):
        push_prompt(LISTENER, "routing")
    assert langsmith.prompts["routing"]["is_public"]
    assert len(langsmith.commits["routing"]) == 1


@pytest.mark.parametrize(
    ("name", "tag", "message"),
    [
        ("My Prompt", None, "lower-case"),
        ("routing", "a/b", "a tag"),
        ("routing", "latest", "newest"),
    ],
)
def test_a_name_that_langsmith_would_refuse_is_explained(langsmith, name, tag, message):
    with pytest.raises(InductLearnError, match=message):
        push_prompt(PROMPT, name, tag=tag)
    assert not langsmith.requests
