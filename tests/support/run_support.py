"""A prompt that shouts, and the fixtures for running it over a file."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from manual import ROOT
from scripted import MODEL, write_csv

from induct_learn import Prompt

PROMPT = Prompt(task="shouting", demonstrations=[{"input": "hi", "answer": "HI"}])
CLIP = ROOT / "examples/voice/new.mp3"
OUT = Path("answers.jsonl")


def shout(request):
    return request.last.upper()


def write_inputs(count, word="row", name="in.csv"):
    write_csv(Path(name), [(n, f"{word} {n}") for n in range(count)], ("id", "input"))


def rows():
    return [json.loads(line) for line in OUT.read_text("utf-8").splitlines()]


def answers():
    return [row["answer"] for row in rows()]


def shouted(count, word="ROW"):
    return [f"{word} {n}" for n in range(count)]


@pytest.fixture
def run(cli, provider):
    """Runs a prompt over in.csv, which has 12 rows to begin with."""
    provider.respond = shout
    PROMPT.save("p.yaml")
    write_inputs(12)

    def run(*options, inputs="in.csv", model=MODEL):
        return cli("run", "p.yaml", inputs, "--model", model, *options)

    return run


CHILD = """
from induct_learn.cli.main import main
from induct_learn.core.calls import retry
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
retry.FIRST_WAIT_SECONDS = 0.001
{}
main()
"""


@pytest.fixture
def start():
    """Starts the command in a process of its own."""
    children = []

    def start(*options, first="", **environment):
        command = [sys.executable, "-c", CHILD.format(first), "run", "p.yaml", "in.csv"]
        command += ["--model", MODEL, *map(str, options)]
        children.append(
            subprocess.Popen(command, stderr=subprocess.PIPE, env=os.environ | environment)
        )
        return children[-1]

    yield start
    for child in children:
        child.kill()
        child.communicate()
