"""From one cell's marked predictions to its score, and to its paired comparisons."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache, partial
from importlib.util import find_spec
from itertools import combinations
from typing import Literal

from induct_learn.core.answers.types.listed import Listed
from induct_learn.core.stats import LEVEL, sign_test
from induct_learn.evals import stats
from induct_learn.evals.breakdown import labels_in
from induct_learn.evals.grid import Cell
from induct_learn.evals.saved import Row, Run
from induct_learn.prompts.record import Data

MOST_PAIRED = 10  # results, of which every two are compared
FEWEST_LOST = 3  # rows of a label, for its loss to count where no test could be sure

Flip = tuple[Row, Row]  # one item, before and after


class Spread(Data):
    """How a difference holds up over tasks, or over models."""

    wins: int
    ties: int
    losses: int
    wilcoxon_p: float | None  # two-sided; None without the eval extra

    @classmethod
    def of(cls, ours: list[float], theirs: list[float]) -> "Spread":
        p = stats.wilcoxon(ours, theirs) if find_spec("scipy") else None
        return cls(**stats.win_tie_loss(ours, theirs)._asdict(), wilcoxon_p=p)

    def __str__(self) -> str:
        return f"{self.wins}-{self.ties}-{self.losses}"


class Comparison(Data):
    """On the items where neither side failed, so that an outage never passes for a weak method."""

    baseline: str
    items: int
    difference: float
    interval: tuple[float, float]
    only_this: int  # items that this got right and the baseline did not
    only_baseline: int
    p: float
    verdict: Literal["better", "worse", "too close to tell"]
    by_task: dict[str, float]
    over_tasks: Spread | None


class Pair(Comparison):
    """Two results, by their places, and the rows that flipped from the one to the other."""

    before: int
    after: int
    fixed: list[str]
    broken: list[str]
    lost_labels: dict[str, tuple[int, int]]  # how many of its rows each result found


def marks(rows: list[Row]) -> list[bool]:
    return [row.verdict == "correct" for row in rows]


def listed_type(run: Run) -> Listed | None:
    """Give the labels that all results are scored by. A benchmark's tasks each have their own."""
    answers = (learned.answer for learned in run.learned if len(run.groups) == 1)
    return next((answer for answer in answers if isinstance(answer, Listed)), None)


def weights(rows: list[Row], run: Run) -> list[float] | None:
    """The text paper's average: items within subtasks, subtasks within tasks, then tasks."""
    if not run.by_task:
        return None
    items = Counter(row.task for row in rows)
    subtasks = Counter(run.groups[task] for task in items)
    return [1 / (items[row.task] * subtasks[run.groups[row.task]]) for row in rows]


def score(rows: list[Row], run: Run) -> stats.Estimate:
    return stats.accuracy(marks(rows), weights(rows, run))


def score_by(rows: list[Row], run: Run, part: dict[str, str]) -> dict[str, float]:
    """The score of each part, given which part each subtask is in."""
    parts = defaultdict(list)
    for row in rows:
        parts[part[row.task]].append(row)
    return {name: score(own, run).value for name, own in parts.items()}


def baseline_of(cell: Cell, run: Run) -> int | None:
    """The baseline method's most similar cell. That method's own variants meet its first."""
    peers = [one for one in run.cells if (one.method, one.model) == (run.baseline, cell.model)]
    if cell.method == run.baseline:
        chosen = peers[0]
    else:
        axes = ("inducer", "n", "k", "draw", "order", "meta_prompt")
        chosen = max(peers, key=lambda one: sum(getattr(one, a) == getattr(cell, a) for a in axes))
    return None if chosen == cell else run.cells.index(chosen)


def first_model_of(cell: Cell, results: Sequence[Cell]) -> int | None:
    """The same method and settings, answered by the model that was named first."""
    settings = [tuple(getattr(own, name) for name in Cell.model_fields) for own in results]
    first = results[0].model
    # The same inducer, or else each model learned its own prompt.
    for inducer in (cell.inducer, first) if cell.inducer == cell.model else (cell.inducer,):
        twin = dict(cell) | {"model": first, "inducer": inducer}
        if cell.model != first and (key := tuple(map(twin.get, Cell.model_fields))) in settings:
            return settings.index(key)
    return None


def later_prompts(cells: Sequence[Cell]) -> list[tuple[int, int]]:
    """The place of the first saved prompt beside that of each later one, model by model."""
    first: dict[str, int] = {}
    pairs = [(first.setdefault(one.model, at), at) for at, one in enumerate(cells) if one.saved]
    return [(before, after) for before, after in pairs if before != after]


def pairs(every: list[list[Row]], run: Run) -> list[Pair]:
    """Those that a user asks about come first, and in a large grid are the only ones."""
    wanted = later_prompts(run.cells)
    baselines = [baseline_of(cell, run) for cell in run.cells]
    for rivals in baselines, [first_model_of(cell, run.cells) for cell in run.cells]:
        wanted += [(rival, at) for at, rival in enumerate(rivals) if rival is not None]
    if len(every) <= MOST_PAIRED:
        wanted += combinations(range(len(every)), 2)
    found: dict[frozenset[int], Pair | None] = {}
    for places in wanted:
        if frozenset(places) not in found:
            found[frozenset(places)] = _pair(*places, every, run)
    return list(filter(None, found.values()))


def _pair(before: int, after: int, every: list[list[Row]], run: Run) -> Pair | None:
    if not (compared := compare(every[after], every[before], run.cells[before].label, run)):
        return None
    fixed, broken = ([row.origin for _, row in own] for own in flips(every[before], every[after]))
    lost = _lost_labels(*_where_neither_failed(every[before], every[after]), listed_type(run))
    return Pair(
        **dict(compared), before=before, after=after, fixed=fixed, broken=broken, lost_labels=lost
    )


def _lost_labels(
    before: list[Row], after: list[Row], answer: Listed | None
) -> dict[str, tuple[int, int]]:
    """Find the labels whose recall fell by half, or significantly. Accuracy can hide a rare one."""
    if not answer:
        return {}
    named = cache(partial(labels_in, answer))
    old, new = defaultdict[str, set[int]](set), defaultdict[str, set[int]](set)
    for rows, found in (before, old), (after, new):
        for row in rows:
            given = row.expected[0] if row.verdict == "correct" else row.answer
            for label in named(row.expected[0]) & named(given) if given else ():
                found[label].add(row.item)
    return {
        label: (len(items), len(new[label]))
        for label, items in old.items()
        if len(items) - len(new[label]) >= max(FEWEST_LOST, len(items) / 2)
        # Two-sided, and corrected for the number of labels.
        or sign_test(len(items - new[label]), len(new[label] - items)) < LEVEL / 2 / len(old)
    }


def flips(before: list[Row], after: list[Row]) -> tuple[list[Flip], list[Flip]]:
    """The items that became right, and those that stopped being so."""
    both = list(zip(*_where_neither_failed(before, after), strict=True))
    fixed = [(old, new) for old, new in both if old.verdict != "correct" == new.verdict]
    return fixed, [(old, new) for old, new in both if old.verdict == "correct" != new.verdict]


def _where_neither_failed(rows: list[Row], others: list[Row]) -> tuple[list[Row], list[Row]]:
    usable = {(row.task, row.item): row for row in others if row.verdict != "failed"}
    ours = [row for row in rows if row.verdict != "failed" and (row.task, row.item) in usable]
    return ours, [usable[row.task, row.item] for row in ours]


def compare(rows: list[Row], others: list[Row], label: str, run: Run) -> Comparison | None:
    ours, theirs = _where_neither_failed(rows, others)
    if not ours:
        return None
    gap = stats.difference(marks(ours), marks(theirs), weights(ours, run))
    only_this, _, only_baseline = stats.win_tie_loss(marks(ours), marks(theirs))
    p = stats.paired_test(marks(ours), marks(theirs))
    # The test counts every item alike, so a weighted mean must bear it out too.
    better = p < LEVEL and only_this > only_baseline and gap.low > 0
    worse = p < LEVEL and only_this < only_baseline and gap.high < 0
    mine, base = score_by(ours, run, run.groups), score_by(theirs, run, run.groups)
    return Comparison(
        baseline=label,
        items=len(ours),
        difference=gap.value,
        interval=(gap.low, gap.high),
        only_this=only_this,
        only_baseline=only_baseline,
        p=p,
        verdict="better" if better else "worse" if worse else "too close to tell",
        by_task={task: mine[task] - base[task] for task in mine},
        over_tasks=Spread.of(list(mine.values()), list(base.values())) if len(mine) > 1 else None,
    )
