"""Threads for work that blocks."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from queue import Empty, SimpleQueue
from typing import TypeVar

from induct_learn.core.usage import Budget

T = TypeVar("T")


class Workers:
    """As many threads as there is work at once. A ThreadPoolExecutor's would hold up the exit."""

    def __init__(self) -> None:
        self._idle: SimpleQueue[SimpleQueue[Callable[[], object] | None]] = SimpleQueue()
        self._inboxes: list[SimpleQueue[Callable[[], object] | None]] = []

    def start(self, work: Callable[[], object]) -> None:
        try:
            inbox = self._idle.get_nowait()
        except Empty:
            self._inboxes.append(inbox := SimpleQueue())
            threading.Thread(target=self._serve, args=(inbox,), daemon=True).start()
        inbox.put(work)

    def close(self) -> None:
        """Each thread ends after the work that it is doing, and nobody waits for that."""
        for inbox in self._inboxes:
            inbox.put(None)

    def _serve(self, inbox: "SimpleQueue[Callable[[], object] | None]") -> None:
        while work := inbox.get():
            work()
            self._idle.put(inbox)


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
