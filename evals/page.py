"""The report as one HTML page that needs nothing else. Every value in it is escaped."""

from collections import defaultdict
from importlib.resources import files
from importlib.util import find_spec
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from jinja2 import Environment, FunctionLoader, StrictUndefined

from induct_learn.core.usage import describe_cost
from induct_learn.evals.benchmarks import BENCHMARKS, published
from induct_learn.evals.breakdown import LabelScores
from induct_learn.evals.figures import headline, p_value, percent, points
from induct_learn.evals.results import Findings, Result
from induct_learn.evals.saved import Row, Saved
from induct_learn.evals.scoring import Flip, Pair, flips

MOST_MISTAKES = 2000
MOST_CHARACTERS = 3000
# The rest of each is in report.json. A page that held everything would not open.
MOST_FLIPS = 2000  # over all pairs
MOST_FLIPS_EACH_WAY = 200
MOST_DISPUTES = 200
MOST_TABLE_ROWS = 3000  # of labels or fields, over all results
MOST_CONFUSIONS = 15
MOST_IN_MATRIX = 14

Table = dict[str, dict[str, Result]]


class MatrixRow(NamedTuple):
    label: str
    counts: list[int]  # answered as each label of the matrix, and last as anything else
    total: int


def render(report: Findings, saved: Saved) -> str:
    templates = files("induct_learn.evals").joinpath("templates")
    environment = Environment(
        loader=FunctionLoader(lambda name: templates.joinpath(name).read_text(encoding="utf-8")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "points": points,
        "p": p_value,
        "dollars": describe_cost,
        "whole": "{:,.0f}".format,
        "shorten": _shorten,
        "matrix": _matrix,
        "headline": headline,
    }
    run, results = saved.run, report.results
    return environment.get_template("report.html").render(
        report=report,
        run=run,
        models=list(dict.fromkeys(one.model for one in results)),
        methods_by_models=_methods_by_models(results),
        transfers=_transfers(results),
        prompts=_prompts(results),
        mistakes=_mistakes(saved.rows),
        flipped=_flipped(report.pairs, saved),
        disputes=report.disputes[:MOST_DISPUTES],
        most_rows=max(MOST_TABLE_ROWS // len(results), MOST_CONFUSIONS),
        most_confusions=MOST_CONFUSIONS,
        published=published(run.name) if run.is_benchmark else {},
        paper=BENCHMARKS[run.name].paper if run.is_benchmark else None,
        **_charts(results),
    )


def _shorten(text: str) -> str:
    if len(text) <= MOST_CHARACTERS:
        return text
    return f"{text[: MOST_CHARACTERS // 2]}\n[…]\n{text[-MOST_CHARACTERS // 2 :]}"


def _charts(results: list[Result]) -> dict[str, Any]:
    if not find_spec("matplotlib"):
        return {"cost_chart": None, "sweeps": []}
    from induct_learn.evals import charts

    return {"cost_chart": charts.accuracy_against_cost(results), "sweeps": charts.sweeps(results)}


def _methods_by_models(results: list[Result]) -> Table:
    table: Table = defaultdict(dict)
    for one in results:
        if one.inducer in (None, one.model):
            table[one.label][one.model] = one
    return table


def _transfers(results: list[Result]) -> dict[str, Table]:
    """For each method that one model learned for another: inducers by answerers."""
    tables: dict[str, Table] = {
        one.variant(): defaultdict(dict) for one in results if one.inducer not in (None, one.model)
    }
    for one in results:
        if one.inducer and one.variant() in tables:
            tables[one.variant()][one.inducer][one.model] = one
    return tables


def _prompts(results: list[Result]) -> dict[tuple[str, str], list[int]]:
    """The results that use each prompt, by its task and file."""
    users = defaultdict(list)
    for at, one in enumerate(results):
        for task_and_file in one.prompts.items():
            users[task_and_file].append(at)
    return users


def _matrix(scores: LabelScores) -> list[MatrixRow]:
    """Of the labels in the most confused pairs, which therefore stand side by side."""
    confused = {(one.expected, one.given): one.count for one in scores.confusions}
    by_name = {one.label: one for one in scores.labels}
    ranked = dict.fromkeys([*chain.from_iterable(filter(all, confused)), *by_name])
    shown, rows = [by_name[name] for name in islice(filter(None, ranked), MOST_IN_MATRIX)], []
    for one in shown:
        counts = [
            one.right if given is one else confused.get((one.label, given.label), 0)
            for given in shown
        ]
        rows.append(MatrixRow(one.label, [*counts, one.expected - sum(counts)], one.expected))
    return rows


def _flipped(pairs: list[Pair], saved: Saved) -> list[tuple[Pair, list[Flip], list[Flip]]]:
    every, found = saved.by_cell(), []
    most = min(max(MOST_FLIPS // (2 * len(pairs) or 1), 1), MOST_FLIPS_EACH_WAY)
    for pair in pairs:
        fixed, broken = flips(every[pair.before], every[pair.after])
        found.append((pair, fixed[:most], broken[:most]))
    return found


def _mistakes(rows: list[Row]) -> list[Row]:
    """Dealt in rounds, so that a page which cannot hold them all has some of every kind."""
    piles = defaultdict(list)
    for row in rows:
        if row.verdict != "correct":
            piles[row.cell, row.task].append(row)
    dealt = filter(None, chain.from_iterable(zip_longest(*piles.values())))
    kept = islice(dealt, max(MOST_MISTAKES, len(piles)))
    return sorted(kept, key=lambda row: (row.cell, row.task, row.item))
