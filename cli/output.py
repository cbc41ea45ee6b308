"""Results go to stdout; progress and explanations go to stderr."""

import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from typer import Exit

from induct_learn.cli.flags import with_flags
from induct_learn.core.prediction import Prediction
from induct_learn.core.usage import Usage

INTERRUPTED = 130
SECONDS_BETWEEN_LINES = 10  # of progress, in a log


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def first(lines: Sequence[str], most: int) -> list[str]:
    return [*lines[:most], *[f"and {len(lines) - most:,} more"] * (len(lines) > most)]


def print_json(value: object) -> None:
    print(json.dumps(value, ensure_ascii=False, indent=2))


def print_answer(prediction: Prediction, shown: bool = False) -> None:
    """No answer is a failure. `shown` says that the prediction is on stdout already."""
    if prediction.answer is None:
        say(with_flags(f"No answer: {prediction.error}"))
        raise Exit(1)
    if not shown:
        print(prediction.answer)


def usage_json(usage: Usage) -> dict[str, Any]:
    counts = {name: value for name, value in asdict(usage).items() if name != "unpriced_calls"}
    return counts | {"cost": usage.known_cost}


def print_estimate(usage: Usage, as_json: bool, **facts: object) -> None:
    if as_json:
        print_json({"dry_run": True, **facts, **usage_json(usage)})
        return
    for name, value in facts.items():
        print(f"{name.replace('_', ' ').capitalize()}: {value}")
    print(f"Estimate: {usage}")
    say("Nothing was sent. Tokens are estimates, and leave out a model's hidden reasoning.")


@contextmanager
def step_progress() -> Iterator[Callable[[dict[str, Any]], None]]:
    """Shows a graph's progress events: bars on a terminal, plain lines elsewhere."""
    if not sys.stderr.isatty():
        yield _in_lines()
        return

    from rich import progress
    from rich.console import Console

    columns = (
        progress.SpinnerColumn(finished_text="✓"),
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True)) as bars:

        def show(event: dict[str, Any]) -> None:
            if event["done"] == 0:
                bars.add_task(event["step"].replace("_", " "), total=None)
            bars.update(bars.task_ids[-1], completed=event["done"], total=event["total"])

        yield show


def _in_lines() -> Callable[[dict[str, Any]], None]:
    """Each step's start and end, and how far it is now and then."""
    next_line = 0.0

    def show(event: dict[str, Any]) -> None:
        nonlocal next_line
        step, done, total = event["step"].replace("_", " "), event["done"], event["total"]
        if done in (0, total) or time.monotonic() > next_line:
            next_line = time.monotonic() + SECONDS_BETWEEN_LINES
            say(f"  {step}: {done}/{total}" if done else f"{step} ...")

    return show
