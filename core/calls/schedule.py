"""What to send next, and what to hand back. Nothing here waits, so sync and async share it."""

import heapq
import itertools
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from induct_learn.core.calls.cache import Memory
from induct_learn.core.calls.job import Attempt, Job
from induct_learn.core.calls.retry import Patience
from induct_learn.core.errors import BudgetSpent, InductLearnError
from induct_learn.core.message import Reply, Request
from induct_learn.core.models.model import Model
from induct_learn.core.settings import Settings
from induct_learn.core.usage import NO_USAGE, Budget, Usage

LOOK_AHEAD = 100_000  # rows that may pass a slow one; only their keys stay in memory
ROWS_IN_A_TURN = 64  # so that a stretch of kept replies does not leave the calls unattended
TICK_SECONDS = 0.02
GRACE_SECONDS = 5  # for the calls in flight when the model turns out to be unusable


class Schedule:
    def __init__(
        self,
        requests: Iterable[Request],
        model: Model,
        settings: Settings,
        budget: Budget,
        memory: Memory,
        observe: Callable[[Reply], None],
    ) -> None:
        self._requests, self._model, self._settings = iter(requests), model, settings
        self._budget, self._memory, self._observe = budget, memory, observe
        self._patience = Patience(has_worked=budget.spent.output_tokens > 0)
        self._order: deque[bytes] = deque()  # read and not yet handed back
        self._open: dict[bytes, int] = {}  # with no reply yet, and how many rows await it
        # A job moves down these, and the last two hold a share of the budget.
        self._failed_before: list[tuple[int, int, Job]] = []
        self._queued: deque[Job] = deque()
        self._admitted: list[Job] = []
        self._flying: set[Attempt] = set()
        self._count = itertools.count()
        self._all_read = self._has_more = False
        self._give_up_at = float("inf")
        self.stop: Exception | None = None

    @property
    def active(self) -> bool:
        if self.stop:  # calls in flight are paid for, so their replies are awaited
            return bool(self._flying or self._admitted) and time.monotonic() < self._give_up_at
        return not self._all_read or bool(self._order)

    @property
    def seconds_to_wait(self) -> float:
        return 0 if self._has_more or self._head_is_ready or not self.active else TICK_SECONDS

    def due(self) -> Iterator[Attempt]:
        now, self._has_more = time.monotonic(), False
        self._watch_the_clock(now)
        try:
            self._admit()
        except Exception as error:
            self._halt(error)
        for job in [job for job in self._admitted if job.not_before <= now]:
            if (rate := self._settings.requests_per_minute) and not _pace(self._model.name, rate)():
                break
            self._admitted.remove(job)
            self._flying.add(attempt := Attempt(job))
            yield attempt

    def record(self, attempt: Attempt, outcome: Reply | Exception) -> None:
        if attempt not in self._flying:  # it was given up on
            return
        self._flying.remove(attempt)
        job = attempt.job
        if isinstance(outcome, Exception):
            self._budget.settle(job.reserved, NO_USAGE)
            self._halt(outcome)
            return
        if outcome.fault == "silent":  # it may be billed all the same
            self._budget.charge(self._model.cost_range(job.sent.messages, self._budget)[0])
        if outcome.failed and self._may_send and self._patience.retries(job, outcome):
            self._budget.charge(outcome.usage.cost)
            self._admitted.append(job)
        else:
            self._budget.settle(job.reserved, outcome.usage)
            if outcome.failed:
                self._patience.note_failure(job, outcome)
            else:
                self._resolve(self._patience.note_reply())
            if outcome.fault != "busy":
                self._close(job, outcome)

    def ready(self) -> Iterator[Reply]:
        for _ in range(ROWS_IN_A_TURN):
            if not self._head_is_ready:
                return
            if entry := self._memory.entries.get(self._order.popleft()):
                yield entry.reply

    def release(self) -> None:
        """Nothing more is sent, and the budget gets back what was held for it."""
        self._send_no_more()
        while self._flying:
            self._budget.settle(self._flying.pop().job.reserved, NO_USAGE)

    def finish(self, fill_in: bool) -> Iterator[Reply]:
        """After a stop: what is known up to the first gap, or else with the gaps as failures."""
        if self.stop is None:
            return
        unsent, memory = Reply("", NO_USAGE, str(self.stop), True, "busy"), self._memory
        for entry in itertools.chain(
            map(memory.entries.get, self._order),
            (memory.find(memory.key(request), request) for request in self._requests),
        ):
            if not (entry or fill_in):
                break
            yield entry.reply if entry else unsent
        raise self.stop

    @property
    def _head_is_ready(self) -> bool:
        return bool(self._order) and self._order[0] not in self._open

    @property
    def _may_send(self) -> bool:
        """A call that the budget has admitted is seen through, even once the rest is spent."""
        return self.stop is None or isinstance(self.stop, BudgetSpent)

    def _admit(self) -> None:
        for _ in range(ROWS_IN_A_TURN):
            busy = len(self._admitted) + len(self._flying)
            if self.stop or busy >= self._model.concurrency:
                return
            can_read = not self._all_read and len(self._order) < LOOK_AHEAD
            if self._queued:
                job = self._queued[0]
                if self._settings.on_request:
                    self._settings.on_request(job.sent.messages)
                likely, job.reserved = self._model.cost_range(job.sent.messages, self._budget)
                if not self._budget.admit(likely, job.reserved):
                    return
                self._admitted.append(self._queued.popleft())
            elif can_read and self._patience.takes_more:
                self._read()
            elif self._failed_before and self._patience.takes_more:
                self._queued.append(heapq.heappop(self._failed_before)[-1])
            elif busy:
                return
            else:
                self._resolve(self._patience.review(can_read or bool(self._failed_before)))
                if not self._queued:
                    return
        self._has_more = True

    def _read(self) -> None:
        request = next(self._requests, None)
        if request is None:
            self._all_read = True
            return
        self._order.append(key := self._memory.key(request))
        if key in self._open:
            self._open[key] += 1
            return
        entry = self._memory.find(key, request)
        if entry and self._memory.is_final(entry, request):
            self._patience.has_worked = True
            self._observe(entry.reply)
            return
        self._open[key], job = 1, Job(key, request, entry)
        if entry and entry.reply.failed:  # last, or a small limit would go on these every time
            heapq.heappush(self._failed_before, (job.failures, next(self._count), job))
        else:
            self._queued.append(job)

    def _close(self, job: Job, reply: Reply) -> None:
        self._memory.entries[job.key] = entry = job.entry(reply)
        self._budget.failed += reply.failed
        if reply.failed or self._memory.is_final(entry, job.request):
            for _ in range(self._open.pop(job.key)):
                self._observe(entry.reply)
        else:
            self._queued.appendleft(Job(job.key, job.request, entry))

    def _resolve(self, refused: list[tuple[Job, Reply | None]]) -> None:
        for job, last in refused:
            if last:
                self._close(job, last)
            else:
                job.attempts = 0
                self._queued.append(job)

    def _watch_the_clock(self, now: float) -> None:
        if self._budget.cancelled:
            self._halt(InductLearnError("The run was cancelled."))
            self.release()
        # A client's own timeout starts again with every byte, so it bounds nothing.
        if timeout := self._model.timeout:
            for attempt in [one for one in self._flying if now - (one.sent_at or now) > timeout]:
                problem = f"{self._model.name}: timed out after {timeout:g} s (`timeout=`)."
                self.record(attempt, Reply("", Usage(calls=1), problem, True, "silent"))

    def _halt(self, error: Exception) -> None:
        if self._may_send:
            self.stop = error
        if not self._may_send:
            self._give_up_at = min(self._give_up_at, time.monotonic() + GRACE_SECONDS)
            self._send_no_more()

    def _send_no_more(self) -> None:
        for attempt in self._flying:
            attempt.wanted = False
        while self._admitted:
            self._budget.settle(self._admitted.pop().reserved, NO_USAGE)


@cache
def _pace(model: str, per_minute: float) -> Callable[[], bool]:
    """One for each model, so that the limit holds over separate questions and graph nodes."""
    from langchain_core.rate_limiters import InMemoryRateLimiter

    rate = per_minute / 60
    limiter = InMemoryRateLimiter(
        requests_per_second=rate, max_bucket_size=1 + 2 * rate * TICK_SECONDS
    )
    limiter.available_tokens = 1  # or the first request would wait a whole interval
    return lambda: limiter.acquire(blocking=False)
