"""Threads that make calls. ThreadPoolExecutor's would hold up the exit after Ctrl-C."""

import threading
from collections.abc import Callable
from contextvars import Context, copy_context
from queue import SimpleQueue

from induct_learn.core.runs.schedule import Job


class Workers:
    def __init__(self, work: Callable[[Job], None], most: int) -> None:
        self._work, self._most = work, most
        self._jobs: SimpleQueue[tuple[Context, Job] | None] = SimpleQueue()
        self._started = 0

    def start(self, job: Job) -> None:
        self._jobs.put((copy_context(), job))  # the context carries tracing
        if self._started < self._most:
            self._started += 1
            threading.Thread(target=self._serve, daemon=True).start()

    def close(self) -> None:
        """Each thread ends after the call that it is making, and nobody waits for that."""
        for _ in range(self._started):
            self._jobs.put(None)

    def _serve(self) -> None:
        while taken := self._jobs.get():
            context, job = taken
            context.run(self._work, job)
