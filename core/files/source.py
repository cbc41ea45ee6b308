"""Opening a path or standard input, and reading its rows: from JSON, a text table or a workbook."""

import io
import json
import logging
import math
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple, TextIO

from induct_learn.core.errors import InductLearnError, listed, quote
from induct_learn.core.files import limits
from induct_learn.core.files.chat import is_chat
from induct_learn.core.files.columns import Columns, FieldRow
from induct_learn.core.files.table import read_table, split_text
from induct_learn.core.files.values import TypedFloat, measure

ZIP = b"PK\x03\x04"
OLD_OR_LOCKED_EXCEL = b"\xd0\xcf\x11\xe0"
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
OTHER_SUFFIXES = (".yaml", ".yml", ".xml", ".html", ".parquet", ".pdf", ".gz", ".ods", ".docx")
JSON_START = re.compile(r'[\s\ufeff]*(\{\s*"|\[\s*[\[{"\]])')
NOT_SPACE = re.compile(r"[^\s\ufeff]")

UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# What Excel writes around the world. Only the first is told from the rest reliably.
CODE_PAGES = (
    "cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874",
    "cp932", "cp949", "gb18030", "big5", "mac-roman",
)  # fmt: skip
# What other encodings look like when read as cp1252, and Western text hardly holds.
NOT_WESTERN = re.compile(
    rb"\xc3[\x80-\xbf]|\xe2\x80"  # UTF-8's accents and curly quotes
    rb"|(?<![A-Za-z\xc0-\xff])[\xc0-\xff]{2,}(?![A-Za-z\xc0-\xff])|[\xa1-\xff]{4}"  # other scripts
    rb"|[\x8e\x9f\xb9\xd0\xdd\xde\xf0\xfd\xfe]|[a-ln-z][\xb3\xbf]"  # Polish, Turkish, Mac Roman
)
# Bytes that are one letter in cp1250 and another sign in cp1252, such as č and è, or Ł and £.
MAY_BE_CENTRAL = re.compile(
    rb"[\x8c\x9c\xc0\xc3\xc5\xc6\xc8\xca\xcc\xcf\xd1\xd2\xd5\xd8\xd9\xdb"
    rb"\xe0\xe3\xe5\xe6\xe8\xea\xec\xef\xf1\xf2\xf5\xf8\xf9\xfb]"
    rb"|[\xa3\xa5\xaa\xaf\xb3\xba\xbc\xbe\xbf][A-Za-z\xc0-\xff]|[A-Za-z]{2}[\xa3\xaa\xba\xbe]"
)
# Spellings that no Central European language has, and which so settle that doubt.
ONLY_WESTERN = re.compile(
    r"ç|[àå]\b|\b[àå]| è |ès\b|ão\b|ñ[aeiouáéíóú]|œu|\b(?:même|être|êtes)\b|¿[A-Z][a-z]|£\d"
)

# A JSON value, after what messages call its place.
Located = tuple[str, Any]

logger = logging.getLogger(__name__)


class Source(NamedTuple):
    """An open file."""

    name: str
    # Where relative paths in the file start from.
    folder: Path
    # Each call starts again from the first row.
    rows: Callable[[], Iterator[FieldRow]]


@contextmanager
def open_source(source: str | os.PathLike[str], columns: Columns) -> Iterator[Source]:
    """Open a file, or standard input for "-", with the reader of its format."""
    path = Path(os.path.expanduser(source))  # noqa: PTH111
    name = "standard input" if source == "-" else path.name
    suffix = path.suffix.lower()
    folder = path.absolute().parent
    encoding = columns.encoding
    try:
        with ExitStack() as stack:
            file = _open_seekable(None if source == "-" else path, stack)
            limits.FILE.check(file.seek(0, os.SEEK_END) / limits.MB, name)
            file.seek(0)
            sample = file.read(200_000)
            if suffix in OTHER_SUFFIXES or sample.startswith(OLD_OR_LOCKED_EXCEL):
                raise InductLearnError(
                    f"{name} is not CSV, TSV, xlsx, JSON or JSON Lines, or has a password. "
                    "Save it as one of those, such as xlsx or CSV, with none."
                )
            if sample.startswith(ZIP):
                from induct_learn.core.files.workbook import read_sheet

                yield Source(name, folder, lambda: read_sheet(file, name, columns))
                return
            encoding = encoding or _detect_encoding(file, sample, name)
            try:
                # Universal newlines give a cell's own line breaks the same form on every system.
                text = io.TextIOWrapper(file, encoding)
            except LookupError:
                raise InductLearnError(
                    f'"{encoding}" is not a text encoding. '
                    'Give one such as `Columns(encoding="cp1252")`.'
                ) from None
            text.seek(0)
            looks_like_json = JSON_START.match(text.read(1000)) and not columns.delimiter

            def read_rows() -> Iterator[FieldRow]:
                text.seek(0)
                if looks_like_json or suffix in JSON_SUFFIXES:
                    return _read_json(text, name, columns)
                return read_table(split_text(text, name, suffix, columns), columns, is_sheet=False)

            yield Source(name, folder, read_rows)
    except UnicodeError:
        raise InductLearnError(
            f"{name} is not {encoding} text throughout. "
            'Save it as UTF-8, or name its encoding, such as `Columns(encoding="cp1252")`.'
        ) from None
    except FileNotFoundError:
        raise InductLearnError(f"{source} does not exist. Check the path.") from None
    except OSError as error:
        raise InductLearnError(
            f"{name if source == '-' else path} cannot be read: {error.strerror or error}. "
            "Check the path and its permissions, and close any program that has it open."
        ) from None


def _open_seekable(path: Path | None, stack: ExitStack) -> IO[bytes]:
    """Open a file. A pipe is copied, so that it can be read more than once."""
    if path and path.is_dir():
        raise InductLearnError(f"{path} is a folder. Name a file in it.")
    file = stack.enter_context(path.open("rb")) if path else sys.stdin.buffer
    if path and path.is_file():
        return file
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    while copy.tell() <= limits.FILE.most * limits.MB and (chunk := file.read(limits.MB)):
        copy.write(chunk)
    return copy


def _detect_encoding(file: IO[bytes], sample: bytes, name: str) -> str:
    import chardet

    found = chardet.detect(
        sample,
        compat_names=False,
        include_encodings=UNICODE + CODE_PAGES,
        no_match_encoding="utf-8",
    )["encoding"]
    if found is None or found == "ascii":
        return "utf-8"
    if found == "cp1252" and not NOT_WESTERN.search(sample):
        if not ONLY_WESTERN.search(sample.decode(found, "replace")):
            _refuse_two_readings(file, name)
        logger.warning("%s is read as cp1252. If that is wrong, give `Columns(encoding=)`.", name)
    elif found not in UNICODE:
        raise InductLearnError(
            f"{name} is not UTF-8, or seems to mix UTF-8 with another encoding. Save it all as "
            f'UTF-8, or name its encoding: perhaps `Columns(encoding="{found}")`. Western text is '
            "cp1252, Central European cp1250, Cyrillic cp1251 and Turkish cp1254."
        )
    return found


def _refuse_two_readings(file: IO[bytes], name: str) -> None:
    """Stop at the first word that reads one way as Western text, and another as Central."""
    file.seek(0)
    for line in filter(MAY_BE_CENTRAL.search, file):
        word = next(filter(MAY_BE_CENTRAL.search, re.split(rb"[\s,;]", line)))
        western, central = (quote(word.decode(page, "replace")) for page in ("cp1252", "cp1250"))
        raise InductLearnError(
            f"{name} is not UTF-8, and does not show its encoding. If it holds {western}, give "
            f'`Columns(encoding="cp1252")`, and if {central}, `Columns(encoding="cp1250")`. '
            "Or save it as UTF-8."
        )


# JSON and JSON Lines


def _read_json(text: TextIO, name: str, columns: Columns) -> Iterator[FieldRow]:
    """Read objects, pairs, chats and bare questions as rows."""
    for origin, item in _json_items(text, name, columns):
        measure(item, origin)
        match item:
            case dict():
                fields = item
            case str():
                fields = {"input": item}
            case _ if is_chat(item):
                fields = {"messages": item}
            case [str(first), str(second)] if columns.known([first]) and columns.known([second]):
                continue  # a header
            case [question, answer]:
                fields = {"input": question, "output": answer}
            case _:
                raise InductLearnError(
                    f'{origin} is not a row. Write it as {{"input": "...", "output": "..."}}.'
                )
        if any(value not in (None, "") for value in fields.values()):
            yield FieldRow(origin, fields, named=fields is item)


def _json_items(text: TextIO, name: str, columns: Columns) -> Iterator[Located]:
    """Stream JSON Lines, or load a document. People give both either suffix, so content decides."""
    lines = _filled_lines(text, name)
    try:
        first, second = islice(lines, 2)
        json.loads(first[1])
    except (ValueError, RecursionError):  # There is no second line, or the first is no value.
        text.seek(0)
    else:
        for number, line in chain([first, second], lines):
            limits.ROW.check(len(line), f"{name}, line {number}")
            yield from _parse(line.rstrip(), name, number)
        return

    content = text.read(limits.JSON_DOCUMENT.most + 1)
    limits.JSON_DOCUMENT.check(len(content), name)
    values = list(_parse(content, name, line=1))
    items = values[0][1] if len(values) == 1 else None
    if isinstance(items, dict):
        items = _list_inside(items, name, columns)
    if isinstance(items, list) and ("content" in columns.expected or not is_chat(items)):
        values = [(f"{name}, item {number}", item) for number, item in enumerate(items, 1)]
    yield from values


def _filled_lines(text: TextIO, name: str) -> Iterator[tuple[int, str]]:
    number = last = 0
    while line := text.readline(limits.ROW.most + 1):
        number += 1
        limits.EMPTY_ROWS.check(number - last, name)
        if NOT_SPACE.search(line):
            last = number
            yield number, line.lstrip("\ufeff")


def _list_inside(data: dict[str, Any], name: str, columns: Columns) -> Any:
    """Find the list of rows in a file's only object. Give None if that object is itself a row."""
    lists = [key for key, v in data.items() if isinstance(v, list) and v and not is_chat(v)]
    tables = [key for key in lists if isinstance(data[key][0], dict | list) or len(data) == 1]
    has_columns = columns.known(data.keys() - tables)
    if len(tables) == 1 and not has_columns:
        return data[tables[0]]
    # Such as a data frame saved by column, or rows under their ids.
    holds_no_row = all(
        key in lists or (isinstance(value, dict) and ("0" in value or not has_columns))
        for key, value in data.items()
    )
    if data and (holds_no_row or (tables and not has_columns)):
        raise InductLearnError(
            f"{name} holds {listed(data, 'and')} in place of one list of rows. "
            'Save it as [{"input": "...", "output": "..."}, ...].'
        )
    return None


def _parse(content: str, name: str, line: int) -> Iterator[Located]:
    """Parse each JSON value in a text that starts at the given line."""
    start = end = 0
    while found := NOT_SPACE.search(content, end):
        line += content.count("\n", start, found.start())
        start, origin = found.start(), f"{name}, line {line}"
        try:
            value, end = _DECODER.raw_decode(content, start)
        except json.JSONDecodeError as error:
            line += content.count("\n", start, error.pos)
            raise InductLearnError(
                f"{name}, line {line} is not valid JSON at column {error.colno} "
                f"({error.msg.removesuffix(' at')}). Check its quotes, commas and brackets."
            ) from None
        except KeyError as error:
            raise InductLearnError(
                f"{origin} starts a value with the key {quote(error.args[0])} twice. Keep one."
            ) from None
        except ValueError:
            raise InductLearnError(
                f"{origin} starts a value with a number too long to read. Put it in quotes."
            ) from None
        except RecursionError:
            raise limits.NESTING.error(origin) from None
        yield origin, value


def _with_unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {}
    for key, value in pairs:
        if key in fields:
            raise KeyError(key)
        fields[key] = value
    return fields


_DECODER = json.JSONDecoder(
    object_pairs_hook=_with_unique_keys,
    # 1e999 would be written back as Infinity, which is not JSON.
    parse_float=lambda text: TypedFloat(text) if math.isfinite(float(text)) else text,
    # Python and pandas write NaN for a missing value.
    parse_constant=lambda word: None if word == "NaN" else word,
)
