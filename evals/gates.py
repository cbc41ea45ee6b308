"""The checks that make an evaluation fail: a floor, a loss, and a margin."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from induct_learn.core.errors import InductLearnError
from induct_learn.core.stats import LEVEL
from induct_learn.evals.grid import GridCell, Places, model_pairs, prompt_pairs
from induct_learn.evals.metrics import first_listed, labels_in, p_value, points
from induct_learn.evals.plan import EvalPlan
from induct_learn.evals.report import Report
from induct_learn.evals.results import EvalResult, Pair
from induct_learn.evals.stats import items_to_settle

TEST = f"McNemar's exact test, two-sided, at the {LEVEL:g} level"
LARGE_LOSS = 0.25  # of the right answers: too much to pass because the rows are few
MOST_ROWS_NAMED = 20
NO_SUCH_LABEL = "`fail_under=` names {!r}, but no test item has that label."

Floors = float | str | Sequence[float | str] | None

logger = logging.getLogger(__name__)


@dataclass
class Gates:
    fail_under: Floors = None  # each an accuracy, or LABEL=RECALL
    fail_if_worse: bool = False
    margin: float | None = None

    def __post_init__(self) -> None:
        given = self.fail_under
        floors = [given] if isinstance(given, int | float | str) else given or ()
        parts = (str(floor).rpartition("=") for floor in floors)
        try:  # The floor of accuracy goes under the empty label.
            self._floors = {label.strip(): float(share) for label, _, share in parts}
            if not all(0 <= floor <= 1 for floor in self._floors.values()):
                raise ValueError
        except ValueError:
            raise InductLearnError(
                "`fail_under=` takes 0.9, or urgent=0.95 for a label: a share from 0 to 1."
            ) from None
        if self.margin is not None and not 0 < self.margin < 1:
            raise InductLearnError("`margin=` takes a share between 0 and 1, such as 0.02.")

    def require_prompts(self, files: Iterable[object]) -> None:
        if self.fail_if_worse and not self.margin and len(set(files)) < 2:
            raise InductLearnError(
                "`fail_if_worse=` compares later prompts with the first, so give `prompts=` at "
                "least two different files."
            )

    def check_plan(self, plan: EvalPlan) -> None:
        """Refuse a gate that could not be judged, before any call is paid for."""
        self._compared(plan.cells)
        task, *others = plan.suite.tasks
        answer = first_listed([task.answer, *(prompt.answer for prompt in plan.saved.values())])
        for label in filter(None, self._floors):
            if (
                others
                or not answer
                or all(label not in labels_in(answer, item.answer) for item in task.test)
            ):
                raise InductLearnError(NO_SUCH_LABEL.format(label))

    def check(self, report: Report) -> None:
        """Raise if a call failed, since the scores leave those out, or with every shortfall."""
        results = report.results
        if failed := sum(result.failed for result in results):
            raise InductLearnError(
                f"{failed:,} of the calls failed; the report says why. "
                "The same command retries them."
            )
        compared = self._compared(results)
        # Beside a saved prompt, the methods are only there to compare it with.
        gated = [result for result in results if result.saved] or results
        problems = [problem for result in gated for problem in self._under_floors(result)]
        for pair in report.pairs:
            if (pair.before, pair.after) in compared:
                problems += self._losses(pair, report)
        if problems:
            raise InductLearnError(" ".join(problems))
        if self.margin:
            logger.info(f"With 95% confidence, none is over {100 * self.margin:g} points worse.")
        elif compared:
            first = results[compared[0][0]].label
            logger.info(f"No later prompt is significantly worse than {first}, by {TEST}.")

    def _compared(self, cells: Sequence[GridCell]) -> Places:
        """Give the pairs of cells that the gates look at, or raise if they need some."""
        self.require_prompts(cell.method for cell in cells if cell.saved)
        if not self.margin:
            return prompt_pairs(cells) if self.fail_if_worse else []
        if pairs := prompt_pairs(cells) + model_pairs(cells):
            return pairs
        raise InductLearnError(
            "`margin=` compares a later prompt or model with the first, so give two of either."
        )

    def _under_floors(self, result: EvalResult) -> Iterator[str]:
        scores = result.by_label.labels if result.by_label else ()
        recalls = {score.label: score.recall for score in scores}
        for label, floor in self._floors.items():
            share = recalls.get(label) if label else result.accuracy
            if share is None:
                raise InductLearnError(NO_SUCH_LABEL.format(label))
            if round(share, 9) < floor:
                scored = (
                    f"has a recall of {share:.3f} on {label}" if label else f"scored {share:.3f}"
                )
                yield (
                    f"{result.label} with {result.model} {scored}, "
                    f"which is below `fail_under=` {floor:g}."
                )

    def _losses(self, pair: Pair, report: Report) -> Iterator[str]:
        before = report.results[pair.before]
        after = report.results[pair.after]
        name = report.name_of(after)
        first = before.label if before.model == after.model else before.model
        fixed = pair.only_this
        broken = pair.only_baseline
        flips = f"it broke {broken:,} of {pair.items:,} rows and fixed {fixed:,}"
        if margin := self.margin:
            low, high = pair.interval
            gap = f"{first} ({points(low)} to {points(high)}): {flips}"
            if high < -margin:
                yield f"{name} is over {100 * margin:g} points worse than {gap}."
            elif low < -margin:
                more = items_to_settle(fixed, broken, pair.items, margin)
                needed = f"About {more:,} more rows" if more else "No likely number of rows"
                yield (
                    f"There are too few rows to tell if {name} is within {100 * margin:g} points "
                    f"of {gap}. {needed} would settle it."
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
                f"{name} holds other answers than the test for "
                f"{'; '.join(rows[:MOST_ROWS_NAMED])} ({len(rows):,} in all). "
                "Correct the one that is wrong."
            )
