"""Limits far above real use, so that a wrong or damaged file is refused before it fills memory."""

from induct_learn.core.errors import InductLearnError

MB = 1_000_000

FILE_BYTES = 4_000 * MB
ROW_CHARACTERS = 10 * MB
COLUMNS = 16_384
EMPTY_ROWS_IN_A_RUN = 1_048_576
NESTING = 100

# These are held in memory whole.
JSON_CHARACTERS = 50 * MB
EXAMPLES = 200_000
EXAMPLE_CHARACTERS = 200 * MB

# Real workbooks unpack to about ten times their size.
XLSX_BYTES = 1_000 * MB
XLSX_EXPANSION = 100
XLSX_BYTES_AT_ANY_EXPANSION = 4 * MB


def row_too_long(origin: str) -> InductLearnError:
    return InductLearnError(
        f"{origin} is over the limit of {ROW_CHARACTERS:,} characters in a row. "
        "Shorten it, or look there for a quote that is never closed."
    )


def too_many_empty_rows(name: str) -> InductLearnError:
    return InductLearnError(
        f"{name} is over the limit of {EMPTY_ROWS_IN_A_RUN:,} empty rows in a run. Delete them."
    )


def too_wide(origin: str) -> InductLearnError:
    return InductLearnError(f"{origin} is over the limit of {COLUMNS:,} columns. Remove some.")


def too_deep(origin: str) -> InductLearnError:
    return InductLearnError(
        f"{origin} is nested past the limit of {NESTING} levels. Flatten the value."
    )
