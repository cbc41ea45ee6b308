"""The checks that make an evaluation fail: a floor, a loss, and a margin."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from induct_learn.core.answers.types.listed import Listed
from induct_learn.core.errors import InductLearnError
from induct_learn.core.stats import LEVEL
from induct_learn.evals.breakdown import labels_in
from induct_learn.evals.figures import p_value, points
from induct_learn.evals.grid import Cell
from induct_learn.evals.plan import Plan
from induct_learn.evals.results import Findings, Result
from induct_learn.evals.scoring import Pair, first_model_of, later_prompts
from induct_learn.evals.stats import items_to_settle

TEST = f"McNemar's exact test, two-sided, at the {LEVEL:g} level"
LARGE_LOSS = 0.25  # of the right answers: too much to pass because the rows are few
MOST_ROWS_NAMED = 20

Floors = float | str | Sequence[float | str] | None

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Gates:
    fail_under: Floors = None  # each an accuracy, or LABEL=RECALL
    fail_if_worse: bool = False
    margin: float | None = None

    def __post_init__(self) -> None:
        if not all(0 <= floor <= 1 for floor in self.floors.values()):
            raise InductLearnError("`fail_under=` takes a share from 0 to 1, such as 0.9.")
        if self.margin is not None and not 0 < self.margin < 1:
            raise InductLearnError("`margin=` takes a share between 0 and 1, such as 0.02.")

    @property
    def floors(self) -> dict[str, float]:
        """By label. That of accuracy is under the empty string."""
        given = (
            [self.fail_under] if isinstance(self.fail_under, int | float | str) else self.fail_under
        )
        parts = (str(floor).rpartition("=") for floor in given or ())
        try:
            return {label.strip(): float(share) for label, _, share in parts}
        except ValueError:
            raise InductLearnError("`fail_under=` takes 0.9, or urgent=0.95 for a label.") from None

    def require_prompts(self, files: Iterable[object]) -> None:
        if self.fail_if_worse and self.margin is None and len(set(files)) < 2:
            raise InductLearnError(
                "`fail_if_worse=` compares later prompts with the first, so give `prompts=` at "
                "least two different files."
            )

    def check_plan(self, plan: Plan) -> None:
        """Refuse a gate that could not be judged, before any call is paid for."""
        self.require_prompts(plan.saved)
        self._compared(plan.cells)
        [task, *others] = plan.suite.tasks
        types = [task.answer, *(prompt.answer for prompt in plan.saved.values())]
        answer = next((own for own in types if isinstance(own, Listed) and not others), None)
        known = (
            {name for item in task.test for name in labels_in(answer, item.answer)}
            if answer
            else ()
        )
        for label in filter(None, self.floors):
            if label not in known:
                raise _no_such_label(label)

    def check(self, report: Findings) -> None:
        """Raise with every shortfall."""
        self.require_prompts(result.method for result in report.results if result.saved)
        # Beside a saved prompt, the methods are only there to compare it with.
        gated = [result for result in report.results if result.saved] or report.results
        problems = [problem for result in gated for problem in self._under_floors(result)]
        compared = self._compared(report.results)
        for pair in report.pairs:
            if (pair.before, pair.after) in compared:
                problems += self._losses(pair, report)
        if problems:
            raise InductLearnError(" ".join(problems))
        if compared and self.margin is None:
            first = report.results[compared[0][0]].label
            logger.info("No later prompt is significantly worse than %s, by %s.", first, TEST)
        elif self.margin:
            logger.info("With 95%% confidence, none is over %g points worse.", 100 * self.margin)

    def _compared(self, cells: Sequence[Cell]) -> list[tuple[int, int]]:
        if self.margin is None:
            return later_prompts(cells) if self.fail_if_worse else []
        twins = ((first_model_of(cell, cells), at) for at, cell in enumerate(cells))
        compared = later_prompts(cells) + [(first, at) for first, at in twins if first is not None]
        if not compared:
            raise InductLearnError(
                "`margin=` compares a later prompt or model with the first, so give two of either."
            )
        return compared

    def _under_floors(self, result: Result) -> Iterator[str]:
        scores = result.by_label.labels if result.by_label else ()
        shares = {"": result.accuracy} | {score.label: score.recall for score in scores}
        for label, floor in self.floors.items():
            if (share := shares.get(label)) is None:
                raise _no_such_label(label)
            if round(share, 9) < floor:
                scored = (
                    f"has a recall of {share:.3f} on {label}" if label else f"scored {share:.3f}"
                )
                yield (
                    f"{result.label} with {result.model} {scored}, "
                    f"which is below `fail_under=` {floor:g}."
                )

    def _losses(self, pair: Pair, report: Findings) -> Iterator[str]:
        before, after = report.results[pair.before], report.results[pair.after]
        name, first = (
            report.name_of(after),
            before.label if before.model == after.model else before.model,
        )
        broken, fixed, (low, high) = len(pair.broken), len(pair.fixed), pair.interval
        flips = f"it broke {broken:,} of {pair.items:,} rows and fixed {fixed:,}"
        if self.margin is not None:
            limit, spread = f"{100 * self.margin:g} points", f"{points(low)} to {points(high)}"
            if high < -self.margin:
                yield f"{name} is over {limit} worse than {first} ({spread}): {flips}."
            elif low < -self.margin:
                more = items_to_settle(fixed, broken, pair.items, self.margin)
                yield (
                    f"There are too few rows to tell if {name} is within {limit} of {first} "
                    f"({spread}): {flips}. "
                    + (f"About {more:,} more rows" if more else "No likely number of rows")
                    + " would settle it."
                )
        elif pair.verdict == "worse":
            yield f"{name} is worse than {first}: {flips} (p {p_value(pair.p)}). That is by {TEST}."
        elif broken - fixed > LARGE_LOSS * before.correct:
            yield f"{name} may be worse than {first}: {flips}, but there are too few rows to tell."
        for label, (was, now) in pair.lost_labels.items():
            yield f"{name} lost the label {label}: it found {now} such rows, and {first} {was}."
        earlier = set(report.contradicted.get(before.method, ()))
        if rows := [row for row in report.contradicted.get(after.method, ()) if row not in earlier]:
            yield (
                f"{name} holds other answers than the test for {'; '.join(rows[:MOST_ROWS_NAMED])}"
                f"{' and others' * (len(rows) > MOST_ROWS_NAMED)}. Correct the one that is wrong."
            )


def _no_such_label(label: str) -> InductLearnError:
    return InductLearnError(f"`fail_under=` names {label!r}, but no test item has that label.")
