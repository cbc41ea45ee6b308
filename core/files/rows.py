"""Moved."""

# SHIM induct_learn.core.files.rows.FieldRow -> induct_learn.core.files.columns.FieldRow
from induct_learn.core.files.columns import FieldRow as FieldRow
