"""Tables: splitting text into cells, finding the header, and putting cells under their names."""

import csv
import io
import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from statistics import median_low
from typing import NamedTuple, TextIO

from induct_learn.core.errors import InductLearnError, listed, quote
from induct_learn.core.files import limits
from induct_learn.core.files.columns import Columns, FieldRow, fold
from induct_learn.core.files.values import UnclearNumber

SAMPLE_CHARACTERS = 200_000
SAMPLE_ROWS = 50
TITLE_ROWS = 10

DELIMITERS = ",;\t|"
# No text holds a NUL, so splitting on it leaves each line whole.
WHOLE_LINES = "\0"
SPELLED = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "none": WHOLE_LINES}
BY_SUFFIX = {".csv": ",", ".tsv": "\t"}
EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
# A sentence's own punctuation, as in "Hi, you" and "1,200".
PROSE = re.compile(r"[,;|](?=\s|$)|(?<=\d),(?=\d{2,3}\b)")
ONE_COLUMN_ADVICE = ' If each line is one question, give `Columns(delimiter="none")`.'

# Up to three words with no sentence punctuation.
NAME = re.compile(r"#|[^\W\d][\w/()-]*(?:[ .][\w/()-]+){0,2}|No\.|Nr\.|Unnamed: \d+")
NUMBER = re.compile(r"[-+]?[\d.,]*\d")
YEAR = re.compile(r"(19|20)\d\d")
UNCLEAR_NUMBER = re.compile(r"\D{0,9}[1-9]\d?\d?[.,]\d{3}\D{0,20}")

logger = logging.getLogger(__name__)


class CellRow(NamedTuple):
    """A table's row, before the header is known."""

    origin: str
    number: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return _filled(self.cells)


def read_table(rows: Iterator[CellRow], columns: Columns, is_sheet: bool) -> Iterator[FieldRow]:
    """Put each row's cells under their column names. With no header, those are "column 1"..."""
    rows = without_empty_rows(rows)
    head = list(islice(rows, SAMPLE_ROWS))
    if not head:
        return
    if header := _find_header(head, columns):
        names = _column_names(header, columns)
        head = head[head.index(header) + 1 :]
    else:
        by_column = zip_longest(*(row.cells for row in head), fillvalue="")
        names = {at: f"column {at}" for at, cells in enumerate(by_column, 1) if _filled(cells)}
    width, needed = len((header or head[0]).cells), max(names)
    widths = {len(row.cells) for row in head}

    for origin, _, cells in chain(head, rows):
        if header and cells == header.cells:  # Two exports, one after the other.
            continue
        # In text, unlike a sheet, a stray or missing delimiter shifts the cells.
        if not is_sheet and len(cells) < needed:
            raise InductLearnError(
                f"{origin} has only {len(cells)} of the table's {needed} cells. "
                "Add what is missing, or put quotes around a cell that holds a line break."
            )
        # Some programs end every row but the header with a delimiter.
        if (
            not is_sheet
            and len(cells) > width
            and (widths != {len(cells)} or _filled(cells[width:]))
        ):
            raise InductLearnError(
                f"{origin} has {len(cells)} cells where the table has {width}. "
                "Put quotes around a cell that holds the delimiter, "
                f"or check `Columns(delimiter=)`.{ONE_COLUMN_ADVICE if width == 1 else ''}"
            )
        fields = dict.fromkeys(names.values(), "")
        for at, cell in enumerate(cells, 1):
            if at in names or cell.strip():
                fields[names.get(at) or f"(column {at})"] = cell
        yield FieldRow(origin, fields, named=bool(header))


def without_empty_rows(rows: Iterator[CellRow]) -> Iterator[CellRow]:
    last = 0
    for row in rows:
        limits.EMPTY_ROWS.check(row.number - last, row.origin)
        if any(map(str.strip, row.cells)):
            last = row.number
            yield row


def _column_names(header: CellRow, columns: Columns) -> dict[int, str]:
    """Name each column by its number. A repeated name, as Jira's "Comment", gets that number."""
    names, seen = {}, set()
    for at, name in enumerate(map(str.strip, header.cells), 1):
        if fold(name) in seen and columns.known([name]):
            raise InductLearnError(
                f"{header.origin} has two columns named {quote(name)}. Rename or delete one."
            )
        if name:
            names[at] = f"{name} (column {at})" if fold(name) in seen else name
            seen.add(fold(name))
    return names


def _filled(cells: Iterable[str]) -> list[str]:
    return list(filter(None, map(str.strip, cells)))


# The header


def _find_header(head: list[CellRow], columns: Columns) -> CellRow | None:
    """Find the header among the first rows: by its names if any is known, or else by its looks."""
    if columns.header == "no":
        return None
    known = [row for row in head[: TITLE_ROWS + 1] if columns.known(row.cells)]
    wide = [row for row in head if row.filled[1:]]
    if wide:
        # A title such as "Questions" has a usual name too, but only one cell.
        known.sort(key=lambda row: (-len(columns.known(row.cells)), row not in wide))
        found = [row for row in known if _follows_title(row, head, columns)]
    else:
        # Among questions, "text" may be one of them.
        titled = [row for row in head[:3] if _follows_gap(row, head) and row.cells != head[0].cells]
        found = [row for row in known if row in titled or fold(row.filled[0]) in columns.expected]
        found += [row for row in known if row is head[0]]
    if found:
        return found[0]
    if known and len(columns.known(known[0].cells)) > 1:
        raise InductLearnError(
            f"{known[0].origin} looks like the header, but has rows of data above it. "
            "Move it to the top, or put an empty row between it and a title."
        )
    row = (wide or known or head)[0]
    if wide and not known:
        row = _past_title(wide, head, columns)
    return row if columns.header == "yes" or _looks_like_header(row, head, columns) else None


def _past_title(wide: list[CellRow], head: list[CellRow], columns: Columns) -> CellRow:
    """Give the first row of several cells, or a later one that is more like a header."""
    first = wide[0]
    if _recurring(first, head) or first.filled[0].islower():  # It is no title.
        return first
    rivals = [
        row
        for row in wide[1:TITLE_ROWS]
        if _are_names(row.filled) or len(row.filled) > len(first.filled)
        if row is wide[1] or _follows_title(row, head, columns)
    ]
    best = max([first, *rivals], key=lambda row: _names_standing_out(row, head))
    if best is first or _follows_title(best, head, columns):
        return best
    raise InductLearnError(
        f"{best.origin} may be a header or data: {listed(best.filled, 'and')}. If it is a header, "
        "put an empty row between it and the title. If all rows are data, give "
        '`Columns(header="no")`. If the row above it is the header, name its columns.'
    )


def _follows_title(row: CellRow, head: list[CellRow], columns: Columns) -> bool:
    """Tell whether at most a title is above the row. If not, its "question" may be a label."""
    cells = row.filled
    if _recurring(row, head):
        if cells[1:] and not _are_names(cells):
            return False
    elif cells[1:] and _are_names(cells) and _follows_gap(row, head):
        return True
    for other in head[: head.index(row)]:
        title = other.filled
        # A header with a blank cell, as pandas writes one, is narrower than its data too.
        if title[1:] and _are_names(title) and len(columns.known(cells)) == 1:
            return False
        if title[1:] and len(title) >= len(cells) and not (cells[1:] and title[0].endswith(":")):
            return False
    return True


def _follows_gap(row: CellRow, head: list[CellRow]) -> bool:
    return all(other.number != row.number - 1 for other in head)


def _looks_like_header(row: CellRow, head: list[CellRow], columns: Columns) -> bool:
    """Judge a row that has no known name. Stop unless it is plainly a header, or plainly data."""
    is_by_number = any(name.removeprefix("column ").isdecimal() for name in columns.named)
    if columns.named and not is_by_number:
        return True  # The message about the missing column will show these names.
    at, cells = head.index(row), row.filled
    below = head[at + 1 :]
    recurring = _recurring(row, below)
    is_names = _are_names(cells)
    is_unlike = _names_standing_out(row, head) > 0

    if is_by_number:
        is_apart = [_follows_gap(other, head) for other in below[:2]] == [True, False]
        is_data = recurring or (not is_apart and (not is_names or len(columns.named) >= len(cells)))
    elif len(cells) == 1:
        is_data = not is_names
    else:
        # A first column of numbers may only identify the rows.
        # A number is an answer if the next row has one there too. A title's year has none.
        pairs = zip(row.cells, (below or [row])[0].cells, strict=False)
        has_answer = recurring or any(all(NUMBER.fullmatch(c.strip()) for c in p) for p in pairs)
        is_data = has_answer and at == 0 and not NUMBER.fullmatch(cells[0])
    if is_data and not is_unlike:
        return False

    shown = ", ".join(map(quote, cells[:4]))
    if is_names and cells[1:] and not any("?" in title.filled[0] for title in head[:at]):
        if below and all(NUMBER.fullmatch(other.filled[0]) for other in below):
            return True
        if is_unlike and not is_by_number:
            logger.warning(
                '%s is taken as the header: %s. If it is data, give `Columns(header="no")`.',
                row.origin,
                shown,
            )
            return True
    raise InductLearnError(
        f"{row.origin} may be a header or data: {shown}. If it is a header, name its columns "
        'with `Columns(input=)`, or give `Columns(header="yes")`. If not, give '
        '`Columns(header="no")`, or `Columns(delimiter="none")` if each line is one question.'
    )


def _names_standing_out(row: CellRow, head: list[CellRow]) -> int:
    """Count the row's names that are unlike the cells below. A name that recurs is a label."""
    below = head[head.index(row) + 1 :]
    if any(map(NAME.fullmatch, _recurring(row, below))):
        return 0
    # Beside short names, a year may name a column too.
    is_terse = all(NAME.fullmatch(cell) or NUMBER.fullmatch(cell) for cell in row.filled)
    return sum(
        _stands_out(cell, column)
        for cell, column in _over_columns(row, below)
        if NAME.fullmatch(cell) or (is_terse and YEAR.fullmatch(cell))
    )


def _recurring(row: CellRow, rows: list[CellRow]) -> list[str]:
    """List the cells that come up again in their column, as a label does and a name does not."""
    return [cell for cell, column in _over_columns(row, rows) if cell in column]


def _over_columns(row: CellRow, rows: list[CellRow]) -> list[tuple[str, list[str]]]:
    """Pair each of a row's cells with the other values in its column, where it has any."""
    others = (other.cells for other in rows if other.cells != row.cells)
    by_column = zip_longest(row.cells, *others, fillvalue="")
    return [(cell.strip(), column) for cell, *rest in by_column if (column := _filled(rest))]


def _stands_out(cell: str, column: list[str]) -> bool:
    """Tell whether a name stands over numbers, longer text, recurring labels or lower case."""
    return (
        _wordiness(cell) < median_low(map(_wordiness, column))
        or min(map(column.count, column)) > 1
        or (cell[0].isupper() and all(text[0].islower() for text in column))
    )


def _wordiness(cell: str) -> int:
    """Rank a cell: 0 for a word, 1 for a few words or a year, and 2 for anything else."""
    if NAME.fullmatch(cell):
        return int(" " in cell)
    return 1 if YEAR.fullmatch(cell) else 2


def _are_names(cells: Iterable[str]) -> bool:
    return all(map(NAME.fullmatch, cells))


# CSV, TSV and plain lines


def split_text(text: TextIO, name: str, suffix: str, columns: Columns) -> Iterator[CellRow]:
    """Split text into rows of cells. Stop where a quote may have merged rows."""
    # The limit is shared by the whole process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW.most))
    sample = text.read(SAMPLE_CHARACTERS).lstrip("\ufeff")
    text.seek(0)
    hint = EXCEL_HINT.match(sample)
    given = columns.delimiter or (
        hint[1] if hint else _guess_delimiter(sample, name, suffix, columns)
    )
    delimiter = SPELLED.get(given.lower(), given)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InductLearnError(
            f"`Columns(delimiter=)` cannot be {given!r}. "
            'Give one character such as ";", "tab" or "none".'
        )
    # After a header typed as `input, output`, a quote may follow a space.
    header = next(filter(columns.known, _sample_rows(sample, delimiter)), [])
    is_padded = any(cell.startswith(" ") for cell in header[1:])
    # An ordinary comma has a space after it, or three digits.
    ordinary = "" if is_padded or delimiter == "\t" else r"(?! |$|(?<=\d,)\d{3}\b)"
    separator = re.compile(re.escape(delimiter) + ordinary)
    origin, size = f"{name}, row 1", 0

    def lines() -> Iterator[str]:
        nonlocal size
        while line := text.readline(limits.ROW.most + 1):
            size += len(line)
            limits.ROW.check(size, origin)
            if "\0" in line:
                raise InductLearnError(
                    f"{origin} is not plain text: it holds a NUL character. "
                    "Save the file as UTF-8, or give `Columns(encoding=)`."
                )
            yield line.lstrip("\ufeff")

    has_quotes = columns.quotes != "text" and delimiter != WHOLE_LINES
    reader = csv.reader(
        lines(),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if has_quotes else csv.QUOTE_NONE,
        skipinitialspace=is_padded,
        strict=True,
    )
    try:
        for number, cells in enumerate(reader, 1):
            limits.COLUMNS.check(len(cells), origin)
            for at, cell in enumerate(cells):
                if delimiter == ";" and UNCLEAR_NUMBER.fullmatch(cell):
                    cells[at] = UnclearNumber(cell)
                if "\n" in cell and cells[1:] and not columns.quotes:
                    # Do its first and last lines hold just the cells that make each a row?
                    first, *_, last = map(separator.findall, cell.split("\n"))
                    if len(first) == len(cells) - at - 1 and len(last) == at:
                        raise InductLearnError(
                            f"{origin} opens a quote that runs over lines which look like rows. "
                            'If they are, give `Columns(quotes="text")`. '
                            'If they are one cell, give `Columns(quotes="csv")`.'
                        )
            if number > 1 or not hint:
                yield CellRow(origin, number, cells)
            origin, size = f"{name}, row {number + 1}", 0
            # A cell with line breaks makes a spreadsheet and an editor count differently.
            if reader.line_num > number:
                origin += f" (line {reader.line_num + 1})"
    except csv.Error:
        raise InductLearnError(
            f"{origin} opens a quote that does not close at the end of its cell. "
            'Put the whole cell in quotes, and write each quote inside it as "". '
            'If no cell is wrapped in quotes, give `Columns(quotes="text")`.'
        ) from None


def _guess_delimiter(sample: str, name: str, suffix: str, columns: Columns) -> str:
    """Choose the delimiter that reveals a header, or else that gives the rows one width.

    csv.Sniffer knows nothing of the header, and is misled by prose and by a title row.
    """
    scores = {}
    for delimiter in DELIMITERS:
        rows = _sample_rows(sample, delimiter)
        wide = [cells for cells in rows if cells[1:]]
        if not wide:
            continue
        start = rows.index(wide[0])
        widths = list(map(len, rows[start:]))
        # Only a table has a title: elsewhere the lines above are questions with no comma.
        longest_title = len(widths) - 1 if suffix in BY_SUFFIX else 0
        is_even = widths.count(widths[0]) >= 0.8 * len(widths) and start <= longest_title
        known = max(len(columns.known(cells)) for cells in wide)
        if not (known or is_even):
            continue
        # A suffix, a second column, tabs or a header say that this is a table, not sentences.
        is_table = suffix in BY_SUFFIX or set(columns.named) - {"1"} or delimiter == "\t"
        if not (is_table or known > 1 or _are_names(filter(None, wide[0]))):
            lines = "\n".join(map(delimiter.join, rows))
            is_prose = delimiter not in PROSE.sub("", lines) and any(map(str.isalpha, lines))
            if is_prose and suffix == ".txt":
                continue
            if is_prose or (suffix == ".txt" and not known and not columns.named):
                raise InductLearnError(
                    f'{name} may be a table or a question on each line. Give `Columns(delimiter="'
                    f'{delimiter}")` for a table, or `Columns(delimiter="none")` for whole lines.'
                )
        scores[delimiter] = known, -start, delimiter == "\t"

    best = [delimiter for delimiter in scores if scores[delimiter] == max(scores.values())]
    if best[1:]:
        raise InductLearnError(
            f"{name} could be split at {listed(best, 'or')}. Choose with `Columns(delimiter=)`."
        )
    if best:
        return best[0]
    # A one-column CSV file is still one when it is piped in, and its quotes are not text.
    rows = _sample_rows(sample, ",")
    is_csv = '\n"' in sample and set(map(len, rows)) == {1} and columns.known(rows[0])
    return BY_SUFFIX.get(suffix, "," if is_csv else WHOLE_LINES)


def _sample_rows(sample: str, delimiter: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(sample), delimiter=delimiter)
    return list(islice(filter(_filled, reader), SAMPLE_ROWS))
