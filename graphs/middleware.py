"""A learned prompt as guidance for an agent's own model call."""

import asyncio
from typing import TYPE_CHECKING, Any

from langchain_core.messages import SystemMessage

from induct_learn.answering.prompt import Prompt
from induct_learn.core.example import Example
from induct_learn.graphs.adapters import messages_in, name_for, text_of
from induct_learn.prompts import rendering

if TYPE_CHECKING:
    from langchain.agents.middleware import AgentMiddleware


def as_middleware(prompt: Prompt, *, embeddings: Any = None) -> "AgentMiddleware[Any, Any, Any]":
    """Make middleware that adds the instruction, rules and nearest examples to the system message.

    It calls no model, and leaves the agent's state as it is.
    """
    # Both are slow to import.
    from langchain.agents.middleware import AgentMiddleware, ModelRequest

    from induct_learn.answering.bank import Bank

    bank = prompt.shows_nearest and Bank(prompt, embeddings)

    def guided(request: ModelRequest[Any]) -> ModelRequest[Any]:
        question = bank and text_of(prompt, messages_in(request.messages))
        nearest = bank.search([Example(question)])[0].shown if bank and question else ()
        guidance = rendering.guidance(prompt, nearest)
        own = request.system_message or SystemMessage("")
        content = (
            f"{own.content}\n\n{guidance}".lstrip()
            if isinstance(own.content, str)
            else [*own.content, {"type": "text", "text": guidance}]  # a block may mark a cache
        )
        return request.override(system_message=own.model_copy(update={"content": content}))

    class Guidance(AgentMiddleware[Any, Any, Any]):
        name = name_for(prompt)  # an agent refuses two of one name

        def wrap_model_call(self, request: ModelRequest[Any], handler: Any) -> Any:
            return handler(guided(request))

        async def awrap_model_call(self, request: ModelRequest[Any], handler: Any) -> Any:
            return await handler(await asyncio.to_thread(guided, request))

    return Guidance()
