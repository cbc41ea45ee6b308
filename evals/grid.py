"""What is compared, and on what. An evaluation is a grid: each cell is one row of the report."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from types import SimpleNamespace
from typing import Any, TypeVar

from induct_learn.core.answers.types import AnswerType
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.methods import Demonstrations, Method, find_method, method_for
from induct_learn.core.settings import Settings
from induct_learn.prompts.fields import Data

OWN_META_PROMPT = "built-in"
# The others are what they are because of their demonstrations, or have no instruction.
TAKE_ANY_DEMONSTRATIONS = ("human", "self-discover", "induct", "strategy-induct", "audio-induct")
# The settings that a grid can sweep, and how each is written in a cell's label.
AXES = {
    "n": "N={}",
    "k": "k={}",
    "draw": "draw {}",
    "order": "order {}",
    "meta_prompt": "meta prompt {}",
}

T = TypeVar("T")
Places = list[tuple[int, int]]  # of cells to compare: the standard, then the one held to it


@dataclass(frozen=True)
class Task:
    """Examples to learn from, and items to be tested on."""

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
    """A benchmark's tasks, or the one task of a user's own file."""

    tasks: list[Task]
    notes: list[str]
    by_task: bool = False  # the score is a mean over groups, not over all items
    contradicted: dict[str, list[str]] = field(default_factory=dict)  # see `EvalRun`


@dataclass(frozen=True)
class Sample:
    """The part of a suite to run. A larger sample with the same seed contains a smaller one."""

    tasks: Sequence[Any] = ()  # names, or one number: how many to draw
    limit: int | None = None  # test items in each subtask
    seed: int = 0
    examples: int = 0  # the most that a cell needs, for a benchmark that has to set them aside

    def names(self, groups: Mapping[str, str]) -> list[str]:
        """Choose the subtasks, given each subtask's group."""
        known = list(dict.fromkeys(groups.values()))
        wanted = self.tasks or known
        if (count := " ".join(map(str, self.tasks))).isdecimal():
            wanted = self.shuffled(known, "tasks")[: int(count)]
        for name in wanted:
            if name not in (*groups, *known):
                raise InductLearnError(
                    f"There is no task {name!r}. Choose from: {', '.join(known)}."
                )
        return [name for name, group in groups.items() if name in wanted or group in wanted]

    def items(self, task: str, items: Sequence[T]) -> list[T]:
        """Draw a task's test items, and keep their order."""
        return [items[at] for at in sorted(self.shuffled(range(len(items)), task)[: self.limit])]

    def shuffled(self, items: Sequence[T], salt: str) -> list[T]:
        return random.Random(f"{self.seed} {salt}").sample(items, len(items))


class GridCell(Data):
    """A method, its models and its settings. Those are None if unused or left at the default."""

    method: str  # or the name of a saved prompt's file
    model: str  # the one that answers
    saved: bool = False
    inducer: str | None = None
    demonstrations: Demonstrations | None = None
    n: int | None = None
    k: int | None = None
    draw: int | None = None  # which choice of examples
    order: int | None = None  # which order of them
    meta_prompt: str | None = None

    @property
    def variant(self) -> str:
        """The method with its settings, models aside."""
        words = {"demonstrations": "demonstrations: {}", **AXES}
        said = [
            words[name].format(value) for name, value in self if name in words and value is not None
        ]
        return f"{self.method} ({', '.join(said)})" if said else self.method

    @property
    def is_transfer(self) -> bool:
        """Whether one model learns the prompt and another answers with it."""
        return self.inducer not in (None, self.model)

    @property
    def label(self) -> str:
        return f"{self.variant} by {self.inducer}" if self.is_transfer else self.variant

    @property
    def recipe(self) -> Method:
        """The method's row in the table of methods. A saved prompt has none."""
        return find_method(self.method, self.demonstrations)

    @property
    def shown(self) -> int:
        """k, also where it was left at its default."""
        return Settings.of(k=self.k).k

    def instruction(self, task: Task) -> str:
        return task.instruction if "instruction" in self.recipe.needs else ""

    def recipe_for(self, task: Task) -> Method:
        """Give what the method stands for on this task, or raise if it cannot work there."""
        return method_for(self.recipe, task.examples, self.instruction(task))

    def examples_needed(self, task: Task) -> int:
        recipe = self.recipe_for(task)
        shown = self.shown if recipe.demonstrations == "plain" else 0
        return max(shown, (self.n or recipe.n) if self.inducer else 0)


def make_cells(
    options: SimpleNamespace, inducers: list[str], answerers: list[str], saved: list[str]
) -> list[GridCell]:
    """Make a cell for every combination of the options. Each model gets the same, in one order."""
    methods = [find_method(name).name for name in options.methods]
    if options.demonstrations and set(methods).isdisjoint(TAKE_ANY_DEMONSTRATIONS):
        raise InductLearnError(
            f"`demonstrations=` needs one of the methods {', '.join(TAKE_ANY_DEMONSTRATIONS)}."
        )
    cells = []
    for model in answerers or inducers:
        axes = {
            "demonstrations": options.demonstrations,
            "inducer": inducers if answerers else [model],
            "n": options.n,
            "k": options.k,
            "draw": _numbered(options.draws),
            "order": _numbered(options.orders),
            "meta_prompt": options.meta_prompts and [OWN_META_PROMPT, *options.meta_prompts],
        }
        for method, *values in product(methods, *(axis or [None] for axis in axes.values())):
            cells.append(_cell(method, model, dict(zip(axes, values, strict=True))))
        cells += [GridCell(method=name, model=model, saved=True) for name in saved]
    return list(dict.fromkeys(cells))  # those that differed only in an unused setting are one


def _cell(method: str, model: str, settings: dict[str, Any]) -> GridCell:
    """Make a cell with only the settings that make a difference to this method."""
    used = ["demonstrations"] if method in TAKE_ANY_DEMONSTRATIONS else []
    recipe = find_method(method, settings["demonstrations"] if used else None)
    if recipe.steps or recipe.demonstrations == "learned":
        used += "inducer", "n", "draw", "order"
    if recipe.demonstrations != "none":
        used += "k", "draw", "order"
    if "instruction_induction" in recipe.steps:
        used.append("meta_prompt")
    return GridCell(method=method, model=model, **{name: settings[name] for name in used})


def baseline_pairs(cells: Sequence[GridCell], baseline: str) -> Places:
    """Pair each cell with the baseline's most similar. The baseline's variants meet its first."""

    def rival(cell: GridCell) -> GridCell:
        peers = (peer for peer in cells if peer.method == baseline and peer.model == cell.model)
        axes = () if cell.method == baseline else ("inducer", *AXES)
        return max(
            peers, key=lambda peer: sum(getattr(peer, axis) == getattr(cell, axis) for axis in axes)
        )

    return [(cells.index(rival(cell)), at) for at, cell in enumerate(cells) if rival(cell) != cell]


def model_pairs(cells: Sequence[GridCell]) -> Places:
    """Pair each cell of a later model with the same method and settings on the first model."""
    per_model = sum(cell.model == cells[0].model for cell in cells)
    return [(at % per_model, at) for at in range(per_model, len(cells))]


def prompt_pairs(cells: Sequence[GridCell]) -> Places:
    """Pair each later saved prompt with the first, model by model."""
    first: dict[str, int] = {}
    pairs = [(first.setdefault(cell.model, at), at) for at, cell in enumerate(cells) if cell.saved]
    return [(before, after) for before, after in pairs if before != after]


def _numbered(count: int | None) -> Sequence[int]:
    return range(1, count + 1) if count and count > 1 else ()
