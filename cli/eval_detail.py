# SHIM induct_learn.cli.eval_detail.print_detail -> induct_learn.cli.eval_display.print_detail
from induct_learn.cli.eval_display import print_detail as print_detail
