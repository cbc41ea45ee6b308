"""A stream of requests in, their replies out in the same order, each paid for once."""

import asyncio
import os
import queue
import time
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress

from induct_learn.core.message import Message
from induct_learn.core.models.model import Model, Reply
from induct_learn.core.runs.journal import Journal
from induct_learn.core.runs.schedule import Job, Schedule
from induct_learn.core.runs.workers import Workers
from induct_learn.core.usage import Budget

JournalChoice = Journal | str | os.PathLike[str] | None
_Ended = tuple[Job, Reply | Exception]


def replies(
    requests: Iterable[list[Message]],
    model: Model,
    budget: Budget,
    journal: JournalChoice = None,
    *,
    observe: Callable[[Reply], None] | None = None,
    fill_in: bool = False,
) -> Generator[Reply, None, None]:
    """Yield one reply for each request, in order, with `model.concurrency` calls at once.

    `requests` is read lazily, and runs ahead of the replies while an early one is slow.

    Each reply goes into the journal as it arrives, keyed by the request's content, the model, its
    endpoint and its settings. A request that is in the journal is not sent again unless it failed,
    and equal requests share one call. Any number of streams may share a journal's path. With no
    journal, replies are held in memory and no file is written. A kept reply has the usage of the
    call that paid for it; what this run has spent is `budget.spent`.

    A call that breaks gives a reply with `failed` set, and a spell of rate limits is waited out.
    A spent budget raises BudgetSpent; a bad key or a provider that is down raises ModelUnusable.
    Either comes after the calls in flight are kept and the replies before the first gap are
    yielded. With `fill_in` it comes after every request has had a reply, a failed one for a gap.

    `observe` is told each request's reply as soon as it is known, in any order, on this thread.
    """
    ended: queue.SimpleQueue[_Ended] = queue.SimpleQueue()

    def send(job: Job) -> None:
        try:
            if delay := job.delay:
                time.sleep(delay)
            ended.put((job, model.call(job.messages, budget)))
        except Exception as error:
            ended.put((job, error))

    with _opened(journal) as kept, closing(Workers(send, model.concurrency)) as workers:
        schedule = Schedule(requests, model, budget, kept, observe)
        try:
            while schedule.active:
                if model.concurrency == 1:  # on this thread, where Ctrl-C reaches it
                    for job in schedule.due():
                        send(job)
                with suppress(queue.Empty):
                    schedule.record(*ended.get(timeout=schedule.seconds_to_wait))
                if model.concurrency > 1:  # before the caller is given anything slow to do
                    for job in schedule.due():
                        workers.start(job)
                yield from schedule.ready()
        finally:
            while not ended.empty():
                schedule.record(*ended.get())
        yield from schedule.finish(fill_in)


async def areplies(
    requests: Iterable[list[Message]],
    model: Model,
    budget: Budget,
    journal: JournalChoice = None,
    *,
    observe: Callable[[Reply], None] | None = None,
    fill_in: bool = False,
) -> AsyncGenerator[Reply, None]:
    """`replies` for async code. To leave it early, wrap it in `contextlib.aclosing`."""
    ended: asyncio.Queue[_Ended] = asyncio.Queue()
    tasks: set[asyncio.Task[None]] = set()

    async def send(job: Job) -> None:
        try:
            await asyncio.sleep(job.delay)
            ended.put_nowait((job, await model.acall(job.messages, budget)))
        except Exception as error:
            ended.put_nowait((job, error))

    with _opened(journal) as kept:
        schedule = Schedule(requests, model, budget, kept, observe)
        try:
            while schedule.active:
                for job in schedule.due():
                    tasks.add(task := asyncio.create_task(send(job)))
                    task.add_done_callback(tasks.discard)
                with suppress(TimeoutError):
                    async with asyncio.timeout(schedule.seconds_to_wait):
                        schedule.record(*await ended.get())
                for reply in schedule.ready():
                    yield reply
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            while not ended.empty():
                schedule.record(*ended.get_nowait())
        for reply in schedule.finish(fill_in):
            yield reply


@contextmanager
def _opened(journal: JournalChoice) -> Iterator[Journal | dict[bytes, Reply]]:
    if journal is None:
        yield {}
    elif isinstance(journal, Journal):
        yield journal
    else:
        with closing(Journal(journal)) as opened:
            yield opened
