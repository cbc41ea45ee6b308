"""Batch jobs: the record of which rows are in which, and submitting and collecting each."""

import json
import logging
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypeVar

from induct_learn.core.calls.journal import Journal
from induct_learn.core.errors import InductLearnError, without_secrets
from induct_learn.runs.batches.services import Json, Result, Service, ServiceError

JOBS = b"batch jobs"
ROW = b"batch row "


@dataclass(eq=False)
class BatchJob:
    max_tokens: int
    # The provider keeps this with the job, by which one whose id never reached us is found.
    marker: str = field(default_factory=lambda: f"induct-learn-{uuid.uuid4().hex}")
    rows: int = 0
    input_tokens: int = 0  # estimated
    file: str = ""
    noted_at: float = 0
    id: str | None = None
    ending: str | None = None  # once its results are in the ledger: why a row might have none


class Sent(NamedTuple):
    job: BatchJob
    checksum: int  # of the line that was submitted
    result: tuple[int, Json] | None

    def was(self, line: bytes) -> bool:
        return zlib.crc32(line) == self.checksum


class Ledger:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._run = journal, uuid.uuid4().hex
        self._draft: BatchJob | None = None  # being filled, and not yet noted
        self.jobs = {job["marker"]: BatchJob(**job) for job in journal.recall(JOBS) or ()}

    @property
    def out(self) -> list[BatchJob]:
        return [job for job in self.jobs.values() if job.ending is None]

    def keep(self, job: BatchJob) -> None:
        self.jobs[job.marker], self._draft = job, None
        self._save()

    def drop(self, job: BatchJob) -> None:
        del self.jobs[job.marker]
        self._save()

    def sent(self, key: bytes) -> Sent | None:
        """The job of a row that is out, or is back and has not been read yet."""
        mark = self._mark(key)
        job = self.jobs.get(mark.get("job", ""))
        return Sent(job, mark["checksum"], mark.get("result")) if job else None

    def is_taken(self, key: bytes) -> bool:
        """True of a row that is in a job, or that has failed in this run."""
        mark = self._mark(key)
        in_draft = self._draft is not None and mark.get("job") == self._draft.marker
        return in_draft or mark.get("job") in self.jobs or mark.get("failed_in") == self._run

    def add(self, key: bytes, line: bytes, draft: BatchJob) -> None:
        self._draft = draft
        self._journal.note(ROW + key, {"job": draft.marker, "checksum": zlib.crc32(line)})

    def receive(self, result: Result, job: BatchJob) -> None:
        mark = self._mark(key := bytes.fromhex(result.key))
        if mark.get("job") == job.marker:
            self._journal.note(ROW + key, mark | {"result": result[1:]})

    def release(self, key: bytes, failed: bool) -> None:
        self._journal.note(ROW + key, {"failed_in": self._run} if failed else {})

    def _mark(self, key: bytes) -> Json:
        return self._journal.recall(ROW + key) or {}

    def _save(self) -> None:
        self._journal.note(JOBS, [vars(job) for job in self.jobs.values()])
        self._journal.sync()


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
