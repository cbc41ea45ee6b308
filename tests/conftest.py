import logging
import os
import sys
from typing import NamedTuple

import pytest
from loopback import Provider
from scripted import Scripted

from induct_learn.cli.main import run_command
from induct_learn.core.calls import retry
from induct_learn.core.models.parameters import parameters_for

LOGGER = logging.getLogger("induct_learn")
OUTSIDE_SETTINGS = ("LANGSMITH_", "LANGCHAIN_", "INDUCT_LEARN_", "OPENAI_", "GOOGLE_", "GEMINI_")
OUTSIDE_SETTINGS += ("ANTHROPIC_", "MISTRAL_", "OLLAMA_", "OPENROUTER_", "GROQ_", "AZURE_", "AWS_")

# A developer's own keys, endpoints and tracing must never reach a test.
OUTSIDE = {
    name: os.environ.pop(name) for name in [*os.environ] if name.startswith(OUTSIDE_SETTINGS)
}
os.environ["INDUCT_LEARN_EMBEDDINGS"] = "none"  # or the default tests would download a model


@pytest.fixture
def outside_settings():
    """Those variables, for the tests that call a real provider."""
    return OUTSIDE


@pytest.fixture
def provider(monkeypatch):
    """A loopback provider that every client points at, scripted for ticket routing."""
    server = Provider(Scripted())
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(retry, "FIRST_WAIT_SECONDS", 0.001)
    parameters_for.cache_clear()
    yield server
    server.close()
    assert not server.unexpected
    assert not server.refused


class Result(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    # A command with no model named would start the default one, if it is downloaded.
    monkeypatch.setattr("induct_learn.core.embedded.client.open_early", lambda name: None)
    for setting in ("handlers", "propagate"):  # a command sets them, and other tests read the log
        monkeypatch.setattr(LOGGER, setting, getattr(LOGGER, setting))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["induct-learn", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            run_command()
        return Result(stop.value.code or 0, *capsys.readouterr())

    return run
