"""What a run leaves in its folder. A report is worked out from these two files alone."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PlainSerializer, ValidationError

from induct_learn.core.answers.grading import Verdict
from induct_learn.core.answers.types import AnswerType
from induct_learn.core.atomic import write_atomically
from induct_learn.core.errors import InductLearnError
from induct_learn.core.usage import NO_USAGE, Usage
from induct_learn.evals.disputes import Dispute
from induct_learn.evals.grid import Cell
from induct_learn.prompts.fields import answer_json
from induct_learn.prompts.record import Data

JOURNAL, RUN, PREDICTIONS = "journal.sqlite", "run.json", "predictions.jsonl"
REPORT_JSON, REPORT_HTML = "report.json", "report.html"
UNFINISHED = "unfinished"  # there while the predictions are older than the last run that began


class Row(Data):
    """One cell's prediction for one test item."""

    cell: int  # its place in `Run.cells`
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


class Learned(Data):
    """One cell's learning on one task."""

    cell: int
    task: str
    file: str | None = None  # relative to the folder
    error: str | None = None
    usage: Usage = NO_USAGE
    pass_rate: float | None = None
    filled: bool | None = None  # at least k chains were verified
    answer: Annotated[AnswerType, PlainSerializer(answer_json)] | None = None  # the prompt's


class Run(Data):
    format_version: Literal[1] = 1
    name: str
    is_benchmark: bool
    by_task: bool
    groups: dict[str, str]  # each subtask's task
    limit: int | None
    seed: int
    baseline: str
    notes: list[str]
    cells: list[Cell]
    learned: list[Learned]
    prompts: dict[str, list[tuple[str, str]]]  # by file, the role and text of each message
    spent: Usage  # by the run that finished it
    disputes: list[Dispute] = Field(default_factory=list)
    # By saved prompt, the test rows that it holds as examples with another answer.
    contradicted: dict[str, list[str]] = Field(default_factory=dict)


@dataclass(frozen=True)
class Saved:
    run: Run
    rows: list[Row]

    def by_cell(self) -> list[list[Row]]:
        found: list[list[Row]] = [[] for _ in self.run.cells]
        for row in self.rows:
            found[row.cell].append(row)
        return found

    def write(self, folder: Path) -> None:
        write_atomically(folder / PREDICTIONS, b"".join(map(as_json_line, self.rows)))
        write_atomically(folder / RUN, as_json_line(self.run))
        (folder / UNFINISHED).unlink(missing_ok=True)

    @classmethod
    def read(cls, folder: Path) -> "Saved":
        try:
            run = Run.model_validate_json((folder / RUN).read_bytes())
            with (folder / PREDICTIONS).open("rb") as lines:
                rows = [Row.model_validate_json(line) for line in lines if line.strip()]
        except OSError as error:
            raise InductLearnError(
                f"Cannot read {error.filename}: {error.strerror}. "
                "Give `output=` the folder of a finished evaluation."
            ) from None
        except ValidationError:
            pass
        else:
            if {row.cell for row in rows} == set(range(len(run.cells))):
                return cls(run, rows)
        raise InductLearnError(
            f"The predictions in {folder} are damaged or from another version. Run the "
            "evaluation again, which pays for nothing that it has done."
        )


def as_json_line(data: Data) -> bytes:
    # A reply can hold half a surrogate pair, which UTF-8 cannot.
    return json.dumps(data.model_dump(), ensure_ascii=False).encode(errors="replace") + b"\n"


def refuse_unrelated(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InductLearnError(f"{folder} is a file. Give `output=` a folder.")
    if not (folder / JOURNAL).exists():
        for name in (RUN, PREDICTIONS, REPORT_JSON, REPORT_HTML):
            if (folder / name).exists():
                raise InductLearnError(
                    f"{folder / name} would be overwritten. Choose another `output=`."
                )
