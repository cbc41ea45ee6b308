"""A run's output file, which replaces only what a run itself wrote.

The journal gets a digest of the file up to the end of each line, before that line is written. So
however a run ends, the next can tell its own file from one that was edited.
"""

import hashlib
import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from induct_learn.core.answers.types import AnswerType
from induct_learn.core.atomic import write_atomically
from induct_learn.core.calls.journal import Journal, journal_path
from induct_learn.core.errors import InductLearnError
from induct_learn.runs import formats
from induct_learn.runs.inputs import CheckedInput, explaining_write_errors

STATE_KEY = b"output"
DIGEST_BYTES = 12
NO_FILE = (0, 0, 0)  # the stamp of a path where there is none
OVERWRITE_ADVICE = "Choose another `output=`, or add `overwrite=True` to replace it."
WRITE_ADVICE = "Check the free space, and close any program that has it open."

logger = logging.getLogger(__name__)


class OutputEdited(InductLearnError):
    """The output is not as a run left it."""


def check_output_path(output: Path, overwrite: bool, **sources: str | Path) -> None:
    """Refuse a path that a run must not write to, before any journal is made beside it."""
    with explaining_write_errors(output, "Change `output=`."), suppress(FileNotFoundError):
        found = output.stat()
        for name, path in sources.items():
            with suppress(OSError):
                source = sys.stdin.fileno() if path == "-" else Path(path).expanduser()
                if os.path.samestat(found, os.stat(source)):  # noqa: PTH116
                    raise InductLearnError(f"{output} is the {name}. Choose another `output=`.")
        if not (output.is_file() and os.access(output, os.R_OK | os.W_OK)):
            raise InductLearnError(
                f"Cannot write {output}. Give `output=` a file that may be written."
            )
    if output.suffix.lower() not in formats.SUFFIXES:
        raise InductLearnError(
            f"Cannot tell the format of {output}. End `output=` in .jsonl, .csv or .xlsx."
        )
    if _stamp(output)[0] and not (overwrite or journal_path(output).exists()):
        raise InductLearnError(
            f"{output} exists, with no journal of a run beside it. {OVERWRITE_ADVICE}"
        )


class OutputFile:
    """Writes answered rows to a file. `recipe` is a digest of the prompt and the model."""

    def __init__(self, path: Path, journal: Journal, inputs: CheckedInput, recipe: str) -> None:
        self._path = path
        self._journal = journal
        self._inputs = inputs
        self._suffix = path.suffix.lower()
        self._stamp_at_start = _stamp(path)
        self._state = {
            "input": inputs.digest.hexdigest(),
            "recipe": recipe,
            "source": inputs.name,
            "sample": inputs.sample,
        }
        self._previous: dict[str, Any] = journal.recall(STATE_KEY) or {}
        self._same_input = self._previous.get("input") == self._state["input"]
        self._same_recipe = self._previous.get("recipe") == recipe
        self.was_finished = self._same_recipe and self._previous["finished"]

    def check(self, overwrite: bool) -> None:
        """Refuse an input that the format cannot hold, or a file whose content would be lost."""
        inputs = self._inputs
        previous = self._previous
        if self._suffix == ".xlsx":
            if inputs.count > formats.MOST_ROWS or len(inputs.columns) > formats.MOST_INPUT_COLUMNS:
                raise formats.too_large(
                    f"The input has too many rows or columns ({inputs.count:,} rows)"
                )
            for row in inputs.rows():
                formats.require_room_in_cells(row.fields.values(), row.origin)
        if overwrite or not self._stamp_at_start[0]:
            return
        if not (previous and self._is_as_written()):
            raise OutputEdited(
                f"{self._path} was edited, or is not from this run. {OVERWRITE_ADVICE}"
            )
        if not self._same_input:
            same_name = previous["source"] == inputs.name
            if previous["finished"] and not (same_name and inputs.has_half_of(previous["sample"])):
                raise InductLearnError(
                    f"{self._path} holds the finished answers to a different input "
                    f"({previous['source']}). {OVERWRITE_ADVICE}"
                )
            logger.info(f"The input has changed, so {self._path} will be written afresh.")
        elif not self._same_recipe:
            logger.info(
                f"The prompt, the model or a setting has changed, so {self._path} will be "
                "written afresh."
            )

    def write(self, answered: formats.Answered, answer: AnswerType) -> None:
        # Nothing is touched before the first row, so a run that cannot start leaves the old file.
        answered = chain([next(answered)], answered)
        table = formats.table(answered, self._inputs.columns, answer)
        with explaining_write_errors(self._path, WRITE_ADVICE):
            if self._suffix == ".xlsx":
                self._write_workbook(table, answer)
            elif self._suffix == ".csv":
                self._write_text(formats.csv_lines(table))
            else:
                self._write_text(formats.json_lines(answered, self._inputs.columns))

    def _write_text(self, lines: Iterator[str]) -> None:
        """Keep the rows that the file has already, and append the others as they come."""
        rows = (line.encode(errors="backslashreplace") for line in lines)  # as for half an emoji
        row = next(rows)
        digest = hashlib.sha256()
        size = 0
        if self._same_input and self._same_recipe and self._path.exists():
            with self._path.open("rb") as old:
                while row and old.read(len(row)) == row:
                    digest.update(row)
                    size += len(row)
                    row = next(rows, b"")
        # In append mode, no write of ours can land on what another program saves meanwhile.
        with io.FileIO(self._path, "a") as file:
            # Checked once it is open, so a file that is saved in its place is never cut short.
            if file.tell():
                self._require_unedited(self._stamp_at_start)
            if file.tell() > size:
                file.truncate(size)
            self._note_state(finished=False)
            inode = os.fstat(file.fileno()).st_ino
            while row:
                for line in io.BytesIO(row):
                    digest.update(line)
                    self._journal.note(digest.digest()[:DIGEST_BYTES], True)
                # The size is counted and never read back, or a save could pass for our own write.
                self._require_unedited((size, inode))
                try:
                    unwritten = row
                    while unwritten:
                        unwritten = unwritten[file.write(unwritten) :]
                except OSError:
                    with suppress(OSError):  # a full disk leaves whole rows
                        file.truncate(size)
                    raise
                size += len(row)
                row = next(rows, b"")
            self._require_unedited((size, inode))
            os.fsync(file.fileno())
        self._note_state(finished=True)

    def _write_workbook(self, table: Iterator[list[Any]], answer: AnswerType) -> None:
        """Collect the rows, and save them when the run ends or stops."""
        sheet = formats.new_sheet(next(table), self._inputs.count, answer)
        finished = False
        try:
            for number, cells in enumerate(table, 2):
                formats.require_room_in_cells(cells, f"The reply for row {number} of the output")
                formats.append_row(sheet, cells)
            finished = True
        finally:
            sheet.parent.save(buffer := io.BytesIO())
            if finished or not (self.was_finished and self._path.exists()):
                content = buffer.getvalue()
                self._journal.note(hashlib.sha256(content).digest()[:DIGEST_BYTES], True)
                self._require_unedited(self._stamp_at_start, NO_FILE)
                write_atomically(self._path, content)
                self._note_state(finished)

    def _note_state(self, finished: bool) -> None:
        self._journal.note(STATE_KEY, self._state | {"finished": finished})

    def _require_unedited(self, *allowed: tuple[int, ...]) -> None:
        """Stop unless the file has one of these stamps, each of which may leave out the time."""
        stamp = _stamp(self._path)
        if stamp not in allowed and stamp[:2] not in allowed:
            raise InductLearnError(
                f"{self._path} was edited during the run, and is left as it is. Move it away."
            )

    def _is_as_written(self) -> bool:
        digest = hashlib.sha256()
        may_be_torn = not self._previous["finished"] and self._suffix != ".xlsx"
        with self._path.open("rb") as file:
            for line in file:
                if line.endswith(b"\n") or not may_be_torn:  # a crash can tear the last line
                    digest.update(line)
        return bool(self._journal.recall(digest.digest()[:DIGEST_BYTES]))


def _stamp(path: Path) -> tuple[int, int, int]:
    """Give a file's size, inode and time of change, some of which differ after any save."""
    with suppress(FileNotFoundError):
        found = path.stat()
        return found.st_size, found.st_ino, found.st_mtime_ns
    return NO_FILE
