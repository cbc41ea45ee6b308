# SHIM induct_learn.cli.output -> induct_learn.cli.display
from induct_learn.cli.display import first as first
from induct_learn.cli.display import say as say
