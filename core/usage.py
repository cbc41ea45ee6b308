"""What calls have used, and the limits on what they may use."""

import threading
from dataclasses import dataclass

from induct_learn.core.errors import BudgetSpent


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    audio_tokens: int = 0  # the part of input_tokens that was audio, where the provider says
    cost: float = 0.0  # US dollars, of the calls whose price is known
    unpriced_calls: int = 0
    cached_tokens: int = 0  # the part of input_tokens that was read from a cache

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: value + getattr(other, name) for name, value in vars(self).items()})

    @property
    def known_cost(self) -> float | None:
        return None if self.unpriced_calls else self.cost

    def __str__(self) -> str:
        return (
            f"{self.calls:,} call{'' if self.calls == 1 else 's'}, "
            f"{self.input_tokens:,} tokens in, {self.output_tokens:,} out, "
            f"{describe_cost(self.known_cost)}"
        )


NO_USAGE = Usage()


def describe_cost(cost: float | None) -> str:
    if cost is None:
        return "cost unknown"
    return f"${cost:,.2f}" if cost == 0 or cost >= 1 else f"${cost:.{4 if cost >= 0.001 else 6}f}"


class Budget:
    """Holds concurrent calls to one limit. Each is admitted before it goes, and settled after."""

    def __init__(
        self, max_calls: int | None = None, max_cost: float | None = None, spent: Usage = NO_USAGE
    ) -> None:
        self.max_calls = max_calls
        self.max_cost = max_cost
        self.spent = spent
        self.strict = False  # reaching a limit stops the run, where it could have skipped a step
        self.failed = 0  # requests whose calls broke
        self.longest_reply = spent.output_tokens // max(spent.calls, 1)
        self._in_flight: list[float] = []
        self._lock = threading.Lock()

    @property
    def calls_left(self) -> float:
        return float("inf") if self.max_calls is None else self.max_calls - self.spent.calls

    @property
    def calls_to_plan_for(self) -> float:
        return float("inf") if self.strict else self.calls_left

    def admit(self, likely_cost: float, worst_cost: float) -> bool:
        """Reserve room for a call. False means wait, as that depends on the calls in flight."""
        with self._lock:
            if self.calls_left <= len(self._in_flight):
                raise BudgetSpent(
                    f"Stopped at the limit of {self.max_calls} calls. Raise `max_calls=` to go on."
                )
            if self.max_cost is not None:
                room = self.max_cost - self.spent.cost
                if likely_cost > room:
                    raise BudgetSpent(
                        f"Stopped at {describe_cost(self.spent.cost)}: the next call would pass "
                        f"the limit of {describe_cost(self.max_cost)}. Raise `max_cost=` to go on."
                    )
                if self._in_flight and sum(self._in_flight) + worst_cost > room:
                    return False
            self._in_flight.append(worst_cost)
            return True

    def charge(self, cost: float) -> None:
        """Add the cost of an attempt that failed, which does not count as a call."""
        with self._lock:
            self.spent += Usage(cost=cost)

    def settle(self, worst_cost: float, usage: Usage = NO_USAGE) -> None:
        """Replace the room that was reserved for a call by what it used."""
        with self._lock:
            self._in_flight.remove(worst_cost)
            self.spent += usage
            self.longest_reply = max(self.longest_reply, usage.output_tokens)
