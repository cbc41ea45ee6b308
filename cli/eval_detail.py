"""A few lines on where an evaluation's results go wrong. The page has the rest."""

from collections.abc import Iterator

from induct_learn.cli.output import first
from induct_learn.core.files.values import quote
from induct_learn.evals.figures import headline, percent
from induct_learn.evals.report import Report
from induct_learn.evals.results import Result
from induct_learn.evals.scoring import later_prompts

MOST_RESULTS = 3
MOST_NAMED = 3
MOST_ROWS = 5


def print_detail(report: Report) -> None:
    blocks = [
        [f"{report.name_of(one)}: {headline(one)}", *_weak_spots(one)]
        for one in [one for one in report.ranking if one.has_detail][:MOST_RESULTS]
    ]
    for title, *lines in filter(None, (*blocks, *_broken(report), _disputes(report))):
        print(title, *lines, sep="\n  ", end="\n\n")


def _weak_spots(result: Result) -> Iterator[str]:
    if (scores := result.by_label) and scores.confusions:
        for label in scores.labels[:MOST_NAMED]:
            if label.f1 < 1:
                precision, recall = _share(label.precision), _share(label.recall)
                yield f"{quote(label.label)}: precision {precision}, recall {recall}"
        for pair in scores.confusions[:MOST_NAMED]:
            expected, given = (
                quote(one) if one else "nothing" for one in (pair.expected, pair.given)
            )
            yield f"{pair.count:,} × expected {expected}, given {given}"
    for field in (result.by_field or [])[:MOST_NAMED]:
        if field.accuracy < 1:
            yield f"{quote(field.field)}: right in {field.right:,} of {field.total:,}"
    if result.review:
        flagged = result.review.flagged
        yield (
            f"Mistakes that needs_review catches: {_share(flagged.mistakes_caught)}. "
            f"Accuracy of the other rows: {_share(flagged.accuracy_of_rest)}"
        )


def _broken(report: Report) -> Iterator[list[str]]:
    checked = later_prompts(report.results)
    for pair in report.pairs:
        if pair.broken and (pair.before, pair.after) in checked:
            name = report.name_of(report.results[pair.after])
            yield [
                f"Right with {pair.baseline}, and not with {name}:",
                *first(pair.broken, MOST_ROWS),
            ]


def _disputes(report: Report) -> list[str]:
    lines = [
        f"{one.origin}: labelled {quote(one.expected)}, but looks like {quote(one.suggested)}"
        + ("" if one.model_was_asked else " (the model was not asked)")
        for one in report.disputes
    ]
    return ["Likely mistakes in your data:", *first(lines, MOST_ROWS)] if lines else []


def _share(share: float | None) -> str:
    return "–" if share is None else f"{percent(share)}%"
