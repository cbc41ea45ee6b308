"""What a run leaves in its folder, and the results and comparisons that follow from it.

They are worked out from run.json and predictions.jsonl alone.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache, cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, PlainSerializer

from induct_learn.core.answers.grading import Verdict
from induct_learn.core.answers.types import AnswerType, Json, Listed
from induct_learn.core.atomic import write_atomically
from induct_learn.core.errors import InductLearnError
from induct_learn.core.stats import LEVEL, sign_test
from induct_learn.core.usage import NO_USAGE, Usage
from induct_learn.evals import stats
from induct_learn.evals.grid import GridCell
from induct_learn.evals.metrics import (
    FieldScore,
    LabelScores,
    first_listed,
    group_by,
    labels_in,
    percent,
    score_fields,
    score_labels,
)
from induct_learn.prompts.fields import Data, answer_json

JOURNAL = "journal.sqlite"
RUN = "run.json"
PREDICTIONS = "predictions.jsonl"
REPORT_JSON = "report.json"
REPORT_HTML = "report.html"
UNFINISHED = "unfinished"  # there while the predictions are older than the last run that began

FEWEST_LOST = 3  # rows of a label, for its loss to count where no test could be sure


# What a run leaves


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


Rows = Sequence[MarkedRow]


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


# What follows from it


class Spread(Data):
    """How a difference holds up over tasks, or over models."""

    wins: int
    ties: int
    losses: int
    wilcoxon_p: float | None  # two-sided; None without the eval extra

    @classmethod
    def of(cls, gaps: list[float]) -> "Spread":
        zeros = [0] * len(gaps)
        p = stats.wilcoxon(gaps, zeros) if find_spec("scipy") else None
        return cls(**stats.win_tie_loss(gaps, zeros)._asdict(), wilcoxon_p=p)


class Comparison(Data):
    """On the items where neither side failed, so that an outage never passes for a weak method."""

    baseline: str
    items: int
    difference: float
    interval: tuple[float, float]
    only_this: int  # items that this got right and the baseline did not
    only_baseline: int
    p: float
    verdict: Literal["better", "worse", "too close to tell"]
    by_task: dict[str, float]
    over_tasks: Spread | None


class Pair(Comparison):
    """Two results, by their places, and the rows that flipped from the one to the other."""

    before: int
    after: int
    fixed: list[str]
    broken: list[str]
    lost_labels: dict[str, tuple[int, int]]  # how many of its rows each result found


class Cost(Data):
    calls: float
    input_tokens: float
    audio_tokens: float  # the part of input_tokens that was audio
    output_tokens: float
    cost: float | None  # US dollars, or None where a price is not known

    @classmethod
    def of(cls, usages: list[Usage], times: float = 1) -> "Cost":
        total = sum(usages, NO_USAGE)
        counts = {name: getattr(total, name) * times for name in cls.model_fields}
        return cls(**counts | {"cost": None} if total.unpriced_calls else counts)

    @property
    def tokens(self) -> float:
        return self.input_tokens + self.output_tokens


class Review(Data):
    """Accuracy against the share of rows that a person looks at."""

    flagged: stats.Reviewed  # the rows that have `needs_review`
    curve: list[stats.Reviewed]


class EvalResult(GridCell):
    """A cell with its outcome. Accuracy is over all items, so a failed one counts against it."""

    accuracy: float
    interval: tuple[float, float]
    over_labels: float | None  # the mean of their recalls, or for sets of their F1
    correct: int = 0
    wrong: int = 0
    unanswered: int = 0
    failed: int = 0
    against_baseline: Comparison | None
    against_first_model: Comparison | None  # with the same method and settings
    learning: Cost  # what it would cost alone, though cells share calls
    per_100_answers: Cost
    pass_rate: float | None
    fill_rate: float | None
    by_task: dict[str, float]
    by_subtask: dict[str, float]
    prompts: dict[str, str]  # each subtask's prompt file
    learning_errors: dict[str, str]
    # These leave out the failed items, which say nothing of a label or a field.
    by_label: LabelScores | None
    by_field: list[FieldScore] | None
    review: Review | None

    @property
    def headline(self) -> str:
        """One line on its labels, fields and review, which is empty if it has none of them."""
        parts = []
        if labels := self.by_label:
            if labels.are_sets:
                parts.append(f"F1 {percent(labels.mean_f1)}%, micro F1 {percent(labels.micro_f1)}%")
            parts.append(f"macro F1 {percent(labels.macro_f1)}%")
        if fields := self.by_field:
            right = sum(field.right for field in fields) / sum(field.total for field in fields)
            parts.append(f"{percent(right)}% of fields right")
        if self.review:
            parts.append(f"{percent(self.review.flagged.share)}% of rows need review")
        return ", ".join(parts)


def score_cell(
    run: EvalRun, at: int, against_baseline: Pair | None, against_first_model: Pair | None
) -> EvalResult:
    """Work out the result of the cell at this place."""
    rows = run.by_cell[at]
    replied = [row for row in rows if row.verdict != "failed"]
    answers = list(map(_given_and_expected, replied))
    by_label = score_labels(run.listed, answers) if run.listed and replied else None
    learned = [learning for learning in run.learned if learning.cell == at]
    answer = learned[0].answer if len(learned) == 1 and replied else None
    pass_rates = defaultdict(list)  # of each task's subtasks
    for learning in learned:
        if learning.pass_rate is not None:
            pass_rates[run.groups[learning.task]].append(learning.pass_rate)
    accuracy = stats.accuracy(_marks(rows), _weights(rows, run))
    verdicts: Any = Counter(row.verdict for row in rows)
    return EvalResult(
        **run.cells[at].model_dump() | verdicts,
        accuracy=accuracy.value,
        interval=accuracy[1:],
        over_labels=by_label.over_labels * len(replied) / len(rows) if by_label else None,
        against_baseline=against_baseline,
        against_first_model=against_first_model,
        learning=Cost.of([learning.usage for learning in learned]),
        per_100_answers=Cost.of([row.usage for row in replied], 100 / max(len(replied), 1)),
        pass_rate=fmean(map(fmean, pass_rates.values())) if pass_rates else None,
        fill_rate=fmean(bool(learning.filled) for learning in learned) if pass_rates else None,
        by_task=_accuracies(rows, run, run.groups),
        by_subtask=_accuracies(rows, run, {}),
        prompts={learning.task: learning.file for learning in learned if learning.file},
        learning_errors={learning.task: learning.error for learning in learned if learning.error},
        by_label=by_label,
        by_field=score_fields(answer, answers) if isinstance(answer, Json) else None,
        review=_review(replied),
    )


def compare(run: EvalRun, before: int, after: int) -> Pair | None:
    """Compare two cells, given their places. It gives None if one or both failed on every item."""
    earlier = {(row.task, row.item): row for row in run.by_cell[before]}
    pairs = [
        (was, now)
        for now in run.by_cell[after]
        if (was := earlier.get((now.task, now.item))) and "failed" not in (was.verdict, now.verdict)
    ]
    if not pairs:
        return None
    old, new = zip(*pairs, strict=True)
    fixed = [now.origin for was, now in pairs if was.verdict != "correct" == now.verdict]
    broken = [now.origin for was, now in pairs if was.verdict == "correct" != now.verdict]

    ours = _marks(new)
    theirs = _marks(old)
    gap = stats.difference(ours, theirs, _weights(new, run))
    p = stats.paired_test(ours, theirs)
    # The test counts every item alike, so a weighted mean must bear it out too.
    better = p < LEVEL and len(fixed) > len(broken) and gap.low > 0
    worse = p < LEVEL and len(fixed) < len(broken) and gap.high < 0
    base = _accuracies(old, run, run.groups)
    gaps = {task: score - base[task] for task, score in _accuracies(new, run, run.groups).items()}
    return Pair(
        baseline=run.cells[before].label,
        items=len(new),
        difference=gap.value,
        interval=gap[1:],
        only_this=len(fixed),
        only_baseline=len(broken),
        p=p,
        verdict="better" if better else "worse" if worse else "too close to tell",
        by_task=gaps,
        over_tasks=Spread.of(list(gaps.values())) if len(gaps) > 1 else None,
        before=before,
        after=after,
        fixed=fixed,
        broken=broken,
        lost_labels=_lost_labels(pairs, run.listed) if run.listed else {},
    )


def _marks(rows: Rows) -> list[bool]:
    return [row.verdict == "correct" for row in rows]


def _weights(rows: Rows, run: EvalRun) -> list[float] | None:
    """Weigh items as the text paper does: within subtasks, then subtasks within tasks."""
    if not run.by_task:
        return None
    items = Counter(row.task for row in rows)
    subtasks = Counter(map(run.groups.get, items))
    return [1 / (items[row.task] * subtasks[run.groups[row.task]]) for row in rows]


def _accuracies(rows: Rows, run: EvalRun, groups: dict[str, str]) -> dict[str, float]:
    """Score each group of subtasks. A subtask that is in none is scored alone."""
    parts = group_by(rows, lambda row: groups.get(row.task, row.task))
    return {name: fmean(_marks(part), _weights(part, run)) for name, part in parts.items()}


def _given_and_expected(row: MarkedRow) -> tuple[str | None, str]:
    if row.verdict != "correct":
        return row.answer, row.expected[0]
    # An answer that was accepted, also by a judge or a matcher, is right in every part.
    accepted = row.answer if row.answer and row.answer in row.expected else row.expected[0]
    return accepted, accepted


def _review(rows: Rows) -> Review | None:
    if all(row.confidence is None for row in rows):
        return None
    # A row with no confidence goes to review first if it is flagged, and otherwise last.
    sureness = [
        1.0 if row.confidence is None and not row.needs_review else row.confidence for row in rows
    ]
    return Review(
        flagged=stats.reviewed(_marks(rows), [bool(row.needs_review) for row in rows]),
        curve=stats.review_curve(_marks(rows), sureness),
    )


def _lost_labels(pairs: Sequence[Rows], answer: Listed) -> dict[str, tuple[int, int]]:
    """Find the labels whose recall fell by half, or significantly. Accuracy can hide a rare one."""
    labels_of = cache(partial(labels_in, answer))
    # For each label, the rows that have it and were given it.
    before = Counter[str]()
    after = Counter[str]()
    both = Counter[str]()
    for pair in pairs:
        old, new = (set.intersection(*map(labels_of, _given_and_expected(row))) for row in pair)
        before.update(old)
        after.update(new)
        both.update(old & new)
    return {
        label: (was, after[label])
        for label, was in before.items()
        if was - after[label] >= max(FEWEST_LOST, was / 2)
        # Two-sided, and corrected for the number of labels.
        or sign_test(was - both[label], after[label] - both[label]) < LEVEL / 2 / len(before)
    }
