"""Rows of cells, put under their column names."""

from collections.abc import Iterator
from itertools import chain, islice

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.columns import Columns, fold
from induct_learn.core.files.header import find_header
from induct_learn.core.files.rows import CellRow, FieldRow
from induct_learn.core.files.values import quote

HEAD_ROWS = 50


def read_table(rows: Iterator[CellRow], columns: Columns, *, typed: bool) -> Iterator[FieldRow]:
    """In a `typed` table, unlike a sheet, a stray or missing delimiter shifts the cells."""
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        return
    index = find_header(head, columns)
    if index is None:
        header: list[str] = []
        width = len(head[0].cells)
        names = {
            place: f"column {place + 1}"
            for row in head
            for place, cell in enumerate(row.cells)
            if cell.strip()
        }
    else:
        header, names = head[index].cells, _names(head[index], columns)
        width = len(header)
        head = head[index + 1 :]
    names = dict(sorted(names.items()))
    # Some programs end every row but the header with a delimiter.
    usual = {len(row.cells) for row in head}
    widths = {width} | (usual if len(usual) == 1 else set())

    for row in chain(head, rows):
        if row.cells == header:  # Two exports, one after the other.
            continue
        if typed:
            _check_width(row, width, widths, needed=max(names) + 1)
        fields = dict.fromkeys(names.values(), "")
        for place, cell in enumerate(row.cells):
            if place in names:
                fields[names[place]] = cell
            elif cell.strip():
                fields[f"(column {place + 1})"] = cell
        yield FieldRow(row.origin, fields, named=index is not None)


def _names(header: CellRow, columns: Columns) -> dict[int, str]:
    names = {place: cell.strip() for place, cell in enumerate(header.cells) if cell.strip()}
    words = columns.header_words
    seen: set[str] = set()
    for place, name in names.items():
        if fold(name) in seen:
            if fold(name) in words:
                raise InductLearnError(
                    f"{header.origin} has two columns named {quote(name)}. Rename or delete one."
                )
            names[place] = f"{name} (column {place + 1})"  # as Jira repeats "Comment"
        seen.add(fold(name))
    return names


def _check_width(row: CellRow, width: int, widths: set[int], needed: int) -> None:
    count = len(row.cells)
    if count < needed:
        raise InductLearnError(
            f"{row.origin} has only {count} of the table's {needed} cells. "
            "Add what is missing, or put quotes around a cell that holds a line break."
        )
    if count > width and (count not in widths or any(map(str.strip, row.cells[width:]))):
        whole = (
            ' If each line is one question, give `Columns(delimiter="none")`.' if width == 1 else ""
        )
        raise InductLearnError(
            f"{row.origin} has {count} cells where the table has {width}. "
            "Put quotes around a cell that holds the delimiter, "
            f"or check `Columns(delimiter=)`.{whole}"
        )
