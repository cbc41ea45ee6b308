"""Each way in which a real service is known to differ, through its real LangChain client."""

import asyncio

import pytest
import strict
from hosted import CLAUDE, GEMINI, MISTRAL, OLLAMA, each_way_to_ask, in_turn
from loopback import Response
from manual import ROOT
from scripted import MODEL, PAIRS, TASK

from induct_learn import Clip, InductLearnError, Prompt, learn

PROMPT = Prompt(task=TASK)
QUESTION = "I was charged twice"
OWN = "openai:my-own-llama"
OPENROUTER, GROQ, BEDROCK = "openrouter:meta/llama", "groq:llama", "bedrock_converse:meta.llama3"
QUOTA = "You exceeded your current quota, please check your plan and billing details."
LONG = "Please read all of this. " * 1500


@pytest.fixture
def others(provider, monkeypatch):
    """The clients that have no extra, pointed at the loopback provider."""
    for name in (
        "OPENROUTER_API_BASE",
        "GROQ_API_BASE",
        "AZURE_OPENAI_ENDPOINT",
        "AWS_ENDPOINT_URL",
    ):
        monkeypatch.setenv(name, provider.url)
    for name in ("OPENROUTER_API_KEY", "GROQ_API_KEY", "AZURE_OPENAI_API_KEY"):
        monkeypatch.setenv(name, "test-key-0123456789")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "test-key-0123456789")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("OPENAI_API_VERSION", "2026-01-01")


def error(format, status, message, **facts):
    return Response(status=status, body=strict.error_body(format, status, message, **facts))


@pytest.mark.parametrize(
    ("model", "temperature"),
    [
        *[(f"openai:gpt-{name}", None) for name in ("6-luna", "6-sol", "5.5", "5.6", "6.3-astra")],
        ("azure_openai:gpt-6-luna", None),
        (CLAUDE, None),
        ("anthropic:claude-haiku-4-5", 0),
        *[(f"openai:gpt-{name}", 0) for name in ("4.1", "5.1", "5.2", "5.4-mini")],
        ("openai:gpt-6.1-terra", None),
        (MISTRAL, 0),
    ],
)
def test_a_temperature_goes_only_where_it_is_taken(
    provider, others, monkeypatch, model, temperature
):
    if "azure" in model:
        monkeypatch.delenv("OPENAI_BASE_URL")
    assert PROMPT.ask(QUESTION, model=model).answer == "billing"
    assert [request.body.get("temperature") for request in provider.requests] == [temperature]


@each_way_to_ask
def test_a_model_newer_than_its_client_teaches_what_it_refuses_once(provider, ask):
    for _ in range(2):
        prediction = ask(PROMPT, QUESTION, model="openai:gpt-6.9-nova", max_tokens=77)
        assert (prediction.answer, prediction.usage.calls) == ("billing", 1)
    assert [body["error"]["param"] for _, body in provider.refused] == ["temperature", "max_tokens"]
    assert provider.requests[-1].body["max_completion_tokens"] == 77
    provider.refused.clear()


def test_a_refusal_that_no_change_cures_is_not_tried_for_ever(provider):
    provider.respond = lambda request: Response("temperature, max_tokens or schema", status=400)
    assert PROMPT.ask(QUESTION, model=OWN).status == "failed"
    assert len(provider.requests) <= 4


@pytest.mark.parametrize(
    ("model", "response"),
    [
        (MODEL, error("chat", 429, "No.", type="insufficient_quota")),
        (MODEL, error("chat", 429, "No.", code="credit_balance_exhausted")),
        (MODEL, error("chat", 429, "No.", code="project_spend_limit_exceeded")),
        (MODEL, error("chat", 429, QUOTA, type=None)),
        (MODEL, error("chat", 429, "You have no credits remaining.", type=None)),
        (GEMINI, Response("Your project has exceeded its monthly spending cap.", status=429)),
        (GEMINI, Response("Your prepayment credits are depleted.", status=429)),
        (CLAUDE, Response("Your credit balance is too low to access the API.", status=400)),
        (CLAUDE, Response("You have reached your specified API usage limits.", status=400)),
        (CLAUDE, Response("Payment is due.", status=402)),
        (
            CLAUDE,
            error("anthropic", 429, "No.", details={"error_code": "enforced_spend_limit_reached"}),
        ),
    ],
)
def test_a_spent_account_stops_everything_at_once(provider, model, response):
    provider.respond = lambda request: response
    with pytest.raises(InductLearnError, match="no quota left"):
        learn(PAIRS, TASK, model=model)
    assert len(provider.requests) == 1


@pytest.mark.parametrize("model", [GEMINI, "openai:gemini-3.8-flash"])
def test_gemini_s_limit_per_minute_is_waited_for_though_it_speaks_of_quota(provider, model):
    provider.respond = in_turn(error("gemini", 429, QUOTA), "billing")
    assert PROMPT.ask(QUESTION, model=model).answer == "billing"


@pytest.mark.parametrize(
    ("model", "finish", "status"),
    [
        (MISTRAL, "error", "failed"),
        (OWN, "abort", "failed"),
        (OWN, "repetition", "failed"),
        (GEMINI, "OTHER", "failed"),
        (GEMINI, "MALFORMED_RESPONSE", "failed"),
        (CLAUDE, "model_context_window_exceeded", "failed"),
        (CLAUDE, "schema_enforcement_failed", "failed"),
        (OLLAMA, "length", "unanswered"),
        ("openai:gpt-5.5-pro", "length", "unanswered"),
        ("openai:gpt-5.5-pro", "content_filter", "unanswered"),
        (OWN, "eos", "answered"),
    ],
)
def test_only_a_reply_that_ended_well_is_an_answer(provider, model, finish, status):
    provider.respond = lambda request: Response("bill", finish)
    assert PROMPT.ask(QUESTION, model=model).status == status


@pytest.mark.parametrize(
    ("name", "format"),
    [("gpt-5.5-pro", "responses"), ("gpt-5.3-codex", "responses"), ("gpt-5.6-sol", "chat")],
)
def test_a_model_is_asked_through_the_api_that_it_has(provider, name, format):
    prompt = learn(PAIRS, TASK, method="few-shot", model=MODEL)
    assert prompt.ask(QUESTION, model=f"openai:{name}").answer == "billing"
    assert [(sent.format, bool(sent.schema)) for sent in provider.requests] == [(format, True)]


def test_a_model_that_turns_out_to_need_responses_gets_it_but_never_without_its_audio(provider):
    model = "openai:gpt-7-nova-pro"
    assert PROMPT.ask(QUESTION, model=model).answer == "billing"
    assert [request.format for request in provider.requests] == ["chat", "responses"]
    with pytest.raises(InductLearnError, match="drops audio"):
        PROMPT.ask(QUESTION, audio=Clip.open(ROOT / "examples/voice/new.mp3"), model=model)
    provider.refused.clear()


def vllm(context, wording):
    def respond(request):
        cap, size = request.body.get("max_tokens", 0), len(request.text) // 4
        if size > context:
            return Response(f"This model's maximum context length is {context} tokens.", status=400)
        if size + cap > context:
            return Response(wording.format(cap=cap, context=context), status=400)
        return "billing"

    return respond


TOO_LARGE = "'max_tokens' is too large: {cap}. This model's maximum context length is {context}"
GREATER = "max_tokens={cap} cannot be greater than max_model_len=max_total_tokens={context}."


@pytest.mark.parametrize("wording", [TOO_LARGE, GREATER])
def test_a_server_whose_context_is_under_the_cap_is_asked_without_one(provider, wording):
    provider.respond = vllm(4096, wording)
    assert [PROMPT.ask(text, model=OWN).answer for text in (QUESTION, "Hi")] == ["billing"] * 2
    assert [request.body.get("max_tokens") for request in provider.requests] == [8192, None, None]
    assert "do not fit" in PROMPT.ask(LONG, model=OWN).error


def test_one_long_input_does_not_cost_the_others_their_cap(provider):
    provider.respond = vllm(16_384, TOO_LARGE)
    assert [PROMPT.ask(text, model=OWN).answer for text in (LONG, QUESTION)] == ["billing"] * 2
    assert [request.body.get("max_tokens") for request in provider.requests] == [8192, None, 8192]


def test_ollama_gets_its_cap_under_the_name_that_it_reads(provider):
    for model in (OLLAMA, "openai:llama3.2"):
        PROMPT.ask(QUESTION, model=model, max_tokens=77)
    native, compatible = (request.body for request in provider.requests)
    assert native["options"]["num_predict"] == compatible["max_tokens"] == 77
    assert native["options"]["temperature"] == 0


@each_way_to_ask
def test_ollama_is_given_a_context_that_holds_the_input_or_is_not_asked(provider, ask):
    provider.respond = lambda request: "whole" if request.text.count("Please") == 1500 else "cut"
    assert ask(PROMPT, LONG, model=OLLAMA, max_tokens=50).answer == "whole"
    ask(PROMPT, QUESTION, model=OLLAMA, max_tokens=50)
    assert len({request.body["options"]["num_ctx"] for request in provider.requests}) == 1
    assert "do not fit" in ask(PROMPT, LONG * 4, model=OLLAMA).error
    assert len(provider.requests) == 2


def test_the_context_of_ones_own_ollama_model_is_kept_and_never_overrun(provider):
    from langchain_ollama import ChatOllama

    chat = ChatOllama(model="llama3.2", num_ctx=2048, seed=7)
    assert PROMPT.ask(QUESTION, model=chat).answer == "billing"
    assert "do not fit" in PROMPT.ask(LONG, model=chat).error
    assert [sent.body["options"] for sent in provider.requests] == [{"num_ctx": 2048, "seed": 7}]


@pytest.mark.parametrize(
    ("fingerprint", "question"),
    [("fp_ollama", "请读完这一段。" * 3000), ("", LONG)],
    ids=["named", "seen"],
)
def test_a_reply_to_input_that_a_compatible_server_cut_is_no_answer(
    provider, monkeypatch, fingerprint, question
):
    def serving(context):
        def respond(request):
            counts = {"prompt_tokens": strict.cut_to_context(request, context)}
            return Response("billing", extra={"system_fingerprint": fingerprint, "usage": counts})

        return respond

    provider.respond = serving(4096)
    assert PROMPT.ask(QUESTION, model=OWN).answer == "billing"
    prediction = PROMPT.ask(question, model=OWN)
    assert (prediction.status, "ollama:NAME" in prediction.error) == ("failed", True)
    provider.respond = serving(32_768)
    monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", "32768")
    assert PROMPT.ask(question, model=OWN).answer == "billing"


@pytest.mark.parametrize("model", [GEMINI, MISTRAL, CLAUDE, OLLAMA, OPENROUTER, GROQ, BEDROCK])
def test_any_timeout_suits_every_client(provider, others, model):
    provider.respond = lambda request: Response("billing", delay=0.15)
    assert PROMPT.ask(QUESTION, model=model, timeout=7.5).answer == "billing"
    assert len(provider.requests) == 1


@pytest.mark.parametrize("model", [OPENROUTER, GROQ, BEDROCK])
def test_other_clients_failures_are_sorted_like_the_rest(provider, others, model):
    def failing(status, message):
        return Response(status=status, body={"error": {"code": status, "message": message}})

    provider.respond = in_turn(failing(429, "Slow down"), Response(drop=True), "billing")
    assert PROMPT.ask(QUESTION, model=model).answer == "billing"
    provider.requests.clear()
    provider.respond = lambda request: failing(503, "Down")
    assert asyncio.run(PROMPT.aask(QUESTION, model=model)).status == "failed"
    assert len(provider.requests) == 6
    provider.respond = lambda request: failing(401, "User not found.")
    with pytest.raises(InductLearnError, match="refused the key"):
        PROMPT.ask(QUESTION, model=model)


def openrouter_error(code, message="No.", **metadata):
    return {"error": {"code": code, "message": message, "metadata": metadata}}


@pytest.mark.parametrize("model", [OPENROUTER, OWN])
@pytest.mark.parametrize(
    "response",
    [
        Response(status=402, body=openrouter_error(402), headers={"Retry-After": "0.001"}),
        Response(
            status=402, body=openrouter_error(402, limit_source="openrouter_in_flight_budget")
        ),
        Response(body=openrouter_error(502)),
        Response(body=openrouter_error(429)),
        Response("", "error", extra=openrouter_error(503)),
    ],
)
def test_a_gateway_s_passing_errors_are_retried_whatever_their_status(
    provider, others, model, response
):
    provider.respond = in_turn(response, "billing")
    assert PROMPT.ask(QUESTION, model=model).answer == "billing"


@pytest.mark.parametrize("model", [OPENROUTER, OWN])
@pytest.mark.parametrize("status", [200, 402])
def test_a_gateway_s_spent_account_stops_everything(provider, others, model, status):
    provider.respond = lambda request: Response(status=status, body=openrouter_error(402))
    with pytest.raises(InductLearnError, match="no quota left"):
        PROMPT.ask(QUESTION, model=model)
    assert len(provider.requests) == 1


@pytest.mark.parametrize("model", [GROQ, OPENROUTER, "azure_openai:gpt-6-luna", CLAUDE])
def test_a_missing_key_is_named_with_no_traceback(model):
    with pytest.raises(InductLearnError, match=r"API_KEY|AZURE_OPENAI"):
        PROMPT.ask(QUESTION, model=model)


def test_claude_s_refusal_to_show_its_reasoning_says_what_to_do(provider):
    details = {"stop_details": {"type": "refusal", "category": "reasoning_extraction"}}
    provider.respond = lambda request: Response("", "refusal", extra=details)
    prediction = PROMPT.ask(QUESTION, model=CLAUDE)
    assert prediction.status == "unanswered"
    assert "hidden reasoning" in prediction.error and "few-shot" in prediction.error


@pytest.mark.parametrize("model", [CLAUDE, OLLAMA])
def test_learning_and_typed_answers_work_and_audio_is_refused_unsent(provider, model):
    prompt = learn(PAIRS, TASK, method="few-shot", model=model)
    assert prompt.ask(QUESTION, model=model).answer == "billing"
    labels = provider.requests[-1].schema["properties"]["answer"]["enum"]
    assert sorted(labels) == ["billing", "shipping", "technical"]
    assert learn(PAIRS, TASK, method="induct-learn", model=model).learned.pass_rate == 1
    provider.requests.clear()
    with pytest.raises(InductLearnError, match="cannot hear"):
        PROMPT.ask(QUESTION, audio=Clip.open(ROOT / "examples/voice/new.mp3"), model=model)
    assert not provider.requests


def test_a_schema_with_more_unions_than_claude_takes_is_only_checked(provider):
    schema = {"type": "object", "properties": {f"f{n}": {"type": "string"} for n in range(17)}}
    pairs = [(f"form {n}", '{"f1": "x"}') for n in range(3)]
    prompt = learn(pairs, "forms", method="few-shot", schema=schema, model=CLAUDE)
    provider.respond = lambda request: '{"answer": {"f1": "y"}}'
    assert prompt.ask("form 9", model=CLAUDE).value["f1"] == "y"
    assert [request.schema for request in provider.requests] == [None]


@pytest.mark.parametrize(
    ("response", "requests"),
    [
        (Response("Could not process: My schema has the wrong temperature", status=400), 1),
        (Response("The schema and messages exceed the context window", status=400), 1),
        (Response("The grammar service is overloaded", status=503), 6),
        (Response("Rate limit reached for structured outputs", status=429), 6),
    ],
)
def test_an_error_with_another_cause_costs_no_request_its_schema(provider, response, requests):
    prompt = learn(PAIRS, TASK, method="few-shot", model=OWN)
    provider.respond = lambda request: response
    assert prompt.ask("My schema has the wrong temperature", model=OWN).status == "failed"
    assert [bool(request.schema) for request in provider.requests] == [True] * requests
