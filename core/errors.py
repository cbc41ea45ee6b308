"""The errors a user can act on. Each message says what happened, where, and what to do."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache


class InductLearnError(Exception):
    """A problem with the input or the set-up. The command line prints it without a traceback."""


class ModelUnusable(InductLearnError):
    """A failure that every further call would repeat, such as a wrong key or no quota."""


class NoAnswer(InductLearnError):
    """Raised where only an answer will do. `status` is `unanswered` or `failed`."""

    def __init__(self, status: str, reason: str | None) -> None:
        super().__init__(status, reason)
        self.status, self.reason = status, reason

    def __str__(self) -> str:
        return f"No answer ({self.status}): {self.reason}"


class BudgetSpent(InductLearnError):
    """The next call would pass the limit on calls or on cost."""


class Outage(ModelUnusable):
    """So many calls failed, or for so long, that no more are tried."""


@contextmanager
def naming(origin: str) -> Iterator[None]:
    """Says where an error in this block comes from, such as "tickets.csv, row 4"."""
    try:
        yield
    except InductLearnError as error:
        raise InductLearnError(f"{origin}: {error}") from None


@cache
def tell(message: str) -> None:
    """Once in a process, however many questions it applies to."""
    logging.getLogger(__name__).warning(message)
