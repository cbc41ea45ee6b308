"""What `eval` prints: its tables, and a few lines on where it goes wrong. The page has the rest."""

import sys
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.table import Table

from induct_learn.cli.display import first
from induct_learn.core.errors import quote
from induct_learn.core.usage import describe_cost
from induct_learn.evals.grid import prompt_pairs
from induct_learn.evals.metrics import p_value, percent, points
from induct_learn.evals.report import Report
from induct_learn.evals.results import Cost, EvalResult

LOG_WIDTH = 240  # so that no line is wrapped in a file or a pipe
TEXT_COLUMNS = ("Method", "Model", "Against", "From", "To", "Paired")  # the others hold figures
MOST_PAIRS = 6
MOST_RESULTS = 3
MOST_NAMED = 3
MOST_ROWS = 5


def print_report(report: Report) -> None:
    """Print each model's scores, counts and costs, the comparisons, and where it goes wrong."""
    width = None if sys.stdout.isatty() else LOG_WIDTH
    # Users' text stays text.
    console = Console(width=width, highlight=False, markup=False, emoji=False)

    def show(title: str, rows: list[dict[str, str]]) -> None:
        if rows:
            table = Table(box=None, pad_edge=False)
            for name in rows[0]:
                is_text = name.startswith(TEXT_COLUMNS)
                table.add_column(name, justify="left" if is_text else "right", overflow="fold")
            for row in rows:
                table.add_row(*row.values())
            console.print(title and f"\n{title}\n", style="bold")
            console.print(table)

    for model in report.models:
        results = [result for result in report.ranking if result.model == model]
        by_label = any(result.by_label for result in results)
        scores = [_scores(result, report.baseline, by_label) for result in results]
        show(f"{model} on {report.items:,} test rows", scores)
        if report.commonest:
            console.print(str(report.commonest))
        show("", list(map(_counts, results)))
        show("", list(map(_costs, results)))
    between_models = [
        {
            "Method": result.label,
            "Model": result.model,
            "Difference": points(against.difference),
            "95% interval": " to ".join(map(points, against.interval)),
            f"Against {against.baseline}": f"p {p_value(against.p)}: {against.verdict}",
        }
        for result in report.ranking
        if (against := result.against_first_model)
    ]
    show("Model against model, on the same rows", between_models)
    flipped = [
        {
            "From": report.name_of(report.results[pair.before]),
            "To": report.name_of(report.results[pair.after]),
            "Fixed": f"{len(pair.fixed):,}",
            "Broken": f"{len(pair.broken):,}",
            "Paired test": f"p {p_value(pair.p)}: {pair.verdict}",
        }
        for pair in report.pairs[:MOST_PAIRS]
    ]
    show("Rows that flipped", flipped)
    console.print()

    for result in [result for result in report.ranking if result.headline][:MOST_RESULTS]:
        _print_block(f"{report.name_of(result)}: {result.headline}", _weak_spots(result))
    for pair in report.pairs:
        if pair.broken and (pair.before, pair.after) in prompt_pairs(report.results):
            name = report.name_of(report.results[pair.after])
            title = f"Right with {pair.baseline}, and not with {name}:"
            _print_block(title, first(pair.broken, MOST_ROWS))
    if lines := [
        f"{row.origin}: labelled {quote(row.expected)}, but looks like {quote(row.suggested)}"
        + ("" if row.model_was_asked else " (the model was not asked)")
        for row in report.disputes
    ]:
        _print_block("Likely mistakes in your data:", first(lines, MOST_ROWS))


def _print_block(title: str, lines: Iterable[str]) -> None:
    print(title, *lines, sep="\n  ", end="\n\n")


def _scores(result: EvalResult, baseline: str, by_label: bool) -> dict[str, str]:
    verdict = "baseline" if result.method == baseline else "not compared"
    if against := result.against_baseline:
        verdict = f"{points(against.difference)}, p {p_value(against.p)}: {against.verdict}"
    return {
        "Method": result.label,
        "Accuracy": f"{percent(result.accuracy)}%",
        "95% interval": "-".join(map(percent, result.interval)),
        **({"Mean over labels": f"{percent(result.over_labels or 0)}%"} if by_label else {}),
        f"Against {baseline}": verdict,
    }


def _counts(result: EvalResult) -> dict[str, str]:
    return {
        "Method": result.label,
        "Correct": f"{result.correct:,}",
        "Wrong": f"{result.wrong:,}",
        "Unanswered": f"{result.unanswered:,}",
        "Failed": f"{result.failed:,}",
    }


def _costs(result: EvalResult) -> dict[str, str]:
    def described(used: Cost) -> str:
        calls = "1 call" if round(used.calls) == 1 else f"{used.calls:,.0f} calls"
        return f"{calls}, {used.tokens:,.0f} tokens, {describe_cost(used.cost)}"

    return {
        "Method": result.label,
        "Learning": described(result.learning),
        "Per 100 answers": described(result.per_100_answers),
    }


def _weak_spots(result: EvalResult) -> Iterator[str]:
    if (scores := result.by_label) and scores.confusions:
        for score in scores.labels[:MOST_NAMED]:
            if score.f1 < 1:
                yield (
                    f"{quote(score.label)}: precision {percent(score.precision, '%')}, "
                    f"recall {percent(score.recall, '%')}"
                )
        for pair in scores.confusions[:MOST_NAMED]:
            expected, given = (
                quote(label) if label else "nothing" for label in (pair.expected, pair.given)
            )
            yield f"{pair.count:,} × expected {expected}, given {given}"
    for field in (result.by_field or [])[:MOST_NAMED]:
        if field.accuracy < 1:
            yield f"{quote(field.field)}: right in {field.right:,} of {field.total:,}"
    if review := result.review:
        yield (
            f"Mistakes that needs_review catches: {percent(review.flagged.mistakes_caught, '%')}. "
            f"Accuracy of the other rows: {percent(review.flagged.accuracy_of_rest, '%')}"
        )
