"""The work of `run`: a prompt, a model and checked rows, to a file of answers."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from induct_learn.cli.flags import with_flags
from induct_learn.cli.run_progress import Progress
from induct_learn.core.batches.batch_caller import BatchCaller
from induct_learn.core.calls.journal import Journal, journal_path
from induct_learn.core.calls.memory import Memory
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.files.rows import FieldRow
from induct_learn.core.request import Reply, Request
from induct_learn.core.runs.answers_file import LinesFile, Output
from induct_learn.core.runs.earlier import borrow_replies, unpaid
from induct_learn.core.runs.how_read import RunRecord
from induct_learn.core.runs.questions import Questions
from induct_learn.core.runs.workbook_file import WorkbookFile
from induct_learn.core.settings import Settings
from induct_learn.core.tracing import each_call_traced
from induct_learn.core.usage import NO_USAGE, Usage
from induct_learn.prompts.answering import answerer
from induct_learn.prompts.exchange import EMPTY, Exchange
from induct_learn.prompts.prompt import Prompt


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
                    self._write(questions, batches.stream(fill_in), file, record)
                else:
                    batches.make_way_for_live_calls()
                    with (
                        Progress(questions.to_ask, caller.budget).shown() as advance,
                        closing(caller.stream(requests(), advance, fill_in)) as stream,
                        each_call_traced("inference", self._prompt.trace_metadata()),
                    ):
                        self._write(questions, stream, file, record)
            except InductLearnError as stop:
                if not (caller.budget.spent.calls or any(self.statuses.values())):
                    raise
                return stop
            except KeyboardInterrupt as stop:
                return stop
        return None

    def _requests(self, questions: Questions) -> Iterator[Request]:
        return self.exchange.requests(one.question() for one in questions if not one.is_empty)

    def _write(
        self, questions: Questions, stream: Iterator[Reply], file: Output, record: RunRecord
    ) -> None:
        for checked in questions:
            row, prediction = checked.row, EMPTY
            if not checked.is_empty:
                prediction = self.exchange.prediction(next(stream), Example(row.text))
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
