"""Opening a path or standard input, and turning its bytes into text."""

import io
import logging
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TextIO

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files import limits

SAMPLE_BYTES = 200_000
UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# What Excel writes around the world. Only the first is told from the rest reliably.
CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874")
CODE_PAGES_WIDE = ("cp932", "cp949", "gb18030", "big5", "mac-roman")
# UTF-8's accents and curly quotes, as they look when read as cp1252.
MISREAD_UTF8 = re.compile(rb"\xc3[\x80-\xbf]|\xe2\x80")

logger = logging.getLogger(__name__)


@contextmanager
def open_bytes(path: Path | None, name: str) -> Iterator[IO[bytes]]:
    """Open the file, or standard input for None, so that it can be read more than once."""
    try:
        if path is None:
            with _copy(sys.stdin.buffer, name) as copy:
                yield copy
        elif path.is_dir():
            raise InductLearnError(f"{path} is a folder. Name a file in it.")
        elif path.is_file():
            _check_size(path.stat().st_size, name)
            with path.open("rb") as file:
                yield file
        else:
            with path.open("rb") as pipe, _copy(pipe, name) as copy:
                yield copy
    except FileNotFoundError:
        raise InductLearnError(f"{path or name} does not exist. Check the path.") from None
    except OSError as error:
        raise InductLearnError(
            f"{path or name} cannot be read: {error.strerror or error}. "
            "Check the path and its permissions, and close any program that has it open."
        ) from None


@contextmanager
def open_text(file: IO[bytes], name: str, encoding: str | None) -> Iterator[TextIO]:
    encoding = encoding or _detect_encoding(file.read(SAMPLE_BYTES), name)
    file.seek(0)
    try:
        # Universal newlines give a cell's own line breaks the same form on every system.
        text = io.TextIOWrapper(file, encoding=encoding)
    except LookupError:
        raise InductLearnError(
            f'"{encoding}" is not a text encoding. '
            "Give `Columns(encoding=)` one such as utf-8 or cp1252."
        ) from None
    try:
        yield text
    except UnicodeError:
        raise InductLearnError(
            f"{name} is not {encoding} text throughout. "
            'Save it as UTF-8, or name its encoding, such as `Columns(encoding="cp1252")`.'
        ) from None
    finally:
        text.close()


def _detect_encoding(sample: bytes, name: str) -> str:
    import chardet

    found = chardet.detect(
        sample,
        compat_names=False,
        include_encodings=("ascii", *UNICODE, *CODE_PAGES, *CODE_PAGES_WIDE),
        no_match_encoding="utf-8",
    )["encoding"]
    if found in ("ascii", None):
        return "utf-8"
    if found in UNICODE:
        return found
    if found == "cp1252":
        if MISREAD_UTF8.search(sample):
            raise InductLearnError(
                f"{name} seems to mix UTF-8 with another encoding, as when two exports are joined. "
                "Save each as UTF-8 first, or name the one `Columns(encoding=)`."
            )
        logger.info(
            "%s is read as cp1252. If its letters come out wrong, give `Columns(encoding=)`.", name
        )
        return found
    raise InductLearnError(
        f"{name} is not UTF-8, and its encoding is uncertain. Save it as UTF-8, or give "
        f"`Columns(encoding=)`: perhaps {found}, or cp1252 for Western European text."
    )


@contextmanager
def _copy(pipe: IO[bytes], name: str) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as copy:
        while chunk := pipe.read(limits.MB):
            copy.write(chunk)
            _check_size(copy.tell(), name)
        copy.seek(0)
        yield copy


def _check_size(size: int, name: str) -> None:
    if size > limits.FILE_BYTES:
        raise InductLearnError(
            f"{name} is over the limit of {limits.FILE_BYTES // limits.MB:,} MB. Split it."
        )
