"""When to try a failed call again, and when to stop them all."""

import logging
import math
import random
import time
from dataclasses import replace

from induct_learn.core.calls.journal import Entry, validation_error
from induct_learn.core.errors import Outage
from induct_learn.core.message import Reply, Request, assistant, user

ATTEMPTS = 6
ATTEMPTS_IN_SILENCE = 3  # each takes a whole timeout
FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 300
FAILURES_IN_A_ROW = 8
TIMEOUTS_IN_A_ROW = 2
RATE_LIMITED_ROUNDS = 3
RATE_LIMIT_SECONDS = 15 * 60
SECONDS_BETWEEN_NOTICES = 60

logger = logging.getLogger(__name__)


class Job:
    """Follows one request through its attempts. `before` is what an earlier call for it gave."""

    attempts = 0
    rounds_left = RATE_LIMITED_ROUNDS  # of attempts, while the provider limits the rate
    not_before = 0.0
    deadline = math.inf  # of the attempt in flight
    reserved = 0.0  # US dollars of the budget

    def __init__(self, key: bytes, request: Request, before: Entry | None) -> None:
        self.key, self.request, self.before = key, request, before
        self.failures = before.failures if before else 0
        self.sent = request
        self._invalid: Reply | None = None
        if before and (error := validation_error(before, request)):
            self._invalid = before.reply
            messages = [*request.messages, assistant(before.reply.text), user(error)]
            self.sent = replace(request, messages=messages)

    def entry(self, reply: Reply) -> Entry:
        """Make the journal's entry for a reply, which includes the cost of an invalid first one."""
        if first := self._invalid:
            text = first.text if reply.failed else reply.text
            reply = replace(reply, text=text, usage=first.usage + reply.usage)
        return Entry(reply, bool(first), self.failures + reply.failed)


class RetryPolicy:
    """Backs off after a passing fault, and tells an outage from a few bad rows."""

    _failures = 0  # since the last reply
    _last_problem: str | None = None
    _next_notice = 0.0

    def __init__(self, max_retries: int | None, has_worked: bool) -> None:
        self._max_retries = ATTEMPTS - 1 if max_retries is None else max_retries
        self._may_wait = max_retries is None  # for a rate limit, beyond those retries
        self.has_worked = has_worked
        self.rate_limited: dict[Job, Reply] = {}  # out of attempts, and waiting for another round
        self._timed_out: set[Job] = set()  # since the last reply
        self._last_reply = time.monotonic()

    @property
    def takes_more(self) -> bool:
        """Say whether to start on another row, or first see how those in trouble end."""
        in_trouble = max(self._failures, len(self.rate_limited)) >= FAILURES_IN_A_ROW
        return not in_trouble and len(self._timed_out) < TIMEOUTS_IN_A_ROW

    def retries(self, job: Job, reply: Reply) -> bool:
        """Say whether a failed attempt is followed by another, and set the job's time for it."""
        self._last_problem = reply.problem
        if reply.fault in (None, "adjusted"):
            return bool(reply.fault)
        backoff = FIRST_WAIT_SECONDS * 2**job.attempts * random.uniform(0.75, 1.25)
        now = time.monotonic()
        job.not_before = now + min(max(backoff, reply.retry_after), LONGEST_WAIT_SECONDS)
        job.attempts += 1
        silent_again = reply.fault == "silent" and job in self._timed_out
        if reply.fault == "silent":
            self._timed_out.add(job)
        if job.attempts > self._max_retries or (
            silent_again and job.attempts >= ATTEMPTS_IN_SILENCE
        ):
            return False
        if now >= self._next_notice:  # or the program would seem to hang
            self._next_notice = now + SECONDS_BETWEEN_NOTICES
            logger.info("%s (trying again)", reply.problem)
        return True

    def note_failure(self, job: Job, reply: Reply) -> None:
        """Count a job whose last attempt has failed."""
        if reply.fault != "silent":
            self._timed_out.discard(job)
        if reply.fault == "busy":
            self.rate_limited[job] = reply
            job.rounds_left *= self._may_wait
        # A rerun sends the rows that failed one after another, which is no sign of an outage.
        # Nor is a rejected request, once the model has accepted any.
        elif reply.fault == "unreachable" or not job.failures:
            self._failures += bool(reply.fault or reply.usage.input_tokens or not self.has_worked)

    def note_success(self) -> None:
        """Forget the failures so far, since the provider is up."""
        self._failures = 0
        self.has_worked = True
        self._last_reply = time.monotonic()
        self._timed_out.clear()
        for job in self.rate_limited:  # others are being served, so it may be to blame itself
            job.rounds_left -= 1

    def note_standstill(self, rows_left: bool) -> None:
        """Raise Outage if it is no use going on, now that no call is in flight or can start."""
        if rows_left and len(self.rate_limited) < FAILURES_IN_A_ROW:
            raise Outage(
                "Stopped, as several calls in a row failed. Check that the provider is up and its "
                f"address is right. The last: {self._last_problem}"
            )
        if len(self.rate_limited) < 2:
            for job in self.rate_limited:  # a lone row may be too large for the rate limit
                job.rounds_left = 0
        elif time.monotonic() - self._last_reply < RATE_LIMIT_SECONDS:
            logger.info("The provider is limiting the rate. Waiting to try again.")
        else:
            raise Outage(
                f"Stopped after {RATE_LIMIT_SECONDS // 60} minutes of rate limits. Try later, or "
                f"with `requests_per_minute=`. The last: {self._last_problem}"
            )
