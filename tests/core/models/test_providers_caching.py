"""A long shared prefix is cached where a provider must be asked, and priced as it is billed."""

import json

import pytest
from hosted import CLAUDE, GEMINI, MISTRAL
from loopback import Response
from scripted import MODEL, PAIRS, TASK

from induct_learn import Example, Prompt

SHOWN = [Example(question, answer) for question, answer in PAIRS[:2]]
SHORT = Prompt(task=TASK, demonstrations=SHOWN)
LONG = Prompt(task=TASK, instruction="Name the right team. " * 300, demonstrations=SHOWN)


@pytest.fixture(autouse=True)
def answering(provider):
    provider.respond = lambda request: "billing"


def marked(request, mark):
    return [at for at, (_, parts) in enumerate(request.turns) if mark in parts[-1]]


@pytest.mark.parametrize(
    ("model", "mark"), [(MODEL, "prompt_cache_breakpoint"), (CLAUDE, "cache_control")]
)
def test_the_mark_is_on_the_last_shared_message(provider, model, mark):
    LONG.ask("One", model=model)
    Prompt(task=TASK, instruction=LONG.instruction).ask("One", model=model)
    assert [marked(request, mark) for request in provider.requests] == [[4], [0]]
    assert provider.requests[0].turns[4][0] == "assistant"


@pytest.mark.parametrize("model", [MODEL, MISTRAL])
def test_a_prompt_has_one_key_and_another_prompt_another(provider, model):
    LONG.batch(["One", "Two"], model=model)
    Prompt(task="other", instruction=LONG.instruction).ask("One", model=model)
    first, second, other = (request.body["prompt_cache_key"] for request in provider.requests)
    assert first == second != other


@pytest.mark.parametrize(
    ("prompt", "model"),
    [(SHORT, MODEL), (SHORT, CLAUDE), (LONG, "anthropic:claude-haiku-4-5")]
    + [(LONG, model) for model in ("openai:gpt-5.5", "openai:my-own-llama", GEMINI)],
)
def test_nothing_is_asked_for_a_short_prefix_or_where_caching_is_automatic(provider, prompt, model):
    prompt.ask("One", model=model)
    assert "cache" not in json.dumps(provider.requests[0].body)


def test_a_long_question_is_not_stored_at_a_surcharge(provider):
    SHORT.ask("Please read all of this. " * 300, model=MODEL)
    (request,) = provider.requests
    assert request.body["prompt_cache_options"] == {"mode": "explicit"}
    assert not marked(request, "prompt_cache_breakpoint")


def test_a_gateway_that_refuses_the_marks_is_asked_without(provider):
    refusal = Response("Unknown parameter: 'prompt_cache_options'.", status=400)
    provider.respond = lambda request: refusal if "cache" in json.dumps(request.body) else "billing"
    assert [LONG.ask(text, model=MODEL).answer for text in ("One", "Two")] == ["billing"] * 2
    assert len(provider.requests) == 3


def in_openai_s_form(**details):
    counts = {"prompt_tokens": 1000, "completion_tokens": 0, "total_tokens": 1000}
    return {"usage": counts | {"prompt_tokens_details": details}}


def in_anthropic_s_form(**counts):
    return {"usage": {"input_tokens": 0, "output_tokens": 0} | counts}


BY_LIFETIME = {"ephemeral_5m_input_tokens": 1000, "ephemeral_1h_input_tokens": 0}


@pytest.mark.parametrize(
    ("model", "extra", "cached", "per_million"),
    [
        (MODEL, in_openai_s_form(), 0, 0.1),
        (MODEL, in_openai_s_form(cached_tokens=1000), 1000, 0.01),
        (MODEL, in_openai_s_form(cache_write_tokens=1000), 0, 0.125),
        (MISTRAL, in_openai_s_form(cached_tokens=1000), 1000, 0.01),
        (CLAUDE, in_anthropic_s_form(cache_read_input_tokens=1000), 1000, 0.1),
        (
            CLAUDE,
            in_anthropic_s_form(cache_creation_input_tokens=1000, cache_creation=BY_LIFETIME),
            0,
            2.5,
        ),
    ],
)
def test_reads_and_writes_have_their_own_prices(provider, model, extra, cached, per_million):
    provider.respond = lambda request: Response("billing", extra=extra)
    usage = LONG.ask("One", model=model).usage
    assert (usage.input_tokens, usage.cached_tokens) == (1000, cached)
    assert usage.cost == pytest.approx(per_million / 1000)
