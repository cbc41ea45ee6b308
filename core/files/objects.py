"""Moved."""

# SHIM induct_learn.core.files.objects.columns_joined -> induct_learn.core.files.inputs.columns_joined  # noqa: E501
from induct_learn.core.files.inputs import columns_joined as columns_joined

# SHIM induct_learn.core.files.objects.frame_rows -> induct_learn.core.files.inputs.frame_rows
from induct_learn.core.files.inputs import frame_rows as frame_rows

# SHIM induct_learn.core.files.objects.question_from -> induct_learn.core.files.inputs.question_from
from induct_learn.core.files.inputs import question_from as question_from
