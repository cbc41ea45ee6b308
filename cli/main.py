"""The entry point. Commands import models and graphs only when they run, so that help is quick."""

import gc
import io
import logging
import os
import sys
import threading

import typer

from induct_learn.cli.ask import ask
from induct_learn.cli.eval import eval
from induct_learn.cli.flags import with_flags
from induct_learn.cli.improve import improve
from induct_learn.cli.learn import learn
from induct_learn.cli.output import say
from induct_learn.cli.push import push
from induct_learn.cli.run import run
from induct_learn.cli.show import show
from induct_learn.core import tracing
from induct_learn.core.errors import InductLearnError

app = typer.Typer(
    help="A few examples in, a readable and checked prompt out.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (learn, ask, run, improve, show, eval, push):
    app.command()(command)


class _Explain(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(with_flags(record.getMessage()))


def main() -> None:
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
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    logger = logging.getLogger("induct_learn")
    logger.setLevel(logging.INFO)
    logger.handlers, logger.propagate = [_Explain()], False
    try:
        app()
    except InductLearnError as error:
        say(with_flags(f"Error: {error}"))
        sys.exit(1)
    finally:
        tracing.flush()
