"""The report as one HTML page that needs nothing else. Every value in it is escaped."""

import base64
import io
import warnings
from collections import defaultdict
from importlib.util import find_spec
from itertools import chain, cycle, islice, zip_longest
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from induct_learn.core.usage import describe_cost
from induct_learn.evals.benchmarks import BENCHMARKS, published
from induct_learn.evals.metrics import LabelScore, LabelScores, group_by, p_value, percent, points
from induct_learn.evals.results import EvalResult
from induct_learn.evals.saved import MarkedRow, SavedEval

if TYPE_CHECKING:
    from induct_learn.evals.report import Report

TEMPLATES = Path(__file__).with_name("templates")
MOST_MISTAKES = 2000
MOST_CHARACTERS = 3000
# The rest of each is in report.json. A page that held everything would not open.
MOST_FLIPS = 2000  # over all pairs
MOST_FLIPS_EACH_WAY = 200
MOST_DISPUTES = 200
MOST_TABLE_ROWS = 3000  # of labels or fields, over all results
MOST_CONFUSIONS = 15
MOST_IN_MATRIX = 14

SWEEPS = {
    "n": "N, the examples learned from",
    "k": "k, the demonstrations shown",
    "draw": "Choice of examples",
    "order": "Order of examples",
    "meta_prompt": "Meta prompt",
}

Results = list[EvalResult]


def render(report: "Report", saved: SavedEval) -> str:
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
        shorten=_shorten,
        matrix=_matrix,
    )
    run, results = saved.run, report.results
    prompts = defaultdict(list)  # the results that use each, by its task and file
    for at, result in enumerate(results):
        for task_and_file in result.prompts.items():
            prompts[task_and_file].append(at)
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
        prompts=prompts,
        mistakes=_mistakes(saved.rows),
        disputes=report.disputes[:MOST_DISPUTES],
        most_flips=min(MOST_FLIPS // (2 * len(report.pairs) or 1) or 1, MOST_FLIPS_EACH_WAY),
        most_rows=max(MOST_TABLE_ROWS // len(results), MOST_CONFUSIONS),
        most_confusions=MOST_CONFUSIONS,
        published=run.is_benchmark and published(run.name),
        benchmark=BENCHMARKS.get(run.name),
        cost_chart=can_draw and _cost_chart(results),
        sweeps=can_draw and _sweep_charts(results),
    )


def _shorten(text: str) -> str:
    if len(text) <= MOST_CHARACTERS:
        return text
    return f"{text[: MOST_CHARACTERS // 2]}\n[…]\n{text[-MOST_CHARACTERS // 2 :]}"


def _table(results: Results, heading: str) -> dict[str, dict[str, EvalResult]]:
    """Arrange results with a row for each value of this attribute, and a column for each model."""
    rows = group_by(results, attrgetter(heading))
    return {name: {result.model: result for result in row} for name, row in rows.items()}


def _matrix(scores: LabelScores) -> list[tuple[LabelScore, list[int]]]:
    """Count how often each of the most confused labels was given as each, and last as any other."""
    counts = {(pair.expected, pair.given): pair.count for pair in scores.confusions}
    by_name = {score.label: score for score in scores.labels}
    ranked = dict.fromkeys(chain(*filter(all, counts), by_name))
    shown = [by_name[name] for name in islice(filter(None, ranked), MOST_IN_MATRIX)]
    matrix = []
    for score in shown:
        counts[score.label, score.label] = score.right
        row = [counts.get((score.label, given.label), 0) for given in shown]
        matrix.append((score, [*row, score.expected - sum(row)]))
    return matrix


def _mistakes(rows: list[MarkedRow]) -> list[MarkedRow]:
    """Pick mistakes in rounds, so that a page which cannot hold them all has some of each kind."""
    piles = group_by((row for row in rows if row.verdict != "correct"), attrgetter("cell", "task"))
    dealt = filter(None, chain(*zip_longest(*piles.values())))
    kept = islice(dealt, max(MOST_MISTAKES, len(piles)))
    return sorted(kept, key=attrgetter("cell", "task", "item"))


def _cost_chart(results: Results) -> str:
    if all(result.per_100_answers.cost for result in results):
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
    from matplotlib import figure, rc_context, ticker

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
            axes.plot([], "o", color=colour, label=label)
            for model, series in group_by(sorted(group, key=place), attrgetter("model")).items():
                accuracies = [result.accuracy for result in series]
                axes.plot(list(map(place, series)), accuracies, line + shapes[model], color=colour)
            for result in group:
                axes.plot([place(result)] * 2, result.interval, color=colour, alpha=0.35)
        for model, shape in shapes.items() if len(shapes) > 1 else ():
            axes.plot([], shape, color="black", fillstyle="none", label=model)
        if axis in SWEEPS:
            axes.set_xticks(sorted(set(places)))
        else:
            if 0 < 30 * min(places) < max(places):
                axes.set_xscale("log")
                axes.minorticks_off()
            else:
                axes.set_xlim(0, 1.1 * max(places) or 1)
            axes.xaxis.set_major_formatter("{x:,.8g}")
        axes.set(xlabel=title, ylabel="Accuracy")
        axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
        axes.legend(bbox_to_anchor=(1.02, 1))
        chart.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
