"""The work of `run`: a prompt, a model and checked rows, to a file of answers."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from induct_learn.answering.ask import answerer
from induct_learn.answering.exchange import (
    EMPTY,
    Exchange,
    Pending,
    Prepared,
    predictions_from,
    requests_in,
)
from induct_learn.answering.prompt import Prompt
from induct_learn.cli.flags import with_flags
from induct_learn.cli.run_progress import Progress
from induct_learn.core.calls.cache import Memory
from induct_learn.core.calls.journal import Journal, journal_path
from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.rows import FieldRow
from induct_learn.core.message import Reply, Request
from induct_learn.core.settings import Settings
from induct_learn.core.tracing import each_call_traced
from induct_learn.core.usage import NO_USAGE, Usage
from induct_learn.runs.batches.caller import BatchCaller
from induct_learn.runs.output import LinesFile, Output
from induct_learn.runs.questions import Questions
from induct_learn.runs.reuse import borrow_replies, unpaid
from induct_learn.runs.run_metadata import RunRecord
from induct_learn.runs.workbook import WorkbookFile

T = TypeVar("T")


class FileRun:
    def __init__(self, prompt: Prompt, settings: Settings, output: Path) -> None:
        self._prompt, self._settings, self._output = prompt, settings, output
        self.model = answerer(prompt, settings).model
        self.exchange = Exchange(prompt, settings.embeddings, model=self.model.name)
        self.statuses = {"answered": 0, "unanswered": 0, "failed": 0}
        self.to_review = 0
        self.first_problem: dict[str, str] = {}  # by status

    def estimate(self, questions: Questions) -> Usage:
        """What is still to pay at the full price, with nothing sent or written."""
        left = unpaid(self._requests(questions), self.model, self._output)
        distinct = answerer(self._prompt, self._settings).unpaid(left)
        return sum((self.exchange.estimate(request, self.model) for request in distinct), NO_USAGE)

    def run(
        self,
        questions: Questions,
        inputs: str,
        *,
        overwrite: bool,
        batch_api: bool,
        abandon: bool,
    ) -> BaseException | None:
        """Gives what stopped it before the last row, if anything did."""
        source = "standard input" if inputs == "-" else Path(inputs).name
        recipe = Memory(self.model, None).key(Request(self.exchange.prefix)).hex()
        output, answer = self._output, self._prompt.answer
        kind = WorkbookFile if output.suffix.lower() == ".xlsx" else LinesFile
        with (
            closing(Journal(journal_path(output), alone=True)) as journal,
            closing(kind(output, journal, questions, answer, source, recipe)) as file,
        ):
            caller = answerer(self._prompt, self._settings.but(journal=journal))
            file.refuse_to_lose_work(overwrite)
            caller.model.require_senses(questions.kinds)
            sent = next(iter(questions)).row.columns
            record = RunRecord.start(journal, Path(inputs).expanduser().parent, sent)
            requests = partial(self._requests, questions)
            batches = BatchCaller(caller.model, caller.budget, journal, requests)
            fill_in = file.was_finished  # a retry that stops must not shorten a finished file
            try:
                borrow_replies(requests, self.model, self._output, journal)
                if abandon:
                    batches.abandon()
                if batch_api:
                    prepared = self._prepare(questions)
                    self._write(questions, prepared, batches.stream(fill_in), file, record)
                else:
                    batches.make_way_for_live_calls()
                    with (
                        Progress(questions.to_ask, caller.budget).shown() as advance,
                        each_call_traced("inference", self._prompt.trace_metadata()),
                    ):
                        to_send, prepared = _forked(self._prepare(questions), advance)
                        with closing(caller.stream(to_send, advance, fill_in)) as stream:
                            self._write(questions, prepared, stream, file, record)
            except InductLearnError as stop:
                if not (caller.budget.spent.calls or any(self.statuses.values())):
                    raise
                return stop
            except KeyboardInterrupt as stop:
                return stop
        return None

    def _prepare(self, questions: Questions) -> Iterator[Prepared]:
        return self.exchange.prepare(checked.question() for checked in questions)

    def _requests(self, questions: Questions) -> Iterator[Request]:
        return requests_in(self._prepare(questions))

    def _write(
        self,
        questions: Questions,
        prepared: Iterator[Prepared],
        stream: Iterator[Reply],
        file: Output,
        record: RunRecord,
    ) -> None:
        for checked, prediction in zip(questions, predictions_from(prepared, stream), strict=True):
            row = checked.row
            if prediction.error:
                prediction = replace(prediction, error=with_flags(prediction.error))
                self.first_problem.setdefault(
                    prediction.status, f"{row.origin}: {prediction.error}"
                )
            record.note(FieldRow(row.origin, row.fields), prediction.answer or "")
            file.write(row, self.exchange.as_json(prediction))
            self.to_review += bool(prediction.needs_review)
            self.statuses[prediction.status] += 1
        file.finish()
        next(stream, None)  # raises what stopped a stream that was filled in


def _forked(
    prepared: Iterator[Prepared], on_known: Callable[[object], None]
) -> tuple[Iterator[Request], Iterator[Prepared]]:
    """Split one pass over the rows between the caller and the writer, whichever is ahead.

    Unlike `tee`, it lets go of a request once that is sent, as one may hold media.
    """
    requests, steps, sent = deque[Request](), deque[Prepared](), Request([])

    def drain(queue: deque[T]) -> Iterator[T]:
        while queue or (step := next(prepared, None)):
            if queue:
                yield queue.popleft()
            elif isinstance(step, Pending):
                requests.append(step.request)
                steps.append(step._replace(request=sent))
            elif step:
                steps.append(step)
                if step is not EMPTY:
                    on_known(step)

    return drain(requests), drain(steps)
