"""A report: an evaluation's findings, written to its folder as JSON and as a page."""

import os
from pathlib import Path

from induct_learn.core.atomic import write_atomically
from induct_learn.core.errors import InductLearnError
from induct_learn.evals.gates import Gates
from induct_learn.evals.page import render
from induct_learn.evals.results import Findings, summarise
from induct_learn.evals.saved import REPORT_HTML, REPORT_JSON, UNFINISHED, Saved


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

    def require(self, gates: Gates) -> None:
        """Raise if a call failed, since the scores leave those out, or if a gate is not passed."""
        self.require_complete()
        gates.check(self)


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
