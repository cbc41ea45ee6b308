"""What is particular to each provider, and how a LangChain chat model is made for it."""

import asyncio
import json
import math
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple
from urllib.request import getproxies

import httpx2

from induct_learn.core.errors import ModelUnusable, describe_error, require

Options = dict[str, Any]

MOST_UNIONS_FOR_ANTHROPIC = 16
MOST_PAGES = 100  # in one request, where images count too. It is Anthropic's limit
# The others go to Chat Completions, since the Responses API drops audio without an error.
RESPONSES_MODELS = re.compile(r"(gpt-[\d.]+|o\d)-pro|(gpt-.*)?codex")
RESPONSES_PARAMETERS = re.compile(
    r"reasoning|include|truncation|context_management|(use_)?previous_response_id|text|tools"
)
# These reason only when asked to, which their profiles leave unsaid.
NO_REASONING_BY_DEFAULT = re.compile(r"gpt-5\.[1-4]\b")


def _limits(cap: int, seconds: float, retries: int = 0) -> Options:
    # Whole seconds suit every client, and the Caller keeps the exact time.
    return {"max_tokens": cap, "timeout": math.ceil(seconds), "max_retries": retries}


def pdf_block(data: str) -> Options:
    # OpenAI wants a name. The file's own may be private.
    return {
        "type": "file",
        "base64": data,
        "mime_type": "application/pdf",
        "filename": "document.pdf",
    }


def _response_format(schema: Options, chat: Any) -> Options:
    named = {"name": "reply", "strict": True, "schema": schema}
    if uses_responses_api(chat):
        return {"text": {"format": {"type": "json_schema", **named}}}
    return {"response_format": {"type": "json_schema", "json_schema": named}}


def _anthropic_format(schema: Options, chat: Any) -> Options:
    if len(re.findall(r'"(anyOf|type)": \[', json.dumps(schema))) > MOST_UNIONS_FOR_ANTHROPIC:
        return {}
    return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}


class Provider(NamedTuple):
    """Holds what differs between providers. One that is not in the table gets these defaults."""

    chat_class: str = ""  # LangChain's
    extra: str = ""  # ours, that installs its LangChain package
    keys: tuple[str, ...] = ()  # variables, of which one must be set
    priced_as: str = ""  # where genai-prices has another name for it
    # The client's arguments for one attempt, given the cap on tokens and the timeout.
    limits: Callable[[int, float], Options] = _limits
    every_call: Options = {}  # noqa: RUF012
    # A call's arguments that hold the reply to a portable schema, given that and the client.
    schema: Callable[[Options, Any], Options] = lambda schema, chat: {}
    gives_logprobs: Callable[[Any], bool] = lambda chat: False
    cache_mark: Options = {}  # noqa: RUF012  # goes on the last block of a shared prefix
    cache_options: Options = {}  # noqa: RUF012  # for marks to count, and nothing else
    cache_key: bool = False  # it takes a `prompt_cache_key`
    cache_from: int = 0  # the shortest prefix, in tokens, where no profile says
    audio_formats: tuple[str, ...] = ("wav", "mp3")
    max_tokens: int = 8192  # by default. Hidden reasoning counts against it
    concurrency: int = 8  # by default
    most_images: int = MOST_PAGES  # in one request
    no_credit: str = ""  # a pattern that means so here, but not at every provider


_OPENAI = Provider(
    "ChatOpenAI",
    keys=("OPENAI_API_KEY",),
    # In the body: as a plain argument, the client would raise on a reply that is cut off.
    schema=lambda schema, chat: {
        "extra_body": (chat.extra_body or {}) | _response_format(schema, chat)
    },
    # A model that reasons takes neither them nor a temperature.
    gives_logprobs=lambda chat: chat.temperature is not None and not chat.use_responses_api,
    cache_mark={"prompt_cache_breakpoint": {"mode": "explicit"}},
    cache_options={"prompt_cache_options": {"mode": "explicit"}},
    cache_key=True,
    # Gemini, which has an endpoint in this format, words its limit per minute the same.
    no_credit=r"(?s)^(?!.*(RESOURCE_EXHAUSTED|google)).*exceeded your current quota",
)
PROVIDERS = {
    "openai": _OPENAI,
    "azure_openai": _OPENAI._replace(chat_class="AzureChatOpenAI", keys=(), priced_as="azure"),
    "google_genai": Provider(
        "ChatGoogleGenerativeAI",
        keys=("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"),
        priced_as="google",
        # It refuses a deadline under 10 s, and its client counts the first attempt as a retry.
        limits=lambda cap, seconds: _limits(cap, max(seconds, 10), retries=1),
        schema=lambda schema, chat: {
            "response_mime_type": "application/json",
            "response_json_schema": schema,
        },
        audio_formats=("wav", "mp3", "flac"),
    ),
    "google_vertexai": Provider(priced_as="google"),
    "anthropic": Provider(
        "ChatAnthropic",
        extra="anthropic",
        keys=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        schema=_anthropic_format,
        cache_mark={"cache_control": {"type": "ephemeral"}},
        audio_formats=(),
    ),
    "mistralai": Provider(
        "ChatMistralAI",
        extra="mistral",
        keys=("MISTRAL_API_KEY",),
        priced_as="mistral",
        limits=partial(_limits, retries=1),
        schema=_response_format,
        cache_key=True,
        cache_from=64,
        most_images=8,
    ),
    "ollama": Provider(
        "ChatOllama",
        extra="ollama",
        limits=lambda cap, seconds: {"num_predict": cap, "client_kwargs": {"timeout": seconds}},
        every_call={"stream": False},  # in a stream, an error loses its status
        schema=lambda schema, chat: {"format": schema},
        gives_logprobs=lambda chat: True,
        audio_formats=(),
    ),
    "openrouter": Provider(
        limits=lambda cap, seconds: _limits(cap, seconds * 1000),
        every_call={"retries": None},  # or the SDK tries again by itself, for up to an hour
    ),
    "bedrock_converse": Provider(priced_as="aws"),
    "local": Provider(
        "LocalChatModel",
        gives_logprobs=lambda chat: True,
        audio_formats=(),
        max_tokens=1024,
        concurrency=32,
        most_images=0,
    ),
}


def traits(provider: str) -> Provider:
    return PROVIDERS.get(provider) or Provider()


def identify(model: Any) -> tuple[str, str]:
    """Give the provider and the model's name, without loading anything."""
    if isinstance(model, str):
        provider, _, name = model.partition(":")
        if not (provider and name):
            raise ModelUnusable(
                f"The model {model!r} should be written provider:name, such as "
                "openai:gpt-6-luna, google_genai:gemini-3.8-flash or local:REPO_OR_FOLDER."
            )
        return provider, name
    if not hasattr(model, "invoke"):
        raise ModelUnusable("A model is a provider:name string or a LangChain chat model.")
    kind = type(model).__name__
    name = getattr(model, "model_name", None) or getattr(model, "model", None) or kind
    provider = next((key for key in PROVIDERS if kind == PROVIDERS[key].chat_class), kind)
    return provider, str(name).removeprefix("models/")


def connect(model: Any, cap: int, timeout: float) -> Any:
    """Give the chat model for a `provider:name` string, or a copy of the user's own."""
    provider, name = identify(model)
    if not isinstance(model, str):
        return _pinned(model, name) if hasattr(model, "model_copy") else model  # or a function
    # Only these clients work on any event loop, and so can be kept for the next question.
    environment = frozenset(os.environ.items()) if provider == "openai" else object()
    return _make_chat(provider, name, cap, timeout, environment)


def _pinned(chat: Any, name: str) -> Any:
    """Copy a chat model, so that it never streams and always uses one API."""
    fields = {"disable_streaming": True}  # or a parent graph's message stream makes calls stream
    # Left to itself the client would choose an API for each call, and we must know which.
    if uses_responses_api(chat) is None:
        given = [key for key, value in (vars(chat) | chat.model_kwargs).items() if value]
        fields["use_responses_api"] = chat.output_version == "responses/v1" or any(
            [RESPONSES_MODELS.match(name), *map(RESPONSES_PARAMETERS.fullmatch, given)]
        )
    return chat.model_copy(update=fields)


def uses_responses_api(chat: object) -> bool | None:
    return getattr(chat, "use_responses_api", False)


def profile(chat: object) -> Options:
    """Give what LangChain knows of a model, which is nothing for most that are self-hosted."""
    return getattr(chat, "profile", None) or {}


def is_compatible_server(provider: str, chat: Any) -> bool:
    """Say whether it is another maker's model behind OpenAI's format, as on vLLM or Ollama."""
    return (
        provider == "openai"
        and not chat.profile
        and chat.root_async_client.base_url.host != "api.openai.com"
    )


@lru_cache(maxsize=8)
def _make_chat(provider: str, name: str, cap: int, timeout: float, environment: object) -> Any:
    """Make a chat model that tries each request once, at temperature 0 where it takes one.

    It is kept for as long as `environment` stays the same.
    """
    if provider == "local":
        require("local", "A local: model", "openvino_genai", "outlines_core", "huggingface_hub")
        from induct_learn.core.embedded.chat import LocalChatModel

        return LocalChatModel(model=name, max_tokens=cap, disable_streaming=True)

    from langchain.chat_models import init_chat_model

    known = traits(provider)
    options = known.limits(cap, timeout)
    if known.extra:
        require(known.extra, f"A model from {provider}", f"langchain_{provider}")
    if provider in ("openai", "azure_openai"):
        options["use_responses_api"] = bool(RESPONSES_MODELS.match(name))
        if not os.getenv("OPENAI_PROXY"):  # LangChain allows that only with its own HTTP clients
            options |= _http_clients(str(getproxies()))
    if known.keys and not any(map(os.getenv, known.keys)):
        if provider != "openai" or not any(map(os.getenv, ["OPENAI_BASE_URL", "OPENAI_API_BASE"])):
            raise ModelUnusable(f"There is no key for {provider}. Set {known.keys[0]}.")
        options["api_key"] = "unused"  # Ollama, vLLM and llama.cpp need none, but the client does
    try:
        chat = init_chat_model(name, model_provider=provider, **options)
    except Exception as error:  # each SDK has a class of its own for a missing key
        raise ModelUnusable(f"Cannot use {provider}:{name}: {describe_error(error)}") from None

    facts, fields = profile(chat), Options()
    # A model whose reasoning can be turned off takes a temperature only while it is.
    reasons = (
        "none" in facts.get("reasoning_effort_levels", ())
        and facts.get("reasoning_effort_default") != "none"
        and not NO_REASONING_BY_DEFAULT.match(name)
    )
    # Gemini takes none, whatever its profile says.
    if facts.get("temperature", True) and not reasons and provider != "google_genai":
        fields["temperature"] = 0
    if is_compatible_server(provider, chat):  # all read the older name, and Ollama no other
        fields |= {"max_tokens": None, "extra_body": {"max_tokens": cap}}
    elif (most := facts.get("max_output_tokens") or cap) < cap and hasattr(chat, "max_tokens"):
        fields["max_tokens"] = most
    return _pinned(chat.model_copy(update=fields), name)


@cache
def _http_clients(proxies: str) -> dict[str, Any]:
    """Give the HTTP clients that all OpenAI models share, so a connection outlasts a question.

    They lend each request a client with one connection. One large pool polls every idle connection
    on every request, and so falls behind at a hundred calls at once. A client reads the proxy
    settings when it is made, so other `proxies` get other clients.
    """
    import openai

    certificates = httpx2.create_ssl_context()  # they are slow to load
    idle: dict[Any, list[Any]] = {}  # by event loop, as a connection works on no other

    @contextmanager
    def borrowed(make: Any, loop: object) -> Iterator[Any]:
        for known in list(idle):
            if known and known.is_closed():
                idle.pop(known, None)
        spare = idle.setdefault(loop, [])
        try:
            client = spare.pop()
        except IndexError:
            client = make(verify=certificates)
        try:
            yield client
        finally:
            spare.append(client)

    class Lender(httpx2.Client):
        def send(self, request: Any, **options: Any) -> Any:
            with borrowed(openai.DefaultHttpxClient, None) as client:
                return client.send(request, **options)

    class AsyncLender(httpx2.AsyncClient):
        async def send(self, request: Any, **options: Any) -> Any:
            with borrowed(openai.DefaultAsyncHttpxClient, asyncio.get_running_loop()) as client:
                return await client.send(request, **options)

    return {
        "http_client": Lender(verify=certificates),
        "http_async_client": AsyncLender(verify=certificates),
        "http_socket_options": (),  # or LangChain warns of a transport that is not in use
    }
