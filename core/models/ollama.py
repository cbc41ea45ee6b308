"""Guards against Ollama, which cuts input that does not fit its context and gives no error.

It may do the same with an image that its model cannot see.
"""

import math
import os
from typing import Any

from httpx2 import URL

from induct_learn.core.message import Request, estimate_tokens, media_in

DEFAULT_CONTEXT = 4096
FEWEST_KEPT = 1000  # tokens that a server keeps of any input that it cuts


class ContextWindow:
    """Sizes one model's context. It only grows, since each change reloads the model."""

    _size = DEFAULT_CONTEXT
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


def truncation(message: Any, request: Request) -> str | None:
    """Say why a reply from a server in OpenAI's format may be to only a part of the request."""
    read = (message.usage_metadata or {}).get("input_tokens", 0)
    words = sum(len(sent.text.split()) for sent in request.messages)
    if FEWEST_KEPT <= read < words:  # no word is less than a token
        return (
            f"the server read only {read:,} tokens of the input, and cut the rest. Give it a "
            "larger context; for Ollama, name the model as ollama:NAME, which does that"
        )
    declared = os.getenv("OLLAMA_CONTEXT_LENGTH", "")
    context = int(declared) if declared.isdecimal() else DEFAULT_CONTEXT
    is_ollama = message.response_metadata.get("system_fingerprint") == "fp_ollama"
    if is_ollama and estimate_tokens(request.messages, generous=True) > context:
        return (
            f"Ollama may have cut the input to its context of {context:,} tokens. Name the model "
            "as ollama:NAME, which is given a context that fits, or raise OLLAMA_CONTEXT_LENGTH "
            "both for Ollama and here"
        )
    return None
