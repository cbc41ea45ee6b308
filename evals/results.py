"""What an evaluation found, worked out from its saved predictions."""

from collections import Counter, defaultdict
from statistics import fmean

from induct_learn.core.answers.types import Json
from induct_learn.core.usage import NO_USAGE, Usage
from induct_learn.evals import scoring, stats
from induct_learn.evals.breakdown import FieldScore, LabelScores, score_fields, score_labels
from induct_learn.evals.disputes import Dispute
from induct_learn.evals.grid import Cell
from induct_learn.evals.saved import Row, Run, Saved
from induct_learn.evals.scoring import Comparison, Pair, Spread
from induct_learn.prompts.record import Data


class Cost(Data):
    calls: float
    input_tokens: float
    audio_tokens: float  # the part of input_tokens that was audio
    output_tokens: float
    cost: float | None  # US dollars, or None where a price is not known

    @classmethod
    def of(cls, usage: Usage, times: float = 1) -> "Cost":
        counts = {name: getattr(usage, name) * times for name in cls.model_fields}
        return cls.model_validate(counts | ({"cost": None} if usage.unpriced_calls else {}))


class Review(Data):
    """Accuracy against the share of rows that a person looks at."""

    flagged: stats.Reviewed  # the rows that have `needs_review`
    curve: list[stats.Reviewed]

    @classmethod
    def of(cls, rows: list[Row]) -> "Review | None":
        if all(row.confidence is None for row in rows):
            return None
        marks = scoring.marks(rows)
        # A row with no confidence goes to review first if it is flagged, and otherwise last.
        sureness = [
            1.0 if row.confidence is None and not row.needs_review else row.confidence
            for row in rows
        ]
        return cls(
            flagged=stats.reviewed(marks, [bool(row.needs_review) for row in rows]),
            curve=stats.review_curve(marks, sureness),
        )


class Result(Cell):
    """A cell with its outcome. Accuracy is over all items, so a failed one counts against it."""

    accuracy: float
    interval: tuple[float, float]
    over_labels: float | None = None  # the mean of their recalls, or for sets of their F1
    correct: int
    wrong: int
    unanswered: int
    failed: int
    against_baseline: Comparison | None
    against_first_model: Comparison | None = None  # with the same method and settings
    learning: Cost  # what it would cost alone, though cells share calls
    per_100_answers: Cost
    pass_rate: float | None
    fill_rate: float | None
    by_task: dict[str, float]
    by_subtask: dict[str, float]
    prompts: dict[str, str]  # each subtask's prompt file
    learning_errors: dict[str, str]
    # These leave out the failed items, which say nothing of a label or a field.
    by_label: LabelScores | None = None
    by_field: list[FieldScore] | None = None
    review: Review | None = None

    @property
    def has_detail(self) -> bool:
        return bool(self.by_label or self.by_field or self.review)


class Commonest(Data):
    """What always giving the test set's commonest answer would score."""

    answer: str
    accuracy: float
    over_labels: float | None

    def __str__(self) -> str:
        mean = "" if self.over_labels is None else f", or {self.over_labels:.1%} over labels"
        return f"Always answering {self.answer[:60]!r} would score {self.accuracy:.1%}{mean}."


class Findings(Data):
    format_version: int = 1
    name: str
    average: str
    tasks: int
    subtasks: int
    items: int
    baseline: str
    commonest: Commonest | None = None
    results: list[Result]
    over_models: dict[str, Spread]
    pairs: list[Pair]
    disputes: list[Dispute]
    contradicted: dict[str, list[str]]
    notes: list[str]
    spent: Cost  # by the run that finished it

    @property
    def ranking(self) -> list[Result]:
        """The best first. On labels that is by the mean over them, so that a rare one counts."""
        return sorted(self.results, key=lambda own: (-(own.over_labels or 0), -own.accuracy))

    def name_of(self, result: Cell) -> str:
        several = any(one.model != result.model for one in self.results)
        return f"{result.label}, {result.model}" if several else result.label


def summarise(saved: Saved) -> Findings:
    run, rows = saved.run, saved.by_cell()
    results = [_result(at, rows, run) for at in range(len(run.cells))]
    return Findings(
        name=run.name,
        average="mean over tasks" if run.by_task else "all items",
        tasks=len(set(run.groups.values())),
        subtasks=len(run.groups),
        items=len(rows[0]),
        baseline=run.baseline,
        commonest=_commonest(rows[0], run),
        results=results,
        over_models=_over_models(results),
        pairs=scoring.pairs(rows, run),
        disputes=run.disputes,
        contradicted=run.contradicted,
        notes=[*run.notes, *_cautions(results, len(rows[0]))],
        spent=Cost.of(run.spent),
    )


def _result(at: int, every: list[list[Row]], run: Run) -> Result:
    cell, rows, base = run.cells[at], every[at], scoring.baseline_of(run.cells[at], run)
    learned = [one for one in run.learned if one.cell == at]
    practised = {one.task: one.pass_rate for one in learned if one.pass_rate is not None}
    accuracy, verdicts = scoring.score(rows, run), Counter(row.verdict for row in rows)
    replied = [row for row in rows if row.verdict != "failed"]
    answer = learned[0].answer if len(learned) == 1 and replied else None
    answers = list(map(_given_and_expected, replied))
    listed = scoring.listed_type(run)
    by_label = score_labels(listed, answers) if listed and replied else None
    used = sum((row.usage for row in replied), NO_USAGE)
    against = None
    if base is not None:
        against = scoring.compare(rows, every[base], run.cells[base].label, run)
    between_models = None
    if (twin := scoring.first_model_of(cell, run.cells)) is not None:
        between_models = scoring.compare(rows, every[twin], run.cells[twin].model, run)
    return Result(
        **cell.model_dump(),
        accuracy=accuracy.value,
        interval=(accuracy.low, accuracy.high),
        over_labels=_over_labels(by_label) * len(replied) / len(rows) if by_label else None,
        correct=verdicts["correct"],
        wrong=verdicts["wrong"],
        unanswered=verdicts["unanswered"],
        failed=verdicts["failed"],
        against_baseline=against,
        against_first_model=between_models,
        learning=Cost.of(sum((one.usage for one in learned), NO_USAGE)),
        per_100_answers=Cost.of(used, 100 / max(len(replied), 1)),
        pass_rate=_mean_over_tasks(practised, run) if practised else None,
        fill_rate=fmean(bool(one.filled) for one in learned) if practised else None,
        by_task=scoring.score_by(rows, run, run.groups),
        by_subtask=scoring.score_by(rows, run, {task: task for task in run.groups}),
        prompts={one.task: one.file for one in learned if one.file},
        learning_errors={one.task: one.error for one in learned if one.error},
        by_label=by_label,
        by_field=score_fields(answer, answers) if isinstance(answer, Json) else None,
        review=Review.of(replied),
    )


def _over_labels(scores: LabelScores) -> float:
    recalls = (label.recall for label in scores.labels if label.recall is not None)
    return scores.macro_f1 if scores.are_sets else fmean(recalls)


def _commonest(rows: list[Row], run: Run) -> Commonest | None:
    [(answer, count)] = Counter(row.expected[0] for row in rows).most_common(1)
    if len(run.groups) > 1 or count == 1:
        return None
    listed, pairs = scoring.listed_type(run), [(answer, row.expected[0]) for row in rows]
    over_labels = _over_labels(score_labels(listed, pairs)) if listed else None
    return Commonest(answer=answer, accuracy=count / len(rows), over_labels=over_labels)


def _given_and_expected(row: Row) -> tuple[str | None, str]:
    """An answer that was accepted, also by a judge or a matcher, is right in every part."""
    if row.verdict != "correct":
        return row.answer, row.expected[0]
    accepted = row.answer if row.answer and row.answer in row.expected else row.expected[0]
    return accepted, accepted


def _mean_over_tasks(by_subtask: dict[str, float], run: Run) -> float:
    groups = defaultdict(list)
    for task, value in by_subtask.items():
        groups[run.groups[task]].append(value)
    return fmean(map(fmean, groups.values()))


def _over_models(results: list[Result]) -> dict[str, Spread]:
    """The audio paper's test: does a method beat the baseline model after model?"""
    gaps = defaultdict(list)
    for one in results:
        if one.against_baseline and one.inducer in (None, one.model):
            gaps[one.label].append(one.against_baseline.difference)
    return {label: Spread.of(own, [0] * len(own)) for label, own in gaps.items() if len(own) > 1}


def _cautions(results: list[Result], items: int) -> list[str]:
    notes = []
    compared = [one.against_baseline for one in results if one.against_baseline]
    if close := [one for one in compared if one.verdict == "too close to tell"]:
        reach = max(one.interval[1] - one.interval[0] for one in close) / 2
        which = f"{len(close)} of the {len(compared)} other results"
        notes.append(
            f"The test set ({items:,} item{'s' if items > 1 else ''}) is too small to tell "
            f"{which if len(compared) > 1 else 'the other result'} from the baseline: a difference "
            f"is known only to within about {max(1, round(100 * reach))} points."
        )
    if failed := sum(one.failed for one in results):
        notes.append(
            f"{failed:,} of the predictions failed. They count against accuracy, and are left out "
            "of the differences from the baseline."
        )
    return notes
