"""A run's output. It is made from the journal, and replaces only what a run itself wrote."""

import hashlib
import io
import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from induct_learn.core.answers.types import AnswerType
from induct_learn.core.calls.journal import Journal, journal_path
from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.inputs import InputRow
from induct_learn.core.prediction import PredictionJson
from induct_learn.runs.formats import FORMATS
from induct_learn.runs.questions import Questions

STATE = b"output"
FIX = "Choose another `output=`, or add `overwrite=True` to replace it."

logger = logging.getLogger(__name__)


class Edited(InductLearnError):
    """The output is not as a run left it."""


def refuse_unrelated(output: Path) -> None:
    """Needs no journal, so that a refusal leaves none behind."""
    if _has_content(output) and not journal_path(output).exists():
        raise InductLearnError(f"{output} exists, with no journal of a run beside it. {FIX}")


class Output(ABC):
    """Nothing is touched until the first row, so a run that cannot start leaves the old file."""

    _file: io.FileIO | None = None

    def __init__(
        self,
        path: Path,
        journal: Journal,
        questions: Questions,
        answer: AnswerType,
        source: str,
        recipe: str,
    ) -> None:
        """`source` names the input, and `recipe` stands for the prompt and the model."""
        self._path, self._journal, self._questions = path, journal, questions
        self._answer = answer
        self._format = FORMATS[path.suffix.lower()](questions.columns, answer)
        self._before: dict[str, Any] = journal.recall(STATE) or {}
        self._job = {"input": questions.digest.hexdigest(), "recipe": recipe}
        self._state = self._job | {"source": source, "sample": questions.sample}
        # While the same job gives the same bytes, the file stays as it is.
        self._unchanged = self._job.items() <= self._before.items()
        self._as_left, self._digest = self._stamp(), hashlib.sha256()
        self.was_finished = self._before.get("recipe") == recipe and self._before["finished"]

    def refuse_to_lose_work(self, overwrite: bool) -> None:
        if overwrite or not _has_content(self._path):
            return
        with self._explaining():
            if not (self._before and self._is_as_written()):
                raise Edited(f"{self._path} was edited, or is not from this run. {FIX}")
        if self._unchanged:
            return
        other_input = self._before["input"] != self._job["input"]
        if other_input and self._before["finished"] and not self._is_edited_input():
            raise InductLearnError(
                f"{self._path} holds the finished answers to a different input "
                f"({self._before['source']}). {FIX}"
            )
        changed = "input" if other_input else "prompt, the model or a setting"
        logger.info("The %s has changed, so %s will be written afresh.", changed, self._path)

    @abstractmethod
    def write(self, row: InputRow, prediction: PredictionJson) -> None: ...

    @abstractmethod
    def finish(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _is_as_written(self) -> bool: ...

    def _stamp(self) -> tuple[int, ...] | None:
        """What changes when another program saves the file."""
        with suppress(FileNotFoundError):
            found = self._path.stat()
            # Some systems settle the time of an open file's last write only later.
            return found.st_ino, found.st_size, 0 if self._file else found.st_mtime_ns
        return None

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Never writes over what another program saved during the run."""
        with self._explaining():
            stamp = self._stamp()
            if stamp != self._as_left and (stamp or self._file):
                raise InductLearnError(
                    f"{self._path} was edited during the run, and is left as it is. Move it away."
                )
            yield
            self._as_left = self._stamp()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InductLearnError(
                f"Cannot write {self._path}: {error.strerror}. Check the free space, and close "
                "any program that has it open."
            ) from None

    def _is_edited_input(self) -> bool:
        same_name = self._before["source"] == self._state["source"]
        return same_name and self._questions.share_of(self._before["sample"]) >= 0.5


class LinesFile(Output):
    """The journal holds a digest of the file up to the end of each line, noted before that line
    is written. So however a run ends, the next can tell its own file from one that was edited."""

    _size = 0

    def write(self, row: InputRow, prediction: PredictionJson) -> None:
        data = (b"" if self._file else self._format.header()) + self._format.line(row, prediction)
        with self._writing():
            file = self._file = self._file or self._open()
            if self._unchanged and file.read(len(data)) == data:
                self._digest.update(data)
            else:
                if self._unchanged or not self._size:
                    self._cut(file)
                self._append(file, data)
            self._size += len(data)

    def finish(self) -> None:
        with self._writing():
            if self._file:
                if os.fstat(self._file.fileno()).st_size > self._size:
                    self._file.truncate(self._size)
                os.fsync(self._file.fileno())
                self._journal.note(STATE, self._state | {"finished": True})

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _open(self) -> io.FileIO:
        if not self._path.exists():
            self._path.touch()
        return io.FileIO(self._path, "r+")

    def _cut(self, file: io.FileIO) -> None:
        file.truncate(file.seek(self._size))
        self._journal.note(STATE, self._state | {"finished": False})
        self._unchanged = False

    def _append(self, file: io.FileIO, data: bytes) -> None:
        for line in io.BytesIO(data):
            self._digest.update(line)
            self._journal.note(self._digest.digest()[:12], True)
        try:
            while data:
                data = data[file.write(data) :]
        except OSError:
            with suppress(OSError):  # a full disk leaves whole rows
                file.truncate(self._size)
            raise

    def _is_as_written(self) -> bool:
        digest = hashlib.sha256()
        with self._path.open("rb") as file:
            for line in file:
                if line.endswith(b"\n"):
                    digest.update(line)
                elif self._before.get("finished"):  # otherwise a crash tore the last line
                    return False
        return bool(self._journal.recall(digest.digest()[:12]))


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0
