# SHIM induct_learn.core.answers.inference -> induct_learn.core.answers.conform
from induct_learn.core.answers.conform import conform as conform
from induct_learn.core.answers.conform import refuse_conflicts as refuse_conflicts
from induct_learn.core.answers.conform import settle as settle
