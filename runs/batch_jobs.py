"""Getting replies through a batch service, with each step noted in the journal.

`BatchCaller` is the Caller's counterpart. It works in rounds: read what has come back, submit what
still needs a call, and wait. Only the rows' keys are held in memory. `BatchJobs` starts the jobs
and collects their results.
"""

import json
import logging
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from induct_learn.core.calls.caller import Caller
from induct_learn.core.calls.journal import Journal, ReplyCache
from induct_learn.core.calls.retry import Job
from induct_learn.core.errors import (
    BudgetSpent,
    InductLearnError,
    ModelUnusable,
    describe_error,
    tell,
    without_secrets,
)
from induct_learn.core.message import Reply, Request, estimate_tokens
from induct_learn.core.models.model import Model
from induct_learn.core.models.providers import traits
from induct_learn.core.models.replies import Failure
from induct_learn.core.usage import NO_USAGE, Budget, Usage
from induct_learn.runs.batch_services import SERVICES, Json, Service
from induct_learn.runs.inputs import explaining_write_errors

JOBS_KEY = b"batch jobs"
ROW_KEY = b"batch row "
FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 60.0
ATTEMPTS = 10  # some five minutes of them
SECONDS_TO_APPEAR = 60.0  # a request that was cut off may still be on its way to becoming a job
ENDED = ("completed", "succeeded", "partially_succeeded", "failed", "expired", "cancelled")
JOBS_AT_ONCE = 100  # Gemini's limit
SHARE_OF_PRICE = 0.5

Due = dict[bytes, int]  # the key of each row that needs a call, and how often it has failed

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


class BatchCaller:
    """Gets replies through batch jobs, for `requests` that are the same each time they are read.

    With `abandon`, it gives up the jobs that are out and the results that cannot be read.
    """

    def __init__(
        self,
        caller: Caller,
        journal: Journal,
        requests: Callable[[], Iterator[Request]],
        abandon: bool,
    ) -> None:
        self._model = caller.model
        self._budget = caller.budget
        self._journal = journal
        self._requests = requests
        self._abandon = abandon
        self._cache = ReplyCache(caller.model, journal)
        self._jobs = BatchJobs(caller.model, journal)
        self._jobs_at_once = JOBS_AT_ONCE
        self._most_rows = float("inf")
        self._has_adjusted = False
        self._failed: set[bytes] = set()  # in this run, which does not send them again
        if abandon and (out := self._jobs.out):
            logger.info(f"Gave up on {_names(out)}. Cancel them at the provider, if they run.")
            for job in out:
                self._jobs.forget(job)

    def stream(self, fill_in: bool) -> Iterator[Reply]:
        """Give replies as `Caller.stream` does, but only once every job has ended."""
        stop = None
        try:
            self._run_rounds()
        except InductLearnError as error:
            stop = error
        for request in self._requests():
            entry = self._cache.find(self._cache.key(request), request)
            if not (entry or fill_in):
                break
            yield entry.reply if entry else Reply("", NO_USAGE, str(stop), failed=True)
        if stop:
            raise stop

    def require_none_out(self) -> None:
        """Take in what earlier jobs gave, and refuse while one still works on these rows."""
        if not self._jobs.all:
            return
        for job in self._read_results()[0]:
            self._jobs.poll(job)
        if out := self._read_results()[0]:
            raise InductLearnError(
                f"{sum(job.rows for job in out):,} rows are still out in batch jobs "
                f"({_names(out)}). Add `batch_api=True` to wait for them, or "
                "`abandon_batches=True` to pay for them again."
            )

    def _run_rounds(self) -> None:
        stop: InductLearnError | None = None
        while True:
            out, due = self._read_results()
            if not (out or due or stop):
                return
            try:
                if due and not stop:
                    self._submit(due, out)
            except InductLearnError as error:
                stop = error  # the jobs that are out are paid for, so they are awaited
            if stop and not out:
                raise stop
            self._jobs.wait_for(out)
            stop = stop or self._fit_the_queue(out)

    def _read_results(self) -> tuple[list[BatchJob], Due]:
        """Turn results into replies. Give the jobs still out with these rows, and the rows due."""
        cache = self._cache
        out = dict[BatchJob, None]()
        due = Due()
        for request in self._requests():
            job = self._jobs.job_of(key := cache.key(request))
            if job and job.ending:
                self._read_result(Job(key, request, cache.find(key, request)), job)
            entry = cache.find(key, request)
            if key in self._failed or cache.is_final(entry, request):
                continue
            if job and not job.ending:
                out[job] = None
            else:
                due[key] = entry.failures if entry and entry.reply.failed else 0
        if others := [job for job in self._jobs.out if job not in out]:
            tell(
                f"Batch jobs of an earlier prompt, model or input are still out ({_names(others)})"
                ". They are billed unless you cancel them at the provider."
            )
        return list(out), due

    def _read_result(self, call: Job, job: BatchJob) -> None:
        row = self._jobs.row(call.key)
        reply = Reply("", Usage(calls=1), job.ending, failed=True)  # unless the row has a result
        status, body = row.get("result", (0, {}))
        if status:
            self._model.sdk_client()  # a missing key stops the run, and fails no row
            try:
                reply = self._model.read_body(body, call.sent, status)
            except Exception as error:
                if not (self._abandon or isinstance(error, ModelUnusable)):
                    raise InductLearnError(
                        f"A result of the batch job {job.id} cannot be read, and is kept in the "
                        "journal. Update induct-learn and run this again, or add `abandon_batches"
                        f"=True` to count such rows as failed. ({describe_error(error)})"
                    ) from None
                reply = replace(reply, problem=str(error))
        reply = replace(
            reply, usage=discounted(reply.usage), cut_at=reply.cut_at and job.max_tokens
        )
        # From a 400 the model may learn to leave a parameter out. The row then goes again.
        self._has_adjusted |= reply.fault == "adjusted"
        if status == 400 and self._has_adjusted and zlib.crc32(self._line(call)) != row["checksum"]:
            self._jobs.forget_row(call.key)
            return
        with self._journal.all_or_nothing():
            if not self._cache.is_final(call.before, call.request):
                self._journal[call.key] = call.entry(reply)
            self._jobs.forget_row(call.key)
        self._budget.spent += reply.usage
        if reply.failed:
            self._failed.add(call.key)

    def _submit(self, due: Due, out: list[BatchJob]) -> None:
        """Pack the rows that are due into jobs, and add each job that starts to `out`."""
        self._model.require_usable(self._budget)
        service = self._jobs.service
        calls = self._within_budget(self._calls(due), out)
        call = next(calls, None)
        while call and len(out) < self._jobs_at_once:
            job = BatchJob(self._model.max_tokens, f"induct-learn-{uuid.uuid4().hex}")
            with scratch_file() as path:
                with path.open("wb") as file:
                    while call and job.rows < min(service.most_rows, self._most_rows):
                        line = self._line(call)
                        if job.rows and file.tell() + len(line) > service.most_bytes:
                            break
                        file.write(line)
                        self._jobs.add_row(job, call.key, line)
                        job.rows += 1
                        job.input_tokens += estimate_tokens(call.sent.messages)
                        call = next(calls, None)
                if not self._jobs.submit(job, path):
                    return
            out.append(job)

    def _calls(self, due: Due) -> Iterator[Job]:
        """Give each due row once. Those that failed go last, or they would use up a small limit."""
        for failures in sorted(set(due.values())):
            for request in self._requests():
                if due.get(key := self._cache.key(request)) == failures:
                    del due[key]
                    yield Job(key, request, self._cache.find(key, request))

    def _within_budget(self, calls: Iterator[Job], out: list[BatchJob]) -> Iterator[Job]:
        """Pass calls on while the limits would hold even if every reply took all its tokens."""
        model = self._model
        budget = self._budget
        worst_case = Budget(budget.max_calls, budget.max_cost, budget.spent)
        for job in out:
            usage = model.estimate(job.rows, job.input_tokens // job.rows + 1, job.max_tokens)
            worst_case.spent += discounted(usage)
        for call in calls:
            cost = model.cost_range(call.sent.messages, budget)[1] * SHARE_OF_PRICE
            try:
                worst_case.admit(cost, cost)
            except BudgetSpent as limit:
                if worst_case.spent != budget.spent:
                    logger.info("The limit leaves no room for more rows until these are back.")
                    return
                if budget.calls_left <= 0:
                    raise
                raise BudgetSpent(
                    f"{limit} Or else lower `max_tokens=`, as each row is reckoned at all of its "
                    f"{model.max_tokens:,}."
                ) from None
            worst_case.settle(cost, Usage(calls=1, cost=cost))
            yield call

    def _line(self, call: Job) -> bytes:
        line = self._jobs.service.line(call.key.hex(), self._model.body(call.sent))
        return json.dumps(line, separators=(",", ":")).encode() + b"\n"

    def _fit_the_queue(self, jobs: list[BatchJob]) -> InductLearnError | None:
        """Size the next round by this one, since only a rejection tells what an account may queue.

        Give the error to stop with, if the queue has no room for even one row.
        """
        if not self._jobs.rejected:  # an earlier rejection may have been for other work
            self._jobs_at_once = min(2 * self._jobs_at_once, JOBS_AT_ONCE)
            self._most_rows *= 2
            return None
        rejected, reason = self._jobs.rejected[0]
        self._jobs.rejected.clear()
        accepted = sum(bool(job.ending) for job in jobs)
        if not accepted:
            if rejected.rows == 1:
                return InductLearnError(reason)
            self._most_rows = rejected.rows // 2
        self._jobs_at_once = max(accepted, 1)
        logger.info(f"{reason} Going on with fewer rows at a time.")
        return None


class ServiceError(InductLearnError):
    fault: str | None = None  # set if trying again may help


class BatchJobs:
    """Holds the jobs of one journal. A job is out from its submission until its results are in."""

    def __init__(self, model: Model, journal: Journal) -> None:
        self._model = model
        self._journal = journal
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
        start = time.time()
        rows = sum(job.rows for job in jobs)
        out = jobs
        for poll in count():
            done = sum(map(self.poll, out)) + sum(job.rows for job in jobs if job.ending)
            if not (out := [job for job in self.out if job in jobs]):
                return
            waited = timedelta(seconds=round(time.time() - start))
            logger.info(
                f"Waiting for the batch service: {len(out)} of {len(jobs)} jobs out, "
                f"{done:,}/{rows:,} rows done, {waited} so far."
            )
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
        job.noted_at = time.time()
        self.all[job.marker] = job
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
                failure = Failure(cause)
                said = describe_error(cause)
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


def discounted(usage: Usage) -> Usage:
    return replace(usage, cost=usage.cost * SHARE_OF_PRICE)


def _names(jobs: list[BatchJob]) -> str:
    return ", ".join(job.id or job.marker for job in jobs)
