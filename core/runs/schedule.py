"""What to send next, what to hand back, and when to give up. Nothing here waits."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from induct_learn.core.errors import ModelUnusable
from induct_learn.core.message import Message
from induct_learn.core.models.model import Model, Reply
from induct_learn.core.runs.journal import Journal
from induct_learn.core.runs.keys import keys_for
from induct_learn.core.usage import NO_USAGE, Budget

LOOK_AHEAD = 100_000  # rows that may pass a slow one; only their keys stay in memory
ROWS_IN_A_TURN = 64  # so that a stretch of kept replies does not leave the calls unattended
FAILURES_IN_A_ROW = 8
TURNS_WHEN_REFUSED = 3
PATIENCE_SECONDS = 15 * 60
GRACE_SECONDS = 5

logger = logging.getLogger(__name__)


@dataclass
class Job:
    key: bytes
    messages: list[Message]
    failed_before: bool
    turns: int = 1
    not_before: float = 0

    @property
    def delay(self) -> float:
        return max(0, self.not_before - time.monotonic())


class Schedule:
    def __init__(
        self,
        requests: Iterable[list[Message]],
        model: Model,
        budget: Budget,
        kept: Journal | dict[bytes, Reply],
        observe: Callable[[Reply], None] | None,
    ) -> None:
        self._requests, self._model, self._budget = iter(requests), model, budget
        self._kept, self._observe = kept, observe or (lambda reply: None)
        self._key = keys_for(model)
        self._order: deque[bytes] = deque()  # read and not yet handed back
        self._open: dict[bytes, int] = {}  # with no reply yet, and how many rows await it
        self._again: deque[Job] = deque()
        self._refused: list[tuple[Job, Reply]] = []  # rate-limited since the last reply
        self._flying = self._failures = 0
        self._last_problem: str | None = None
        self._last_reply = time.monotonic()
        self._all_read = self._has_worked = False
        self._deadline: float | None = None
        self.stop: Exception | None = None

    @property
    def active(self) -> bool:
        if self.stop:  # calls in flight are paid for, so their replies are awaited
            return bool(self._flying) and self.seconds_to_wait != 0
        return not self._all_read or bool(self._order)

    @property
    def seconds_to_wait(self) -> float | None:
        """How long to wait for a call to end, where None is as long as it takes."""
        if self._deadline:
            return max(0, self._deadline - time.monotonic())
        more_to_do = self._head_is_ready or (self._has_room and (self._again or self._can_read))
        return 0 if not self._flying or (more_to_do and not self.stop) else None

    def due(self) -> Iterator[Job]:
        if not (self._flying or self._again or self.stop) and not self._can_read:
            self._review_failures()
        for _ in range(ROWS_IN_A_TURN):
            if not self._has_room or not (self._again or self._can_read):
                return
            if job := self._again.popleft() if self._again else self._read():
                self._flying += 1
                yield job

    def record(self, job: Job, outcome: Reply | Exception) -> None:
        self._flying -= 1
        if isinstance(outcome, Exception):
            self.stop = self.stop or outcome
            if isinstance(outcome, ModelUnusable):  # the others may be deep in retries
                self._deadline = self._deadline or time.monotonic() + GRACE_SECONDS
        elif outcome.failed:
            self._record_failure(job, outcome)
        else:
            self._close(job, outcome)
            self._failures, self._has_worked, self._last_reply = 0, True, time.monotonic()
            for refused, reply in self._take_refused():
                refused.turns += 1
                if refused.turns > TURNS_WHEN_REFUSED:  # others are served, so it is this row
                    self._close(refused, reply)
                else:
                    self._again.append(refused)

    def ready(self) -> Iterator[Reply]:
        for _ in range(ROWS_IN_A_TURN):
            if not self._head_is_ready:
                return
            if reply := self._kept.get(self._order.popleft()):
                yield reply

    def finish(self, fill_in: bool) -> Iterator[Reply]:
        if self.stop is None:
            return
        while self._head_is_ready:
            yield from self.ready()
        if fill_in:
            unsent = Reply("", NO_USAGE, str(self.stop), failed=True)
            yield from (self._kept.get(key) or unsent for key in self._order)
            yield from (self._kept.get(self._key(one)) or unsent for one in self._requests)
        raise self.stop

    @property
    def _head_is_ready(self) -> bool:
        return bool(self._order) and self._order[0] not in self._open

    @property
    def _can_read(self) -> bool:
        held_up = len(self._order) >= LOOK_AHEAD or self._failures >= FAILURES_IN_A_ROW
        return not (self._all_read or held_up or len(self._refused) >= FAILURES_IN_A_ROW)

    @property
    def _has_room(self) -> bool:
        # Never more than the budget has left, so that the last calls go to the earliest rows.
        width = min(self._model.concurrency, max(1, self._budget.calls_left))
        return self._flying < width and not self.stop

    def _read(self) -> Job | None:
        try:
            messages = next(self._requests)
        except StopIteration:
            self._all_read = True
            return None
        except Exception as error:
            self.stop = error
            return None
        key = self._key(messages)
        self._order.append(key)
        if key in self._open:
            self._open[key] += 1
            return None
        if (kept := self._kept.get(key)) and not kept.failed:
            self._has_worked = True
            self._observe(kept)
            return None
        self._open[key] = 1
        return Job(key, messages, failed_before=kept is not None)

    def _close(self, job: Job, reply: Reply) -> None:
        self._kept[job.key] = reply
        for _ in range(self._open.pop(job.key)):
            self._observe(reply)

    def _record_failure(self, job: Job, reply: Reply) -> None:
        self._last_problem = reply.problem
        if reply.fault == "busy":
            job.not_before = time.monotonic() + reply.retry_after
            self._refused.append((job, reply))
            return
        self._close(job, reply)
        # A rerun sends the rows that failed one after another, which is no sign of an outage.
        # Nor is a rejected request, once the model has accepted any.
        suspect = not job.failed_before and (reply.fault == "broken" or not self._has_worked)
        self._failures += suspect or reply.fault == "unreachable"

    def _review_failures(self) -> None:
        """Every call has ended, and no new row can be sent."""
        if self._failures >= FAILURES_IN_A_ROW:
            self.stop = ModelUnusable(
                f"Stopped, as {self._failures} calls in a row failed. Check that the provider is "
                f"up and its address is right. The last: {self._last_problem}"
            )
        elif len(self._refused) < 2:  # a lone row may be too large for the rate limit
            for job, reply in self._take_refused():
                self._close(job, reply)
        elif time.monotonic() - self._last_reply < PATIENCE_SECONDS:
            logger.info("%s is limiting the rate. Waiting to try again.", self._model.name)
            self._again.extend(job for job, _ in self._take_refused())
        else:
            self.stop = ModelUnusable(
                f"Stopped after {PATIENCE_SECONDS // 60} minutes of rate limits. Try later, or "
                f"with --requests-per-minute. The last: {self._last_problem}"
            )

    def _take_refused(self) -> list[tuple[Job, Reply]]:
        refused, self._refused = self._refused, []
        return refused
