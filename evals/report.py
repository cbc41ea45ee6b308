"""A report: an evaluation's findings as JSON, as a page and, if asked, in LangSmith."""

import base64
import hashlib
import io
import json
import logging
import os
import uuid
import warnings
from collections import Counter, defaultdict
from datetime import UTC, datetime
from functools import cache, partial
from importlib.util import find_spec
from itertools import combinations, cycle
from operator import attrgetter
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps

from induct_learn.core.answers.json_values import is_filled
from induct_learn.core.answers.parsing import json_text
from induct_learn.core.answers.types import Json
from induct_learn.core.atomic import write_atomically
from induct_learn.core.tracing import connected, redact
from induct_learn.core.usage import describe_cost
from induct_learn.evals.benchmarks import BENCHMARKS, published
from induct_learn.evals.grid import baseline_pairs, model_pairs, prompt_pairs
from induct_learn.evals.metrics import (
    LabelScore,
    LabelScores,
    compare_fields,
    group_by,
    p_value,
    percent,
    points,
    score_labels,
)
from induct_learn.evals.results import (
    REPORT_HTML,
    REPORT_JSON,
    Cost,
    Dispute,
    EvalResult,
    EvalRun,
    MarkedRow,
    Pair,
    Spread,
    compare,
    score_cell,
)
from induct_learn.prompts.fields import Data

MOST_PAIRED = 10  # results, of which every two are compared
LANGSMITH_PURPOSE = "record the evaluation in LangSmith"

TEMPLATES = Path(__file__).with_name("templates")
# A page that held everything would not open. The rest is in predictions.jsonl and report.json.
MOST_ROWS = 10_000
MOST_CHARACTERS = 30_000_000  # in all the rows, with their answers
MOST_DISPUTES = 200
MOST_TABLE_ROWS = 3000  # of labels, confused pairs or fields, over all results
MOST_IN_MATRIX = 14

SWEEPS = {
    "n": "N, the examples learned from",
    "k": "k, the demonstrations shown",
    "draw": "Choice of examples",
    "order": "Order of examples",
    "meta_prompt": "Meta prompt",
}

Results = list[EvalResult]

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
    commonest: Commonest | None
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
        write_atomically(folder / REPORT_HTML, _render(report, run).encode(errors="replace"))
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
    answers = [(answer, text) for text in expected]
    over_labels = score_labels(run.listed, answers).over_labels if run.listed else None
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


# LangSmith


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


# The page, which needs no other file. Every value in it is escaped.


def _render(report: Report, run: EvalRun) -> str:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=percent,
        points=points,
        p=p_value,
        dollars=describe_cost,
        whole="{:,.0f}".format,
        matrix=_matrix,
    )
    results = report.results
    learners = group_by(filter(attrgetter("inducer"), results), attrgetter("variant"))
    can_draw = find_spec("matplotlib")
    return environment.get_template("report.html").render(
        report=report,
        run=run,
        methods_by_models=_table([result for result in results if not result.is_transfer], "label"),
        transfers={
            variant: _table(group, "inducer")
            for variant, group in learners.items()
            if any(result.is_transfer for result in group)
        },
        rows=_rows(run),
        disputes=report.disputes[:MOST_DISPUTES],
        most_table_rows=MOST_TABLE_ROWS // len(results),
        published=run.is_benchmark and published(run.name),
        benchmark=BENCHMARKS.get(run.name),
        cost_chart=can_draw and _cost_chart(results),
        sweeps=can_draw and _sweep_charts(results),
    )


def _table(results: Results, heading: str) -> dict[str, dict[str, EvalResult]]:
    """Arrange results with a row for each value of this attribute, and a column for each model."""
    rows = group_by(results, attrgetter(heading))
    return {name: {result.model: result for result in row} for name, row in rows.items()}


def _matrix(scores: LabelScores) -> list[tuple[LabelScore, list[int]]]:
    """Count how often each of the most confused labels was given as each, and last as any other."""
    counts = {(pair.expected, pair.given): pair.count for pair in scores.confusions}
    shown = scores.labels[:MOST_IN_MATRIX]
    matrix = []
    for score in shown:
        counts[score.label, score.label] = score.right
        row = [counts.get((score.label, given.label), 0) for given in shown]
        matrix.append((score, [*row, score.expected - sum(row)]))
    return matrix


def _rows(run: EvalRun) -> list[str]:
    """Write each test row, with every result's answer, as the JSON that report.js reads.

    If they do not all fit, those with a mistake come before the others.
    """
    listed = run.listed
    types = {(learning.cell, learning.task): learning.answer for learning in run.learned}

    def described(row: MarkedRow) -> list[object]:
        parts: list[object] = [row.verdict, row.answer, row.reasoning, row.error, row.confidence]
        if row.verdict in ("correct", "failed"):
            return parts
        texts = row.answer, row.expected[0]
        if isinstance(answer := types[row.cell, row.task], Json):
            fields = [
                [name, outcome, *(json_text(value) if is_filled(value) else "" for value in values)]
                for name, outcome, *values in compare_fields(answer, *texts)
            ]
            return [*parts, {"fields": fields}]
        pairs = score_labels(listed, [texts]).confusions if listed else ()
        return [*parts, {"pairs": [[pair.expected or "", pair.given or ""] for pair in pairs]}]

    rows = list(enumerate(group_by(run.rows, attrgetter("task", "item")).values()))
    rows.sort(key=lambda placed: all(row.verdict == "correct" for row in placed[1]))
    written = {}
    size = 0
    for place, marked in rows[:MOST_ROWS]:
        row = marked[0]
        entry = [row.task, row.origin, row.input, row.expected, list(map(described, marked))]
        written[place] = htmlsafe_json_dumps(entry, ensure_ascii=False, separators=(",", ":"))
        size += len(written[place])
        if size > MOST_CHARACTERS:
            break
    return [written[place] for place in sorted(written)]


def _cost_chart(results: Results) -> str:
    # A result whose every call failed would pass for the cheapest.
    results = [result for result in results if result.correct or not result.failed] or results
    costs = [result.per_100_answers.cost for result in results]
    if any(costs) and None not in costs:
        return _chart(results, "per_100_answers.cost", "US dollars per 100 answers")
    return _chart(results, "per_100_answers.tokens", "Tokens per 100 answers")


def _sweep_charts(results: Results) -> dict[str, str]:
    charts = {}
    for axis, title in SWEEPS.items():
        swept = [result for result in results if getattr(result, axis) is not None]
        if len(group_by(swept, attrgetter(axis))) > 1:
            charts[title] = _chart(swept, axis, title)
    return charts


def _chart(results: Results, axis: str, title: str) -> str:
    """Plot accuracy against an attribute, with a colour for each method and a shape for each model.

    It gives the data URL of an image, in which no text can become markup.
    """
    from matplotlib import figure, rc_context

    place = attrgetter(axis)
    places = list(map(place, results))
    # A sweep's own setting is left out of the labels, so that its results share a line.
    methods = group_by(results, lambda result: result.model_copy(update={axis: None}).label)
    shapes = dict(zip(group_by(results, attrgetter("model")), cycle("osD^vPX*")))
    line = "-" if axis in ("n", "k") else ""  # draws and orders have no order
    image = io.BytesIO()
    with rc_context(fname=TEMPLATES / "chart.mplstyle"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        chart = figure.Figure()
        axes = chart.subplots()
        for number, (label, group) in enumerate(methods.items()):
            colour = f"C{number}"
            size = max(5, 10 - 3 * number)  # so that a tie hides no point
            axes.plot([], "o", color=colour, label=f" {label}")  # one that starts with _ is hidden
            for model, series in group_by(sorted(group, key=place), attrgetter("model")).items():
                accuracies = [result.accuracy for result in series]
                style = line + shapes[model]
                axes.plot(list(map(place, series)), accuracies, style, color=colour, ms=size)
            for result in group:
                axes.plot([place(result)] * 2, result.interval, color=colour, alpha=0.35)
        for model, shape in shapes.items() if len(shapes) > 1 else ():
            axes.plot([], shape, color="black", fillstyle="none", label=f" {model}")
        if axis in SWEEPS:
            axes.set_xticks(sorted(set(places)))
        else:
            axes.set_xlim(0, 1.1 * max(places) or 1)
            axes.locator_params("x", nbins=4)  # small prices have long numerals
            axes.xaxis.set_major_formatter("{x:,.8g}")
        axes.set(xlabel=title, ylabel="Accuracy")
        axes.yaxis.set_major_formatter(lambda share, _: f"{round(100 * share, 6):g}%")
        axes.legend(bbox_to_anchor=(0, -0.18))
        chart.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
