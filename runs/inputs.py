"""The first pass over a run's input, which checks and counts every row before any call."""

import hashlib
import pickle
import tempfile
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import starmap
from pathlib import Path

from induct_learn.core.errors import InductLearnError, naming
from induct_learn.core.example import Example
from induct_learn.core.files.columns import Columns
from induct_learn.core.files.inputs import InputRow, read_inputs
from induct_learn.core.files.values import as_json
from induct_learn.core.media.kinds import KINDS, Kind, Media

SAMPLE_SIZE = 64
TMPDIR_ADVICE = "Free some space, or set TMPDIR to a folder that has some."


class CheckedInput:
    """Keeps a checked copy of the rows in a temporary file, to be read any number of times.

    Standard input can then be read twice, and editing the input does not disturb the run.
    """

    def __init__(self, source: str, columns: Columns, check: Callable[[Example], object]) -> None:
        path = Path(source).expanduser()
        self.name = "standard input" if source == "-" else path.name
        self.folder = path.parent
        self.count = self.to_ask = 0
        self.columns: dict[str, None] = {}
        self.media_kinds: set[Kind] = set()
        self.digest = hashlib.sha256()
        # The hashes of a few questions, by which a later run tells an edited input from another.
        self.sample: list[int] = []
        with explaining_write_errors():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            for row in read_inputs(source, columns):
                question = _question(row)
                if not question.is_empty:
                    check(question)
                    self.to_ask += 1
                self.count += 1
                self.columns |= dict.fromkeys(row.fields)
                self.sent_columns = row.columns
                self.media_kinds |= row.media.keys()
                hashed = _hash(question)
                self.digest.update(ascii((hashed, as_json(row.fields, row.origin))).encode())
                self.sample = sorted({*self.sample, hashed})[-SAMPLE_SIZE:]
                # Media is copied without its bytes, so that it is decoded only once.
                decoded = {media.id: replace(media, data=b"") for media in question.media}
                pickle.dump((row, decoded), self._file)
            self._file.flush()
        self._stored = self.count
        self._kept: Container[int] = range(self.count)

    def rows(self) -> Iterator[InputRow]:
        return (row for row, _ in self._load())

    def questions(self) -> Iterator[Example]:
        return starmap(_question_again, self._load())

    def has_half_of(self, sample: list[int]) -> bool:
        """Tell whether at least half of another input's `sample` is among these questions."""
        shared = set(sample).intersection(map(_hash, self.questions()))
        return 2 * len(shared) >= len(sample)

    def keep(self, places: set[int]) -> None:
        """Leave out all but the rows at these places, which makes it another input."""
        self._kept = places
        self.name = f"rows picked from {self.name}"
        self.count = self.to_ask = len(places)
        self.sample = []  # so that the next rows picked from this file may replace these
        self.digest.update(ascii(sorted(places)).encode())

    def close(self) -> None:
        self._file.close()

    def _load(self) -> Iterator[tuple[InputRow, dict[str, Media]]]:
        position = 0  # each reader has its own, since questions are read ahead of the answers
        for place in range(self._stored):
            self._file.seek(position)
            stored = pickle.load(self._file)
            position = self._file.tell()
            if place in self._kept:
                yield stored


@contextmanager
def explaining_write_errors(
    file: object = "a temporary file", advice: str = TMPDIR_ADVICE
) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InductLearnError(f"Cannot write {file}: {error.strerror}. {advice}") from None


def _question(row: InputRow) -> Example:
    with naming(row.origin):
        media = [KINDS[kind].open(path) for kind, path in row.media.items()]
    return Example(row.text, origin=row.origin).with_media(media)


def _question_again(row: InputRow, decoded: dict[str, Media]) -> Example:
    """Make the row's question without decoding its media a second time, where that is possible."""
    with suppress(OSError):
        media = [replace(part, data=row.media[part.kind].read_bytes()) for part in decoded.values()]
        # The ids differ if a file has changed, or is an image that has to be converted.
        if [part.id for part in media] == list(decoded):
            return Example(row.text, origin=row.origin).with_media(media)
    return _question(row)


def _hash(question: Example) -> int:
    ids = " ".join(media.file_id or media.id for media in question.media)
    content = ascii((question.input, ids or None))
    return int.from_bytes(hashlib.sha256(content.encode()).digest()[:8])
