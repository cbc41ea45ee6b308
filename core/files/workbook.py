"""A sheet of an xlsx workbook, as rows of cells."""

import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from openpyxl import load_workbook
from openpyxl.cell.read_only import EMPTY_CELL

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files import limits
from induct_learn.core.files.columns import Columns, fold
from induct_learn.core.files.number_format import as_shown
from induct_learn.core.files.rows import Row
from induct_learn.core.files.values import quote


def read_sheet(file: IO[bytes], name: str, columns: Columns) -> Iterator[Row]:
    try:
        _check_expansion(file, name)
        sheet = _choose_sheet(_open(file, values=True), name, columns)
        yield from _rows(sheet, name, _Formulas(file, sheet.title))
    except InductLearnError:
        raise
    except Exception as error:  # openpyxl has no error type of its own for a damaged file.
        raise InductLearnError(
            f"{name} is not a readable xlsx workbook. "
            "Open it in a spreadsheet, and save it again as xlsx or CSV."
        ) from error


def _open(file: IO[bytes], *, values: bool) -> Any:
    with warnings.catch_warnings(action="ignore"):  # They are about styles, not cells.
        book = load_workbook(file, read_only=True, data_only=values, keep_links=False)
    sheet: Any
    for sheet in book.worksheets:
        # Some programs state a wrong size, and the rows past it would be lost.
        sheet.reset_dimensions()
    return book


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
            f"{limits.XLSX_BYTES // limits.MB} MB or {limits.XLSX_EXPANSION} times its size. "
            "Save the sheet as CSV."
        )


def _choose_sheet(book: Any, name: str, columns: Columns) -> Any:
    if columns.sheet is not None:
        sheets = book.worksheets
        chosen = [sheet for sheet in sheets if fold(sheet.title) == fold(columns.sheet)]
        problem = f"has no sheet {quote(columns.sheet)}"
    else:
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        tops = {sheet: _top_cells(sheet, name) for sheet in visible}
        sheets = [sheet for sheet in visible if tops[sheet]] or visible[:1]
        # A sheet of notes beside the data is no reason to ask.
        chosen = [sheet for sheet in sheets if tops[sheet] & columns.header_words] or sheets
        problem = "has several sheets with data"
    if len(chosen) != 1:
        titles = ", ".join(quote(sheet.title) for sheet in sheets)
        raise InductLearnError(f"{name} {problem}. Give --sheet one of {titles}.")
    return chosen[0]


def _top_cells(sheet: Any, name: str) -> set[str]:
    return {fold(cell) for row in islice(_rows(sheet, name, None), 10) for cell in row.filled}


class _Formulas:
    """A second pass, begun only if needed, that tells a blank from a formula with no result."""

    def __init__(self, file: IO[bytes], title: str) -> None:
        self.rows = self._read(file, title)
        self.number = 0
        self.cells: tuple[Any, ...] = ()

    def _read(self, file: IO[bytes], title: str) -> Iterator[tuple[Any, ...]]:
        yield from _open(file, values=False)[title].iter_rows()

    def is_formula(self, number: int, place: int) -> bool:
        while self.number < number:
            self.number, self.cells = self.number + 1, next(self.rows)
        return bool(self.cells[place].data_type == "f")


def _rows(sheet: Any, name: str, formulas: _Formulas | None) -> Iterator[Row]:
    gap = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        origin = f"{name}, row {number}"
        cells: list[str] = []
        for place, cell in enumerate(row):
            if cell.value is not None:
                cells += [""] * (place - len(cells))
                cells.append(as_shown(cell.value, cell.number_format))
            elif (
                formulas
                and cell is not EMPTY_CELL
                and cell.data_type == "n"
                and formulas.is_formula(number, place)
            ):
                raise InductLearnError(
                    f"{name}, cell {cell.coordinate} is a formula with no saved result. "
                    "Open the workbook in a spreadsheet and save it again."
                )
        if sum(map(len, cells)) > limits.ROW_CHARACTERS:
            raise limits.row_too_long(origin)
        if any(map(str.strip, cells)):
            yield Row(origin, cells, after_gap=gap > 0)
            gap = 0
        elif (gap := gap + 1) > limits.EMPTY_ROWS_IN_A_RUN:
            raise limits.too_many_empty_rows(name)
