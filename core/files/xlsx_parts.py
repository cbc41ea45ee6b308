"""openpyxl's parsers, driven so that memory stays flat.

Its own read-only mode keeps every text of the workbook and a remnant of every row, and does not
tell which rows are hidden.
"""

import sqlite3
import warnings
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from defusedxml.ElementTree import iterparse
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.worksheet._reader import FORMULA_TAG, ROW_TAG, WorkSheetParser
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files import limits
from induct_learn.core.files.number_format import as_shown

TAGS_IN_A_ROW = 8 * limits.COLUMNS


class Sheet(NamedTuple):
    title: str
    visible: bool
    part: str


class Book:
    def __init__(self, file: IO[bytes], name: str, texts: sqlite3.Connection) -> None:
        """The texts that cells point to are copied into the empty database `texts`."""
        reader: Any = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
        with warnings.catch_warnings(action="ignore"):  # They are about styles, not cells.
            reader.read_manifest()
            reader.read_workbook()
            apply_stylesheet(reader.archive, reader.wb)
        self.name, self.texts, self.archive = name, texts, reader.archive
        # A cell looks up its number format in its sheet's `parent`; this class stands in.
        self.parent = reader.wb
        self.sheets = [
            Sheet(sheet.name, sheet.state == "visible", link.target)
            for sheet, link in reader.parser.find_sheets()
            if link.Type.endswith("/worksheet")
        ]
        texts.execute("CREATE TABLE texts (text TEXT)")
        if table := reader.package.find(SHARED_STRINGS):
            for element in self._elements(table.PartName[1:], f"{{{SHEET_MAIN_NS}}}si"):
                text: Any = Text.from_tree(element)
                texts.execute("INSERT INTO texts VALUES (?)", [text.content])

    def __getitem__(self, index: int) -> Any:
        """The shared text that a cell points to."""
        return self.texts.execute("SELECT text FROM texts WHERE rowid = ? + 1", [index]).fetchone()[
            0
        ]

    def rows(self, sheet: Sheet, hidden_too: bool) -> Iterator[tuple[int, list[str] | None]]:
        """Each stored row's number, and its cells up to the last with a value; None if hidden."""
        parser = WorkSheetParser(
            sheet.part,
            self,
            data_only=True,
            epoch=self.parent.epoch,
            date_formats=self.parent._date_formats,
            timedelta_formats=self.parent._timedelta_formats,
        )
        for row in self._elements(sheet.part, ROW_TAG):
            number = parser.row_counter = int(float(row.get("r", parser.row_counter + 1)))
            if not hidden_too and (row.get("hidden") in ("1", "true") or row.get("ht") == "0"):
                yield number, None if any(len(element) for element in row) else []
                continue
            parser.col_counter = 0
            cells: list[str] = []
            size = 0
            for element in row:
                cell = ReadOnlyCell(self, **parser.parse_cell(element))  # type: ignore[arg-type]
                if cell.value is not None:
                    text = as_shown(cell.value, cell.number_format)
                    cells += [""] * (cell.column - len(cells))
                    cells[cell.column - 1] = text
                    if (size := size + len(text)) > limits.ROW_CHARACTERS:
                        raise limits.row_too_long(f"{self.name}, row {number}")
                elif cell.data_type == "n" and element.find(FORMULA_TAG) is not None:
                    raise InductLearnError(
                        f"{self.name}, cell {cell.coordinate} is a formula with no saved result. "
                        "Open the workbook in a spreadsheet and save it again."
                    )
            yield number, cells

    def _elements(self, part: str, tag: str) -> Iterator[Any]:
        """Each element with the tag, dropped from the tree once it has been used."""
        with self.archive.open(part) as file:
            source = _Metered(file, self.name)
            path: list[Any] = []
            inside = 0
            for event, element in iterparse(source, events=("start", "end")):
                if event == "start":
                    path.append(element)
                    inside += bool(inside or element.tag == tag)
                    if len(path) > limits.NESTING:
                        raise limits.too_deep(self.name)
                    if inside > TAGS_IN_A_ROW:
                        raise limits.too_wide(f"A row of {self.name}")
                    continue
                path.pop()
                if element.tag == tag:
                    yield element
                    inside = 0
                if path and not inside:
                    path[-1].remove(element)
                    source.pending = 0


class _Metered:
    """Refuses one enormous element before the parser has gathered it."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self.file, self.name, self.pending = file, name, 0

    def read(self, size: int = 65_536) -> bytes:
        self.pending += size
        if self.pending > 4 * limits.ROW_CHARACTERS:
            raise limits.row_too_long(f"A row of {self.name}")
        return self.file.read(size)
