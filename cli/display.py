"""What commands print. Results go to stdout; progress and explanations go to stderr."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic
from typing import Any

from induct_learn.core.errors import NoAnswer
from induct_learn.core.prediction import Prediction
from induct_learn.core.usage import Budget, Usage, describe_cost

SECONDS_BETWEEN_LINES = 10  # of progress, in a log
SETTING = re.compile(r"`(?P<columns>Columns\()?(?P<name>[a-z_]+)=(?P<value>[^`]*?)(?(1)\))`")
IRREGULAR = {"n": "-n", "k": "-k", "output": "-o", "methods": "--method", "prompts": "--prompt"}

ShowProgress = Iterator[Callable[..., None]]


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def with_flags(message: str) -> str:
    """Spell the settings in a library's message as flags: `max_calls=` becomes --max-calls."""

    def as_flag(setting: re.Match[str]) -> str:
        in_columns, name, value = setting.groups()
        if in_columns and name in ("input", "output", "audio", "image", "document"):
            name += "_column"
        flag = IRREGULAR.get(name, "--" + name.replace("_", "-"))
        value = re.sub(r'^"([\w:/.-]+)"$', r"\1", value)  # a shell needs no quotes round it
        return flag if value in ("", "True") else f"{flag} {value}"

    return SETTING.sub(as_flag, message)


def first(lines: Sequence[str], most: int) -> Sequence[str]:
    """Keep the first lines, and say how many more there are."""
    return [*lines[:most], f"and {len(lines) - most:,} more"] if lines[most:] else lines


def print_json(value: object) -> None:
    print(json.dumps(value, ensure_ascii=False, indent=2))


def require_answer(prediction: Prediction) -> str:
    """Return the answer, or raise with the reason that there is none."""
    if prediction.answer is None:
        raise NoAnswer(prediction.status, prediction.error)
    return prediction.answer


def usage_json(usage: Usage) -> dict[str, Any]:
    counts = vars(usage) | {"cost": usage.known_cost}
    del counts["unpriced_calls"]
    return counts


def print_estimate(usage: Usage, as_json: bool, **facts: object) -> None:
    if as_json:
        print_json({"dry_run": True, **facts, **usage_json(usage)})
        return
    for name, value in facts.items():
        print(f"{name.replace('_', ' ').capitalize()}: {value}")
    print(f"Estimate: {usage}")
    say("Nothing was sent. Tokens are estimates, and leave out a model's hidden reasoning.")


@contextmanager
def _progress() -> ShowProgress:
    """Give `show(text, done, total)`: a bar on a terminal, and a line now and then in a log."""
    last_line = 0.0

    def log(text: str, done: int, total: int | None) -> None:
        nonlocal last_line
        last_line = last_line or monotonic()
        if done in (0, total) or monotonic() > last_line + SECONDS_BETWEEN_LINES:
            last_line = monotonic()
            say(text)

    def draw(text: str, done: int, total: int | None) -> None:
        if not done:
            bars.add_task(text, total=total)
        bars.update(bars.task_ids[-1], description=text.strip(), completed=done, total=total)

    if sys.stderr.isatty():
        from rich import console, progress

        columns = progress.BarColumn(24), "{task.description}", progress.TimeElapsedColumn()
        with progress.Progress(*columns, console=console.Console(stderr=True)) as bars:
            yield draw
    else:
        yield log


@contextmanager
def step_progress() -> ShowProgress:
    """Give a function that shows a graph's progress events."""

    def on_progress(event: dict[str, Any]) -> None:
        step = event["step"].replace("_", " ")
        done = event["done"]
        total = event["total"]
        show(f"  {step}: {done}/{total}" if done else f"{step} ...", done, total)

    with _progress() as show:
        yield on_progress


@contextmanager
def row_progress(total: int, budget: Budget) -> ShowProgress:
    """Give a function to call for each row, which shows the rate, the time left and the cost."""
    on_terminal = sys.stderr.isatty()
    done = untimed = 0
    start = 0.0

    def advance(row: object) -> None:
        nonlocal done, untimed, start
        done += 1
        if not start:
            # The clock starts at the first reply: until then the model loads, and the rows that
            # an earlier run answered go by.
            untimed = done
            start = monotonic() if budget.spent.calls else 0
        if start or on_terminal:
            rate = (done - untimed) / max(monotonic() - start, 1e-6)
            left = timedelta(seconds=round((total - done) / rate)) if rate else "-:--:--"
            failed = f", {budget.failed:,} failed" if budget.failed else ""
            speed = f"{rate:.{1 if rate >= 1 else 2}f}/s, {left} left"
            cost = describe_cost(budget.spent.known_cost)
            show(f"{done:,}/{total:,} rows{failed}, {speed}, {cost}", done, total)

    with _progress() as show:
        if on_terminal:
            show(f"0/{total:,} rows", 0, total)
        yield advance
