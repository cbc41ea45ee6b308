"""Ollama cuts input that does not fit its context, and answers as if it had not.

It may do the same with an image that its model cannot see.
"""

import os
from typing import TYPE_CHECKING, Any

from induct_learn.core.message import Request, media_in
from induct_learn.core.models.providers import Options
from induct_learn.core.models.sizes import generous_tokens

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage

DEFAULT_CONTEXT = 4096
FEWEST_KEPT = 1000  # tokens that a server keeps of any input that it cuts


class Window:
    """The context that one model is given. It only grows, as each change reloads the model."""

    def __init__(self) -> None:
        self._given = DEFAULT_CONTEXT
        self._largest: float | None = None
        self._is_blind = False

    def must_ask(self, request: Request) -> bool:
        return self._largest is None and generous_tokens(request.messages) > FEWEST_KEPT

    def ask(self, chat: Any) -> None:
        """Ollama lowers a context to the one that the model was trained with, also silently."""
        shown = chat._client.show(chat.model)
        self._is_blind = bool(shown.capabilities) and "vision" not in shown.capabilities
        facts = shown.modelinfo or {}
        trained = facts.get(f"{facts.get('general.architecture')}.context_length")
        self._largest = trained or float("inf")

    def options(self, request: Request, chat: Any) -> Options:
        if self._is_blind and any(one.pages for one in media_in(request.messages)):
            raise ValueError("Ollama says that the model does not support vision")
        needed = generous_tokens(request.messages)
        largest = min(self._largest or float("inf"), chat.num_ctx or float("inf"))
        if needed > largest:
            raise ValueError(f"Ollama would cut what exceeds the context of {largest:,} tokens")
        while self._given < needed + max(chat.num_predict or 0, FEWEST_KEPT):
            self._given *= 2
        size = chat.num_ctx or min(self._given, largest)
        return {"options": chat._chat_params([])["options"] | {"num_ctx": size}}


def doubt(message: "AIMessage", request: Request) -> str | None:
    """Why a reply from a server in OpenAI's format may be to only a part of the request."""
    read = (message.usage_metadata or {"input_tokens": 0})["input_tokens"]
    # No word is less than a token.
    is_cut = read >= FEWEST_KEPT and read < sum(len(one.text.split()) for one in request.messages)
    if is_cut:
        return (
            f"the server read only {read:,} tokens of the input, and cut the rest. Give it a "
            "larger context; for Ollama, name the model as ollama:NAME, which does that"
        )
    if message.response_metadata.get("system_fingerprint") != "fp_ollama":
        return None
    declared = os.environ.get("OLLAMA_CONTEXT_LENGTH", "")
    context = int(declared) if declared.isdecimal() else DEFAULT_CONTEXT
    if generous_tokens(request.messages) <= context:
        return None
    return (
        f"Ollama may have cut the input to its context of {context:,} tokens. Name the model as "
        "ollama:NAME, which is given a context that fits, or raise OLLAMA_CONTEXT_LENGTH both for "
        "Ollama and here"
    )
