"""The first pass over a run's input: every row is checked and counted before a call is paid for."""

import hashlib
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from induct_learn.core.errors import InductLearnError, naming
from induct_learn.core.example import Example
from induct_learn.core.files.inputs import InputRow
from induct_learn.core.files.values import as_json
from induct_learn.core.media.base import Kind, Media
from induct_learn.core.media.kinds import KINDS

SAMPLE_SIZE = 64


class Checked(NamedTuple):
    row: InputRow
    media: dict[str, Media]  # by id and without its data, so that it is decoded only once

    @property
    def is_empty(self) -> bool:
        return not (self.row.text.strip() or self.media)

    def question(self) -> Example:
        with suppress(OSError):
            paths = self.row.media
            media = [replace(one, data=paths[one.kind].read_bytes()) for one in self.media.values()]
            # They differ if a file has changed, or is an image that has to be converted.
            if [one.id for one in media] == list(self.media):
                return Example(self.row.text, origin=self.row.origin).with_media(media)
        return _question(self.row)


class Questions:
    """A checked copy of the rows, in a temporary file.

    Standard input can then be read twice, and editing the input does not disturb the run.
    """

    def __init__(self, rows: Iterable[InputRow], check: Callable[[Example], object]) -> None:
        self.count = self.to_ask = 0
        self.columns: dict[str, None] = {}
        self.kinds: set[Kind] = set()  # of media
        self.digest = hashlib.sha256()
        # A few of the questions, by which a later run can tell an edited input from another.
        self.sample: list[int] = []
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

    def share_of(self, sample: list[int]) -> float:
        return len(set(sample).intersection(map(_mark, self))) / max(len(sample), 1)

    def close(self) -> None:
        self._file.close()

    def _add(self, row: InputRow, check: Callable[[Example], object]) -> None:
        question = _question(row)
        checked = Checked(row, {one.id: replace(one, data=b"") for one in question.media})
        if not checked.is_empty:
            check(question)
            self.to_ask += 1
        self.count += 1
        self.kinds |= row.media.keys()
        self.columns |= dict.fromkeys(row.fields)
        mark = _mark(checked)
        self.digest.update(ascii((mark, as_json(row.fields, row.origin))).encode())
        self.sample = sorted({*self.sample, mark})[-SAMPLE_SIZE:]
        pickle.dump(checked, self._file)


def _question(row: InputRow) -> Example:
    with naming(row.origin):
        media = [KINDS[kind].open(path) for kind, path in row.media.items()]
    return Example(row.text, origin=row.origin).with_media(media)


def _mark(checked: Checked) -> int:
    ids = (media.file_id or id for id, media in checked.media.items())
    content = ascii((checked.row.text, " ".join(ids) or None))
    return int.from_bytes(hashlib.sha256(content.encode()).digest()[:8])
