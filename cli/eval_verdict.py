"""What `eval` says when it is done: the tables."""

import sys

from rich.console import Console
from rich.table import Table
from rich.text import Text

from induct_learn.core.usage import describe_cost
from induct_learn.evals.figures import p_value, percent, points
from induct_learn.evals.report import Report
from induct_learn.evals.results import Result
from induct_learn.evals.scoring import Comparison, Pair

LOG_WIDTH = 240  # so that no line is wrapped in a file or a pipe
MOST_PAIRS = 6


def print_table(report: Report) -> None:
    console = Console(width=None if sys.stdout.isatty() else LOG_WIDTH, highlight=False)
    for model in dict.fromkeys(one.model for one in report.results):
        results = [one for one in report.ranking if one.model == model]
        console.print(Text(f"\n{model} on {report.items:,} test items\n", style="bold"))
        by_label = any(result.by_label for result in results)
        console.print(_table([_scores(one, report.baseline, by_label) for one in results]))
        if report.commonest:
            console.print(Text(str(report.commonest)))
        console.print()
        console.print(_table([_counts(one) for one in results]))
        console.print()
        console.print(_table([_costs(one) for one in results]))
    if rows := [
        _between_models(one, against)
        for one in report.ranking
        if (against := one.against_first_model)
    ]:
        console.print(Text("\nModel against model, on the same items\n", style="bold"))
        console.print(_table(rows))
    if report.pairs:
        console.print(Text("\nRows that flipped\n", style="bold"))
        console.print(_table([_flipped(one, report) for one in report.pairs[:MOST_PAIRS]]))
    console.print()


def _scores(one: Result, baseline: str, by_label: bool) -> dict[str, str]:
    against = one.against_baseline
    verdict = "baseline" if one.method == baseline else "not compared"
    if against:
        verdict = f"{points(against.difference)}, p {p_value(against.p)}: {against.verdict}"
    return {
        "Method": one.label,
        "Accuracy": f"{percent(one.accuracy)}%",
        "95% interval": "-".join(map(percent, one.interval)),
        **({"Mean over labels": f"{percent(one.over_labels or 0)}%"} if by_label else {}),
        f"Against {baseline}": verdict,
    }


def _between_models(one: Result, against: Comparison) -> dict[str, str]:
    return {
        "Method": one.label,
        "Model": one.model,
        "Difference": points(against.difference),
        "95% interval": " to ".join(map(points, against.interval)),
        f"Against {against.baseline}": f"p {p_value(against.p)}: {against.verdict}",
    }


def _flipped(pair: Pair, report: Report) -> dict[str, str]:
    return {
        "From": report.name_of(report.results[pair.before]),
        "To": report.name_of(report.results[pair.after]),
        "Fixed": f"{len(pair.fixed):,}",
        "Broken": f"{len(pair.broken):,}",
        "Paired test": f"p {p_value(pair.p)}: {pair.verdict}",
    }


def _counts(one: Result) -> dict[str, str]:
    return {
        "Method": one.label,
        "Correct": f"{one.correct:,}",
        "Wrong": f"{one.wrong:,}",
        "Unanswered": f"{one.unanswered:,}",
        "Failed": f"{one.failed:,}",
    }


def _costs(one: Result) -> dict[str, str]:
    columns = {"Method": one.label}
    for name, used in ("Learning", one.learning), ("Per 100 answers", one.per_100_answers):
        tokens = used.input_tokens + used.output_tokens
        calls = "1 call" if round(used.calls) == 1 else f"{used.calls:,.0f} calls"
        columns[name] = f"{calls}, {tokens:,.0f} tokens, {describe_cost(used.cost)}"
    return columns


def _table(rows: list[dict[str, str]]) -> Table:
    table = Table(box=None, pad_edge=False)
    for name in rows[0]:
        is_text = name.startswith(("Method", "Model", "Against", "From", "To", "Paired"))
        table.add_column(Text(name), justify="left" if is_text else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row.values()))
    return table
