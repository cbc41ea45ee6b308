"""One job's dealings with the provider: handing it in, asking after it, and fetching results."""

import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from induct_learn.core.batches.ledger import BatchJob, Ledger
from induct_learn.core.batches.services import Service, ServiceError
from induct_learn.core.errors import InductLearnError
from induct_learn.core.secrets import without_secrets

FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 60.0
ATTEMPTS = 10  # some five minutes of them
# A request that was cut off may still be on its way to becoming a job.
SECONDS_TO_APPEAR = 60.0
SECONDS_BETWEEN_LINES = 600
ENDED = ("completed", "succeeded", "partially_succeeded", "failed", "expired", "cancelled")

T = TypeVar("T")
logger = logging.getLogger(__name__)


class Desk:
    def __init__(self, service: Service, ledger: Ledger) -> None:
        self.service, self._ledger = service, ledger
        self.turned_away: list[tuple[BatchJob, str]] = []  # never run, each with the reason
        self._done: dict[BatchJob, int] = {}

    def hand_in(self, job: BatchJob, path: Path) -> bool:
        """False if the provider goes on refusing it for minutes, as when its queue is full."""
        job.file = self._patiently("take the rows", lambda: self.service.upload(path))

        def create() -> str:
            job.noted_at = time.time()
            self._ledger.keep(job)
            return self.service.create(job.file, job.marker)

        try:
            job.id = self._patiently("start a job", create, is_repeatable=False)
        except ServiceError as error:
            if error.fault not in (None, "busy"):  # it may have started: the list of jobs will tell
                logger.info("%s (looking for the job)", error)
                return True
            self._turn_away(job, str(error))
            if not error.fault:
                raise
            return False
        self._ledger.keep(job)
        logger.info("Submitted %s rows as the batch job %s.", f"{job.rows:,}", job.id)
        return True

    def check(self, job: BatchJob) -> None:
        """If the job has ended, its results go into the ledger."""
        try:
            if job.id is None:
                self._look_for(job)
            if job.id:
                self._collect(job, job.id)
        except ServiceError as error:
            raise InductLearnError(
                f"{error} Check the connection, and that the key is of the account that has the "
                "job. If the job is gone, add `abandon_batches=True` to pay for its rows again."
            ) from None

    def wait_for(self, jobs: list[BatchJob]) -> None:
        start, said, next_line = time.monotonic(), "", 0.0
        out, rows = set(jobs), sum(job.rows for job in jobs)
        for attempt in count():
            for job in out:
                self.check(job)
            if not (out := out.intersection(self._ledger.out)):
                return
            done = sum(job.rows if job.ending else self._done.get(job, 0) for job in jobs)
            line = f"{len(out)} of {len(jobs)} jobs out, {done:,}/{rows:,} rows"
            if line != said or time.monotonic() > next_line:
                said, next_line = line, time.monotonic() + SECONDS_BETWEEN_LINES
                waited = timedelta(seconds=round(time.monotonic() - start))
                logger.info("Waiting for the batch service: %s done, %s so far.", line, waited)
            _pause(attempt)

    def _look_for(self, job: BatchJob) -> None:
        is_overdue = abs(time.time() - job.noted_at) >= SECONDS_TO_APPEAR
        job.id = self._patiently("list its jobs", lambda: self.service.find(job.marker))
        if job.id:
            self._ledger.keep(job)
        elif is_overdue:
            self._turn_away(job, "The batch service did not start the job.")

    def _collect(self, job: BatchJob, name: str) -> None:
        status = self._patiently(f"report on {name}", lambda: self.service.status(name))
        self._done[job], reason = status.done, without_secrets(status.reason)
        if status.queue_was_full:
            self._turn_away(job, reason)
        elif status.state in ENDED:
            for file in status.files:
                self._fetch(job, file)
            because = f": {reason}" if reason else "."
            job.ending = f"the batch job {name} ended ({status.state}) with no reply to it{because}"
            self._ledger.keep(job)
            self._tidy(job)

    def _fetch(self, job: BatchJob, file: str) -> None:
        doing = f"give the results of {job.id}"
        with scratch_file() as path:
            self._patiently(doing, lambda: self.service.download(file, path))
            with self.service.trying(doing), path.open("rb") as lines:
                for line in filter(bytes.strip, lines):
                    self._ledger.receive(self.service.result(json.loads(line)), job)

    def _turn_away(self, job: BatchJob, reason: str) -> None:
        self._ledger.drop(job)
        self.turned_away.append((job, reason))
        self._tidy(job)

    def _tidy(self, job: BatchJob) -> None:
        """The uploaded rows are the user's data, and count against the account's storage."""
        with suppress(ServiceError), self.service.trying("delete a file"):
            self.service.delete(job.file)

    def _patiently(self, doing: str, call: Callable[[], T], is_repeatable: bool = True) -> T:
        """Retries a call. One that is not repeatable is retried only when it was turned away."""
        attempts = 0
        while True:
            try:
                with self.service.trying(doing):
                    return call()
            except ServiceError as error:
                attempts += 1
                may_retry = error.fault if is_repeatable else error.fault == "busy"
                if attempts == ATTEMPTS or not may_retry:
                    raise
                if attempts == 1:
                    logger.info("%s (trying again)", error)
                _pause(attempts - 1, error.asked_wait)


@contextmanager
def scratch_file() -> Iterator[Path]:
    try:
        with TemporaryDirectory() as folder:
            yield Path(folder, "rows.jsonl")
    except OSError as error:
        raise InductLearnError(
            f"Cannot write a batch to a temporary file: {error.strerror}. "
            "Free some space, or set TMPDIR to a folder that has some."
        ) from None


def _pause(attempt: int, at_least: float = 0) -> None:
    seconds = FIRST_WAIT_SECONDS * 2 ** min(attempt, ATTEMPTS)
    time.sleep(min(max(seconds, at_least), LONGEST_WAIT_SECONDS))
