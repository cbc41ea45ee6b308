"""`local:` models as a LangChain chat model."""

import asyncio
from concurrent.futures import Future
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult

from induct_learn.core.embedded.client import client_for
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

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        reply = self._submit(messages, stop, kwargs)
        try:
            return _result(reply.result())
        finally:
            reply.cancel()  # after Ctrl-C

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        reply = await asyncio.to_thread(self._submit, messages, stop, kwargs)
        return _result(await asyncio.wrap_future(reply))

    def _submit(
        self, messages: list[BaseMessage], stop: list[str] | None, options: dict[str, Any]
    ) -> Future[dict[str, Any]]:
        texts = convert_to_openai_messages(messages)
        if not all(isinstance(message["content"], str) for message in texts):
            raise ModelUnusable(f"local:{self.model} reads only text. Name a model that does more.")
        max_tokens = options.get("max_tokens", self.max_tokens)
        if not texts or max_tokens < 1:
            raise ValueError("A call needs a message, and `max_tokens=` of at least 1.")
        return client_for(self.model).submit(
            messages=texts,
            max_tokens=max_tokens,
            schema=options.get("schema"),
            stop=stop or [],
            logprobs=bool(options.get("logprobs")),
        )


def _result(reply: dict[str, Any]) -> ChatResult:
    message = AIMessage(
        reply["text"],
        response_metadata={
            "finish_reason": reply["finish_reason"],
            "logprobs": [{"logprob": one} for one in reply["logprobs"]] or None,
        },
        usage_metadata={
            "input_tokens": reply["input_tokens"],
            "output_tokens": reply["output_tokens"],
            "total_tokens": reply["input_tokens"] + reply["output_tokens"],
        },
    )
    return ChatResult(generations=[ChatGeneration(message=message)])
