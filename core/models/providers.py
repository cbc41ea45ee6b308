"""From a `provider:name` string to a LangChain chat model that tries each request once."""

import os
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from induct_learn.core.errors import ModelUnusable
from induct_learn.core.extras import require
from induct_learn.core.secrets import without_secrets

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

PROVIDER_OF_CLASS = {
    "ChatOpenAI": "openai",
    "ChatGoogleGenerativeAI": "google_genai",
    "ChatMistralAI": "mistralai",
    "ChatAnthropic": "anthropic",
    "ChatOllama": "ollama",
    "AzureChatOpenAI": "azure_openai",
    "LocalChatModel": "local",
}
KEY_VARIABLES = {
    "openai": ("OPENAI_API_KEY",),
    "google_genai": ("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"),
    "mistralai": ("MISTRAL_API_KEY",),
}


def identify(model: Any) -> tuple[str, str]:
    """The provider and the model's name, without loading anything."""
    if isinstance(model, str):
        provider, _, name = model.partition(":")
        if not provider or not name:
            raise ModelUnusable(
                f"The model {model!r} should be written provider:name, such as "
                "openai:gpt-6-luna, google_genai:gemini-3.8-flash or local:REPO_OR_FOLDER."
            )
        return provider, name
    if not hasattr(model, "invoke"):
        raise ModelUnusable("A model is a provider:name string or a LangChain chat model.")
    kind = type(model).__name__
    name = getattr(model, "model_name", None) or getattr(model, "model", None) or kind
    return PROVIDER_OF_CLASS.get(kind, kind), str(name).removeprefix("models/")


def public_name(provider: str, name: str) -> str:
    """The name for files and reports, which hold no absolute path."""
    return f"{provider}:{PurePath(name).name if PurePath(name).is_absolute() else name}"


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

    options: dict[str, Any] = _options(provider) | {"max_tokens": max_tokens, "timeout": timeout}
    try:
        chat: BaseChatModel = init_chat_model(
            name, model_provider=provider, disable_streaming=True, **options
        )
    except (ImportError, ValueError) as error:
        raise ModelUnusable(f"Cannot use {model}: {without_secrets(str(error))}") from None
    # Gemini's sampling is fixed, and OpenAI's client sends a temperature that its model forbids.
    adjustable = provider != "google_genai" and (chat.profile or {}).get("temperature", True)
    return chat.model_copy(update={"temperature": 0}) if adjustable else chat


def _options(provider: str) -> dict[str, Any]:
    if provider == "mistralai":
        require("mistral", "A mistralai: model", "langchain_mistralai")
    # The clients disagree on whether max_retries counts the first attempt.
    options: dict[str, Any] = {"max_retries": int(provider in ("google_genai", "mistralai"))}
    if provider == "openai":
        from induct_learn.core.models.connections import client_options

        options |= client_options()
        options["use_responses_api"] = False  # that API drops audio without an error
    variables = KEY_VARIABLES.get(provider)
    if variables and not any(map(os.environ.get, variables)):
        own_server = os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE")
        if not (provider == "openai" and own_server):
            raise ModelUnusable(f"There is no key for {provider}. Set {variables[0]}.")
        options["api_key"] = "unused"  # Ollama, vLLM and llama.cpp need none, but the client does
    return options
