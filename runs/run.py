"""A prompt run over a file. This is the way of one row:

    InputRow     read and checked by `CheckedInput`, before any call is paid for
    Example      the row's question, with its media
    Request      made by `Exchange.prepare`, unless the prompt's own examples give the answer
    Reply        from the journal, or else from a `Caller` (live) or a `BatchCaller` (in jobs)
    Prediction   the reply as the answer's type reads it, which `OutputFile` puts beside the row

Each step is an iterator, so a file of any length takes little memory.
"""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from induct_learn.answering.exchange import EMPTY, Exchange, Pending, Prepared, predictions_from
from induct_learn.answering.prompt import Prompt, answerer
from induct_learn.answering.traces import AnswerTracer
from induct_learn.core.calls.journal import Journal, ReplyCache, journal_path
from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.columns import Columns
from induct_learn.core.message import Request
from induct_learn.core.prediction import Prediction
from induct_learn.core.settings import Settings
from induct_learn.core.usage import Usage
from induct_learn.runs.batch_jobs import BatchCaller, BatchJobs
from induct_learn.runs.batch_services import SERVICES
from induct_learn.runs.corrections import note_answer, note_metadata, open_journals
from induct_learn.runs.inputs import CheckedInput
from induct_learn.runs.output import SUFFIXES, Answered, OutputFile

OnRow = Callable[[object], None]  # is called as each row gets its answer, in any order

logger = logging.getLogger(__name__)


class FileRun:
    """Checks every row of `source`, and then estimates their cost or answers them."""

    def __init__(
        self,
        prompt: Prompt,
        settings: Settings,
        source: str,
        columns: Columns,
        output: Path,
        batch_api: bool,
        cascade: float | None,
        pick_count: int | None,
    ) -> None:
        self._prompt = prompt
        self._settings = settings
        self._output = output
        self._batch_api = batch_api
        self.model = answerer(prompt, settings).model
        if batch_api and self.model.provider not in SERVICES:
            raise InductLearnError(
                "`batch_api=True` works with openai: and google_genai: models, "
                f"and not with {self.model.name}. Leave it out, or change `model=`."
            )
        self._exchange = Exchange(prompt, settings.embeddings, model=self.model.name)
        self.inputs = CheckedInput(source, columns, self._exchange.check)
        self._target = cascade
        self.facts: dict[str, float] = {}  # of the cascade
        if cascade is not None:
            from induct_learn.answering.cascade import check_cascade

            check_cascade(prompt, cascade, self.model.name, self.inputs.media_kinds)
        if pick_count:
            from induct_learn.runs.pick import pick

            if self.inputs.media_kinds:
                raise InductLearnError("`pick=` compares text, and cannot take rows with media.")
            self.inputs.keep(pick(prompt, self.inputs.questions(), pick_count, settings.embeddings))
        self.statuses = {"answered": 0, "unanswered": 0, "failed": 0}
        self.to_review = 0
        self.first_problem: dict[str, str] = {}  # by status

    def run(
        self,
        overwrite: bool,
        abandon_batches: bool,
        progress: AbstractContextManager[OnRow],
        reword: Callable[[str], str],
    ) -> BaseException | None:
        """Answer the rows into the output, and give what stopped that early, if anything did.

        `progress` is entered while live calls are made, and `reword` is applied to a row's error.
        """
        with ExitStack() as stack:
            journal = stack.enter_context(closing(Journal(journal_path(self._output), alone=True)))
            recipe = ReplyCache(self.model, None).key(Request(self._exchange.prefix)).hex()
            output = OutputFile(self._output, journal, self.inputs, f"{recipe}{self._target or ''}")
            output.check(overwrite)
            caller = answerer(self._prompt, self._settings.but(journal=journal))
            caller.model.require_senses(self.inputs.media_kinds)
            tracer = stack.enter_context(AnswerTracer(self._prompt, not self._batch_api))
            prepared = tracer.prepare(self._exchange.prepare, self.inputs.questions())
            fill_in = output.was_finished  # a retry that stops must not shorten a finished file
            try:
                batches = BatchCaller(caller, journal, self._requests, abandon_batches)
                self._borrow_replies(journal)
                if self._batch_api:
                    replies = batches.stream(fill_in)
                else:
                    batches.require_none_out()
                    on_row = stack.enter_context(progress)
                    if self._target:
                        # NumPy is slow to import.
                        from induct_learn.answering.cascade import Cascade

                        cascade = Cascade(self._exchange, caller, tracer, self._target, on_row)
                        prepared = iter(cascade.answer(self.inputs.questions()))
                        replies = iter(())
                        self.facts = cascade.facts
                    else:
                        requests, prepared = _split(prepared, on_row)
                        replies = stack.enter_context(
                            closing(caller.stream(requests, on_row, fill_in))
                        )
                predictions = predictions_from(prepared, replies)
                output.write(self._answered(predictions, journal, reword), self._prompt.answer)
                next(replies, None)  # raises what stopped a stream that was filled in
            except InductLearnError as stop:
                if not (caller.budget.spent.calls or any(self.statuses.values())):
                    raise
                return stop
            except KeyboardInterrupt as stop:
                return stop
        return None

    def estimate(self) -> Usage:
        """Estimate what is still to pay at the full price, with nothing sent or written."""
        unpaid = self._requests()
        with ExitStack() as stack:
            for journal in open_journals(self._journal_paths(), stack):
                unpaid = self._unpaid_in(journal, unpaid)
            distinct = answerer(self._prompt, self._settings).unpaid(unpaid)
            return self._exchange.estimate(distinct, self.model)

    def _requests(self) -> Iterator[Request]:
        return self._exchange.requests(self.inputs.questions())

    def _answered(
        self, predictions: Iterator[Prediction], journal: Journal, reword: Callable[[str], str]
    ) -> Answered:
        """Pair each row with its prediction, and count it once it is written."""
        note_metadata(journal, self.inputs.folder, self.inputs.sent_columns)
        for row, prediction in zip(self.inputs.rows(), predictions, strict=True):
            if prediction.error:
                prediction = replace(prediction, error=reword(prediction.error))
                problem = f"{row.origin}: {prediction.error}"
                self.first_problem.setdefault(prediction.status, problem)
            note_answer(journal, row, prediction.answer or "")
            yield row, self._exchange.as_json(prediction)
            self.to_review += bool(prediction.needs_review)
            self.statuses[prediction.status] += 1

    def _journal_paths(self) -> set[Path]:
        """Give the path of the output's journal in each of its formats."""
        suffixes = self._output.suffix, *SUFFIXES
        return {journal_path(self._output.with_suffix(suffix)) for suffix in suffixes}

    def _unpaid_in(self, journal: Journal, requests: Iterator[Request]) -> Iterator[Request]:
        """Leave out the requests that have a reply in the journal, or are in one of its jobs."""
        cache = ReplyCache(self.model, journal)
        jobs = BatchJobs(self.model, journal)
        for request in requests:
            key = cache.key(request)
            if not (jobs.job_of(key) or cache.is_final(cache.find(key, request), request)):
                yield request

    def _borrow_replies(self, journal: Journal) -> None:
        """Copy into the journal what runs to the output's other formats have paid for."""
        with ExitStack() as stack:
            for other in open_journals(self._journal_paths() - {journal.path}, stack):
                theirs = ReplyCache(self.model, other)
                jobs = BatchJobs(self.model, other)
                taken = 0
                for request in self._unpaid_in(journal, self._requests()):
                    entry = theirs.find(key := theirs.key(request), request)
                    if entry and theirs.is_final(entry, request):
                        journal[key] = entry
                        taken += 1
                    elif jobs.job_of(key):
                        raise InductLearnError(
                            f"Some of these rows are in batch jobs of the run to {other.path.stem}"
                            ". Finish that run first, and this one then costs nothing."
                        )
                if taken:
                    logger.info(f"Took {taken:,} replies from {other.path.name}.")


def _split(
    prepared: Iterator[Prepared], on_row: OnRow
) -> tuple[Iterator[Request], Iterator[Prepared]]:
    """Share one pass over the rows between the caller and the writer, whichever is ahead.

    Unlike `tee`, this lets go of a request once it is sent, as one may hold media.
    """
    requests = deque[Request]()
    steps = deque[Prepared]()

    def drain(queue: deque[Any]) -> Iterator[Any]:
        while queue or (step := next(prepared, None)):
            if queue:
                yield queue.popleft()
            elif isinstance(step, Pending):
                requests.append(step.request)
                steps.append(step._replace(request=Request([])))
            elif step:
                steps.append(step)
                if step is not EMPTY:
                    on_row(step)

    return drain(requests), drain(steps)
