"""Submitting batch jobs and collecting their results, with each step noted in the journal."""

import json
import logging
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from induct_learn.core.calls.journal import Journal
from induct_learn.core.errors import InductLearnError, describe_error, without_secrets
from induct_learn.core.models.model import Model
from induct_learn.core.models.providers import traits
from induct_learn.core.models.replies import Failure
from induct_learn.runs.batch_services import SERVICES, Json, Service
from induct_learn.runs.inputs import explaining_write_errors

JOBS_KEY = b"batch jobs"
ROW_KEY = b"batch row "
FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 60.0
ATTEMPTS = 10  # some five minutes of them
SECONDS_TO_APPEAR = 60.0  # a request that was cut off may still be on its way to becoming a job
POLLS_BETWEEN_LINES = 10  # of progress, while nothing changes
ENDED = ("completed", "succeeded", "partially_succeeded", "failed", "expired", "cancelled")

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class BatchJob:
    max_tokens: int
    marker: str  # the provider keeps it with the job, so one whose id never reached us is found
    rows: int = 0
    input_tokens: int = 0  # estimated
    file: str = ""
    noted_at: float = 0
    id: str | None = None
    ending: str | None = None  # once its results are in the journal: why a row might have none


class ServiceError(InductLearnError):
    fault: str | None = None  # set if trying again may help


class BatchJobs:
    """Holds the jobs of one journal. A job is out from its submission until its results are in."""

    def __init__(self, model: Model, journal: Journal) -> None:
        self._model, self._journal = model, journal
        self.all = {job["marker"]: BatchJob(**job) for job in journal.recall(JOBS_KEY) or ()}
        self.rejected: list[tuple[BatchJob, str]] = []  # never run, each with the reason

    @cached_property
    def service(self) -> Service:
        return SERVICES[self._model.provider](self._model)

    @property
    def out(self) -> list[BatchJob]:
        return [job for job in self.all.values() if not job.ending]

    def add_row(self, job: BatchJob, key: bytes, line: bytes) -> None:
        self._journal.note(ROW_KEY + key, {"job": job.marker, "checksum": zlib.crc32(line)})

    def row(self, key: bytes) -> Json:
        """Give a submitted row's `job`, the `checksum` of its line, and any `result`."""
        return self._journal.recall(ROW_KEY + key) or {}

    def job_of(self, key: bytes) -> BatchJob | None:
        """Give the job of a row that is out, or is back and has not been read yet."""
        return self.all.get(self.row(key).get("job", ""))

    def forget_row(self, key: bytes) -> None:
        self._journal.note(ROW_KEY + key, {})

    def forget(self, job: BatchJob) -> None:
        del self.all[job.marker]
        self._save()

    def submit(self, job: BatchJob, path: Path) -> bool:
        """Upload the rows and start the job. Give False if the queue stays full for minutes."""
        job.file = self._call("take the rows", self.service.upload, path)
        try:
            job.id = self._call("start a job", self._create, job, only_if_busy=True)
        except ServiceError as error:
            if error.fault not in (None, "busy"):  # it may have started: the list of jobs will tell
                logger.info(f"{error} (looking for the job)")
                return True
            self._reject(job, str(error))
            if not error.fault:
                raise
            return False
        self._save()
        logger.info(f"Submitted {job.rows:,} rows as the batch job {job.id}.")
        return True

    def wait_for(self, jobs: list[BatchJob]) -> None:
        start, said, out = time.time(), "", jobs
        for poll in count():
            done = sum(map(self.poll, out)) + sum(job.rows for job in jobs if job.ending)
            if not (out := [job for job in self.out if job in jobs]):
                return
            rows = sum(job.rows for job in jobs)
            line = f"{len(out)} of {len(jobs)} jobs out, {done:,}/{rows:,} rows"
            if line != said or poll % POLLS_BETWEEN_LINES == 0:
                said, waited = line, timedelta(seconds=round(time.time() - start))
                logger.info(f"Waiting for the batch service: {line} done, {waited} so far.")
            _pause(poll)

    def poll(self, job: BatchJob) -> int:
        """Collect the job's results if it has ended. If it runs, give how many rows are done."""
        try:
            if not (job.id or self._find(job)):
                return 0
            status = self._call(f"report on {job.id}", self.service.status, job.id)
            reason = without_secrets(status.reason)
            if status.queue_was_full:
                self._reject(job, reason)
            elif status.state in ENDED:
                for file in filter(None, status.result_files):
                    self._call(f"give the results of {job.id}", self._collect, job, file)
                why = f": {reason}" if reason else "."
                job.ending = (
                    f"the batch job {job.id} ended ({status.state}) with no reply to it{why}"
                )
                self._save()
                self._delete_upload(job)
            else:
                return int(status.rows_done)
        except ServiceError as error:
            raise InductLearnError(
                f"{error} Check the connection, and that the key is of the account that has the "
                "job. If the job is gone, add `abandon_batches=True` to pay for its rows again."
            ) from None
        return 0

    def _create(self, job: BatchJob) -> Any:
        # It is noted first, since a kill may come before its id does.
        job.noted_at, self.all[job.marker] = time.time(), job
        self._save()
        return self.service.create(job.file, job.marker)

    def _find(self, job: BatchJob) -> bool:
        """Look up the id of a job whose submission got no clear reply, and tell if it is found."""
        is_overdue = abs(time.time() - job.noted_at) >= SECONDS_TO_APPEAR
        job.id = self._call("list its jobs", self.service.find, job.marker)
        self._save()
        if is_overdue and not job.id:
            self._reject(job, "The batch service did not start the job.")
        return bool(job.id)

    def _collect(self, job: BatchJob, file: str) -> None:
        with scratch_file() as path:
            self.service.download(file, path)
            with path.open("rb") as lines:
                for line in filter(bytes.strip, lines):
                    name, *result = self.service.result(json.loads(line))
                    if self.job_of(key := bytes.fromhex(name)) is job:
                        self._journal.note(ROW_KEY + key, self.row(key) | {"result": result})

    def _reject(self, job: BatchJob, reason: str) -> None:
        self.forget(job)
        self.rejected.append((job, reason))
        self._delete_upload(job)

    def _delete_upload(self, job: BatchJob) -> None:
        # The uploaded rows are the user's data, and count against the account's storage.
        with suppress(Exception):
            self.service.delete(job.file)

    def _save(self) -> None:
        self._journal.note(JOBS_KEY, list(map(vars, self.all.values())))
        self._journal.sync()

    def _call(
        self, doing: str, method: Callable[..., Any], *arguments: object, only_if_busy: bool = False
    ) -> Any:
        """Call the service, and try again after a passing fault, or only after a 429."""
        attempts = 0
        while True:
            try:
                return method(*arguments)
            except InductLearnError:
                raise
            except Exception as cause:
                failure, said = Failure(cause), describe_error(cause)
            lasting = failure.lasting_cause(traits(self._model.provider))
            if lasting and failure.fault:  # a spent account looks like a passing limit
                said = f"{lasting}. ({said})"
            error = ServiceError(f"{self._model.name}: the batch service could not {doing}: {said}")
            error.fault = None if lasting else failure.fault
            attempts += 1
            if attempts == ATTEMPTS or not (error.fault == "busy" if only_if_busy else error.fault):
                raise error
            if attempts == 1:
                logger.info(f"{error} (trying again)")
            _pause(attempts - 1, failure.asked_wait)


@contextmanager
def scratch_file() -> Iterator[Path]:
    with explaining_write_errors(), TemporaryDirectory() as folder:
        yield Path(folder, "rows.jsonl")


def _pause(attempt: int, at_least: float = 0) -> None:
    seconds = FIRST_WAIT_SECONDS * 2 ** min(attempt, ATTEMPTS)
    time.sleep(min(max(seconds, at_least), LONGEST_WAIT_SECONDS))
