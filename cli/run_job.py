"""The work of `run`: a prompt, a model and checked rows, to a file of answers."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from induct_learn.cli.run_progress import Progress
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.models.model import Model, Reply
from induct_learn.core.runs.answers_file import AnswersFile, journal_path
from induct_learn.core.runs.batch import EMPTY
from induct_learn.core.runs.formats import FORMATS
from induct_learn.core.runs.journal import Journal
from induct_learn.core.runs.keys import keys_for
from induct_learn.core.runs.questions import Questions
from induct_learn.core.runs.replies import replies
from induct_learn.core.tracing import each_call_traced
from induct_learn.core.usage import NO_USAGE, Budget, Usage
from induct_learn.prompts.prompt import Prompt


class FileRun:
    def __init__(self, prompt: Prompt, model: Model, questions: Questions, output: Path) -> None:
        self._prompt, self._model, self._questions, self._output = prompt, model, questions, output
        self._key = keys_for(model)
        self.statuses = {"answered": 0, "unanswered": 0, "failed": 0}
        self.first_problem: dict[str, str] = {}  # by status

    def estimate(self) -> Usage:
        """What is still to pay, with nothing sent or written."""
        usage, seen, path = NO_USAGE, set(), journal_path(self._output)
        with ExitStack() as stack:
            journal = stack.enter_context(closing(Journal(path, True))) if path.exists() else None
            for question in self._asked():
                key = self._key(self._prompt.request(question))
                kept = journal.get(key) if journal else None
                if key not in seen and (kept is None or kept.failed):
                    seen.add(key)
                    usage += self._prompt.estimate(question, self._model)
        return usage

    def run(self, budget: Budget, source: str, overwrite: bool) -> BaseException | None:
        """Gives what stopped it before the last row, if anything did."""
        recipe = self._key(self._prompt.messages()).hex()
        metadata = self._prompt.trace_metadata()
        with (
            closing(Journal(journal_path(self._output), alone=True)) as journal,
            closing(AnswersFile(self._output, journal, self._questions, source, recipe)) as file,
        ):
            if not overwrite:
                file.refuse_to_lose_work()
            if self._questions.has_audio:
                self._model.require_hearing()
            try:
                with Progress(self._questions.to_ask, budget).shown() as advance:
                    stream = replies(
                        map(self._prompt.request, self._asked()),
                        self._model,
                        budget,
                        journal,
                        observe=lambda reply: advance(reply.failed),
                        fill_in=file.was_finished,  # a retry that stops must not shorten it
                    )
                    with closing(stream), each_call_traced("inference", metadata):
                        self._write(stream, file)
            except InductLearnError as stop:
                if not (budget.spent.calls or any(self.statuses.values())):
                    raise
                return stop
            except KeyboardInterrupt as stop:
                return stop
        return None

    def _asked(self) -> Iterator[Example]:
        return (checked.question() for checked in self._questions if not checked.is_empty)

    def _write(self, stream: Iterator[Reply], file: AnswersFile) -> None:
        format = FORMATS[self._output.suffix.lower()](self._questions.columns)
        header = format.header()
        for checked in self._questions:
            row, prediction = checked.row, EMPTY
            if not checked.is_empty:
                prediction = self._prompt.read(next(stream), Example(row.text))
            file.write(header + format.line(row, prediction))
            header = b""
            self.statuses[prediction.status] += 1
            if prediction.error and prediction.status not in self.first_problem:
                self.first_problem[prediction.status] = f"{row.origin}: {prediction.error}"
        file.finish()
        next(stream, None)  # raises what stopped a stream that was filled in
