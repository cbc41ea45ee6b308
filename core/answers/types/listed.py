# SHIM induct_learn.core.answers.types.listed -> induct_learn.core.answers.types
from induct_learn.core.answers.types import Listed as Listed
