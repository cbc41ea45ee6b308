"""CSV, TSV and plain lines, as rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files import limits
from induct_learn.core.files.columns import Columns, fold
from induct_learn.core.files.header import NAME
from induct_learn.core.files.rows import CellRow
from induct_learn.core.files.values import listed, mark_unclear_numbers

DELIMITERS = (",", ";", "\t", "|")
# No text holds a NUL, so splitting on it leaves each line whole.
WHOLE_LINES = "\0"
SPELLED = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "none": WHOLE_LINES}
BY_SUFFIX = {".csv": ",", ".tsv": "\t"}
EXCEL_HINT = re.compile(r'\ufeff?"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
# A sentence's own punctuation, as in "Hi, you" and "1,200".
PROSE = re.compile(r"[,;|](?=\s|$)|(?<=\d),(?=\d{2,3}\b)")
SAMPLE_CHARACTERS = 200_000
SAMPLE_ROWS = 50


def read_delimited(text: TextIO, name: str, suffix: str, columns: Columns) -> Iterator[CellRow]:
    # The limit is shared by the whole process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARACTERS))
    sample = text.read(SAMPLE_CHARACTERS).lstrip("\ufeff")
    text.seek(0)
    hint = EXCEL_HINT.match(sample)
    if columns.delimiter:
        delimiter = _parse_option(columns.delimiter)
    else:
        delimiter = hint[1] if hint else _choose_delimiter(sample, name, suffix, columns)
    if hint:
        text.readline()
    # After a header typed as `input, output`, a quote may follow a space.
    rows = _split(sample, delimiter)
    header = next((cells for cells in rows if _known_names(cells, columns)), [])
    padded = any(cell.startswith(" ") for cell in header[1:])
    quotes = "text" if delimiter == WHOLE_LINES else columns.quotes
    return _rows(text, name, delimiter, quotes, padded, skipped=1 if hint else 0)


def _rows(
    text: TextIO, name: str, delimiter: str, quotes: str | None, padded: bool, skipped: int
) -> Iterator[CellRow]:
    number = line = skipped + 1
    size = gap = 0

    def origin() -> str:
        # A cell with line breaks makes a spreadsheet and an editor count differently.
        return f"{name}, row {number}" + (f" (line {line})" if line != number else "")

    def lines() -> Iterator[str]:
        nonlocal size
        while piece := text.readline(limits.ROW_CHARACTERS + 1):
            size += len(piece)
            if size > limits.ROW_CHARACTERS:
                raise limits.row_too_long(origin())
            if "\0" in piece:
                raise InductLearnError(
                    f"{origin()} is not plain text: it holds a NUL character. "
                    "Save the file as UTF-8, or give `Columns(encoding=)`."
                )
            yield piece.lstrip("\ufeff")

    reader = csv.reader(
        lines(),
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if quotes == "text" else csv.QUOTE_MINIMAL,
        skipinitialspace=padded,
        strict=True,
    )
    try:
        for cells in reader:
            if len(cells) > limits.COLUMNS:
                raise limits.too_wide(origin())
            spans_lines = skipped + reader.line_num > line
            if spans_lines and not quotes and _swallows_rows(cells, delimiter, padded):
                raise InductLearnError(
                    f"{origin()} opens a quote that runs over lines which look like rows. "
                    'If they are, give `Columns(quotes="text")`. '
                    'If they are one cell, give `Columns(quotes="csv")`.'
                )
            if any(map(str.strip, cells)):
                yield CellRow(origin(), mark_unclear_numbers(cells, delimiter), after_gap=gap > 0)
                gap = 0
            elif (gap := gap + 1) > limits.EMPTY_ROWS_IN_A_RUN:
                raise limits.too_many_empty_rows(name)
            number, line, size = number + 1, skipped + reader.line_num + 1, 0
    except csv.Error:
        raise InductLearnError(
            f"{origin()} opens a quote that does not close at the end of its cell. "
            'Put the whole cell in quotes, and write each quote inside it as "". '
            'If no cell is wrapped in quotes, give `Columns(quotes="text")`.'
        ) from None


def _swallows_rows(cells: list[str], delimiter: str, padded: bool) -> bool:
    """Whether a cell's first and last lines hold just the cells that would make each a row."""
    # An ordinary comma has a space after it, or three digits.
    ordinary = "" if padded or delimiter == "\t" else r"(?! |$|(?<=\d,)\d{3}\b)"
    separator = re.compile(re.escape(delimiter) + ordinary)
    for place, cell in enumerate(cells):
        first, *rest = (len(separator.findall(line)) for line in cell.split("\n"))
        if rest and len(cells) > 1 and (first, rest[-1]) == (len(cells) - place - 1, place):
            return True
    return False


def _parse_option(option: str) -> str:
    delimiter = SPELLED.get(option.lower(), option)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InductLearnError(
            f"`Columns(delimiter=)` cannot be {option!r}. "
            'Give one character such as ";", "tab" or "none".'
        )
    return delimiter


def _split(sample: str, delimiter: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(sample), delimiter=delimiter)
    return list(islice((cells for cells in reader if any(map(str.strip, cells))), SAMPLE_ROWS))


def _known_names(cells: list[str], columns: Columns) -> int:
    return len(columns.header_words.intersection(map(fold, cells)))


def _choose_delimiter(sample: str, name: str, suffix: str, columns: Columns) -> str:
    """The one that reveals a header, or else that gives the rows one width.

    csv.Sniffer knows nothing of the header, and is misled by prose and by a title row.
    """
    # A suffix or a second column says that this is a table. Otherwise it may be sentences.
    is_table = suffix in BY_SUFFIX or bool(set(columns.named) - {"1"})
    scores: dict[str, tuple[int, int]] = {}
    for delimiter in DELIMITERS:
        rows = _split(sample, delimiter)
        start = next((index for index, cells in enumerate(rows) if len(cells) > 1), None)
        if start is None:
            continue
        named = max(_known_names(cells, columns) for cells in rows if len(cells) > 1)
        widths = Counter(len(cells) for cells in rows[start:])
        even = widths[len(rows[start])] >= 0.8 * widths.total()
        # Only a table has a title: elsewhere the lines above are questions with no comma.
        titled = suffix in BY_SUFFIX and widths.total() > start
        if not named and not (even and (start == 0 or titled)):
            continue
        headed = named > 1 or all(NAME.fullmatch(cell) for cell in rows[start] if cell)
        if not (is_table or headed or delimiter == "\t"):
            lines = "\n".join(map(delimiter.join, rows))
            is_prose = delimiter not in PROSE.sub("", lines) and any(map(str.isalpha, lines))
            if is_prose and suffix == ".txt":
                continue
            if is_prose or (suffix == ".txt" and not named and not columns.named):
                raise InductLearnError(
                    f'{name} may be a table or a question on each line. Give `Columns(delimiter="'
                    f'{delimiter}")` for a table, or `Columns(delimiter="none")` for whole lines.'
                )
        scores[delimiter] = (named, -start)
    best = [delimiter for delimiter, score in scores.items() if score == max(scores.values())]
    if len(best) > 1 and "\t" not in best:
        raise InductLearnError(
            f"{name} could be split at {listed(best, 'or')}. Choose with `Columns(delimiter=)`."
        )
    if best:
        return "\t" if "\t" in best else best[0]
    # A one-column CSV file is still one when it is piped in, and its quotes are not text.
    rows = _split(sample, ",")
    quoted = '\n"' in sample and all(len(cells) == 1 for cells in rows)
    is_csv = quoted and rows and _known_names(rows[0], columns)
    return BY_SUFFIX.get(suffix, "," if is_csv else WHOLE_LINES)
