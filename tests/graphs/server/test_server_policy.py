"""The operator's policy and keys, in the corners that need no running server."""

import asyncio
import json

import pytest
from langgraph_sdk import Auth
from scripted import MODEL
from servers import KEYS, ROOT

from induct_learn import InductLearnError
from induct_learn.core.media.kinds import Clip, Document, pack
from induct_learn.core.message import user
from induct_learn.core.settings import DEFAULT_MODEL, Settings
from induct_learn.core.usage import Budget
from induct_learn.graphs.server.auth import authenticate
from induct_learn.graphs.server.policy import Policy, check_request, check_state, operator_policy

KEY = KEYS["ann"]
PDF = Document.open(ROOT / "examples/receipts/new.pdf")
CLIP = Clip.open(ROOT / "examples/voice/clips/2.mp3")


@pytest.mark.parametrize(
    ("policy", "model"),
    [
        (Policy(), DEFAULT_MODEL),
        (Policy(model=MODEL), MODEL),
        (Policy(allowed_models=f"{MODEL}, openai:other"), MODEL),
    ],
)
def test_a_run_that_names_no_model_gets_the_operators(policy, model):
    assert policy.grant(Settings()).model == model


@pytest.mark.parametrize(
    ("asked", "variable"),
    [
        ({"model": DEFAULT_MODEL}, "ALLOWED_MODELS"),
        ({"model": {"model": MODEL, "api_key": "mine"}}, "ALLOWED_MODELS"),
        ({"answer_model": "local:a/folder"}, "ALLOWED_MODELS"),
        ({"judge": "openai:other"}, "ALLOWED_MODELS"),
        ({"transcriber": "local:openai/whisper-base"}, "ALLOWED_TRANSCRIBERS"),
        ({"n": 5001}, "MAX_EXAMPLES"),
        ({"k": 5001}, "MAX_EXAMPLES"),
        ({"max_calls": 201}, "MAX_CALLS"),
        ({"max_cost": 1.5}, "MAX_COST"),
        ({"max_tokens": 8193}, "MAX_TOKENS"),
        ({"concurrency": 9}, "MAX_CONCURRENCY"),
        ({"timeout": float("inf")}, "MAX_TIMEOUT"),
        ({"max_retries": 6}, "MAX_RETRIES"),
        ({"policy": "x" * 20_001}, "MAX_CHARACTERS"),
        ({"meta_prompt": "x" * 20_001}, "MAX_CHARACTERS"),
    ],
)
def test_asking_for_too_much_names_the_variable(asked, variable):
    with pytest.raises(InductLearnError, match=f"INDUCT_LEARN_{variable}"):
        Policy(model=MODEL, max_cost=1).grant(Settings(**asked))


def test_defaults_shrink_to_fit_and_python_only_settings_are_dropped():
    policy = Policy(model=MODEL, max_cost=1, max_tokens=500, max_concurrency=2, max_timeout=5)
    granted = policy.grant(Settings(budget=Budget(), matcher=max, requests_per_minute=0.001))
    assert dict(granted) == dict(
        Settings(model=MODEL, max_calls=200, max_cost=1, max_tokens=500, concurrency=2, timeout=5)
    )
    assert Policy(max_tokens=2000).grant(Settings()).max_tokens is None
    assert Policy(max_retries=1).grant(Settings()).max_retries == 1


def test_a_callers_own_rules_and_retries_are_granted():
    granted = Policy().grant(Settings(policy="Refunds go to billing.", max_retries=0))
    assert (granted.policy, granted.max_retries) == ("Refunds go to billing.", 0)


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"task": "x" * 20_001}, "MAX_CHARACTERS"),
        ({"questions": ["x" * 20_001]}, "MAX_CHARACTERS"),
        ({"examples": [{"input": "x", "also_accepted": ["x"] * 20_000}]}, "MAX_CHARACTERS"),
        ({"dataset": [{}] * 5001}, "MAX_EXAMPLES"),
        ({"prompt": {"instruction": "x" * 200_001}}, "MAX_REQUEST_CHARACTERS"),
        ({"prompt": {"demonstrations": [{}] * 5001}}, "MAX_EXAMPLES"),
        ({"prompt": {"examples": [{}] * 5001}}, "MAX_EXAMPLES"),
        ({"question": "x" * 20_001}, "MAX_CHARACTERS"),
        ({"examples": [{"audio": "A" * 7_000_000}]}, "MAX_MEDIA_BYTES"),
        ({"questions": [{"document": "A" * 7_000_000}]}, "MAX_MEDIA_BYTES"),
        ({"media": {"a": pack(PDF) | {"page_count": 0}}}, "altered"),
        ({"media": {"a": pack(CLIP) | {"seconds": 0}}}, "altered"),
        ({"prompt": "routing.yaml"}, "use `name`"),
        ({"examples": "tickets.csv"}, "should be a list"),
    ],
)
def test_data_over_a_limit_is_refused(state, message):
    with pytest.raises(InductLearnError, match=message):
        check_state(state, Policy())


def test_the_pages_in_one_request_are_added_up():
    check_request([user(PDF)], Policy(max_pages=1))
    with pytest.raises(InductLearnError, match="MAX_PAGES"):
        check_request([user(PDF), user(PDF)], Policy(max_pages=1))


def test_a_limit_on_clips_that_an_operator_set_earlier_still_holds(monkeypatch):
    monkeypatch.setenv("INDUCT_LEARN_MAX_CLIP_BYTES", "10")
    with pytest.raises(InductLearnError, match="allows 10"):
        check_state({"questions": [{"audio": CLIP.to_base64()}]}, Policy())


def test_the_audio_in_one_request_is_added_up():
    policy = Policy(max_audio_seconds=CLIP.seconds * 1.5)
    check_request([user(CLIP)], policy)
    with pytest.raises(InductLearnError, match="MAX_AUDIO_SECONDS"):
        check_request([user(CLIP), user(CLIP)], policy)


def test_a_mistyped_limit_is_named(monkeypatch):
    monkeypatch.setenv("INDUCT_LEARN_MAX_CALLS", "many")
    with pytest.raises(InductLearnError, match="INDUCT_LEARN_MAX_CALLS"):
        operator_policy.__wrapped__()


@pytest.mark.parametrize("keys", ["", KEY, "ann:", f"system:{KEY}", f"ann:{KEY},bob:short"])
def test_without_sound_keys_everyone_is_refused(monkeypatch, keys):
    monkeypatch.setenv("INDUCT_LEARN_API_KEYS", keys)
    for headers in ({}, {"x-api-key": KEY}):
        with pytest.raises(Auth.exceptions.HTTPException, match="refuses everyone"):
            asyncio.run(authenticate(headers))


def test_a_key_may_come_as_a_bearer_token(monkeypatch):
    monkeypatch.setenv("INDUCT_LEARN_API_KEYS", f"ann:{KEY}")
    assert asyncio.run(authenticate({"authorization": f"Bearer {KEY}"})) == {"identity": "ann"}


def test_the_deployment_differs_from_development_only_by_its_keys():
    deployed = json.loads((ROOT / "langgraph.deploy.json").read_text())
    assert deployed.pop("auth")["disable_studio_auth"]
    assert deployed == json.loads((ROOT / "langgraph.json").read_text())
    assert deployed["http"]["disable_webhooks"]


def test_the_manual_lists_every_limit():
    manual = (ROOT / "docs/server.md").read_text()
    assert all(f"INDUCT_LEARN_{name.upper()}`" in manual for name in Policy.model_fields)
