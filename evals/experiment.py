"""Recording a finished evaluation in LangSmith: one experiment for each result, on one dataset."""

import hashlib
import json
import logging
import uuid
from datetime import UTC, datetime
from typing import Any

from induct_learn.core.tracing import connected, redact
from induct_learn.evals.grid import Cell
from induct_learn.evals.report import Report
from induct_learn.evals.results import Result
from induct_learn.evals.saved import Row, Saved

PURPOSE = "record the evaluation in LangSmith"

logger = logging.getLogger(__name__)


def check_access() -> None:
    """So that a missing or wrong key is found before any call is paid for."""
    with connected(PURPOSE) as client:
        list(client.list_datasets(limit=1))


def upload(report: Report, saved: Saved) -> None:
    """From the saved predictions, so no model is called again and no audio is sent."""
    by_cell = saved.by_cell()
    items = json.dumps([(row.task, row.origin, row.input, row.expected) for row in by_cell[0]])
    dataset = f"{report.name} {hashlib.sha256(items.encode()).hexdigest()[:8]}"
    with connected(PURPOSE) as client:
        for result, rows in zip(report.results, by_cell, strict=True):
            body = redact(_experiment(result, rows, dataset))
            client.request_with_retries("POST", "/datasets/upload-experiment", json=body)
    logger.info("Recorded in LangSmith, under the dataset %r.", dataset)


def _experiment(result: Result, rows: list[Row], dataset: str) -> dict[str, Any]:
    now = datetime.now(UTC).isoformat()
    return {
        "experiment_name": f"{result.label}, {result.model} {uuid.uuid4().hex[:8]}",
        "experiment_start_time": now,
        "experiment_end_time": now,
        "experiment_metadata": result.model_dump(include=set(Cell.model_fields), exclude_none=True),
        "dataset_name": dataset,
        "summary_experiment_scores": [{"key": "accuracy", "score": round(result.accuracy, 4)}],
        "results": [
            {
                "row_id": str(uuid.uuid5(uuid.NAMESPACE_OID, f"{dataset} {row.task} {row.item}")),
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
            for row in rows
        ],
    }
