"""A user's code passes `mypy --strict`, and a Pydantic prompt's value has its type."""

import subprocess
import sys

import pytest
from manual import ROOT


@pytest.mark.slow
def test_a_users_program_passes_strict_type_checking():
    command = [sys.executable, "-m", "mypy", "--strict", "tests/support/typed_user.py"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
