"""The report as one HTML page that needs nothing else. Every value in it is escaped."""

import base64
import io
import warnings
from importlib.util import find_spec
from itertools import cycle
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps

from induct_learn.core.answers.json_values import is_filled
from induct_learn.core.answers.parsing import json_text
from induct_learn.core.answers.types import Json
from induct_learn.core.usage import describe_cost
from induct_learn.evals.benchmarks import BENCHMARKS, published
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
from induct_learn.evals.results import EvalResult
from induct_learn.evals.saved import EvalRun, MarkedRow

if TYPE_CHECKING:
    from induct_learn.evals.report import Report

TEMPLATES = Path(__file__).with_name("templates")
# A page that held everything would not open. The rest is in predictions.jsonl and report.json.
MOST_ROWS = 10_000
MOST_CHARACTERS = 30_000_000  # in all the rows, with their answers
MOST_DISPUTES = 200
MOST_TABLE_ROWS = 3000  # of labels, confused pairs or fields, over all results
FEWEST_TABLE_ROWS = 15  # for each result, however many there are
MOST_IN_MATRIX = 14

SWEEPS = {
    "n": "N, the examples learned from",
    "k": "k, the demonstrations shown",
    "draw": "Choice of examples",
    "order": "Order of examples",
    "meta_prompt": "Meta prompt",
}

Results = list[EvalResult]


def render(report: "Report", run: EvalRun) -> str:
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
        most_table_rows=max(MOST_TABLE_ROWS // len(results), FEWEST_TABLE_ROWS),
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
