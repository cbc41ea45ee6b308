# SHIM induct_learn.cli.run_progress.Progress -> induct_learn.cli.display.row_progress
# By hand: `Progress(total, budget).shown()` becomes `row_progress(total, budget)`.
from types import SimpleNamespace
from typing import Any

from induct_learn.cli.display import row_progress


def Progress(*arguments: Any) -> Any:
    return SimpleNamespace(shown=lambda: row_progress(*arguments))
