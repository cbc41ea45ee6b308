"""The entry point. Commands import models and graphs only when they run, so that help is quick."""

import gc
import io
import logging
import os
import sys
import threading
from typing import Any

from typer import Typer
from typer.core import TyperCommand

from induct_learn.cli import ask, eval, improve, learn, push, run, show
from induct_learn.cli.display import say, with_flags
from induct_learn.core import tracing
from induct_learn.core.errors import InductLearnError


class _CommandWithHeadings(TyperCommand):
    """Lists options under their headings. Typer does so only with Rich, which is slow to import."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, Any] = {}
        for parameter in self.get_params(ctx):
            heading = (
                getattr(parameter, "rich_help_panel", None)
                or f"{parameter.param_type_name.title()}s"
            )
            sections.setdefault(heading, []).append(parameter.get_help_record(ctx))
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


app = Typer(
    help="A few examples in, a readable and checked prompt out.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    learn.learn,
    ask.ask,
    run.run,
    improve.improve,
    show.show,
    eval.eval,
    push.push,
    push.pull,
):
    app.command(cls=_CommandWithHeadings)(command)


class _Explain(logging.Handler):
    """Prints the library's log messages as explanations."""

    def emit(self, record: logging.LogRecord) -> None:
        say(with_flags(record.getMessage()))


def main() -> None:
    """Run a command as this process's whole job."""
    gc.set_threshold(50_000)  # every call in flight stands still during a collection
    try:
        run_command()
    except SystemExit as stop:
        # Python would wait for the calls that a stop left in flight, or abort as it cut them off.
        if isinstance(stop.code, int) and stop.code and threading.active_count() > 1:
            sys.stdout.flush()
            os._exit(stop.code)
        raise


def run_command() -> None:
    """Run the command in `sys.argv`, and print an expected error without a traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    logger = logging.getLogger("induct_learn")
    logger.setLevel(logging.INFO)
    logger.handlers = [_Explain()]
    logger.propagate = False
    try:
        app()
    except InductLearnError as error:
        say(with_flags(f"Error: {error}"))
        sys.exit(1)
    finally:
        tracing.flush()
