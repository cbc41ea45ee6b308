"""Figures as the terminal and the page both write them."""

from induct_learn.evals.results import Result


def percent(share: float | None) -> str:
    return "–" if share is None else f"{100 * share:.1f}"


def points(difference: float) -> str:
    return f"{100 * difference:+.1f}" if round(100 * difference, 1) else "0.0"


def p_value(p: float | None) -> str:
    return "–" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def headline(result: Result) -> str:
    """What sums up its labels, fields and review."""
    parts = []
    if labels := result.by_label:
        if labels.are_sets:
            parts += [f"F1 {percent(labels.mean_f1)}%", f"micro F1 {percent(labels.micro_f1)}%"]
        parts.append(f"macro F1 {percent(labels.macro_f1)}%")
    if fields := result.by_field:
        right = sum(one.right for one in fields) / sum(one.total for one in fields)
        parts.append(f"{percent(right)}% of fields right")
    if result.review:
        parts.append(f"{percent(result.review.flagged.share)}% of rows need review")
    return ", ".join(parts)
