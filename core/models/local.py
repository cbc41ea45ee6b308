"""`local:` models as a LangChain chat model."""

from collections.abc import Iterable
from typing import Any

from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult

from induct_learn.core.models.engine import engine_for

LOOP_CHARACTERS = 80
LOOP_REPEATS = 4


class LocalChatModel(BaseChatModel):
    model: str
    max_tokens: int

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
        request = convert_to_openai_messages(messages)
        with engine_for(self.model) as engine:
            prompt_tokens = engine.count_tokens(request)
            if prompt_tokens + self.max_tokens > engine.context_size:
                raise ContextOverflowError(
                    f"{prompt_tokens:,} in and {self.max_tokens:,} out, of {engine.context_size:,}"
                )
            chunks = engine.stream(request, prompt_tokens, self.max_tokens, stop)
            return ChatResult(generations=[ChatGeneration(message=_collect(chunks, prompt_tokens))])


def _collect(chunks: Iterable[Any], prompt_tokens: int) -> AIMessage:
    text, tokens, reason = "", 0, "length"
    for chunk in chunks:
        text += chunk.choices[0].delta.content or ""
        tokens += 1
        reason = chunk.choices[0].finish_reason or reason
        if chunk.usage:
            prompt_tokens, tokens = chunk.usage.prompt_tokens, chunk.usage.completion_tokens
        # Greedy decoding seldom leaves a loop, so the rest of the cap would be wasted.
        if len(text) > LOOP_CHARACTERS and text.count(text[-LOOP_CHARACTERS:]) >= LOOP_REPEATS:
            break
    return AIMessage(
        text,
        response_metadata={"finish_reason": reason},
        usage_metadata={
            "input_tokens": prompt_tokens,
            "output_tokens": tokens,
            "total_tokens": prompt_tokens + tokens,
        },
    )
