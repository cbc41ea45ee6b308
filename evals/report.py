"""A report: an evaluation's findings, written to its folder as JSON and as a page."""

import os
from pathlib import Path

from induct_learn.core.atomic import write_atomically
from induct_learn.evals.page import render
from induct_learn.evals.results import Findings, summarise
from induct_learn.evals.saved import REPORT_HTML, REPORT_JSON, Saved


class Report(Findings):
    @classmethod
    def rebuild(cls, folder: str | os.PathLike[str]) -> "Report":
        """Write report.json and report.html again from a folder's predictions, with no call."""
        return write_report(Saved.read(Path(folder)), Path(folder))


def write_report(saved: Saved, folder: Path) -> Report:
    report = Report(**dict(summarise(saved)))
    write_atomically(folder / REPORT_JSON, report.model_dump_json(indent=2).encode() + b"\n")
    write_atomically(folder / REPORT_HTML, render(report, saved).encode(errors="replace"))
    return report
