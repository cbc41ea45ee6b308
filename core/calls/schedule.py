# SHIM induct_learn.core.calls.schedule -> induct_learn.core.calls.caller
import sys

from induct_learn.core.calls import caller

sys.modules[__name__] = caller
