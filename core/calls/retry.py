"""How long to bear with a provider: when to try a call again, and when to stop them all."""

import logging
import random
import time

from induct_learn.core.calls.job import Job
from induct_learn.core.errors import Outage
from induct_learn.core.message import Reply

ATTEMPTS = 6
ATTEMPTS_IN_SILENCE = 3  # each takes a whole timeout
FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 300
FAILURES_IN_A_ROW = 8
SILENCES_IN_A_ROW = 2
ROUNDS_WHEN_REFUSED = 3
RATE_LIMIT_SECONDS = 15 * 60
SECONDS_BETWEEN_NOTICES = 60

logger = logging.getLogger(__name__)


class Patience:
    def __init__(self, has_worked: bool) -> None:
        self.has_worked = has_worked
        self.refused: list[tuple[Job, Reply]] = []  # out of attempts under a rate limit
        self._failures = self._silences = 0  # since the last reply
        self._unheard: set[Job] = set()  # timed out since the last reply, and being tried again
        self._last_problem: str | None = None
        self._last_reply = time.monotonic()
        self._next_notice = 0.0

    @property
    def takes_more(self) -> bool:
        """Whether to start on another row, or first see how those in trouble end."""
        silences = self._silences + len(self._unheard)
        in_trouble = max(self._failures, len(self.refused)) >= FAILURES_IN_A_ROW
        return not in_trouble and silences < SILENCES_IN_A_ROW

    def retries(self, job: Job, reply: Reply) -> bool:
        """Also sets when."""
        self._last_problem = reply.problem
        if reply.fault in (None, "adjusted"):
            return reply.fault is not None
        job.attempts += 1
        backoff = FIRST_WAIT_SECONDS * 2 ** (job.attempts - 1) * random.uniform(0.75, 1.25)
        now = time.monotonic()
        job.not_before = now + min(max(backoff, reply.retry_after), LONGEST_WAIT_SECONDS)
        silent_again = reply.fault == "silent" and job in self._unheard
        if job.attempts >= (ATTEMPTS_IN_SILENCE if silent_again else ATTEMPTS):
            return False
        if reply.fault == "silent":
            self._unheard.add(job)
        if now >= self._next_notice:  # or the program would seem to hang
            self._next_notice = now + SECONDS_BETWEEN_NOTICES
            logger.info("%s (trying again)", reply.problem)
        return True

    def note_failure(self, job: Job, reply: Reply) -> None:
        self._unheard.discard(job)
        if reply.fault == "busy":
            self.refused.append((job, reply))
        # A rerun sends the rows that failed one after another, which is no sign of an outage.
        # Nor is a rejected request, once the model has accepted any.
        elif reply.fault == "unreachable" or not job.failures:
            self._failures += bool(reply.fault or reply.usage.input_tokens or not self.has_worked)
        self._silences += reply.fault == "silent"

    def note_reply(self) -> list[tuple[Job, Reply | None]]:
        """The refused jobs, each with its last reply, or None if it gets another round."""
        self._failures = self._silences = 0
        self._unheard.clear()
        self.has_worked, self._last_reply = True, time.monotonic()
        for job, _ in self.refused:
            job.rounds += 1
        # Others are being served, so a row that is still refused is to blame itself.
        return [
            (job, reply if job.rounds > ROUNDS_WHEN_REFUSED else None)
            for job, reply in self._take_refused()
        ]

    def review(self, rows_left: bool) -> list[tuple[Job, Reply | None]]:
        """For when every call has ended and none can start. Gives the same as `note_reply`."""
        if rows_left and len(self.refused) < FAILURES_IN_A_ROW:
            raise Outage(
                "Stopped, as several calls in a row failed. Check that the provider is up and its "
                f"address is right. The last: {self._last_problem}"
            )
        if len(self.refused) < 2:  # a lone row may be too large for the rate limit
            return list(self._take_refused())
        if time.monotonic() - self._last_reply >= RATE_LIMIT_SECONDS:
            raise Outage(
                f"Stopped after {RATE_LIMIT_SECONDS // 60} minutes of rate limits. Try later, or "
                f"with `requests_per_minute=`. The last: {self._last_problem}"
            )
        logger.info("The provider is limiting the rate. Waiting to try again.")
        return [(job, None) for job, _ in self._take_refused()]

    def _take_refused(self) -> list[tuple[Job, Reply]]:
        refused, self.refused = self.refused, []
        return refused
