"""The Caller: every live model call of the product is made here."""

import asyncio
import logging
import queue
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from contextvars import copy_context
from threading import Thread
from typing import Any, Literal

from induct_learn.core.calls.cache import Memory
from induct_learn.core.calls.job import Attempt
from induct_learn.core.calls.journal import Journal
from induct_learn.core.calls.schedule import Schedule
from induct_learn.core.errors import BudgetSpent, InductLearnError, Outage
from induct_learn.core.message import Reply, Request
from induct_learn.core.models.model import Model
from induct_learn.core.settings import Settings
from induct_learn.core.tracing import redacted
from induct_learn.core.usage import NO_USAGE

# When a batch that is stopped gives failed replies for its gaps, in place of the error.
# `any`: if it has any reply. `optional`: if the budget or an outage stopped it.
Needs = Literal["all", "any", "optional"]
Ended = tuple[Attempt, Reply | Exception]

logger = logging.getLogger(__name__)


class Caller:
    """Requests to one model in, and their replies out in the same order, each paid for once.

    Several calls run at once, within the budget. A passing fault is tried again, and a reply that
    its request objects to is asked for once more. Each reply goes into the journal as it arrives,
    and equal requests share one call. A call that breaks gives a reply with `failed` set. A spent
    budget raises BudgetSpent, and a bad key or an outage raises ModelUnusable.
    """

    def __init__(self, choice: Any, settings: Settings) -> None:
        self.model, self.budget = Model(choice, settings), settings.open_budget()
        self.used = NO_USAGE  # by the replies of its batches, whichever run paid for them
        self._settings = settings
        self._counted: set[bytes] = set()

    def batch(
        self, requests: Sequence[Request], step: str = "", needs: Needs = "all"
    ) -> list[Reply]:
        """`step` names the batch in its reports of progress."""
        with self._collecting(requests, needs) as replies:
            observe = self._progress(step, len(requests))
            replies += self.stream(requests, observe, fill_in=True)
        return replies

    async def abatch(
        self, requests: Sequence[Request], step: str = "", needs: Needs = "all"
    ) -> list[Reply]:
        ended: asyncio.Queue[Ended] = asyncio.Queue()
        tasks: set[asyncio.Task[None]] = set()

        async def send(attempt: Attempt) -> None:
            try:
                turns = await self.model.aprepare(request := attempt.job.sent)
                attempt.begin()
                ended.put_nowait((attempt, await self.model.asend(request, turns)))
            except Exception as error:
                ended.put_nowait((attempt, error))

        if self.budget.max_cost is not None:  # reading the prices blocks
            await asyncio.to_thread(self.model.cost_range, [], self.budget)
        observe = self._progress(step, len(requests))
        with self._collecting(requests, needs) as replies, self._memory() as memory, redacted():
            schedule = Schedule(requests, self.model, self._settings, self.budget, memory, observe)
            try:
                while schedule.active:
                    for attempt in schedule.due():
                        tasks.add(task := asyncio.create_task(send(attempt)))
                        task.add_done_callback(tasks.discard)
                    replies += schedule.ready()
                    with suppress(TimeoutError):
                        async with asyncio.timeout(schedule.seconds_to_wait):
                            schedule.record(*await ended.get())
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
                while not ended.empty():
                    schedule.record(*ended.get_nowait())
                schedule.release()
            replies += schedule.finish(fill_in=True)
        return replies

    def stream(
        self, requests: Iterable[Request], observe: Callable[[Reply], None], fill_in: bool = False
    ) -> Generator[Reply, None, None]:
        """`batch` for more requests than memory holds: they are read as they are needed.

        `observe` is told each reply as soon as it is known, in any order. A stop is raised after
        the replies up to the first gap, or with `fill_in` after one for every request.
        """
        ended: queue.SimpleQueue[Ended] = queue.SimpleQueue()

        def send(attempt: Attempt) -> None:
            try:
                turns = self.model.prepare(request := attempt.job.sent)
                attempt.begin()
                ended.put((attempt, self.model.send(request, turns)))
            except Exception as error:
                ended.put((attempt, error))

        with redacted():
            context = copy_context()  # it carries the tracing into each thread
        with self._memory() as memory:
            schedule = Schedule(requests, self.model, self._settings, self.budget, memory, observe)
            try:
                while schedule.active:
                    for attempt in schedule.due():
                        # A ThreadPoolExecutor's threads would hold up the exit.
                        Thread(target=context.copy().run, args=(send, attempt), daemon=True).start()
                    yield from schedule.ready()
                    with suppress(queue.Empty):
                        schedule.record(*ended.get(timeout=schedule.seconds_to_wait))
            finally:
                while not ended.empty():
                    schedule.record(*ended.get())
                schedule.release()
            yield from schedule.finish(fill_in)

    def unpaid(self, requests: Iterable[Request]) -> Iterator[Request]:
        """Those that would need a call, each given only once. Nothing is sent."""
        with self._memory() as memory:
            for request in requests:
                key = memory.key(request)
                if key not in self._counted and not memory.is_final(
                    memory.find(key, request), request
                ):
                    self._counted.add(key)
                    yield request

    @contextmanager
    def _memory(self) -> Iterator[Memory]:
        given = self._settings.journal
        is_open = isinstance(given, Journal | None)
        with nullcontext(given) if is_open else closing(Journal(given)) as journal:
            yield Memory(self.model, journal)

    @contextmanager
    def _collecting(self, requests: Sequence[Request], needs: Needs) -> Iterator[list[Reply]]:
        replies: list[Reply] = []
        try:
            yield replies
        except InductLearnError as stop:
            if len(replies) < len(requests) or self.budget.cancelled:
                raise
            if needs == "any" and not all(reply.failed for reply in replies):
                logger.warning("%s The questions that are left have the status 'failed'.", stop)
            elif (
                needs != "optional"
                or self.budget.strict
                or not isinstance(stop, BudgetSpent | Outage)
            ):
                raise
        self.used = sum((reply.usage for reply in replies), self.used)

    def _progress(self, step: str, total: int) -> Callable[[Reply], None]:
        report, done = self._settings.on_progress, 0

        def observe(reply: Reply) -> None:
            nonlocal done
            done += 1
            if report:
                report({"step": step, "done": done, "total": total})

        if report and total:
            report({"step": step, "done": 0, "total": None})
        return observe
