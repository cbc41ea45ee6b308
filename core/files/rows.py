"""The two shapes that a row has on its way out of a file."""

from typing import Any, NamedTuple

from induct_learn.core.files.columns import fold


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

    def get(self, name: str | None) -> Any:
        if name is None:
            return None
        if name in self.fields:
            return self.fields[name]
        # Rows of JSON need not agree on a key's letter case.
        return next((value for key, value in self.fields.items() if fold(key) == fold(name)), None)
