"""What is evaluated on: tasks, each with examples to learn from and items to be tested on."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from induct_learn.core.answers.types import AnswerType
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example

T = TypeVar("T")


@dataclass(frozen=True)
class Task:
    name: str
    group: str  # the papers' task, of which this may be one subtask
    phrase: str
    examples: list[Example]
    test: list[Example]
    instruction: str = ""  # a person's, which only the method `human` is given
    answer: AnswerType | None = None  # or else each method infers it from the examples it gets
    input_columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Suite:
    name: str
    tasks: list[Task]
    by_task: bool = False  # the score is a mean over groups, not over all items
    is_benchmark: bool = False
    notes: list[str] = field(default_factory=list)
    contradicted: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Sample:
    """The part of a suite to run. A larger sample with the same seed contains a smaller one."""

    tasks: Sequence[str] | int = ()  # names, or how many to draw
    limit: int | None = None  # test items in each subtask
    seed: int = 0

    def __post_init__(self) -> None:
        if self.limit is not None and self.limit < 1:
            raise InductLearnError("`limit=` should be 1 or more.")

    def names(self, groups: Mapping[str, str]) -> list[str]:
        """The chosen subtasks, given each subtask's group."""
        known = list(dict.fromkeys(groups.values()))
        if isinstance(self.tasks, int):
            wanted = self._draw(known, self.tasks, "tasks")
        else:
            wanted = list(self.tasks) or known
        if unknown := [name for name in wanted if name not in groups and name not in known]:
            raise InductLearnError(
                f"There is no task {unknown[0]!r}. Choose from: {', '.join(known)}."
            )
        return [name for name, group in groups.items() if name in wanted or group in wanted]

    def items(self, task: str, items: Sequence[T]) -> list[T]:
        return self._draw(items, self.limit or len(items), task)

    def _draw(self, items: Sequence[T], count: int, salt: str) -> list[T]:
        places = shuffled(range(len(items)), f"{self.seed} {salt}")[:count]
        return [items[at] for at in sorted(places)]


def shuffled(items: Sequence[T], seed: str) -> list[T]:
    return random.Random(seed).sample(items, len(items))
