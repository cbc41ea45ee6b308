"""One request on its way to a reply, and one attempt at it."""

import time
from dataclasses import dataclass, replace

from induct_learn.core.calls.cache import objection
from induct_learn.core.calls.journal import Entry
from induct_learn.core.errors import InductLearnError
from induct_learn.core.message import Reply, Request, assistant, user


@dataclass(eq=False)
class Job:
    key: bytes
    request: Request
    before: Entry | None = None  # what an earlier call for it gave
    attempts: int = 0
    rounds: int = 1  # of attempts, while the provider limits the rate
    not_before: float = 0
    reserved: float = 0  # US dollars of the budget

    def __post_init__(self) -> None:
        self._first: Reply | None = None
        self.sent = self.request
        if self.before and (reason := objection(self.before, self.request)):
            self._first = self.before.reply
            turns = [*self.request.messages, assistant(self._first.text), user(reason)]
            self.sent = replace(self.request, messages=turns, validator=None)

    @property
    def failures(self) -> int:
        return self.before.failures if self.before else 0

    def entry(self, reply: Reply) -> Entry:
        if first := self._first:
            text = first.text if reply.failed else reply.text
            reply = replace(reply, text=text, usage=first.usage + reply.usage)
        return Entry(reply, bool(first), self.failures + reply.failed)


@dataclass(eq=False)
class Attempt:
    job: Job
    sent_at: float | None = None
    wanted: bool = True

    def begin(self) -> None:
        """Starts the clock, unless the batch stopped while the client was loading."""
        if not self.wanted:
            raise InductLearnError("The batch has stopped.")
        self.sent_at = time.monotonic()
