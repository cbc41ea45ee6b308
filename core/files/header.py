"""Finding a table's header among its first rows, or finding that it has none."""

import logging
import re

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.columns import Columns, fold
from induct_learn.core.files.rows import CellRow
from induct_learn.core.files.values import quote

# Up to three words with no sentence punctuation.
NAME = re.compile(r"#|[^\W\d][\w/()-]*(?:[ .][\w/()-]+){0,2}|Unnamed: \d+")
NUMBER = re.compile(r"[-+]?[\d.,]*\d")
TITLE_ROWS = 10

logger = logging.getLogger(__name__)


def find_header(head: list[CellRow], columns: Columns) -> int | None:
    """The header's place in `head`, or None if the first row is already data."""
    words = columns.header_words
    named = [len(words.intersection(map(fold, row.cells))) for row in head[: TITLE_ROWS + 1]]
    by_number = any(name.isdecimal() for name in columns.named)
    wide = next((index for index, row in enumerate(head) if len(row.filled) > 1), None)
    if wide is None:
        return _single_column(head, named, by_number, columns)

    # A label such as "question" can occur in the data, so the rows above must look like a title.
    found = [at for at, count in enumerate(named) if count and _under_title(head, at, count)]
    if named[0] > 1:
        return 0
    if found:
        return max(found, key=lambda index: (named[index], len(head[index].filled) > 1, -index))
    if (late := next((index for index, count in enumerate(named) if count > 1), None)) is not None:
        raise InductLearnError(
            f"{head[late].origin} looks like the header, but has rows of data above it. "
            "Move it to the top, or put an empty row between it and a title."
        )
    if by_number:
        return None
    row = head[wide]
    if _holds_data(row, head[wide + 1 :]):
        # A first column of numbers may only identify the rows.
        if wide == 0 and not NUMBER.fullmatch(row.filled[0].strip()):
            return None
    elif columns.named:
        return wide
    elif all(NAME.fullmatch(cell.rstrip()) for cell in row.filled) and not any(
        "?" in title.filled[0] for title in head[:wide]
    ):
        if any(all(map(_is_name, below.filled)) for below in head[wide + 1 :]):
            logger.info(
                "%s is taken as the header: %s. If it is data, give the columns by number, as in "
                '`Columns(input="1")` and `Columns(output="2")`.',
                row.origin,
                _first_cells(row),
            )
        return wide
    raise InductLearnError(
        f"{row.origin} may be a header or data: {_first_cells(row)}. "
        "Give `Columns(input=)` and `Columns(output=)`: by name if it is a header, "
        "by number (from 1) "
        'if there is none. If each line is one question, give `Columns(delimiter="none")`.'
    )


def _first_cells(row: CellRow) -> str:
    return ", ".join(map(quote, row.filled[:4]))


def _single_column(
    head: list[CellRow], named: list[int], by_number: bool, columns: Columns
) -> int | None:
    if by_number:
        return 0 if named[0] else None
    found = [index for index, count in enumerate(named) if count]
    for index in found:
        if (index <= 2 and head[index].after_gap) or fold(
            head[index].filled[0]
        ) in columns.expected:
            return index
    if named[0] or columns.named:
        return 0
    row = head[found[0] if found else 0]
    cell = row.filled[0].strip()
    if not NAME.fullmatch(cell):
        return None
    raise InductLearnError(
        f"{row.origin}: {quote(cell)} may be a header or a question. Give "
        f"`Columns(input={quote(cell)})` if it is a header, or `Columns(input=1)` if there is none."
    )


def _under_title(head: list[CellRow], index: int, usual_names: int) -> bool:
    row = head[index]
    if len(row.filled) == 1:
        return all(len(above.filled) == 1 for above in head[:index])
    names, recurs = all(map(_is_name, row.filled)), _recurs(row, head)
    if recurs and not names:
        return False
    if row.after_gap and names and not recurs:
        return True
    # A header with a blank cell, as pandas writes one, is narrower than its data but is no title.
    if usual_names == 1 and any(
        len(above.filled) > 1 and all(map(_is_name, above.filled)) for above in head[:index]
    ):
        return False
    return all(
        len(above.filled) < len(row.filled) or above.filled[0].rstrip().endswith(":")
        for above in head[:index]
    )


def _is_name(cell: str) -> bool:
    return bool(NAME.fullmatch(cell.strip()))


def _holds_data(row: CellRow, below: list[CellRow]) -> bool:
    return any(NUMBER.fullmatch(cell.strip()) for cell in row.cells) or _recurs(row, below)


def _recurs(row: CellRow, others: list[CellRow]) -> bool:
    """A label comes up again in its column, and a column's name does not."""
    return any(
        cell.strip() and cell == other_cell
        for other in others
        if other.cells != row.cells
        for cell, other_cell in zip(row.cells, other.cells, strict=False)
    )
