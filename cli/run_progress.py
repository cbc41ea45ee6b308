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
        self._start, self._done_before, self._next_line = time.monotonic(), 0, 0.0

    def advance(self, row: object) -> None:
        self.done += 1
        now = time.monotonic()
        if not self._next_line:
            # The clock starts at the first reply: until then the model loads, and the rows that
            # an earlier run answered go by.
            self._start, self._done_before = now, self.done
            if not self._budget.spent.calls:
                return
            self._next_line = now + SECONDS_BETWEEN_LINES
        if (self.done == self.total or now > self._next_line) and not sys.stderr.isatty():
            self._next_line = now + SECONDS_BETWEEN_LINES
            say(str(self))

    def __str__(self) -> str:
        rate = (self.done - self._done_before) / max(time.monotonic() - self._start, 1e-6)
        left = timedelta(seconds=round((self.total - self.done) / rate)) if rate else "-:--:--"
        failed = f", {self._budget.failed:,} failed" if self._budget.failed else ""
        return (
            f"{self.done:,}/{self.total:,} rows{failed}, {rate:.{1 if rate >= 1 else 2}f}/s, "
            f"{left} left, {describe_cost(self._budget.spent.known_cost)}"
        )

    @contextmanager
    def shown(self) -> Iterator[Callable[[object], None]]:
        """Gives a function to call for each row."""
        if not sys.stderr.isatty():
            yield self.advance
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
            yield self.advance
