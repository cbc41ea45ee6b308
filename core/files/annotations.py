"""Exports of annotation tools, whose answer column may hold something other than the answers."""

import logging
import re

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.rows import FieldRow

# Beside one of these keys, Prodigy's `answer` is the annotator's verdict on the row.
PRODIGY_KEYS = frozenset({"accept", "label", "spans", "_input_hash"})
VERDICTS = ("accept", "reject", "ignore")
# The keys with which Label Studio, Labelbox and Argilla record who annotated, and how.
RECORD = re.compile(
    r"""['"](from_name|completed_by|label_details)['"]:|'user_id': [^{}]*'status': 'submitted'"""
)

logger = logging.getLogger(__name__)


def accepted(
    rows: list[FieldRow], output: tuple[str, ...], is_named: bool, name: str
) -> list[FieldRow]:
    """The rows that no annotator turned down. Stops if their answers are not the annotations."""
    if any(RECORD.search(str(row.get(column))) for row in rows for column in output):
        raise InductLearnError(
            f"{name}: the answers are an annotation tool's records of who chose what. Export "
            "the labels alone, as CSV or Label Studio's JSON-MIN does."
        )
    if not all(row.get("answer") in VERDICTS and PRODIGY_KEYS & row.fields.keys() for row in rows):
        return rows
    if "answer" in output:
        if is_named:
            return rows
        raise InductLearnError(
            f'{name}: "answer" seems to hold an annotator\'s verdict on each row. Name the column '
            'that has the answers, as in `Columns(output="accept")`, even if it is "answer".'
        )
    kept = [row for row in rows if row.get("answer") == "accept"]
    if len(kept) < len(rows):
        logger.warning("Left out %s rejected or ignored rows of %s.", len(rows) - len(kept), name)
    return kept
