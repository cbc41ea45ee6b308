"""A function as a Runnable that adds no span of its own to a trace.

LangGraph already opens a span for each node. A `RunnableLambda` in that place would open a second
one under the same name.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langchain_core.runnables.config import set_config_context

In = TypeVar("In")
Out = TypeVar("Out")


@dataclass(eq=False)
class Inline(Runnable[In, Out]):
    run: Callable[[In], Out]
    arun: Callable[[In], Awaitable[Out]]
    name: str

    def invoke(self, input: In, config: RunnableConfig | None = None, **kwargs: Any) -> Out:
        # The function finds the runtime, and its model calls find their parent span, through this.
        with set_config_context(ensure_config(config)) as context:
            return context.run(self.run, input)

    async def ainvoke(self, input: In, config: RunnableConfig | None = None, **kwargs: Any) -> Out:
        async def work() -> Out:
            return await self.arun(input)

        with set_config_context(ensure_config(config)) as context:
            return await asyncio.create_task(work(), context=context)
