# SHIM induct_learn.cli.eval_verdict.print_table -> induct_learn.cli.eval_display.print_table
from induct_learn.cli.eval_display import print_table as print_table
