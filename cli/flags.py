# SHIM induct_learn.cli.flags -> induct_learn.cli.display
from induct_learn.cli.display import with_flags as with_flags
