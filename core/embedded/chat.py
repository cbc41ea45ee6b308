"""`local:` models as a LangChain chat model."""

import asyncio
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult

from induct_learn.core.embedded.client import PendingReply, client_for
from induct_learn.core.errors import ModelUnusable


class LocalChatModel(BaseChatModel):
    """Decodes greedily, held to `schema=` if a call gives one. Calls made at once are batched."""

    model: str
    max_tokens: int

    def load(self) -> None:
        """Download, convert and open the model now, rather than in the first call."""
        client_for(self.model)

    @property
    def _llm_type(self) -> str:
        return "local"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return {"model": self.model, "max_tokens": self.max_tokens}

    def _generate(self, messages: list[BaseMessage], *_: Any, **options: Any) -> ChatResult:
        reply = self._submit(messages, options)
        try:
            return _result(reply.result())
        finally:
            reply.cancel()  # after Ctrl-C

    async def _agenerate(self, messages: list[BaseMessage], *_: Any, **options: Any) -> ChatResult:
        reply = await asyncio.to_thread(self._submit, messages, options)
        return _result(await asyncio.wrap_future(reply))

    def _submit(self, messages: list[BaseMessage], options: dict[str, Any]) -> PendingReply:
        texts = convert_to_openai_messages(messages)
        if not all(isinstance(message["content"], str) for message in texts):
            raise ModelUnusable(f"local:{self.model} reads only text. Name a model that does more.")
        max_tokens = options.get("max_tokens", self.max_tokens)
        if not texts or max_tokens < 1:
            raise ValueError("A call needs a message, and `max_tokens=` of at least 1.")
        known = {name: options.get(name) for name in ("schema", "stop", "logprobs")}
        return client_for(self.model).submit(messages=texts, max_tokens=max_tokens, **known)


def _result(message: dict[str, Any]) -> ChatResult:
    return ChatResult(generations=[ChatGeneration(message=AIMessage(**message))])
