"""Finding a table's header among its first rows, or finding that it has none."""

import logging
import re
from collections import Counter
from statistics import median_low

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.columns import Columns, fold
from induct_learn.core.files.rows import CellRow
from induct_learn.core.files.values import quote

# Up to three words with no sentence punctuation.
NAME = re.compile(r"#|[^\W\d][\w/()-]*(?:[ .][\w/()-]+){0,2}|No\.|Nr\.|Unnamed: \d+")
NUMBER = re.compile(r"[-+]?[\d.,]*\d")
NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,:/ TZ+-]*")
YEAR = re.compile(r"(19|20)\d\d")
TITLE_ROWS = 10

logger = logging.getLogger(__name__)


def find_header(head: list[CellRow], columns: Columns) -> int | None:
    """The header's place in `head`, or None if the first row is already data."""
    if columns.header == "no":
        return None
    words = columns.header_words
    counts = [len(words.intersection(map(fold, row.cells))) for row in head[: TITLE_ROWS + 1]]
    wide = next((at for at, row in enumerate(head) if len(row.filled) > 1), None)
    found = [at for at, count in enumerate(counts) if count]
    if wide is None:
        # Among questions, "text" may be one of them.
        for at in found:
            if (at <= 2 and head[at].after_gap) or fold(head[at].filled[0]) in columns.expected:
                return at
        return 0 if counts[0] else _by_shape(head, next(iter(found), 0), columns)
    if counts[0] > 1:
        return 0
    # A label such as "question" can occur in the data, so the rows above must look like a title.
    if titled := [at for at in found if _under_title(head, at, counts[at])]:
        return max(titled, key=lambda at: (counts[at], len(head[at].filled) > 1, -at))
    if late := [at for at in found if counts[at] > 1]:
        raise InductLearnError(
            f"{head[late[0]].origin} looks like the header, but has rows of data above it. "
            "Move it to the top, or put an empty row between it and a title."
        )
    return _by_shape(head, wide, columns)


def _by_shape(head: list[CellRow], at: int, columns: Columns) -> int | None:
    """With no known name to go by, only a row that is plainly one or the other is taken."""
    if columns.header == "yes":
        return at
    row, below = head[at], head[at + 1 :]
    cells = [cell.strip() for cell in row.filled]
    unlike = _unlike(row, below)
    # A space after the comma suggests a sentence, such as "Hi, you".
    names = all(NAME.fullmatch(cell.strip() if unlike else cell.rstrip()) for cell in row.filled)
    if columns.numbered:
        is_data = not names or len(columns.named) >= len(cells) or _recurs(row, below)
    elif len(cells) == 1:
        is_data = not names and not columns.named
    else:
        # A first column of numbers may only identify the rows.
        has_answer = any(map(NUMBER.fullmatch, cells)) or _recurs(row, below)
        is_data = has_answer and at == 0 and not NUMBER.fullmatch(cells[0])
    if is_data and not unlike:
        return None
    if columns.named and not columns.numbered:
        return at
    shown = ", ".join(map(quote, cells[:4]))
    if names and len(cells) > 1 and not any("?" in title.filled[0] for title in head[:at]):
        if below and all(NUMBER.fullmatch(other.filled[0].strip()) for other in below):
            return at
        if unlike and not columns.numbered and not _recurs(row, below):
            advice = 'If it is data, give `Columns(header="no")`.'
            logger.warning("%s is taken as the header: %s. %s", row.origin, shown, advice)
            return at
    raise InductLearnError(
        f"{row.origin} may be a header or data: {shown}. If it is a header, name its columns "
        'with `Columns(input=)`, or give `Columns(header="yes")`. If not, give '
        '`Columns(header="no")`, or `Columns(delimiter="none")` if each line is one question.'
    )


def _unlike(row: CellRow, below: list[CellRow]) -> bool:
    """Whether a cell reads as the name of what is under it, and not as one more value."""
    terse = all(_is_name(cell) or NUMBER.fullmatch(cell.strip()) for cell in row.filled)
    unlike = False
    for place, cell in enumerate(map(str.strip, row.cells)):
        under = [text for other in below if (text := "".join(other.cells[place:][:1]).strip())]
        if not cell or not under:
            continue
        if _is_name(cell) and cell in under:
            return False
        over_numbers = _is_name(cell) and all(map(NUMBER_OR_DATE.fullmatch, under))
        over_labels = _is_name(cell) and min(Counter(under).values()) > 1
        over_longer = _length(cell) < median_low(map(_length, under))
        over_lower = cell[0].isupper() and all(text[0].islower() for text in under)
        unlike |= over_numbers or (terse and (over_labels or over_longer or over_lower))
    return unlike


def _length(cell: str) -> int:
    """0 for a word, 1 for a few words or a year, which may also name a column, and else 2."""
    return int(" " in cell) if _is_name(cell) else 1 if YEAR.fullmatch(cell) else 2


def _under_title(head: list[CellRow], at: int, usual_names: int) -> bool:
    row, above = head[at], [other.filled for other in head[:at]]
    if len(row.filled) == 1:
        return all(len(cells) == 1 for cells in above)
    names, recurs = all(map(_is_name, row.filled)), _recurs(row, head)
    if recurs and not names:
        return False
    if row.after_gap and names and not recurs:
        return True
    # A header with a blank cell, as pandas writes one, is narrower than its data but is no title.
    if usual_names == 1 and any(len(cells) > 1 and all(map(_is_name, cells)) for cells in above):
        return False
    return all(len(cells) < len(row.filled) or cells[0].rstrip().endswith(":") for cells in above)


def _is_name(cell: str) -> bool:
    return bool(NAME.fullmatch(cell.strip()))


def _recurs(row: CellRow, others: list[CellRow]) -> bool:
    """A label comes up again in its column, and a column's name does not."""
    return any(
        cell.strip() and cell == other_cell
        for other in others
        if other.cells != row.cells
        for cell, other_cell in zip(row.cells, other.cells, strict=False)
    )
