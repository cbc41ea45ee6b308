"""What a run leaves in its folder. A report is worked out from two of these files alone."""

import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, PlainSerializer

from induct_learn.core.answers.grading import Verdict
from induct_learn.core.answers.types import AnswerType
from induct_learn.core.atomic import write_atomically
from induct_learn.core.errors import InductLearnError
from induct_learn.core.usage import NO_USAGE, Usage
from induct_learn.evals.disputes import Dispute
from induct_learn.evals.grid import GridCell
from induct_learn.evals.metrics import group_by
from induct_learn.prompts.fields import Data, answer_json

JOURNAL = "journal.sqlite"
RUN = "run.json"
PREDICTIONS = "predictions.jsonl"
REPORT_JSON = "report.json"
REPORT_HTML = "report.html"
UNFINISHED = "unfinished"  # there while the predictions are older than the last run that began


class MarkedRow(Data):
    """One cell's prediction for one test item, with its verdict."""

    cell: int  # its place in `EvalRun.cells`
    method: str
    model: str
    task: str
    item: int
    origin: str
    input: str
    expected: list[str]
    answer: str | None
    reasoning: str
    verdict: Verdict
    error: str | None
    usage: Usage
    confidence: float | None = None
    needs_review: bool | None = None


class Learning(BaseModel, extra="forbid"):
    """How one cell's learning went on one task."""

    cell: int
    task: str
    file: str | None = None  # the prompt's, relative to the folder
    error: str | None = None
    usage: Usage = NO_USAGE
    pass_rate: float | None = None
    filled: bool | None = None  # at least k chains were verified
    answer: Annotated[AnswerType, PlainSerializer(answer_json)] | None = None  # the prompt's


class EvalRun(Data):
    """What was compared, and all that came of it besides the predictions."""

    format_version: Literal[1] = 1
    name: str
    is_benchmark: bool
    by_task: bool
    groups: dict[str, str]  # each subtask's task
    limit: int | None
    seed: int
    baseline: str
    notes: list[str]
    cells: list[GridCell]
    learned: list[Learning]
    prompts: dict[str, list[tuple[str, str]]]  # by file, the role and text of each message
    spent: Usage  # by the run that finished it
    disputes: list[Dispute] = Field(default=[])
    # By saved prompt, the test rows that it holds as examples with another answer.
    contradicted: dict[str, list[str]] = Field(default={})


class SavedEval:
    """The contents of run.json and predictions.jsonl."""

    def __init__(self, run: EvalRun, rows: list[MarkedRow]) -> None:
        self.run, self.rows = run, rows
        self.by_cell = group_by(rows, lambda row: row.cell)

    def write(self, folder: Path) -> None:
        write_atomically(folder / PREDICTIONS, b"".join(map(_json_line, self.rows)))
        write_atomically(folder / RUN, _json_line(self.run))
        (folder / UNFINISHED).unlink(missing_ok=True)

    @classmethod
    def read(cls, folder: Path) -> "SavedEval":
        try:
            run = EvalRun.model_validate_json((folder / RUN).read_bytes())
            with (folder / PREDICTIONS).open("rb") as lines:
                saved = cls(
                    run, [MarkedRow.model_validate_json(line) for line in lines if line.strip()]
                )
            if saved.by_cell.keys() == set(range(len(run.cells))):
                return saved
        except OSError as error:
            raise InductLearnError(
                f"Cannot read {error.filename}: {error.strerror}. "
                "Give `output=` the folder of a finished evaluation."
            ) from None
        except ValueError:
            pass
        raise InductLearnError(
            f"The predictions in {folder} are damaged or from another version. Run the "
            "evaluation again, which pays for nothing that it has done."
        )


def refuse_unrelated(folder: Path) -> None:
    """Raise if a run would overwrite files that no evaluation wrote."""
    if folder.exists() and not folder.is_dir():
        raise InductLearnError(f"{folder} is a file. Give `output=` a folder.")
    for name in (RUN, PREDICTIONS, REPORT_JSON, REPORT_HTML):
        if (folder / name).exists() and not (folder / JOURNAL).exists():
            raise InductLearnError(
                f"{folder / name} would be overwritten. Choose another `output=`."
            )


def _json_line(data: Data) -> bytes:
    # A reply can hold half a surrogate pair, which UTF-8 cannot.
    return json.dumps(data.model_dump(), ensure_ascii=False).encode(errors="replace") + b"\n"
