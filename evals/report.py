"""A report: an evaluation's findings, written to its folder as JSON and as a page."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

from induct_learn.core.atomic import write_atomically
from induct_learn.core.errors import InductLearnError
from induct_learn.evals.figures import p_value
from induct_learn.evals.page import render
from induct_learn.evals.results import Findings, summarise
from induct_learn.evals.saved import REPORT_HTML, REPORT_JSON, UNFINISHED, Saved
from induct_learn.evals.scoring import later_prompts
from induct_learn.evals.stats import FEWEST_TO_TELL, LEVEL

TEST = f"McNemar's exact test, two-sided, at the {LEVEL:g} level"

logger = logging.getLogger(__name__)


class Report(Findings):
    @classmethod
    def rebuild(cls, folder: str | os.PathLike[str]) -> "Report":
        """Write report.json and report.html again from a folder's predictions, with no call."""
        return write_report(Saved.read(Path(folder)), Path(folder))

    def require_complete(self) -> None:
        for one in self.results:
            for task, error in one.learning_errors.items():
                raise InductLearnError(f"{one.label} with {one.model} on {task}: {error}")
        if failed := sum(one.failed for one in self.results):
            raise InductLearnError(
                f"{failed:,} of the calls failed; the report says why. "
                "The same command retries them."
            )

    def require_no_worse(self) -> None:
        """Raises if a later saved prompt is significantly worse than the first, or may be."""
        require_two_prompts(one.method for one in self.results if one.saved)
        self.require_complete()  # the comparisons leave out what failed
        checked = later_prompts(self.results)
        worse = [
            f"{self.name_of(self.results[one.after])} is worse than {one.baseline}: it broke "
            f"{len(one.broken):,} of {one.items:,} rows and fixed {len(one.fixed):,} "
            f"(p {p_value(one.p)})."
            for one in self.pairs
            if (one.before, one.after) in checked and one.verdict == "worse"
        ]
        if worse:
            raise InductLearnError(f"{' '.join(worse)} That is by {TEST}.")
        first = self.results[checked[0][0]].label
        logger.info("No later prompt is significantly worse than %s, by %s.", first, TEST)
        if self.items < FEWEST_TO_TELL:
            logger.warning("That test cannot fail on fewer than %s items.", FEWEST_TO_TELL)


def require_two_prompts(files: Iterable[object]) -> None:
    if len(set(files)) < 2:
        raise InductLearnError(
            "`fail_if_worse=` compares later prompts with the first, so give `prompts=` at least "
            "two different files."
        )


def require_finished(folder: Path) -> None:
    if (folder / UNFINISHED).exists():
        raise InductLearnError(
            f"The last run in {folder} did not finish, so its predictions are missing or older. "
            "Run that evaluation again, which goes on where it stopped."
        )


def write_report(saved: Saved, folder: Path) -> Report:
    report = Report(**dict(summarise(saved)))
    write_atomically(folder / REPORT_JSON, report.model_dump_json(indent=2).encode() + b"\n")
    write_atomically(folder / REPORT_HTML, render(report, saved).encode(errors="replace"))
    return report
