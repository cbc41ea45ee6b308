"""The first pass over a run's input: every row is checked and counted before a call is paid for."""

import hashlib
import heapq
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from induct_learn.core.clip import Clip
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.files.inputs import InputRow
from induct_learn.core.files.values import as_json

SAMPLE_SIZE = 64


class Checked(NamedTuple):
    row: InputRow
    clip: tuple[str, str, float] | None  # id, format and seconds, so it is decoded only once

    @property
    def is_empty(self) -> bool:
        return not (self.row.text.strip() or self.clip)

    def question(self) -> Example:
        if self.row.audio and self.clip:
            with suppress(OSError):
                clip = Clip(self.row.audio.read_bytes(), *self.clip[1:])
                if clip.id == self.clip[0]:
                    return Example(self.row.text, audio=clip, origin=self.row.origin)
        return _question(self.row)


class Questions:
    """A checked copy of the rows, in a temporary file.

    Standard input can then be read twice, and editing the input does not disturb the run.
    """

    def __init__(self, rows: Iterable[InputRow], check: Callable[[Example], object]) -> None:
        self.count = self.to_ask = 0
        self.columns: dict[str, None] = {}
        self.has_audio = False
        self._digest = hashlib.sha256()
        self._sample: list[int] = []
        try:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            for row in rows:
                self._add(row, check)
            self._file.flush()
        except OSError as error:
            raise InductLearnError(
                f"Cannot copy the input to a temporary file: {error.strerror}. "
                "Free some space, or set TMPDIR to a folder that has some."
            ) from None

    def __iter__(self) -> Iterator[Checked]:
        position = 0  # its own, since requests are read ahead of the answers
        for _ in range(self.count):
            self._file.seek(position)
            checked = pickle.load(self._file)
            position = self._file.tell()
            yield checked

    @property
    def digest(self) -> str:
        return self._digest.hexdigest()

    @property
    def sample(self) -> list[int]:
        """A few of the questions, by which a later run can tell an edited input from another."""
        return sorted(self._sample)

    def share_of(self, sample: list[int]) -> float:
        return len(set(sample).intersection(map(_mark, self))) / max(len(sample), 1)

    def close(self) -> None:
        self._file.close()

    def _add(self, row: InputRow, check: Callable[[Example], object]) -> None:
        question = _question(row)
        clip = question.audio
        checked = Checked(row, (clip.id, clip.format, clip.seconds) if clip else None)
        if not checked.is_empty:
            check(question)
            self.to_ask += 1
        self.count += 1
        self.has_audio |= bool(clip)
        self.columns |= dict.fromkeys(row.fields)
        mark = _mark(checked)
        self._digest.update(ascii((mark, as_json(row.fields, row.origin))).encode())
        if mark not in self._sample:
            keep = heapq.heappush if len(self._sample) < SAMPLE_SIZE else heapq.heappushpop
            keep(self._sample, mark)
        pickle.dump(checked, self._file)


def _question(row: InputRow) -> Example:
    try:
        clip = Clip.open(row.audio) if row.audio else None
    except InductLearnError as error:
        raise InductLearnError(f"{row.origin}: {error}") from None
    return Example(row.text, audio=clip, origin=row.origin)


def _mark(checked: Checked) -> int:
    content = ascii((checked.row.text, checked.clip and checked.clip[0]))
    return int.from_bytes(hashlib.sha256(content.encode()).digest()[:8])
