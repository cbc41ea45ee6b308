"""The two shapes that a row has on its way out of a file."""

from typing import Any, NamedTuple


class CellRow(NamedTuple):
    """A table's row that is not empty, before the header is known."""

    origin: str
    cells: list[str]
    after_gap: bool = False

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]


class FieldRow(NamedTuple):
    """A row of any format, by column name."""

    origin: str
    fields: dict[str, Any]
    # False if the source has no column names, and the reader made them up.
    named: bool = True
    # True if there are no columns to choose either.
    laid_out: bool = False
