"""A sheet of an xlsx workbook, as rows of cells."""

import logging
import sqlite3
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import IO

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files import limits
from induct_learn.core.files.columns import INPUT_NAMES, MEDIA_NAMES, Columns, fold
from induct_learn.core.files.rows import CellRow, FieldRow
from induct_learn.core.files.table import read_table
from induct_learn.core.files.values import listed, quote
from induct_learn.core.files.xlsx_parts import Book, Sheet

logger = logging.getLogger(__name__)


def read_sheet(file: IO[bytes], name: str, columns: Columns) -> Iterator[FieldRow]:
    # With no name, it is a temporary file.
    with closing(sqlite3.connect("")) as texts:
        try:
            _check_expansion(file, name)
            book = Book(file, name, texts)
            sheet = _choose_sheet(book, columns)
            rows = _rows(book, sheet, report=True, hidden_too=columns.hidden_rows)
            yield from read_table(rows, columns, typed=False)
        except InductLearnError:
            raise
        except Exception as error:  # openpyxl has no error type of its own for a damaged file.
            raise InductLearnError(
                f"{name} is not a readable xlsx workbook. "
                "Open it in a spreadsheet, and save it again as xlsx or CSV."
            ) from error


def _check_expansion(file: IO[bytes], name: str) -> None:
    # zipfile never unpacks more than a part's stated size, so the sizes can be trusted.
    with zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
    unpacked = sum(part.file_size for part in parts)
    excess = sum(
        part.file_size
        for part in parts
        if part.file_size > limits.XLSX_EXPANSION * part.compress_size
    )
    if unpacked > limits.XLSX_BYTES or excess > limits.XLSX_BYTES_AT_ANY_EXPANSION:
        raise InductLearnError(
            f"{name} unpacks to {unpacked // limits.MB:,} MB, over the limit of "
            f"{limits.XLSX_BYTES // limits.MB:,} MB or {limits.XLSX_EXPANSION} times its size. "
            "Save the sheet as CSV."
        )


def _choose_sheet(book: Book, columns: Columns) -> Sheet:
    if columns.sheet is not None:
        sheets = book.sheets
        chosen = [sheet for sheet in sheets if fold(sheet.title) == fold(columns.sheet)]
        problem = f"has no sheet {quote(columns.sheet)}"
    else:
        tops = {sheet: _top_cells(book, sheet) for sheet in book.sheets if sheet.visible}
        sheets = [sheet for sheet in tops if tops[sheet]] or [next(iter(tops))]
        # A sheet of notes beside the data is no reason to ask.
        for names in columns.expected, INPUT_NAMES, MEDIA_NAMES:
            if chosen := [sheet for sheet in sheets if tops[sheet] & names]:
                break
        chosen = chosen or sheets
        if len(chosen) == 1 < len(sheets):
            title = quote(chosen[0].title)
            logger.warning(
                "Reading the sheet %s of %s. For another, give `Columns(sheet=)`.", title, book.name
            )
        problem = "has several sheets with data"
    if len(chosen) != 1:
        titles = listed([sheet.title for sheet in sheets], "or")
        raise InductLearnError(f"{book.name} {problem}. Give `Columns(sheet=)` one of {titles}.")
    return chosen[0]


def _top_cells(book: Book, sheet: Sheet) -> set[str]:
    return {fold(cell) for row in islice(_rows(book, sheet), 10) for cell in row.filled}


def _rows(
    book: Book, sheet: Sheet, report: bool = False, hidden_too: bool = False
) -> Iterator[CellRow]:
    last = hidden = 0
    for number, cells in book.rows(sheet, hidden_too):
        if number - last > limits.EMPTY_ROWS_IN_A_RUN:
            raise limits.too_many_empty_rows(book.name)
        if cells is None:
            hidden, last = hidden + 1, number
        elif any(map(str.strip, cells)):
            yield CellRow(f"{book.name}, row {number}", cells, after_gap=number > last + 1)
            last = number
    if hidden and report:
        rows = "1 hidden row" if hidden == 1 else f"{hidden:,} hidden rows"
        logger.warning("Left out %s of %s. Only rows that are shown are read.", rows, book.name)
