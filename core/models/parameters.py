"""The parameters of each call: its schema, its cache marks, and what a model has rejected."""

import hashlib
import json
import logging
import math
import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

from httpx2 import URL

from induct_learn.core.message import Request, estimate_tokens, media_in
from induct_learn.core.models.providers import Options, profile, traits
from induct_learn.core.models.replies import FEWEST_KEPT, OLLAMA_CONTEXT, Failure
from induct_learn.core.schemas import portable

# The ways to ask differently, each worded for the warning that reports it.
NO_LOGPROBS = "without asking for log-probabilities"
RESPONSES = "through the Responses API"
NO_TEMPERATURE = "with no temperature"
NO_CACHE = "with nothing about caching"
NEWER_CAP = "with max_completion_tokens"
NO_CAP = "with no cap on tokens"
# The error that calls for each. The first that fits is taken.
FALLBACKS = {
    NO_LOGPROBS: r"log.?prob",
    RESPONSES: r"v1/responses",
    NO_TEMPERATURE: r"temperature",
    NO_CACHE: r"prompt_cache|cache_control",
    NEWER_CAP: r"use \W?max_completion_tokens",
    NO_CAP: r"max_(completion_|new_)?tokens|\d (in|for) the completion|\d output tokens",
}
OPENAI_FALLBACKS = {RESPONSES, NEWER_CAP, NO_CAP}  # other clients have neither, or need a cap
# The most that any reply could be. Nothing is lost without a cap that is above it.
CEILING = r"(?:context length is|max_model_len\W*(?:\w+=)?|at most) ?(\d+)"
ABOUT_SCHEMAS = (
    r"response.?format|schema|grammar|too many states|structured.output|output_config|json mode"
)
ABOUT_THIS_SCHEMA = r"invalid (json )?schema|too many|too (large|complex)|compile|parse grammar"

logger = logging.getLogger(__name__)


class Call(NamedTuple):
    chat: Any
    messages: list[Any]
    options: Options
    fallbacks: set[str]
    has_schema: bool


class Parameters:
    """Chooses the parameters of each call to one model, and leaves out those it has rejected.

    Its `identity` only tells it from others in the cache of `parameters_for`.
    """

    def __init__(self, provider: str, name: str, cap: int, identity: str) -> None:
        self._provider = provider
        self._traits = traits(provider)
        self._name = name
        self._cap = cap
        self._fallbacks: set[str] = set()
        self._uncapped_from = math.inf  # a request of this many tokens leaves less than the cap
        self._takes_schemas: bool | None = None
        self._rejected_schemas: list[object] = []
        self._window = ContextWindow()

    def call(self, chat: Any, request: Request, messages: list[Any]) -> Call:
        """Set up the call for a request, whose `messages` are in the provider's form."""
        fallbacks, fields = self._fallbacks_for(request), Options()
        if NO_TEMPERATURE in fallbacks:
            fields["temperature"] = None
        if RESPONSES in fallbacks:
            fields["use_responses_api"] = True
        if fallbacks & OPENAI_FALLBACKS:  # none of them has the cap under its older name
            fields |= {"max_tokens": None if NO_CAP in fallbacks else self._cap, "extra_body": None}
        if self._provider == "ollama":
            fields["num_ctx"] = self._window.size_for(request, chat)
        if fields:
            chat = chat.model_copy(update=fields)
        schema = self._schema_options(request.schema, chat)
        options = self._traits.every_call | schema
        if NO_CACHE not in fallbacks:
            options |= self._mark_for_caching(request, messages, chat)
        wants_logprobs = request.logprobs_from == self._name and NO_LOGPROBS not in fallbacks
        if wants_logprobs and self._traits.gives_logprobs(chat):
            options["logprobs"] = True
        return Call(chat, messages, options, fallbacks, bool(schema))

    def note_reply(self, text: str) -> None:
        """Find out from the first reply to a schema whether the server ignores schemas."""
        if self._takes_schemas is None:
            self._takes_schemas = "{" in text

    def fall_back(self, failure: Failure, request: Request, call: Call, is_ours: bool) -> bool:
        """Leave out the parameter that an error rejects, and say whether there was one.

        A chat model that is not ours keeps its fields as its owner set them.
        """
        possible = {NO_CACHE, NO_LOGPROBS}
        if is_ours and getattr(call.chat, "temperature", None) is not None:
            possible.add(NO_TEMPERATURE)
        if is_ours and hasattr(call.chat, "use_responses_api"):
            possible |= OPENAI_FALLBACKS
        if failure.is_bad_request or (failure.status == 403 and failure.says("logprob")):
            for fallback, pattern in FALLBACKS.items():
                if fallback in possible - call.fallbacks and failure.says(pattern):
                    self._adopt(fallback, request, failure.says(CEILING))
                    return True
        return call.has_schema and self._drop_schema(failure, request.schema)

    def _fallbacks_for(self, request: Request) -> set[str]:
        if (
            self._uncapped_from < math.inf
            and estimate_tokens(request.messages) >= self._uncapped_from
        ):
            return {*self._fallbacks, NO_CAP}
        return set(self._fallbacks)

    def _adopt(self, fallback: str, request: Request, ceiling: re.Match[str] | None) -> None:
        if fallback not in self._fallbacks_for(request):
            logger.warning("%s refused a request, which is now sent %s.", self._name, fallback)
        if fallback != NO_CAP or (ceiling and int(ceiling[1]) <= self._cap):
            self._fallbacks.add(fallback)
        else:
            self._uncapped_from = min(self._uncapped_from, estimate_tokens(request.messages))

    def _drop_schema(self, failure: Failure, schema: object) -> bool:
        about_this_one = failure.says(ABOUT_THIS_SCHEMA)
        is_rejection = (
            failure.is_bad_request
            or not (failure.status or failure.fault)  # the client itself raised it
            or (failure.status == 500 and about_this_one)  # as Ollama and llama.cpp send it
        )
        if not is_rejection or failure.is_too_long or not failure.says(ABOUT_SCHEMAS):
            return False
        if self._takes_schemas is not False and not self._rejected_schemas:
            logger.warning("%s refuses the schema, so its replies are only checked.", self._name)
        if self._takes_schemas or about_this_one:
            self._rejected_schemas.append(schema)
        else:
            self._takes_schemas = False
        return True

    def _schema_options(self, schema: Options | None, chat: object) -> Options:
        if not schema or self._takes_schemas is False or schema in self._rejected_schemas:
            return {}
        if self._provider == "local":
            return {"schema": schema}
        subset = _portable(json.dumps(schema))
        return self._traits.schema(subset, chat) if subset else {}

    def _mark_for_caching(self, request: Request, messages: list[Any], chat: Any) -> Options:
        """Mark the shared prefix where a provider caches only if asked, and give the options."""
        from langchain_core.messages import ChatMessage

        known, prefix = self._traits, request.messages[: request.shared]
        explicit = (profile(chat).get("cache") or {}).get("explicit") or {}
        shortest = known.cache_from or (known.cache_mark and explicit.get("min_tokens"))
        if (
            not shortest
            or estimate_tokens(request.messages, generous=True) < shortest
            or _owner_sets_caching(chat)
        ):
            return {}
        # Also with no mark: or OpenAI charges extra to store each whole request, which none reads.
        options = dict(known.cache_options)
        if estimate_tokens(prefix, generous=True) < shortest:
            return options
        if known.cache_key:
            parts = [getattr(part, "id", part) for message in prefix for part in message.parts]
            digest = hashlib.sha256(json.dumps(parts).encode())
            options["prompt_cache_key"] = digest.hexdigest()[:32]
        if known.cache_mark:
            last = messages[request.shared - 1]
            if isinstance(last["content"], str):
                last["content"] = [{"type": "text", "text": last["content"]}]
            last["content"][-1] |= known.cache_mark
            if known.cache_options and last["role"] == "assistant":
                # OpenAI's client strips a mark from an AIMessage.
                messages[request.shared - 1] = ChatMessage(**last)
        return options


class ContextWindow:
    """Sizes an Ollama model's context. It only grows, since each change reloads the model.

    Ollama gives no error when it cuts input that does not fit, or drops an image.
    """

    _size = OLLAMA_CONTEXT
    _trained: float = 0  # until Ollama is asked
    _is_blind = False

    def size_for(self, request: Request, chat: Any) -> float:
        """Give a `num_ctx` that holds the request and its reply, or raise if there is none."""
        needed = estimate_tokens(request.messages, generous=True)
        if needed > FEWEST_KEPT and not self._trained:
            self._ask_about(chat)
        if self._is_blind and media_in(request.messages):
            raise ValueError("Ollama says that the model does not support vision")
        largest = min(self._trained or math.inf, chat.num_ctx or math.inf)
        if needed > largest:
            raise ValueError(f"Ollama would cut what exceeds the context of {largest:,} tokens")
        while self._size < needed + max(chat.num_predict or 0, FEWEST_KEPT):
            self._size *= 2
        return chat.num_ctx or min(self._size, largest)

    def _ask_about(self, chat: Any) -> None:
        """Find the context that the model was trained with, to which Ollama lowers any other."""
        from ollama import Client

        url = URL(chat.base_url or "")
        login = {"auth": (url.username, url.password)} if url.userinfo else {}
        options = login | (chat.client_kwargs or {}) | (chat.sync_client_kwargs or {})
        shown = Client(chat.base_url, **options).show(chat.model)
        self._is_blind = "vision" not in (shown.capabilities or ["vision"])
        facts = shown.modelinfo or {}
        self._trained = facts.get(f"{facts.get('general.architecture')}.context_length") or math.inf


# One is kept for each model and endpoint, so that the next question need not find out again.
parameters_for = cache(Parameters)


def _owner_sets_caching(chat: Any) -> bool:
    named = [*getattr(chat, "model_kwargs", ()), *(getattr(chat, "extra_body", None) or ())]
    return getattr(chat, "prompt_cache_options", None) or "cache" in str(named)


@lru_cache
def _portable(schema: str) -> Options | None:
    return portable(json.loads(schema))
