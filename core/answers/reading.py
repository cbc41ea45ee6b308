# SHIM induct_learn.core.answers.reading -> induct_learn.core.answers.markup
from induct_learn.core.answers.markup import NOTHING as NOTHING
from induct_learn.core.answers.markup import REFUSAL as REFUSAL
