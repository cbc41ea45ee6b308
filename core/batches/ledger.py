"""Which rows are in which batch job. It is kept in the journal, so it outlasts a kill.

Each row is marked with its job, and the job is noted before the provider is asked to create it.
A mark whose job is not noted means nothing, so a job is given up by dropping its note.
"""

import uuid
import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

from induct_learn.core.batches.services import Json, Result
from induct_learn.core.calls.journal import Journal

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
