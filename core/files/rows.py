"""The two shapes that a row has on its way out of a file."""

from typing import Any, NamedTuple


class Row(NamedTuple):
    """A table's row that is not empty, before the header is known."""

    origin: str
    cells: list[str]
    after_gap: bool = False

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]


class Record(NamedTuple):
    """A row of any format, by column name."""

    origin: str
    fields: dict[str, Any]
    # True if the reader named the fields itself, so that there are no columns to choose.
    laid_out: bool = False
