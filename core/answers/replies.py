# SHIM induct_learn.core.answers.replies -> induct_learn.core.answers.grading
from induct_learn.core.answers.grading import Read as Read
from induct_learn.core.answers.grading import read as read
