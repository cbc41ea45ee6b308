"""Asking a provider to cache the prefix that requests share, where it does so only if asked."""

import hashlib
import json
from typing import Any

from induct_learn.core.message import Request
from induct_learn.core.models.providers import Options, Provider
from induct_learn.core.models.sizes import generous_tokens


def with_caching(
    request: Request, turns: list[Any], known: Provider, chat: Any
) -> tuple[list[Any], Options]:
    """The turns to send, and the call's arguments."""
    explicit = ((getattr(chat, "profile", None) or {}).get("cache") or {}).get("explicit") or {}
    least = known.cache_from or (known.cache_mark and explicit.get("min_tokens"))
    if not least or _is_set_by_owner(chat) or generous_tokens(request.messages) < least:
        return turns, {}
    # Also with no mark: or OpenAI charges extra to store each whole request, which nobody reads.
    options = dict(known.cache_options)
    prefix = request.messages[: request.shared]
    if generous_tokens(prefix) < least:
        return turns, options
    if known.cache_key:
        parts = [part if isinstance(part, str) else part.id for one in prefix for part in one.parts]
        options["prompt_cache_key"] = hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
    if known.cache_mark:
        turns = list(turns)
        turns[request.shared - 1] = _marked(turns[request.shared - 1], known)
    return turns, options


def _is_set_by_owner(chat: Any) -> bool:
    named = [*getattr(chat, "model_kwargs", ()), *(getattr(chat, "extra_body", None) or ())]
    return bool(getattr(chat, "prompt_cache_options", None)) or any("cache" in one for one in named)


def _marked(turn: Options, known: Provider) -> object:
    from langchain_core.messages import ChatMessage

    content = turn["content"]
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    marked = {"role": turn["role"], "content": [*blocks[:-1], blocks[-1] | known.cache_mark]}
    # OpenAI's client strips a mark from an AIMessage.
    return ChatMessage(**marked) if known.cache_options and turn["role"] == "assistant" else marked
