"""The report's charts, drawn by Matplotlib as images, in which no text can become markup."""

import base64
import io
import warnings
from collections import defaultdict
from collections.abc import Callable
from itertools import cycle
from typing import NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

from induct_learn.evals.results import Result

SWEEPS = {
    "n": "N, the examples learned from",
    "k": "k, the demonstrations shown",
    "draw": "Choice of examples",
    "order": "Order of examples",
    "meta_prompt": "Meta prompt",
}
COLOURS = (
    *("#2f6fde", "#e0782b", "#1f9d6b", "#c9405a", "#8559c9", "#8c6b4f"),
    *("#d567b5", "#5c6779", "#a8a41f", "#1aa7bd", "#1b2f66", "#7fbf4d"),
)


class Chart(NamedTuple):
    title: str
    source: str  # a data URL


def accuracy_against_cost(results: list[Result]) -> Chart:
    priced = all(one.per_100_answers.cost for one in results)

    def expense(one: Result) -> float:
        used = one.per_100_answers
        return (used.cost or 0) if priced else used.input_tokens + used.output_tokens

    def draw(axes: Axes) -> None:
        colours = dict(zip(dict.fromkeys(one.label for one in results), cycle(COLOURS)))
        shapes = dict(zip(dict.fromkeys(one.model for one in results), cycle("osD^vPX*")))
        for one in results:
            axes.plot([expense(one)] * 2, one.interval, color=colours[one.label], alpha=0.35)
            axes.plot(expense(one), one.accuracy, shapes[one.model], color=colours[one.label])
        for label, colour in colours.items():
            axes.plot([], [], "o", color=colour, label=label)
        for model, shape in shapes.items() if len(shapes) > 1 else ():
            axes.plot([], [], shape, color="#1c2330", fillstyle="none", label=model)
        expenses = list(map(expense, results))
        if 0 < 30 * min(expenses) < max(expenses):
            axes.set_xscale("log")
            axes.xaxis.set_minor_formatter(NullFormatter())
        else:
            axes.set_xlim(0, 1.1 * max(expenses) or 1)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:,.8g}"))
        axes.set_xlabel(f"{'US dollars' if priced else 'Tokens'} per 100 answers")

    return _chart("Accuracy against cost", draw)


def sweeps(results: list[Result]) -> list[Chart]:
    return [
        _sweep(results, axis)
        for axis in SWEEPS
        if len({getattr(one, axis) for one in results} - {None}) > 1
    ]


def _sweep(results: list[Result], axis: str) -> Chart:
    lines = defaultdict(list)
    several = len({one.model for one in results}) > 1
    for one in results:
        if getattr(one, axis) is not None:
            label = one.model_copy(update={axis: None}).label
            lines[f"{label}, {one.model}" if several else label].append(one)

    def draw(axes: Axes) -> None:
        style = "-o" if axis in ("n", "k") else "o"  # draws and orders have no order
        for (label, points), colour in zip(lines.items(), cycle(COLOURS)):
            points.sort(key=lambda one: getattr(one, axis))
            places = [getattr(one, axis) for one in points]
            axes.plot(places, [one.accuracy for one in points], style, color=colour, label=label)
            lows, highs = zip(*(one.interval for one in points), strict=True)
            axes.vlines(places, lows, highs, colour, alpha=0.35)
            if axis != "meta_prompt":
                axes.set_xticks(places)
        axes.set_xlabel(SWEEPS[axis])

    return _chart(SWEEPS[axis], draw)


def _chart(title: str, draw: Callable[[Axes], None]) -> Chart:
    image = io.BytesIO()
    # Text stays text, so the browser's fonts draw the scripts that Matplotlib's lack.
    with (
        matplotlib.rc_context(
            {"svg.fonttype": "none", "svg.hashsalt": "", "text.parse_math": False, "font.size": 9}
        ),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(7.5, 3.4))
        axes = figure.subplots()
        draw(axes)
        axes.set_ylabel("Accuracy")
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e6e9ef")
        axes.legend(loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False)
        figure.savefig(image, format="svg", bbox_inches="tight", metadata={"Date": None})
    return Chart(title, f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}")
