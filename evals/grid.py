"""What is compared. Every experiment is a grid, and each cell of it is one row of the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.methods import Demonstrations, Method, find_method, method_for
from induct_learn.core.models.model import Model
from induct_learn.core.settings import Settings
from induct_learn.evals.task import Task, shuffled
from induct_learn.prompts.record import Data

OWN_META_PROMPT = "built-in"
# The others are what they are because of their demonstrations, or have no instruction.
TAKE_ANY_DEMONSTRATIONS = ("human", "self-discover", "induct", "strategy-induct", "audio-induct")


class Cell(Data):
    """A setting is None where it has no effect on the method, or was left at its default."""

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

    def variant(self, *without: str) -> str:
        """The method with its settings, models aside."""
        words = {
            "demonstrations": "demonstrations: {}",
            "n": "N={}",
            "k": "k={}",
            "draw": "draw {}",
            "order": "order {}",
            "meta_prompt": "meta prompt {}",
        }
        values = {name: getattr(self, name) for name in words if name not in without}
        said = [words[name].format(value) for name, value in values.items() if value is not None]
        return f"{self.method} ({', '.join(said)})" if said else self.method

    @property
    def label(self) -> str:
        other = self.inducer not in (None, self.model)
        return f"{self.variant()} by {self.inducer}" if other else self.variant()

    def instruction(self, task: Task) -> str:
        return task.instruction if self.method == "human" else ""

    def recipe(self, task: Task) -> Method:
        """Also refuses a method that cannot work on this task."""
        return method_for(
            find_method(self.method, self.demonstrations), task.examples, self.instruction(task)
        )

    def examples_needed(self, task: Task) -> int:
        recipe = self.recipe(task)
        shown = 0 if recipe.demonstrations != "plain" else Settings.of(k=self.k).k
        return max(shown, (self.n or recipe.n) if self.inducer else 0)

    def examples(self, task: Task, seed: int) -> list[Example]:
        """Exactly the N examples: the first ones, unless another draw or order is asked for."""
        pool = task.examples
        if (self.draw or 1) > 1:
            pool = shuffled(pool, f"{seed} {task.name} draw {self.draw}")
        # A method that learns nothing still reads the answers' format from them.
        chosen = pool[: max(self.examples_needed(task), self.n or self.recipe(task).n)]
        if (self.order or 1) > 1:
            chosen = shuffled(chosen, f"{seed} {task.name} order {self.order}")
        return chosen


@dataclass(frozen=True)
class Grid:
    methods: Sequence[str] = ()
    models: Sequence[Any] = ()  # each learns, and answers too unless there are answer_models
    answer_models: Sequence[Any] = ()
    demonstrations: Sequence[Demonstrations] = ()
    n: Sequence[int] = ()
    k: Sequence[int] = ()
    draws: int = 1
    orders: int = 1
    meta_prompts: Mapping[str, str] = field(default_factory=dict)  # wording, by its name

    @property
    def varies_examples(self) -> bool:
        return len(self.n) > 1 or self.draws > 1 or self.orders > 1

    def choices(self, settings: Settings) -> dict[str, Any]:
        """Each model as it was given, by its name."""
        named: dict[str, Any] = {}
        for choice in (*(self.models or [None]), *self.answer_models):
            name = Model(choice, settings).name
            if named.setdefault(name, choice) not in (choice, None):
                raise InductLearnError(f"Two models are named {name}. Evaluate them one by one.")
        return named

    def cells(self, saved: Sequence[str], settings: Settings) -> list[Cell]:
        if self.demonstrations and not any(
            find_method(name).name in TAKE_ANY_DEMONSTRATIONS for name in self.methods
        ):
            raise InductLearnError(
                f"`demonstrations=` needs one of the methods {', '.join(TAKE_ANY_DEMONSTRATIONS)}."
            )
        inducers = [Model(choice, settings).name for choice in self.models or [None]]
        answerers = [Model(choice, settings).name for choice in self.answer_models]
        cells = []
        for model in answerers or inducers:
            for method in self.methods:
                cells += self._variants(method, model, inducers if answerers else [model])
            cells += [Cell(method=name, model=model, saved=True) for name in saved]
        return list(dict.fromkeys(cells))

    def _variants(self, method: str, model: str, inducers: list[str]) -> list[Cell]:
        method = find_method(method).name
        kinds = self.demonstrations if method in TAKE_ANY_DEMONSTRATIONS else ()
        wordings = [OWN_META_PROMPT, *self.meta_prompts] if self.meta_prompts else []
        cells = []
        for kind in kinds or (None,):
            row = find_method(method, kind)
            learns = bool(row.steps) or row.demonstrations == "learned"
            shows = row.demonstrations != "none"
            axes: dict[str, Sequence[Any]] = {
                "inducer": inducers if learns else (),
                "n": self.n if learns else (),
                "k": self.k if shows else (),
                "draw": _numbered(self.draws) if learns or shows else (),
                "order": _numbered(self.orders) if learns or shows else (),
                "meta_prompt": wordings if "instruction_induction" in row.steps else (),
            }
            for values in product(*(axis or [None] for axis in axes.values())):
                settings = dict(zip(axes, values, strict=True))
                cells.append(Cell(method=method, model=model, demonstrations=kind, **settings))
        return cells


def _numbered(count: int) -> Sequence[int]:
    return range(1, count + 1) if count > 1 else ()
