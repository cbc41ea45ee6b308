"""Threads for work that blocks."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from induct_learn.core.usage import Budget

T = TypeVar("T")


async def in_own_thread(work: Callable[[], T], budget: Budget) -> T:
    """For work that lasts minutes, of which the event loop's few shared threads would run out."""
    pool = ThreadPoolExecutor(1)
    result = asyncio.get_running_loop().run_in_executor(pool, copy_context().run, work)
    pool.shutdown(wait=False)
    try:
        return await asyncio.shield(result)
    except asyncio.CancelledError:
        budget.cancelled = True  # a thread cannot be cancelled, but its calls can
        await asyncio.gather(result, return_exceptions=True)
        budget.cancelled = False
        raise
