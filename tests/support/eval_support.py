"""Tickets and fixtures for evaluations."""

from pathlib import Path

import pytest
from langsmith_standin import langsmith  # noqa: F401
from scripted import MODEL, TASK, Scripted, write_csv

from induct_learn.evals import report, results

OTHER = "openai:gpt-6.3-astra"
TEAMS = ("billing", "shipping", "technical")
TICKETS = {f"ticket {number:02}.": TEAMS[number // 7] for number in range(21)}  # sorted by label
ROWS = list(TICKETS.items())
EVAL = ("eval", "t.csv", "--task", TASK, "--model", MODEL, "-o", "out")


@pytest.fixture(autouse=True)
def base_install(provider, cli, monkeypatch):
    """Without the eval extra, which a user's own file does not need."""
    provider.respond = Scripted(TICKETS)
    write_csv(Path("t.csv"), ROWS)
    for module in (report, results):
        monkeypatch.setattr(module, "find_spec", lambda name: None)


def another(request):
    return TEAMS[TEAMS.index(TICKETS[request.question]) - 1]
