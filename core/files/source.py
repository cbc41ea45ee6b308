"""Opening a path or standard input, and handing it to the reader of its format."""

import io
import logging
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, NamedTuple, TextIO

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files import limits
from induct_learn.core.files.columns import Columns
from induct_learn.core.files.delimited import read_delimited
from induct_learn.core.files.json_rows import read_json
from induct_learn.core.files.rows import FieldRow
from induct_learn.core.files.table import read_table

ZIP = b"PK\x03\x04"
OLD_OR_LOCKED_EXCEL = b"\xd0\xcf\x11\xe0"
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
OTHER_SUFFIXES = (".yaml", ".yml", ".xml", ".html", ".parquet", ".pdf", ".gz", ".ods", ".docx")
JSON_START = re.compile(r'[\s\ufeff]*(\{\s*"|\[\s*[\[{"\]])')
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# What Excel writes around the world. Only the first is told from the rest reliably.
CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874")
CODE_PAGES_WIDE = ("cp932", "cp949", "gb18030", "big5", "mac-roman")
# What other encodings look like when read as cp1252, and Western text hardly holds.
NOT_WESTERN = re.compile(
    rb"\xc3[\x80-\xbf]|\xe2\x80"  # UTF-8's accents and curly quotes
    rb"|(?<![A-Za-z\xc0-\xff])[\xc0-\xff]{2,}(?![A-Za-z\xc0-\xff])|[\xa1-\xff]{4}"  # other scripts
    rb"|[\x8e\x9f\xb9\xd0\xdd\xde\xf0\xfd\xfe]|[a-ln-z][\xb3\xbf]"  # Polish, Turkish, Mac Roman
)

logger = logging.getLogger(__name__)


class Source(NamedTuple):
    name: str
    # Where relative paths in the file start from.
    folder: Path
    # Each call starts again from the first row.
    rows: Callable[[], Iterator[FieldRow]]


@contextmanager
def open_source(source: str | os.PathLike[str], columns: Columns) -> Iterator[Source]:
    path = None if source == "-" else Path(os.path.expanduser(source))  # noqa: PTH111
    name, suffix = (path.name, path.suffix.lower()) if path else ("standard input", "")
    folder = path.absolute().parent if path else Path.cwd()
    try:
        with ExitStack() as stack:
            file = _open(path, name, stack)
            signature = file.read(4)
            if suffix in OTHER_SUFFIXES or signature == OLD_OR_LOCKED_EXCEL:
                raise InductLearnError(
                    f"{name} is not CSV, TSV, xlsx, JSON or JSON Lines, or has a password. "
                    "Save it as one of those, such as xlsx or CSV, with none."
                )
            if signature == ZIP:
                from induct_learn.core.files.workbook import read_sheet

                yield Source(name, folder, lambda: read_sheet(file, name, columns))
            else:
                text = stack.enter_context(_decoded(file, name, columns.encoding))
                yield Source(name, folder, lambda: _text_rows(text, name, suffix, columns))
    except FileNotFoundError:
        raise InductLearnError(f"{source} does not exist. Check the path.") from None
    except OSError as error:
        raise InductLearnError(
            f"{path or name} cannot be read: {error.strerror or error}. "
            "Check the path and its permissions, and close any program that has it open."
        ) from None


def _open(path: Path | None, name: str, stack: ExitStack) -> IO[bytes]:
    """The file, or for a pipe a copy that can be read more than once."""
    if path and path.is_dir():
        raise InductLearnError(f"{path} is a folder. Name a file in it.")
    file: IO[bytes] = stack.enter_context(path.open("rb")) if path else sys.stdin.buffer
    if not (path and path.is_file()):
        pipe, file = file, stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        while file.tell() <= limits.FILE_BYTES and (chunk := pipe.read(limits.MB)):
            file.write(chunk)
    if file.seek(0, os.SEEK_END) > limits.FILE_BYTES:
        raise InductLearnError(
            f"{name} is over the limit of {limits.FILE_BYTES // limits.MB:,} MB. Split it."
        )
    file.seek(0)
    return file


def _text_rows(text: TextIO, name: str, suffix: str, columns: Columns) -> Iterator[FieldRow]:
    text.seek(0)
    looks_like_json = JSON_START.match(text.read(1000))
    text.seek(0)
    if suffix in JSON_SUFFIXES or (looks_like_json and not columns.delimiter):
        return read_json(text, name, columns)
    return read_table(read_delimited(text, name, suffix, columns), columns, typed=True)


@contextmanager
def _decoded(file: IO[bytes], name: str, encoding: str | None) -> Iterator[TextIO]:
    file.seek(0)
    encoding = encoding or _detect_encoding(file.read(200_000), name)
    try:
        # Universal newlines give a cell's own line breaks the same form on every system.
        text = io.TextIOWrapper(file, encoding=encoding)
    except LookupError:
        raise InductLearnError(
            f'"{encoding}" is not a text encoding. Give one such as `Columns(encoding="cp1252")`.'
        ) from None
    try:
        with text:
            yield text
    except UnicodeError:
        raise InductLearnError(
            f"{name} is not {encoding} text throughout. "
            'Save it as UTF-8, or name its encoding, such as `Columns(encoding="cp1252")`.'
        ) from None


def _detect_encoding(sample: bytes, name: str) -> str:
    import chardet

    choices = (*UNICODE, *CODE_PAGES, *CODE_PAGES_WIDE)
    found = chardet.detect(
        sample, compat_names=False, include_encodings=choices, no_match_encoding="utf-8"
    )["encoding"]
    if found is None or found in UNICODE:
        return (found or "utf-8").replace("ascii", "utf-8")
    if found == "cp1252" and not NOT_WESTERN.search(sample):
        logger.warning("%s is read as cp1252. If that is wrong, give `Columns(encoding=)`.", name)
        return found
    raise InductLearnError(
        f"{name} is not UTF-8, or seems to mix UTF-8 with another encoding. Save it all as UTF-8, "
        f'or name its encoding: perhaps `Columns(encoding="{found}")`. Western text is cp1252, '
        "Central European cp1250, Cyrillic cp1251 and Turkish cp1254."
    )
