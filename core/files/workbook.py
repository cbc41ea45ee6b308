"""Reading a sheet of an xlsx workbook, with its cells as the spreadsheet shows them.

This drives openpyxl's parsers itself. Its read-only mode keeps every text of the workbook and a
remnant of every row in memory, and does not tell which rows are hidden.
"""

import logging
import re
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal, localcontext
from itertools import islice
from types import SimpleNamespace
from typing import IO, Any

from defusedxml.ElementTree import iterparse
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, ROW_TAG, WorkSheetParser
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from induct_learn.core.errors import InductLearnError, listed, quote
from induct_learn.core.files import limits
from induct_learn.core.files.columns import INPUT_NAMES, MEDIA_NAMES, Columns, FieldRow, fold
from induct_learn.core.files.table import CellRow, read_table, without_empty_rows

# Real workbooks unpack to about ten times their size.
MAX_UNPACKED_MB = 1_000
MAX_EXPANSION = 100
MB_AT_ANY_EXPANSION = 4
TAGS_PER_CELL = 8
BYTES_PER_CHARACTER = 4

# In a number format: "text", \x and [$€-407] show what is captured; [Red], _x and *x show nothing.
MARKUP = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)(?:-[^\]]*)?\]|\[(?![$<>=])[^\]]*\]|[_*].')
AFFIX = rf"(?:{MARKUP.pattern}|[$€£¥%+() -])*"
NUMBER_FORMAT = re.compile(
    rf"(?P<before>{AFFIX})(?P<whole>[#0,]*[#0]|(?=\.))"
    rf"(?:\.(?P<fixed>0*)(?P<optional>#*))?(?P<after>{AFFIX})"
)

logger = logging.getLogger(__name__)


def read_sheet(file: IO[bytes], name: str, columns: Columns) -> Iterator[FieldRow]:
    """Read the rows of the sheet that the user named, or else of the one that has the data."""
    # With no name, the database is a temporary file.
    with closing(sqlite3.connect("")) as texts:
        try:
            book = Book(file, name, texts)
            rows = book.rows(_choose_sheet(book, columns), columns.hidden_rows)
            yield from read_table(rows, columns, is_sheet=True)
        except InductLearnError:
            raise
        except Exception as error:  # openpyxl has no error type of its own for a damaged file.
            raise InductLearnError(
                f"{name} is not a readable xlsx workbook. "
                "Open it in a spreadsheet, and save it again as xlsx or CSV."
            ) from error
    if book.left_out:
        count = "1 hidden row" if book.left_out == 1 else f"{book.left_out:,} hidden rows"
        logger.warning("Left out %s of %s. Only rows that are shown are read.", count, name)


class Book:
    """A workbook whose sheets are streamed, so that memory stays flat."""

    def __init__(self, file: IO[bytes], name: str, texts: sqlite3.Connection) -> None:
        """Open the workbook, and copy the texts that its cells share into the database `texts`."""
        reader: Any = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
        _check_expansion(reader.archive.infolist(), name)
        with warnings.catch_warnings(action="ignore"):  # They are about styles, not cells.
            reader.read_manifest()
            reader.read_workbook()
            apply_stylesheet(reader.archive, reader.wb)
        self.name = name
        self.texts = texts
        self.archive = reader.archive
        # A cell looks up its number format in its sheet's `parent`; this class stands in.
        self.parent = reader.wb
        self.parts: dict[str, str] = {}
        self.visible = []
        for sheet, link in reader.parser.find_sheets():
            if link.Type.endswith("/worksheet"):
                self.parts[sheet.name] = link.target
                if sheet.state == "visible":
                    self.visible.append(sheet.name)
        texts.execute("CREATE TABLE texts (text TEXT)")
        if table := reader.package.find(SHARED_STRINGS):
            for element in self._elements(table.PartName[1:], f"{{{SHEET_MAIN_NS}}}si"):
                text: Any = Text.from_tree(element)
                texts.execute("INSERT INTO texts VALUES (?)", [text.content])

    def __getitem__(self, index: int) -> Any:
        """Look up the shared text that a cell points to."""
        [[text]] = self.texts.execute("SELECT text FROM texts WHERE rowid = ? + 1", [index])
        return text

    def rows(self, title: str, hidden_too: bool = False) -> Iterator[CellRow]:
        """Stream a sheet's rows, and count in `left_out` the hidden ones that have content."""
        parser = WorkSheetParser(
            title,
            self,
            data_only=True,
            epoch=self.parent.epoch,
            date_formats=self.parent._date_formats,
            timedelta_formats=self.parent._timedelta_formats,
        )
        self.left_out = 0
        for row in self._elements(self.parts[title], ROW_TAG):
            number = parser.row_counter = int(float(row.get("r", parser.row_counter + 1)))
            if not hidden_too and (row.get("hidden") in ("1", "true") or row.get("ht") == "0"):
                self.left_out += any(map(len, row))
                continue
            origin = f"{self.name}, row {number}"
            parser.col_counter = size = 0
            cells: list[str] = []
            for element in row:
                cell = ReadOnlyCell(self, **parser.parse_cell(element))  # type: ignore[arg-type]
                if cell.value is not None:
                    cells += [""] * (cell.column - len(cells))
                    cells[cell.column - 1] = text = _as_shown(cell.value, cell.number_format or "")
                    size += len(text)
                    limits.ROW.check(size, origin)
                elif cell.data_type == "n" and element.find(FORMULA_TAG) is not None:
                    raise InductLearnError(
                        f"{self.name}, cell {cell.coordinate} is a formula with no saved result. "
                        "Open the workbook in a spreadsheet and save it again."
                    )
            yield CellRow(origin, number, cells)

    def _elements(self, part: str, tag: str) -> Iterator[Any]:
        """Stream the XML elements with a tag, and drop each from the tree once it is used."""
        origin = f"A row of {self.name}"
        path: list[Any] = []
        inside = pending = 0  # the tags and the bytes of the element that is being gathered

        def read(size: int) -> Any:
            nonlocal pending
            pending += size
            limits.ROW.check(pending / BYTES_PER_CHARACTER, origin)
            limits.COLUMNS.check(inside / TAGS_PER_CELL, origin)
            limits.NESTING.check(len(path), origin)
            return file.read(size)

        with self.archive.open(part) as file:
            for event, element in iterparse(SimpleNamespace(read=read), ("start", "end")):
                if event == "start":
                    path.append(element)
                    inside += bool(inside or element.tag == tag)
                    continue
                path.pop()
                if element.tag == tag:
                    yield element
                    inside = 0
                if path and not inside:
                    path[-1].remove(element)
                    pending = 0


def _check_expansion(parts: list[Any], name: str) -> None:
    # zipfile never unpacks more than a part's stated size, so the sizes can be trusted.
    unpacked = excess = 0
    for part in parts:
        unpacked += part.file_size / limits.MB
        if part.file_size > MAX_EXPANSION * part.compress_size:
            excess += part.file_size / limits.MB
    if unpacked > MAX_UNPACKED_MB or excess > MB_AT_ANY_EXPANSION:
        raise InductLearnError(
            f"{name} unpacks to {unpacked:,.0f} MB, over the limit of {MAX_UNPACKED_MB:,} MB "
            f"or {MAX_EXPANSION} times its size. Save the sheet as CSV."
        )


def _choose_sheet(book: Book, columns: Columns) -> str:
    if columns.sheet is not None:
        titles = list(book.parts)
        chosen = [title for title in titles if fold(title) == fold(columns.sheet)]
        problem = f"has no sheet {quote(columns.sheet)}"
    else:
        tops = {}
        for title in book.visible:
            rows = islice(without_empty_rows(book.rows(title)), 10)
            tops[title] = {fold(cell) for row in rows for cell in row.filled}
        titles = list(filter(tops.get, tops)) or book.visible[:1]
        # A sheet of notes beside the data is no reason to ask.
        for names in columns.expected, INPUT_NAMES, MEDIA_NAMES:
            if chosen := [title for title in titles if tops[title] & names]:
                break
        chosen = chosen or titles
        if len(chosen) == 1 < len(titles):
            logger.warning(
                "Reading the sheet %s of %s. For another, give `Columns(sheet=)`.",
                quote(chosen[0]),
                book.name,
            )
        problem = "has several sheets with data"
    if len(chosen) != 1:
        raise InductLearnError(
            f"{book.name} {problem}. Give `Columns(sheet=)` one of {listed(titles, 'or')}."
        )
    return chosen[0]


def _as_shown(value: object, number_format: str) -> str:
    """Write a cell as the spreadsheet shows it, since 007 is often stored as 7."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        # Excel keeps 15 digits, so 0.1 + 0.2 shows as 0.3.
        number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
        return _format_number(number, number_format)
    # How a date is shown depends on the reader's region, so all are given as ISO 8601.
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, time):
        return str(value).removesuffix(":00")
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return unescape(str(value)).replace("\r\n", "\n")


def _format_number(number: Decimal, number_format: str) -> str:
    """Apply zeros, decimals, thousands, percent and currency. Other formats change nothing."""
    sections = number_format.split(";")
    has_own_section = number < 0 and len(sections) > 1
    found = NUMBER_FORMAT.fullmatch(sections[has_own_section])
    if not found:
        return f"{number:f}"
    parts = found.groupdict("").values()
    before, whole, fixed, optional, after = (MARKUP.sub(r"\1\2\3", part) for part in parts)
    number *= 100 ** MARKUP.sub("", found[0]).count("%")
    with localcontext(rounding=ROUND_HALF_UP):
        text = f"{abs(number):{',' * (',' in whole)}.{len(fixed + optional)}f}"
    units, _, decimals = text.partition(".")
    decimals = decimals.rstrip("0").ljust(len(fixed), "0")
    text = f"{units.zfill(whole.count('0'))}.{decimals}".rstrip(".")
    # A section may mark negative numbers by colour alone.
    is_signed = has_own_section and re.search("[-(]", before + after)
    return ("-" if number < 0 and not is_signed else "") + f"{before}{text}{after}".strip()
