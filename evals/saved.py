"""What a run leaves in its folder. A report is worked out from two of these files alone."""

import json
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, PlainSerializer

from induct_learn.core.answers.grading import Verdict
from induct_learn.core.answers.types import AnswerType, Listed
from induct_learn.core.atomic import write_atomically
from induct_learn.core.errors import InductLearnError
from induct_learn.core.usage import NO_USAGE, Usage
from induct_learn.evals.grid import GridCell
from induct_learn.evals.metrics import first_listed, group_by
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


class Dispute(Data):
    """A test row that is likely to have the wrong label."""

    origin: str
    input: str
    expected: str
    suggested: str
    lead: float  # of the suggested label in the neighbours' vote
    model_was_asked: bool  # or else a prompt's bank answered, with no call
    neighbours: list[str]  # the nearest inputs that have the suggested label


class EvalRun(Data):
    """What was compared and what came of it: run.json, with predictions.jsonl as its `rows`."""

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
    rows: list[MarkedRow] = Field(default=[], exclude=True)

    @cached_property
    def by_cell(self) -> dict[int, list[MarkedRow]]:
        return group_by(self.rows, lambda row: row.cell)

    @property
    def listed(self) -> Listed | None:
        """The labels that all results are scored by. A benchmark's tasks each have their own."""
        return first_listed(learning.answer for learning in self.learned if len(self.groups) == 1)

    def write(self, folder: Path) -> None:
        write_atomically(folder / PREDICTIONS, b"".join(map(_json_line, self.rows)))
        write_atomically(folder / RUN, _json_line(self))
        (folder / UNFINISHED).unlink(missing_ok=True)

    @classmethod
    def read(cls, folder: Path) -> "EvalRun":
        try:
            run = cls.model_validate_json((folder / RUN).read_bytes())
            lines = filter(bytes.strip, (folder / PREDICTIONS).read_bytes().splitlines())
            run.rows.extend(map(MarkedRow.model_validate_json, lines))
            if run.by_cell.keys() == set(range(len(run.cells))):
                return run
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
    for name in (RUN, PREDICTIONS, REPORT_JSON, REPORT_HTML):
        if (folder / name).exists() and not (folder / JOURNAL).exists():
            raise InductLearnError(
                f"{folder / name} would be overwritten. Choose another `output=`."
            )


def _json_line(data: Data) -> bytes:
    # A reply can hold half a surrogate pair, which UTF-8 cannot.
    return json.dumps(data.model_dump(), ensure_ascii=False).encode(errors="replace") + b"\n"
