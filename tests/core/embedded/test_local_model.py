"""The README's first command, on the embedded model."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from manual import ROOT

from induct_learn import Prompt, learn

pytestmark = pytest.mark.slow

TEAMS = ("billing", "shipping", "technical")


def assert_induced(prompt):
    assert not {"asked-again", "by-section"} & set(prompt.learned.fallbacks)
    assert all(team in prompt.instruction for team in TEAMS)


def test_the_quickstart_learns_an_instruction_and_answers(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    answer = subprocess.check_output(
        ["examples/quickstart.sh"], cwd=tmp_path, env=os.environ | {"PATH": path}, text=True
    )
    prompt = Prompt.load(tmp_path / "routing.yaml")
    assert_induced(prompt)
    assert answer.strip() == "billing"
    assert len(prompt.learned.passed) >= 3
    assert (prompt.learned.check.items >= 5, prompt.learned.usage.calls <= 25) == (True, True)


def test_other_phrasings_of_the_task_get_an_instruction_too():
    def induce(task):
        return learn(ROOT / "examples/tickets.csv", task, method="induct")

    with ThreadPoolExecutor() as pool:
        for prompt in pool.map(induce, ["ticket routing", "which team handles this", "classify"]):
            assert_induced(prompt)
