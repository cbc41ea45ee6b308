import asyncio
import gc
import io
import sys
import threading
import time
from contextlib import closing

import pytest
from hosted import CLAUDE, GEMINI, MISTRAL, OLLAMA, each_way_to_ask, in_turn
from langchain_core.rate_limiters import InMemoryRateLimiter
from langchain_openai import ChatOpenAI
from loopback import Provider, Response
from scripted import MODEL, PAIRS, TASK

from induct_learn import InductLearnError, Prompt, learn
from induct_learn.core.calls import retry
from induct_learn.core.usage import Budget

PROMPT = Prompt(task=TASK)
every_hosted = pytest.mark.parametrize("model", [MODEL, GEMINI, MISTRAL, CLAUDE])
every_provider = pytest.mark.parametrize("model", [MODEL, GEMINI, MISTRAL, CLAUDE, OLLAMA])
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@every_hosted
def test_a_reply_is_read_with_its_tokens_and_cost_and_its_length_is_capped(provider, model):
    prediction = PROMPT.ask("I was charged twice", model=model, max_tokens=77)
    assert prediction.answer == "billing"
    assert (prediction.usage.input_tokens, prediction.usage.output_tokens) == (100, 20)
    assert 0 < prediction.usage.known_cost < 0.01
    body = provider.requests[0].body
    assert 77 in (body.get("generationConfig") or body).values()


@every_provider
@each_way_to_ask
def test_passing_failures_are_retried(provider, model, ask):
    provider.respond = in_turn(
        Response(status=429),
        Response(status=503),
        Response(drop=True),
        Response("late", delay=3),
        "billing",
    )
    assert ask(PROMPT, "Hello", model=model, timeout=1).answer == "billing"
    assert len(provider.requests) == 5


@every_provider
def test_there_is_one_layer_of_retries(provider, model):
    provider.respond = lambda request: Response("overloaded", status=500)
    assert PROMPT.ask("Hello", model=model).status == "failed"
    assert len(provider.requests) == retry.ATTEMPTS


@every_hosted
def test_retry_after_is_honoured(provider, model, monkeypatch):
    waits, retries = [], retry.RetryPolicy.retries

    def without_waiting(self, job, reply):
        again = retries(self, job, reply)
        waits.append(job.not_before - time.monotonic())
        job.not_before = 0
        return again

    monkeypatch.setattr(retry.RetryPolicy, "retries", without_waiting)
    provider.respond = in_turn(Response(status=429, headers={"Retry-After": "42"}), "billing")
    assert PROMPT.ask("Hello", model=model).answer == "billing"
    assert 30 < max(waits) <= 42


@every_provider
@pytest.mark.parametrize(
    ("response", "message"),
    [
        (Response("bad key", status=401), "refused the key"),
        (
            Response("API key not valid. Please pass a valid API key.", status=400),
            "refused the key",
        ),
        (Response("unknown", status=404), "no such model"),
        (Response("insufficient_quota", status=429), "no quota"),
    ],
)
def test_a_lasting_failure_gives_one_quick_message(provider, model, response, message):
    provider.respond = lambda request: response
    with pytest.raises(InductLearnError, match=message):
        learn(PAIRS, TASK, model=model)
    assert len(provider.requests) == 1


@every_provider
def test_a_key_that_the_provider_quotes_is_in_no_error(provider, model):
    keys = [value for name, value in provider.environment.items() if name.endswith("KEY")]
    provider.respond = lambda request: Response(f"Incorrect key {' '.join(keys)}", status=401)
    with pytest.raises(InductLearnError, match="Incorrect key") as caught:
        PROMPT.ask("Hello", model=model)
    assert not any(key in str(caught.value) for key in keys)


@every_provider
@pytest.mark.parametrize(("finish", "why"), [("length", "cut off"), ("content_filter", "blocked")])
def test_cut_off_and_blocked_replies_are_unanswered(provider, model, finish, why):
    provider.respond = lambda request: Response("Final answer: bill", finish)
    prediction = PROMPT.ask("Hello", model=model)
    assert (prediction.status, prediction.answer) == ("unanswered", None)
    assert why in prediction.error


@each_way_to_ask
def test_openai_s_refusal_in_place_of_a_reply_is_unanswered(provider, ask):
    message = {"role": "assistant", "content": None, "refusal": "I cannot help with that."}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    provider.respond = lambda request: Response(extra={"choices": choices})
    assert "refused" in ask(PROMPT, "Hello", model=MODEL).error


def test_a_prompt_that_gemini_blocks_is_unanswered(provider):
    provider.respond = lambda request: Response(body={"promptFeedback": {"blockReason": "SAFETY"}})
    assert "blocked" in PROMPT.ask("Hello", model=GEMINI).error


def test_content_in_blocks_is_read_as_text_without_the_thoughts(provider):
    parts = [{"text": "Final answer: no", "thought": True}, {"text": "bill"}, {"text": "ing"}]
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    provider.respond = lambda request: Response(body={"candidates": [candidate]})
    assert PROMPT.ask("Hello", model=GEMINI).answer == "billing"


def test_a_compatible_server_needs_no_key_and_its_cost_is_unknown_not_zero(provider, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    prediction = PROMPT.ask("I was charged twice", model="openai:my-own-llama")
    assert (prediction.answer, prediction.usage.known_cost) == ("billing", None)
    assert provider.requests[0].body["temperature"] == 0
    with pytest.raises(InductLearnError, match="price"):
        PROMPT.ask("I was charged twice", model="openai:my-own-llama", max_cost=1)


def test_a_chat_model_object_is_used_as_it_was_configured(provider):
    from langchain_openai import ChatOpenAI

    prompt = learn(PAIRS, TASK, method="induct", model=ChatOpenAI(model="gpt-6-luna", seed=7))
    assert (prompt.learned.model, provider.requests[0].body["seed"]) == (MODEL, 7)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("gpt-6-luna", "provider:name"),
        ("nowhere:model", "nowhere"),
        ("cohere:command", "langchain-cohere"),
        (GEMINI, "GOOGLE_API_KEY"),
        (MODEL, "OPENAI_API_KEY"),
    ],
)
def test_a_model_that_cannot_be_reached_says_what_is_missing(model, message):
    with pytest.raises(InductLearnError, match=message):
        PROMPT.ask("Hello", model=model)


def test_limits_on_calls_and_cost_hold_with_calls_in_flight(provider):
    with pytest.raises(InductLearnError, match="max_calls="):
        learn(PAIRS, TASK, method="induct-learn", model=MODEL, budget=Budget(max_calls=4))
    assert len(provider.requests) == 4

    one_call = PROMPT.ask("I was charged twice", model=MODEL).usage.cost
    provider.requests.clear()
    with pytest.raises(InductLearnError, match="max_cost="):
        learn(PAIRS, TASK, method="induct-learn", model=MODEL, max_cost=5.5 * one_call)
    assert 1 < len(provider.requests) <= 5


@pytest.mark.parametrize(
    "batch", [Prompt.batch, lambda *a, **k: asyncio.run(Prompt.abatch(*a, **k))]
)
def test_calls_at_once_get_a_connection_each_and_later_calls_reuse_them(provider, batch):
    together = threading.Barrier(4, timeout=20)
    provider.respond = lambda request: (together.wait(), request.last)[1]
    questions = [f"ticket {number}" for number in range(12)]
    predictions = batch(PROMPT, questions, model=MODEL, concurrency=4)
    assert [prediction.answer for prediction in predictions] == questions
    assert len({request.port for request in provider.requests}) == 4


def test_separate_questions_share_a_connection(provider):
    async def ask_twice():
        for _ in range(2):
            await PROMPT.aask("I was charged twice", model=MODEL)

    for _ in range(2):
        PROMPT.ask("I was charged twice", model=MODEL)
    asyncio.run(ask_twice())
    first, second, third, fourth = (request.port for request in provider.requests)
    assert (first, third) == (second, fourth)


def test_cancelling_one_question_leaves_another_on_the_same_budget_alone(provider):
    arrived, release, budget = threading.Barrier(3, timeout=20), threading.Event(), Budget()
    provider.respond = lambda request: (arrived.wait(), release.wait(20), request.last)[2]

    async def ask_both():
        dropped, kept = (
            asyncio.create_task(PROMPT.aask(question, model=MODEL, budget=budget))
            for question in ("dropped", "kept")
        )
        await asyncio.to_thread(arrived.wait)
        dropped.cancel()
        await asyncio.wait([dropped])
        release.set()
        return dropped.cancelled(), (await kept).answer

    assert asyncio.run(ask_both()) == (True, "kept")
    assert budget.spent.calls == 1


@pytest.mark.parametrize(
    ("options", "format"),
    [
        ({"model": "gpt-6-luna"}, "chat"),
        ({"model": "gpt-5.5-pro"}, "responses"),
        ({"model": "gpt-6-luna", "reasoning": {"effort": "low"}}, "responses"),
        ({"model": "gpt-6-luna", "output_version": "responses/v1"}, "responses"),
    ],
)
def test_a_chat_model_object_gets_the_schema_in_the_form_of_its_api(provider, options, format):
    prompt = learn(PAIRS, TASK, method="few-shot", model=MODEL)
    assert prompt.ask("I was charged twice", model=ChatOpenAI(**options)).answer == "billing"
    assert [(sent.format, bool(sent.schema)) for sent in provider.requests] == [(format, True)]


@pytest.mark.parametrize("variable", ["http_proxy", "OPENAI_PROXY"])
@each_way_to_ask
def test_a_proxy_in_the_environment_is_used(provider, monkeypatch, variable, ask):
    ask(PROMPT, "I was charged twice", model=MODEL)  # a client that is kept must not bypass it
    proxy = Provider(lambda request: "by proxy")
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv(variable, proxy.url)
    with closing(proxy):
        assert ask(PROMPT, "I was charged twice", model=MODEL).answer == "by proxy"


def test_one_event_loop_after_another_needs_no_retry_and_logs_no_error(provider, caplog):
    async def ask():
        gc.collect()  # which is when the client of an earlier loop would try to close
        return await PROMPT.aask("I was charged twice", model=MODEL)

    gc.collect()  # what other tests left behind
    caplog.clear()
    caplog.set_level("INFO", "induct_learn")
    assert [asyncio.run(ask()).answer for _ in range(3)] == ["billing"] * 3
    assert not caplog.records


def test_a_provider_that_does_not_reply_is_reported_while_it_is_retried(provider, cli):
    provider.respond = in_turn(Response(delay=3), Response(status=503), "billing")
    PROMPT.save("prompt.yaml")
    result = cli("ask", "prompt.yaml", "Hello", "--model", MODEL, "--timeout", 1)
    assert result.out == "billing\n"
    assert result.err.count("trying again") == 1
    assert "timed out" in result.err


def test_a_piped_question_in_another_encoding_is_refused_not_garbled(provider, cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("Größe".encode("cp1252"))))
    PROMPT.save("prompt.yaml")
    assert "not UTF-8" in cli("ask", "prompt.yaml", "-", "--model", MODEL).err
    assert not provider.requests


def test_separate_questions_share_a_limit_on_the_rate(provider, monkeypatch):
    limiters = []
    monkeypatch.setattr(InMemoryRateLimiter, "acquire", lambda self, **_: not limiters.append(self))
    for _ in range(2):
        PROMPT.ask("I was charged twice", model=MODEL, requests_per_minute=7)
    assert limiters[0] is limiters[1]


def test_a_chat_model_of_ones_own_works_on_one_event_loop_after_another(provider):
    chat = ChatOpenAI(model="gpt-6-luna", max_retries=0)
    for _ in range(3):
        assert asyncio.run(PROMPT.aask("I was charged twice", model=chat)).answer == "billing"
