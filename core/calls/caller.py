"""The Caller, which makes every live model call of the product, and the loop that it runs."""

import asyncio
import bisect
import itertools
import logging
import math
import os
import queue
import time
from collections import Counter, deque
from collections.abc import Callable, Coroutine, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager, nullcontext, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache, partial, wraps
from operator import length_hint
from threading import Thread
from typing import Any, Literal, ParamSpec, TypeVar

from induct_learn.core.calls.journal import Journal, ReplyCache
from induct_learn.core.calls.retry import Job, RetryPolicy
from induct_learn.core.errors import BudgetSpent, InductLearnError, ModelUnusable, Outage
from induct_learn.core.message import Reply, Request, media_in
from induct_learn.core.models.model import Model
from induct_learn.core.settings import Settings
from induct_learn.core.tracing import redacted
from induct_learn.core.usage import NO_USAGE, Usage

LOOK_AHEAD = 100_000  # rows that may pass a slow one; only their keys stay in memory
LONG_BATCH = 32  # requests, which are worth connections of their own
TICK_SECONDS = 0.02
TURN_SECONDS = 0.002  # the longest that other work keeps a batch's own loop waiting
CLOSING_TURNS = 20
GRACE_SECONDS = 5  # for the calls in flight when the model turns out to be unusable

# When a batch that is stopped gives failed replies for its gaps, in place of the error.
# `any`: if it has any reply. `optional`: if the budget or an outage stopped it.
Needs = Literal["all", "any", "optional"]
Observer = Callable[[Reply], None]
Attempt = Future[Reply] | asyncio.Task[Reply]
P = ParamSpec("P")
T = TypeVar("T")

logger = logging.getLogger(__name__)


@dataclass
class Waiter:
    """The coroutine that awaits the work of this thread. `async_twin` makes one."""

    loop: asyncio.AbstractEventLoop | None = None  # for the model calls to run on
    cancelled: bool = False


NOBODY = Waiter()
_waiter = ContextVar("waiter", default=NOBODY)


class Caller:
    """Sends requests to one model and gives their replies in the same order, each paid for once.

    Several calls run at once, within the budget. A passing fault is tried again, and a reply that
    fails its request's validator is asked for once more. Each reply goes into the journal as it
    arrives, and equal requests share one call. A call that breaks gives a reply with `failed` set.
    A spent budget raises BudgetSpent, and a bad key or an outage raises ModelUnusable.
    """

    def __init__(self, choice: Any, settings: Settings) -> None:
        self.model = choice if isinstance(choice, Model) else Model(choice, settings)
        self.settings, self.budget = settings, settings.open_budget()
        self.used = NO_USAGE  # by the replies of its batches, whichever run paid for them
        self._counted: set[bytes] = set()

    def stream(
        self, requests: Iterable[Request], observe: Observer, fill_in: bool = False
    ) -> Generator[Reply, None, None]:
        """Yield the replies, reading the requests only as they are needed.

        `observe` is told each reply as soon as it is known, in any order. A stop is raised after
        the replies up to the first gap, or with `fill_in` after one for every request. The calls
        run on a long batch's own event loop, or else on the waiter's, or else each in a thread.
        """
        with self.cache() as cache:
            yield from Scheduler(self, cache, requests, observe).run(fill_in)

    def batch(
        self, requests: Sequence[Request], step: str = "", needs: Needs = "all"
    ) -> list[Reply]:
        """Give all the replies at once. `step` names the batch in its reports of progress."""
        replies: list[Reply] = []
        report, done = self.settings.on_progress or (lambda event: None), itertools.count(1)

        def observe(reply: Reply) -> None:
            report({"step": step, "done": next(done), "total": len(requests)})

        if requests:
            report({"step": step, "done": 0, "total": None})
        try:
            replies += self.stream(requests, observe, True)
        except InductLearnError as stop:
            if len(replies) < len(requests) or _waiter.get().cancelled:
                raise
            can_skip = needs == "optional" and not self.budget.strict
            if needs == "any" and not all(reply.failed for reply in replies):
                logger.warning("%s The questions that are left have the status 'failed'.", stop)
            elif not (can_skip and isinstance(stop, BudgetSpent | Outage)):
                raise
        self.used = sum((reply.usage for reply in replies), self.used)
        return replies

    def unpaid(self, requests: Iterable[Request]) -> Iterator[Request]:
        """Yield the requests that would need a call, each only once. Nothing is sent."""
        with self.cache() as cache:
            for request in requests:
                key = cache.key(request)
                if not (key in self._counted or cache.is_final(cache.find(key, request), request)):
                    self._counted.add(key)
                    yield request

    @contextmanager
    def cache(self) -> Iterator[ReplyCache]:
        """Open the replies that are paid for."""
        given = self.settings.journal
        is_open = isinstance(given, Journal | None)
        with nullcontext(given) if is_open else closing(Journal(given)) as journal:
            yield ReplyCache(self.model, journal)


class Scheduler:
    """Takes each request of one stream from the input to its reply.

    A request with no reply in the cache becomes a job. The job is queued, then admitted by the
    budget, and then in flight. A failed attempt sends it back among the admitted, to wait its turn.
    """

    _all_read = False
    _may_send = True
    _stop: Exception | None = None
    _give_up_at = math.inf  # on the calls in flight, after a stop
    _next_turn = 0.0  # of its own loop

    def __init__(
        self, caller: Caller, cache: ReplyCache, requests: Iterable[Request], observe: Observer
    ) -> None:
        self._model = caller.model
        self._budget = caller.budget
        self._settings = caller.settings
        self._cache = cache
        self._observe = observe
        self._requests = iter(requests)
        self._waiter = _waiter.get()
        self._policy = RetryPolicy(
            caller.settings.max_retries, caller.budget.spent.output_tokens > 0
        )
        self._order: deque[bytes] = deque()  # the keys of rows that are read and not handed back
        self._awaited = Counter[bytes]()  # those with no reply yet, and by how many rows
        self._failed_before: list[Job] = []
        self._queued: deque[Job] = deque()
        self._admitted: list[Job] = []
        self._in_flight: dict[Attempt, Job] = {}
        is_long = length_hint(requests, LONG_BATCH) >= LONG_BATCH
        # A thread that is running a loop already cannot run another.
        has_own_loop = is_long and self._model.suits_any_loop and not asyncio._get_running_loop()
        self._own_loop = CallLoop() if has_own_loop else None
        self._is_lone = length_hint(requests) == 1 and self._waiter is NOBODY
        self._ended = queue.SimpleQueue[Attempt]()
        with redacted():
            self._context = copy_context()  # it carries the tracing into each call
        # A call on the waiter's loop that asks a question of its own must not wait for that loop.
        self._context.run(_waiter.set, NOBODY)

    def run(self, fill_in: bool) -> Iterator[Reply]:
        """Yield the replies in order, and then raise whatever stopped the stream early."""
        try:
            while self._is_active:
                is_busy = self._advance()
                if self._order and self._order[0] not in self._awaited:
                    is_busy = True
                    if entry := self._cache.entries.get(self._order.popleft()):
                        yield entry.reply
                self._wait(0 if is_busy else TICK_SECONDS)
        finally:
            self._may_send = False
            for call in list(self._in_flight):
                if call.done():  # it is paid for, so it goes into the journal
                    with suppress(KeyboardInterrupt):  # that landed in it, and is on its way up
                        self._collect(call)
                call.cancel()
            for job in (*self._admitted, *self._in_flight.values()):
                self._budget.settle(job.reserved)
            if self._own_loop:
                self._own_loop.finish()
        if self._stop:
            unread = (self._cache.find(self._cache.key(left), left) for left in self._requests)
            for entry in itertools.chain(map(self._cache.entries.get, self._order), unread):
                if not (entry or fill_in):
                    break
                yield entry.reply if entry else Reply("", NO_USAGE, str(self._stop), True, "busy")
            raise self._stop

    @property
    def _is_active(self) -> bool:
        if self._stop:  # calls in flight are paid for, so their replies are awaited
            has_calls = self._in_flight or (self._may_send and self._admitted)
            return bool(has_calls) and time.monotonic() < self._give_up_at
        return not self._all_read or bool(self._order)

    def _wait(self, seconds: float) -> None:
        """Wait this long at most for an attempt to end, and collect it."""
        if self._own_loop and self._in_flight:
            if self._ended.empty() and (seconds or time.monotonic() > self._next_turn):
                self._own_loop.wait(seconds)
                self._next_turn = time.monotonic() + TURN_SECONDS
            seconds = 0
        with suppress(queue.Empty):
            self._collect(self._ended.get(timeout=seconds))

    def _advance(self) -> bool:
        """Time out, admit and send what is due. Say whether there may be more to do at once."""
        now, progressed = time.monotonic(), False
        if self._waiter.cancelled:
            self._halt(ModelUnusable("The run was cancelled."), grace=0)
        # A client's own timeout starts again with every byte, so it bounds nothing.
        for call in [call for call, job in self._in_flight.items() if job.deadline < now]:
            if not call.done():
                call.cancel()
                problem = (
                    f"{self._model.name}: timed out after {self._model.timeout:g} s (`timeout=`)."
                )
                self._record(
                    self._in_flight.pop(call), Reply("", Usage(1), problem, True, "silent")
                )
        try:
            progressed = not self._stop and self._admit()
        except Exception as error:
            self._halt(error)
        rate = self._settings.requests_per_minute
        for job in [job for job in self._admitted if self._may_send and job.not_before <= now]:
            if rate and not _rate_limiter(self._model.name, rate).acquire(blocking=False):
                break
            self._context.copy().run(self._send, job)
        return progressed

    def _admit(self) -> bool:
        """Bring the next job a step nearer to being sent. Say whether any moved."""
        slots_taken = len(self._admitted) + len(self._in_flight)
        if slots_taken >= self._model.concurrency:
            return False
        if self._queued:
            job = self._queued[0]
            if self._settings.on_request:
                self._settings.on_request(job.sent.messages)
            likely, job.reserved = self._model.cost_range(job.sent.messages, self._budget)
            if has_room := self._budget.admit(likely, job.reserved):
                self._admitted.append(self._queued.popleft())
            return has_room
        can_read = not self._all_read and len(self._order) < LOOK_AHEAD
        if can_read and self._policy.takes_more:
            self._read()
        elif self._failed_before and self._policy.takes_more:
            self._queued.append(self._failed_before.pop(0))
        elif slots_taken:
            return False
        else:
            self._policy.note_standstill(can_read or bool(self._failed_before))
            self._requeue_rate_limited()
        return True

    def _read(self) -> None:
        """Read one request, and make a job of it unless its reply is known or on its way."""
        if (request := next(self._requests, None)) is None:
            self._all_read = True
            return
        self._order.append(key := self._cache.key(request))
        if key not in self._awaited:
            entry = self._cache.find(key, request)
            if entry and self._cache.is_final(entry, request):
                self._policy.has_worked = True
                self._observe(entry.reply)
                return
            job = Job(key, request, entry)
            if entry and entry.reply.failed:  # last, or a small limit would go on these every time
                bisect.insort(self._failed_before, job, key=lambda job: job.failures)
            else:
                self._queued.append(job)
        self._awaited[key] += 1

    def _send(self, job: Job) -> None:
        """Start one attempt. Its clock starts once the client is loaded and the media converted."""

        def start_clock() -> None:
            if not self._may_send:
                raise InductLearnError("The batch has stopped.")
            job.deadline = time.monotonic() + self._model.timeout

        self._admitted.remove(job)
        job.deadline = math.inf
        job.request.on_send()
        call: Attempt
        if (own := self._own_loop) and not media_in(job.sent.messages):  # it is slow to convert
            call = own.start(self._model.asend(job.sent, start_clock))
        elif loop := self._waiter.loop:
            call = asyncio.run_coroutine_threadsafe(self._model.asend(job.sent, start_clock), loop)
        elif self._is_lone and self._model.timeout == math.inf:  # there is nothing else to watch
            call = _settle(Future(), partial(self._model.send, job.sent, start_clock))
        else:
            call = in_thread(partial(self._model.send, job.sent, start_clock))
        self._in_flight[call] = job
        call.add_done_callback(self._ended.put)

    def _collect(self, call: Attempt) -> None:
        """Take the outcome of an attempt that has ended, unless it has timed out already."""
        if job := self._in_flight.pop(call, None):
            try:
                reply = call.result()
            except Exception as error:
                self._budget.settle(job.reserved)
                self._halt(error)
            else:
                self._record(job, reply)

    def _record(self, job: Job, reply: Reply) -> None:
        """Charge an attempt to the budget, and either try again or close the job."""
        if reply.fault == "silent":  # it may be billed all the same
            self._budget.charge(self._model.cost_range(job.sent.messages, self._budget)[0])
        if reply.failed and self._may_send and self._policy.retries(job, reply):
            self._budget.charge(reply.usage.cost)
            self._admitted.append(job)
            return
        self._budget.settle(job.reserved, reply.usage)
        if reply.failed:
            self._policy.note_failure(job, reply)
        else:
            self._policy.note_success()
            self._requeue_rate_limited()
        if reply.fault != "busy":
            self._close(job, reply)

    def _close(self, job: Job, reply: Reply) -> None:
        """Store a job's reply, and ask once more if it fails validation."""
        self._cache.entries[job.key] = entry = job.entry(reply)
        self._budget.failed += reply.failed
        if reply.failed or self._cache.is_final(entry, job.request):
            job.request.on_reply(entry.reply)
            for _ in range(self._awaited.pop(job.key)):
                self._observe(entry.reply)
        else:
            self._queued.appendleft(Job(job.key, job.request, entry))

    def _requeue_rate_limited(self) -> None:
        for job, reply in self._policy.rate_limited.items():
            job.attempts = 0
            if job.rounds_left > 0:
                self._queued.append(job)
            else:
                self._close(job, reply)
        self._policy.rate_limited.clear()

    def _halt(self, error: Exception, grace: float = GRACE_SECONDS) -> None:
        """Admit no more jobs. If only the budget is spent, those it admitted are seen through."""
        if self._may_send:
            self._stop, self._may_send = error, isinstance(error, BudgetSpent)
        if not self._may_send:
            self._give_up_at = min(self._give_up_at, time.monotonic() + grace)


class CallLoop(asyncio.SelectorEventLoop):
    """An event loop for one long batch, which the batch's own thread runs between its rows.

    With a thread for each call, the interpreter goes from core to core, which takes half as much
    processor time again.
    """

    def start(self, call: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = self.create_task(call)
        task.add_done_callback(lambda _: self.stop())
        return task

    def wait(self, seconds: float) -> None:
        """Run the calls until one ends, or for this long."""
        timer = self.call_later(seconds, self.stop)
        self.run_forever()
        timer.cancel()

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> Any:  # type: ignore[override]
        """Do the work here and now, where LangChain would hand each reply to another thread."""
        (done := self.create_future()).set_result(func(*args))
        return done

    def finish(self) -> None:
        """Let the cancelled calls end. Ctrl-C may have broken one."""
        self.set_exception_handler(lambda loop, context: None)
        for _ in range(CLOSING_TURNS):
            with suppress(KeyboardInterrupt):
                self.wait(0)
        self.close()


def async_twin(
    work: Callable[P, T], calls_on_loop: bool = False
) -> Callable[P, Coroutine[Any, Any, T]]:
    """Make a coroutine function that does the work in a thread. Cancelling it stops the calls.

    The thread is its own, as the event loop's shared ones are too few for work that lasts minutes.
    With `calls_on_loop`, the model calls run on the event loop, and not each in a thread.
    """

    @wraps(work)
    async def twin(*args: P.args, **options: P.kwargs) -> T:
        waiter = Waiter(asyncio.get_running_loop() if calls_on_loop else None)

        def awaited_work() -> T:
            _waiter.set(waiter)
            return work(*args, **options)

        result = asyncio.wrap_future(in_thread(awaited_work))
        try:
            return await asyncio.shield(result)
        except asyncio.CancelledError:
            waiter.cancelled = True  # a thread itself cannot be cancelled
            await asyncio.gather(result, return_exceptions=True)
            raise

    return twin


def in_thread(work: Callable[[], T]) -> Future[T]:
    """Start work on an idle thread or a new one. A ThreadPoolExecutor's would hold up the exit."""
    future = Future[T]()
    future.set_running_or_notify_cancel()
    try:
        inbox = _idle_threads(os.getpid()).pop()
    except IndexError:
        inbox = queue.SimpleQueue()
        Thread(target=_serve, args=[inbox], name="induct-learn", daemon=True).start()
    inbox.put(partial(copy_context().run, _settle, future, work))
    return future


def _settle(future: Future[T], work: Callable[[], T]) -> Future[T]:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)
    return future


def _serve(inbox: queue.SimpleQueue[Any]) -> None:
    while True:
        inbox.get()()
        _idle_threads(os.getpid()).append(inbox)


@cache
def _idle_threads(process: int) -> list[queue.SimpleQueue[Any]]:
    """List the inboxes of this process's idle threads. A fork has none of its parent's."""
    return []


@cache
def _rate_limiter(model: str, per_minute: float) -> Any:
    """Give each model one limiter, so that the limit holds over separate questions and nodes."""
    from langchain_core.rate_limiters import InMemoryRateLimiter

    rate = per_minute / 60
    limiter = InMemoryRateLimiter(
        requests_per_second=rate, max_bucket_size=1 + 2 * rate * TICK_SECONDS
    )
    limiter.available_tokens = 1  # or the first request would wait a whole interval
    return limiter
