"""A report: an evaluation's findings, written to its folder and, if asked, sent to LangSmith."""

import hashlib
import json
import logging
import os
import uuid
from collections import Counter, defaultdict
from datetime import UTC, datetime
from functools import cache, partial
from itertools import combinations
from pathlib import Path

from induct_learn.core.atomic import write_atomically
from induct_learn.core.tracing import connected, redact
from induct_learn.evals.grid import baseline_pairs, model_pairs, prompt_pairs
from induct_learn.evals.metrics import score_labels
from induct_learn.evals.page import render
from induct_learn.evals.results import (
    Cost,
    EvalResult,
    Pair,
    Spread,
    compare,
    score_cell,
)
from induct_learn.evals.saved import REPORT_HTML, REPORT_JSON, Dispute, EvalRun
from induct_learn.prompts.fields import Data

MOST_PAIRED = 10  # results, of which every two are compared
LANGSMITH_PURPOSE = "record the evaluation in LangSmith"

logger = logging.getLogger(__name__)


class Commonest(Data):
    """What always giving the test set's commonest answer would score."""

    answer: str
    accuracy: float
    over_labels: float | None

    def __str__(self) -> str:
        mean = "" if self.over_labels is None else f", or {self.over_labels:.1%} over labels"
        return f"Always answering {self.answer[:60]!r} would score {self.accuracy:.1%}{mean}."


class Report(Data):
    """What an evaluation found. It is also the contents of report.json."""

    format_version: int = 1
    name: str
    average: str
    tasks: int
    subtasks: int
    items: int
    baseline: str
    commonest: Commonest | None = None
    results: list[EvalResult]
    over_models: dict[str, Spread]  # by label, the differences from the baseline on each model
    pairs: list[Pair]
    disputes: list[Dispute]
    contradicted: dict[str, list[str]]
    notes: list[str]
    spent: Cost  # by the run that finished it

    @staticmethod
    def rebuild(folder: str | os.PathLike[str], langsmith: bool = False) -> "Report":
        """Write report.json and report.html from a folder's predictions, with no model call."""
        run = EvalRun.read(folder := Path(folder))
        report = _summarise(run)
        write_atomically(folder / REPORT_JSON, report.model_dump_json(indent=2).encode() + b"\n")
        write_atomically(folder / REPORT_HTML, render(report, run).encode(errors="replace"))
        if langsmith:
            _upload(report, run)
        return report

    @property
    def ranking(self) -> list[EvalResult]:
        """The best first. On labels that is by the mean over them, so that a rare one counts."""
        return sorted(
            self.results, key=lambda result: (-(result.over_labels or 0), -result.accuracy)
        )

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(result.model for result in self.results))

    def name_of(self, result: EvalResult) -> str:
        return f"{result.label}, {result.model}" if len(self.models) > 1 else result.label


def _summarise(run: EvalRun) -> Report:
    cells = run.cells
    items = len(run.by_cell[0])
    compared = cache(partial(compare, run))
    to_baseline = baseline_pairs(cells, run.baseline)
    to_first_model = model_pairs(cells)
    against_baseline = {after: compared(before, after) for before, after in to_baseline}
    against_first_model = {
        after: pair.model_copy(update={"baseline": cells[0].model})
        for before, after in to_first_model
        if (pair := compared(before, after))
    }
    results = [
        score_cell(run, at, against_baseline.get(at), against_first_model.get(at))
        for at in range(len(cells))
    ]

    # The pairs that a user asks about come first, and in a large grid are the only ones.
    wanted = prompt_pairs(cells) + to_baseline + to_first_model
    if len(cells) <= MOST_PAIRED:
        wanted += combinations(range(len(cells)), 2)
    distinct: dict[frozenset[int], tuple[int, int]] = {}
    for places in wanted:
        distinct.setdefault(frozenset(places), places)

    gaps = defaultdict(list)  # the audio paper's test: does a method win model after model?
    for result in results:
        if result.against_baseline and not result.is_transfer:
            gaps[result.label].append(result.against_baseline.difference)
    return Report(
        name=run.name,
        average="mean over tasks" if run.by_task else "all items",
        tasks=len(set(run.groups.values())),
        subtasks=len(run.groups),
        items=items,
        baseline=run.baseline,
        commonest=_commonest(run),
        results=results,
        over_models={label: Spread.of(own) for label, own in gaps.items() if len(own) > 1},
        pairs=[pair for places in distinct.values() if (pair := compared(*places))],
        disputes=run.disputes,
        contradicted=run.contradicted,
        notes=run.notes + _cautions(results, items),
        spent=Cost.of([run.spent]),
    )


def _commonest(run: EvalRun) -> Commonest | None:
    expected = [row.expected[0] for row in run.by_cell[0]]
    [(answer, count)] = Counter(expected).most_common(1)
    if len(run.groups) > 1 or count == 1:
        return None
    listed = run.listed
    answers = [(answer, text) for text in expected]
    over_labels = score_labels(listed, answers).over_labels if listed else None
    return Commonest(answer=answer, accuracy=count / len(expected), over_labels=over_labels)


def _cautions(results: list[EvalResult], items: int) -> list[str]:
    notes = []
    compared = [result.against_baseline for result in results if result.against_baseline]
    if close := [pair.interval for pair in compared if pair.verdict == "too close to tell"]:
        reach = max(high - low for low, high in close) / 2
        which = f"{len(close)} of the {len(compared)} other results"
        notes.append(
            f"The test set ({items:,} row{'s' if items > 1 else ''}) is too small to tell "
            f"{which if len(compared) > 1 else 'the other result'} from the baseline: a difference "
            f"is known only to within ±{100 * reach:.1f} points."
        )
    if failed := sum(result.failed for result in results):
        notes.append(
            f"{failed:,} of the predictions failed. They count against accuracy, and are left out "
            "of the differences from the baseline."
        )
    return notes


def check_langsmith() -> None:
    """Raise if LangSmith's key is missing or wrong, before any call is paid for."""
    with connected(LANGSMITH_PURPOSE) as client:
        list(client.list_datasets(limit=1))


def _upload(report: Report, run: EvalRun) -> None:
    """Record each result as a LangSmith experiment, all on one dataset. No media is sent."""
    items = json.dumps([(row.task, row.origin, row.input, row.expected) for row in run.by_cell[0]])
    dataset = f"{report.name} {hashlib.sha256(items.encode()).hexdigest()[:8]}"
    now = datetime.now(UTC).isoformat()
    with connected(LANGSMITH_PURPOSE) as client:
        for at, result in enumerate(report.results):
            rows = [
                {
                    "row_id": str(
                        uuid.uuid5(uuid.NAMESPACE_OID, f"{dataset} {row.task} {row.item}")
                    ),
                    "inputs": {"input": row.input or row.origin, "task": row.task},
                    "expected_outputs": {"answer": row.expected[0]},
                    "actual_outputs": {"answer": row.answer, "reasoning": row.reasoning},
                    "evaluation_scores": [
                        {
                            "key": "correct",
                            "score": int(row.verdict == "correct"),
                            "comment": row.verdict,
                        }
                    ],
                    "error": row.error if row.verdict == "failed" else None,
                    "start_time": now,
                    "end_time": now,
                    "run_name": "inference",
                }
                for row in run.by_cell[at]
            ]
            experiment = {
                "experiment_name": f"{result.label}, {result.model} {uuid.uuid4().hex[:8]}",
                "experiment_start_time": now,
                "experiment_end_time": now,
                "experiment_metadata": run.cells[at].model_dump(exclude_none=True),
                "dataset_name": dataset,
                "summary_experiment_scores": [
                    {"key": "accuracy", "score": round(result.accuracy, 4)}
                ],
                "results": rows,
            }
            client.request_with_retries(
                "POST", "/datasets/upload-experiment", json=redact(experiment)
            )
    logger.info("Recorded in LangSmith, under the dataset %r.", dataset)
