"""What is particular to each provider. One that is not in the table gets the defaults."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

from induct_learn.core.errors import ModelUnusable

Options = dict[str, Any]

MOST_UNIONS_FOR_ANTHROPIC = 16
MOST_PAGES = 100  # in one request, where images count too. It is Anthropic's limit
PDF = "application/pdf"


def _usual_limits(cap: int, seconds: float) -> Options:
    # Whole seconds suit every client, and the Caller keeps the exact time.
    return {"max_tokens": cap, "timeout": math.ceil(seconds), "max_retries": 0}


def pdf_block(data: str) -> Options:
    # OpenAI wants a name. The file's own may be private.
    return {"type": "file", "base64": data, "mime_type": PDF, "filename": "document.pdf"}


@dataclass(frozen=True)
class Provider:
    chat_class: str = ""  # LangChain's
    extra: str = ""  # ours, that installs its LangChain package
    keys: tuple[str, ...] = ()  # variables, of which one must be set
    priced_as: str | None = None  # where genai-prices has another name for it
    # The client's arguments for one attempt, given the cap on tokens and the timeout.
    limits: Callable[[int, float], Options] = _usual_limits
    takes_temperature: bool = True
    every_call: Options = field(default_factory=dict)
    # A call's arguments that hold the reply to a portable schema, given that and the client.
    schema: Callable[[Options, Any], Options] = lambda schema, chat: {}
    gives_logprobs: Callable[[Any], bool] = lambda chat: False
    cache_mark: Options = field(default_factory=dict)  # goes on the last block of a shared prefix
    cache_options: Options = field(default_factory=dict)  # for marks to count, and nothing else
    cache_key: bool = False  # it takes a `prompt_cache_key`
    cache_from: int | None = None  # the shortest prefix, in tokens, where no profile says
    audio_formats: tuple[str, ...] = ("wav", "mp3")
    audio_block: Callable[[str, str], Options] = lambda data, format: {
        "type": "audio",
        "base64": data,
        "mime_type": f"audio/{format}",
    }
    system_beside_audio: bool = True
    audio_billed_by_time: bool = False
    most_images: int = MOST_PAGES  # in one request
    document_block: Callable[[str], Options] = pdf_block
    no_credit: str | None = None  # a pattern that means so here, but not at every provider


def _response_format(schema: Options, chat: Any) -> Options:
    named = {"name": "reply", "strict": True, "schema": schema}
    return {"response_format": {"type": "json_schema", "json_schema": named}}


def _openai_schema(schema: Options, chat: Any) -> Options:
    """In the body: as a plain argument, the client would raise on a reply that is cut off."""
    held = _response_format(schema, chat)
    if uses_responses_api(chat):
        held = {
            "text": {"format": {"type": "json_schema"} | held["response_format"]["json_schema"]}
        }
    return {"extra_body": (chat.extra_body or {}) | held}


def _anthropic_schema(schema: Options, chat: Any) -> Options:
    if _unions(schema) > MOST_UNIONS_FOR_ANTHROPIC:
        return {}
    return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}


def _unions(schema: Options) -> int:
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    inner += [schema["items"]] if "items" in schema else []
    return ("anyOf" in schema or isinstance(schema["type"], list)) + sum(map(_unions, inner))


_OPENAI = Provider(
    chat_class="ChatOpenAI",
    keys=("OPENAI_API_KEY",),
    schema=_openai_schema,
    # A model that reasons takes neither them nor a temperature.
    gives_logprobs=lambda chat: chat.temperature is not None and not uses_responses_api(chat),
    cache_mark={"prompt_cache_breakpoint": {"mode": "explicit"}},
    cache_options={"prompt_cache_options": {"mode": "explicit"}},
    cache_key=True,
    # Gemini, which has an endpoint in this format, words its limit per minute the same.
    no_credit=r"(?s)^(?!.*(RESOURCE_EXHAUSTED|google)).*exceeded your current quota",
)
PROVIDERS = {
    "openai": _OPENAI,
    "azure_openai": replace(_OPENAI, chat_class="AzureChatOpenAI", keys=(), priced_as="azure"),
    "google_genai": Provider(
        chat_class="ChatGoogleGenerativeAI",
        keys=("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"),
        priced_as="google",
        # It refuses a deadline under 10 s, and its client counts the first attempt as a retry.
        limits=lambda cap, seconds: _usual_limits(cap, max(seconds, 10)) | {"max_retries": 1},
        takes_temperature=False,  # whatever the profile says
        schema=lambda schema, chat: {
            "response_mime_type": "application/json",
            "response_json_schema": schema,
        },
        audio_formats=("wav", "mp3", "flac"),
    ),
    "google_vertexai": Provider(priced_as="google"),
    "anthropic": Provider(
        chat_class="ChatAnthropic",
        extra="anthropic",
        keys=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        schema=_anthropic_schema,
        cache_mark={"cache_control": {"type": "ephemeral"}},
        audio_formats=(),
    ),
    "mistralai": Provider(
        chat_class="ChatMistralAI",
        extra="mistral",
        keys=("MISTRAL_API_KEY",),
        priced_as="mistral",
        limits=lambda cap, seconds: _usual_limits(cap, seconds) | {"max_retries": 1},
        schema=_response_format,
        cache_key=True,
        cache_from=64,
        audio_block=lambda data, format: {"type": "input_audio", "input_audio": data},
        system_beside_audio=False,
        audio_billed_by_time=True,
        most_images=8,
        # Its client would send OpenAI's shape, which Mistral does not have.
        document_block=lambda data: {
            "type": "document_url",
            "document_url": f"data:{PDF};base64,{data}",
        },
    ),
    "ollama": Provider(
        chat_class="ChatOllama",
        extra="ollama",
        limits=lambda cap, seconds: {"num_predict": cap, "client_kwargs": {"timeout": seconds}},
        every_call={"stream": False},  # in a stream, an error loses its status
        schema=lambda schema, chat: {"format": schema},
        gives_logprobs=lambda chat: hasattr(chat, "logprobs"),
        audio_formats=(),
    ),
    "openrouter": Provider(
        limits=lambda cap, seconds: _usual_limits(cap, seconds * 1000),
        every_call={"retries": None},  # or the SDK tries again by itself, for up to an hour
    ),
    "bedrock_converse": Provider(priced_as="aws"),
    "local": Provider(
        chat_class="LocalChatModel",
        gives_logprobs=lambda chat: True,
        audio_formats=(),
        most_images=0,
    ),
}
_OTHER = Provider()


def traits(provider: str) -> Provider:
    return PROVIDERS.get(provider, _OTHER)


def uses_responses_api(chat: Any) -> bool:
    decides = getattr(chat, "_use_responses_api", None)
    return bool(decides and decides(chat.model_kwargs))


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
    provider = next((key for key, known in PROVIDERS.items() if kind == known.chat_class), kind)
    return provider, str(name).removeprefix("models/")


def public_name(provider: str, name: str) -> str:
    """The name for files and reports, which hold no absolute path."""
    return f"{provider}:{PurePath(name).name if PurePath(name).is_absolute() else name}"
