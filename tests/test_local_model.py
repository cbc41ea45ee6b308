import os
import subprocess
import sys
from pathlib import Path

import pytest
from manual import ROOT

from induct_learn import Prompt

pytestmark = pytest.mark.slow


def test_the_quickstart_learns_and_answers_on_the_embedded_model(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    answer = subprocess.check_output(
        ["examples/quickstart.sh"], cwd=tmp_path, env=os.environ | {"PATH": path}, text=True
    )
    assert answer.strip().lower() in ("billing", "shipping", "technical")
    record = Prompt.load(tmp_path / "routing.yaml").learned
    assert record.passed
    assert record.check.items >= 5
    assert record.usage.calls <= 45
