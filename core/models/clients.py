"""From a `provider:name` string to a LangChain chat model that tries each request once."""

import os
import re
from functools import cache
from typing import TYPE_CHECKING, Any

from httpx2 import create_ssl_context

from induct_learn.core.errors import ModelUnusable, describe_error, require
from induct_learn.core.models.providers import Options, identify, traits

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

# The others go to Chat Completions, since the Responses API drops audio without an error.
_ONLY_IN_RESPONSES = re.compile(r"(gpt-[\d.]+|o\d)-pro|(gpt-.*)?codex")
# These reason only when asked to, which their profiles leave unsaid.
_NO_REASONING_BY_DEFAULT = re.compile(r"gpt-5\.[1-4]\b")

_certificates = cache(create_ssl_context)  # they are slow to load


def connect(model: Any, max_tokens: int, timeout: float) -> "BaseChatModel":
    # Without disable_streaming, a parent graph's message stream makes every call stream.
    if not isinstance(model, str):
        own: BaseChatModel = model.model_copy(update={"disable_streaming": True})
        return own
    provider, name = identify(model)
    if provider == "local":
        require("local", "A local: model", "openvino_genai", "outlines_core", "huggingface_hub")
        from induct_learn.core.embedded.chat import LocalChatModel

        return LocalChatModel(model=name, max_tokens=max_tokens)

    from langchain.chat_models import init_chat_model

    options = _options(provider, name) | traits(provider).limits(max_tokens, timeout)
    try:
        chat: BaseChatModel = init_chat_model(
            name, model_provider=provider, disable_streaming=True, **options
        )
    except Exception as error:  # each SDK has a class of its own for a missing key
        raise ModelUnusable(f"Cannot use {model}: {describe_error(error)}") from None
    return chat.model_copy(update=_suited(provider, name, chat, max_tokens))


def is_compatible_server(provider: str, chat: Any) -> bool:
    """Whether it is another maker's model behind OpenAI's format, as on vLLM or Ollama."""
    return (
        provider == "openai"
        and not chat.profile
        and chat.root_async_client.base_url.host != "api.openai.com"
    )


def _options(provider: str, name: str) -> Options:
    known = traits(provider)
    options: Options = {}
    if known.extra:
        require(known.extra, f"A model from {provider}", f"langchain_{provider}")
    if provider in ("openai", "azure_openai"):
        options["use_responses_api"] = bool(_ONLY_IN_RESPONSES.match(name))
        if not os.environ.get("OPENAI_PROXY"):  # LangChain allows that only with its own client
            import openai

            # LangChain's async client logs an error when it is collected on a later event loop.
            options |= {
                "http_async_client": openai.DefaultAsyncHttpxClient(verify=_certificates()),
                "http_client": openai.DefaultHttpxClient(verify=_certificates()),
                "http_socket_options": (),  # or LangChain warns of a transport that is not in use
            }
    if known.keys and not any(map(os.environ.get, known.keys)):
        own_server = os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE")
        if not (provider == "openai" and own_server):
            raise ModelUnusable(f"There is no key for {provider}. Set {known.keys[0]}.")
        options["api_key"] = "unused"  # Ollama, vLLM and llama.cpp need none, but the client does
    return options


def _suited(provider: str, name: str, chat: "BaseChatModel", cap: int) -> Options:
    """The fields that depend on the model, of which the client's profile tells."""
    profile: dict[str, Any] = dict(chat.profile or {})
    fields: Options = {}
    # A model whose reasoning can be turned off takes a temperature only while it is.
    reasons = (
        "none" in profile.get("reasoning_effort_levels", ())
        and profile.get("reasoning_effort_default") != "none"
        and not _NO_REASONING_BY_DEFAULT.match(name)
    )
    if traits(provider).takes_temperature and profile.get("temperature", True) and not reasons:
        fields["temperature"] = 0
    if is_compatible_server(provider, chat):  # all read the older name, and Ollama no other
        fields |= {"max_tokens": None, "extra_body": {"max_tokens": cap}}
    elif (most := profile.get("max_output_tokens")) and most < cap and hasattr(chat, "max_tokens"):
        fields["max_tokens"] = most
    return fields
