"""The Caller's counterpart for a batch service. It works in rounds, and holds no row in memory.

A round reads what has come back into the journal, submits what still needs a call, and waits.
"""

import json
import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from induct_learn.core.calls.cache import Memory
from induct_learn.core.calls.job import Job
from induct_learn.core.calls.journal import Entry, Journal
from induct_learn.core.errors import BudgetSpent, InductLearnError, ModelUnusable, describe_error
from induct_learn.core.message import Reply, Request, estimate_tokens
from induct_learn.core.models.model import Model
from induct_learn.core.usage import NO_USAGE, Budget, Usage, describe_cost
from induct_learn.runs.batches.jobs import BatchJob, Desk, Ledger, Sent, scratch_file
from induct_learn.runs.batches.services import service_for

JOBS_AT_ONCE = 100  # Gemini's limit

logger = logging.getLogger(__name__)


class _Unreadable(InductLearnError):
    """A result that was paid for, and that the client fails to convert."""


class BatchCaller:
    def __init__(
        self,
        model: Model,
        budget: Budget,
        journal: Journal,
        requests: Callable[[], Iterator[Request]],
    ) -> None:
        """`requests` gives the same ones each time that it is called."""
        self._model, self._budget, self._requests = model, budget, requests
        self._journal, self._memory, self._ledger = journal, Memory(model, journal), Ledger(journal)
        self._jobs_at_once, self._most_rows = JOBS_AT_ONCE, float("inf")
        self._has_adjusted = self._is_abandoning = False
        self._told: list[BatchJob] = []  # out with other rows, and named to the user

    def stream(self, fill_in: bool) -> Generator[Reply, None, None]:
        """As `Caller.stream`, but the first reply comes once every job has ended."""
        stop = None
        try:
            self._work()
        except InductLearnError as error:
            stop = error
        for request in self._requests():
            entry = self._memory.find(self._memory.key(request), request)
            if not (entry or fill_in):
                break
            yield entry.reply if entry else Reply("", NO_USAGE, str(stop), failed=True)
        if stop:
            raise stop

    def make_way_for_live_calls(self) -> None:
        """Takes in what earlier jobs gave, and refuses while one is still working on these rows."""
        if not self._ledger.jobs:
            return
        for job in self._take_stock()[0]:
            self._desk.check(job)
        if out := self._take_stock()[0]:
            raise InductLearnError(
                f"{sum(job.rows for job in out):,} rows are still out in batch jobs "
                f"({_named(out)}). Add `batch_api=True` to wait for them, or "
                "`abandon_batches=True` to pay for them again."
            )

    def abandon(self) -> None:
        """Gives up the jobs that are out, and the results that cannot be read."""
        self._is_abandoning = True
        if out := self._ledger.out:
            logger.info("Gave up on %s. Cancel them at the provider, if they run.", _named(out))
        for job in out:
            self._ledger.drop(job)

    @cached_property
    def _desk(self) -> Desk:
        return Desk(service_for(self._model), self._ledger)

    def _work(self) -> None:
        stop: InductLearnError | None = None
        while True:
            out, due = self._take_stock()
            if due and not stop:
                try:
                    self._submit(due, out)
                except BudgetSpent:
                    if not out:
                        raise
                    logger.info("The limit leaves no room for more rows until these are back.")
                except InductLearnError as error:
                    stop = error  # the jobs that are out are paid for, so they are awaited
            if not out and stop:
                raise stop
            if not (out or due):
                return
            self._desk.wait_for(out)
            stop = stop or self._fit_the_queue(out)

    def _take_stock(self) -> tuple[list[BatchJob], set[int]]:
        """The jobs that are out with these rows, and how often the rows still due have failed."""
        out: dict[BatchJob, None] = {}
        due, unreadable = set(), None
        for request in self._requests():
            key = self._memory.key(request)
            sent, entry = self._ledger.sent(key), self._memory.find(key, request)
            if sent and sent.job.ending:
                try:
                    entry = self._read(Job(key, request, entry), sent)
                except _Unreadable as error:
                    unreadable = error
            if self._memory.is_final(entry, request):
                continue
            if sent and not sent.job.ending:
                out[sent.job] = None
            elif not self._ledger.is_taken(key):
                due.add(_failures(entry))
        if unreadable:  # only now, so that giving it up costs none of the other results
            raise unreadable
        if others := [job for job in self._ledger.out if job not in out and job not in self._told]:
            self._told += others
            logger.warning(
                "Batch jobs of an earlier prompt, model or input are still out (%s). They are "
                "billed unless you cancel them at the provider.",
                _named(others),
            )
        return list(out), due

    def _read(self, row: Job, sent: Sent) -> Entry | None:
        reply, entry = self._reply(row.sent, sent), row.before
        # From a refusal the model may learn to leave a parameter out. The row then goes again.
        self._has_adjusted |= reply.fault == "adjusted"
        was_refused = sent.result and sent.result[0] == 400
        if was_refused and self._has_adjusted and not sent.was(self._line(row)):
            self._ledger.release(row.key, failed=False)
            return entry
        with self._journal.all_or_nothing():
            if not self._memory.is_final(entry, row.request):
                self._journal[row.key] = entry = row.entry(reply)
            self._ledger.release(row.key, reply.failed)
        self._budget.spent += reply.usage
        return entry

    def _reply(self, request: Request, sent: Sent) -> Reply:
        if sent.result is None:
            return Reply("", Usage(calls=1), sent.job.ending, failed=True)
        status, body = sent.result
        self._model.sdk_client()  # a missing key stops the run, and fails no row
        try:
            reply = self._model.read_body(body, request, status)
        except Exception as error:
            if isinstance(error, ModelUnusable) or self._is_abandoning:
                return Reply("", Usage(calls=1), str(error), failed=True)
            raise _Unreadable(
                f"A result of the batch job {sent.job.id} cannot be read, and is kept in the "
                "journal. Update induct-learn and run this again, or add `abandon_batches=True` "
                f"to count such rows as failed. ({describe_error(error)})"
            ) from None
        cut_at = reply.cut_at and sent.job.max_tokens
        return replace(reply, usage=discounted(reply.usage), cut_at=cut_at)

    def _submit(self, due: set[int], out: list[BatchJob]) -> None:
        """Adds each job that it starts to `out`."""
        self._model.require_usable(self._budget)
        allowance, service = Allowance(self._model, self._budget, out), self._desk.service
        lines = self._lines(due, allowance)
        waiting = next(lines, None)
        while waiting and len(out) < self._jobs_at_once:
            job = BatchJob(self._model.max_tokens)
            with scratch_file() as path:
                with path.open("wb") as file:
                    while waiting and job.rows < min(service.most_rows, self._most_rows):
                        row, line = waiting
                        if job.rows and file.tell() + len(line) > service.most_bytes:
                            break
                        file.write(line)
                        self._ledger.add(row.key, line, job)
                        job.rows += 1
                        job.input_tokens += estimate_tokens(row.sent.messages)
                        waiting = next(lines, None)
                if not self._desk.hand_in(job, path):
                    return
            out.append(job)
        if allowance.refusal:
            raise allowance.refusal

    def _lines(self, due: set[int], allowance: "Allowance") -> Iterator[tuple[Job, bytes]]:
        """Rows that failed go last, or a small limit would go on them every time."""
        for failures in sorted(due):
            for request in self._requests():
                entry = self._memory.find(key := self._memory.key(request), request)
                if _failures(entry) != failures or self._memory.is_final(entry, request):
                    continue
                if not self._ledger.is_taken(key):
                    row = Job(key, request, entry)
                    if not allowance.admits(row.sent):
                        return
                    yield row, self._line(row)

    def _line(self, row: Job) -> bytes:
        line = self._desk.service.line(row.key.hex(), self._model.body(row.sent))
        return json.dumps(line, separators=(",", ":")).encode() + b"\n"

    def _fit_the_queue(self, jobs: list[BatchJob]) -> InductLearnError | None:
        """An account may queue only so many tokens, and only a refusal tells how many."""
        refused, self._desk.turned_away = self._desk.turned_away, []
        if not refused:  # the queue may have been full of other work
            self._jobs_at_once = min(2 * self._jobs_at_once, JOBS_AT_ONCE)
            self._most_rows *= 2
            return None
        (job, reason), taken = refused[0], sum(bool(job.ending) for job in jobs)
        if not taken:
            if job.rows == 1:
                return InductLearnError(reason)
            self._most_rows = job.rows // 2
        self._jobs_at_once = max(taken, 1)
        logger.info("%s Going on with fewer rows at a time.", reason)
        return None


def _failures(entry: Entry | None) -> int:
    return entry.failures if entry and entry.reply.failed else 0


def _named(jobs: list[BatchJob]) -> str:
    return ", ".join(job.id or job.marker for job in jobs)


SHARE_OF_PRICE = 0.5


def discounted(usage: Usage) -> Usage:
    return replace(usage, cost=usage.cost * SHARE_OF_PRICE)


class Allowance:
    def __init__(self, model: Model, budget: Budget, out: Iterable[BatchJob]) -> None:
        self._model, self._budget = model, budget
        self.refusal: BudgetSpent | None = None
        self._calls, self._cost = 0, 0.0
        for job in out:
            worst = model.estimate(job.rows, job.input_tokens // job.rows + 1, job.max_tokens)
            self._calls += job.rows
            self._cost += discounted(worst).cost

    def admits(self, request: Request) -> bool:
        budget = self._budget
        self._calls += 1
        self._cost += self._model.cost_range(request.messages, budget)[1] * SHARE_OF_PRICE
        if self._calls > budget.calls_left:
            self.refusal = BudgetSpent(
                f"Stopped at the limit of {budget.max_calls} calls. Raise `max_calls=` to go on."
            )
        elif budget.max_cost is not None and budget.spent.cost + self._cost > budget.max_cost:
            self.refusal = BudgetSpent(
                f"Stopped at {describe_cost(budget.spent.cost)}: another row could pass the limit "
                f"of {describe_cost(budget.max_cost)}, if replies took all of their "
                f"{self._model.max_tokens:,} tokens. Raise `max_cost=`, or lower `max_tokens=`."
            )
        return self.refusal is None
