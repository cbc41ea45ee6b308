"""How far a run has got: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from induct_learn.cli.output import SECONDS_BETWEEN_LINES, say
from induct_learn.core.usage import Budget, describe_cost


class Progress:
    def __init__(self, total: int, budget: Budget) -> None:
        self.total, self.done = total, 0
        self._budget = budget
        self._start = time.monotonic()

    def __str__(self) -> str:
        # From the calls made, since rows that an earlier run answered take no time.
        rate = self._budget.spent.calls / max(time.monotonic() - self._start, 1e-6)
        left = timedelta(seconds=round((self.total - self.done) / rate)) if rate else "-:--:--"
        failed = f", {self._budget.failed:,} failed" if self._budget.failed else ""
        return (
            f"{self.done:,}/{self.total:,} rows{failed}, {rate:.{1 if rate >= 1 else 2}f}/s, "
            f"{left} left, {describe_cost(self._budget.spent.known_cost)}"
        )

    @contextmanager
    def shown(self) -> Iterator[Callable[[object], None]]:
        """Gives a function to call for each row."""
        on_terminal, next_line = sys.stderr.isatty(), self._start + SECONDS_BETWEEN_LINES

        def advance(row: object) -> None:
            nonlocal next_line
            self.done += 1
            is_due = self.done == self.total or time.monotonic() > next_line
            if is_due and not on_terminal and self._budget.spent.calls:
                next_line = time.monotonic() + SECONDS_BETWEEN_LINES
                say(str(self))

        if not on_terminal:
            yield advance
            return

        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        def draw() -> Table:
            line = Table.grid(padding=(0, 1))
            line.add_row(ProgressBar(self.total, self.done, width=24), str(self))
            return line

        with Live(console=Console(stderr=True), get_renderable=draw):
            yield advance
