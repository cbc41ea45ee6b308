"""`langgraph dev` with no configuration, driven by the manual's own example."""

import os
import re
import subprocess
import sys

import pytest
from scripted import INSTRUCTION, MODEL, PAIRS, TASK, Scripted
from servers import ROOT, dev_server

from induct_learn.core.files.examples import read_examples
from induct_learn.core.settings import DEFAULT_MODEL

EXAMPLE = "examples/server/learn_then_answer.py"


def test_the_example_runs_as_the_manual_prints_it(provider, tmp_path):
    manual = (ROOT / "docs/server.md").read_text()
    assert f"```python\n{(ROOT / EXAMPLE).read_text()}```" in manual
    known = {one.input: one.output for one in read_examples(ROOT / "examples/tickets.csv")}
    provider.respond = Scripted(known | {"The tracking number shows nothing.": "shipping"})

    with dev_server(tmp_path, {"INDUCT_LEARN_MODEL": MODEL}) as server:
        environment = os.environ | {"SERVER_URL": server.url}
        printed = subprocess.check_output(
            [sys.executable, EXAMPLE], cwd=ROOT, env=environment, text=True, timeout=120
        )
        latest = server.client().store.get_item(["prompts", "routing"], "latest")["value"]
    assert printed.startswith(INSTRUCTION)
    assert printed.endswith(f"cot_rewriting: 9/9\n{latest['version']} shipping\n")
    assert re.fullmatch(r"\d{8}-\d{6}-[0-9a-f]{8}", latest["version"])
    assert len(provider.requests) == 11


@pytest.mark.slow
def test_the_embedded_model_learns_then_answers_through_the_server(tmp_path):
    examples = [{"input": text, "output": team} for text, team in PAIRS[:3]]
    with dev_server(tmp_path, {}) as server:
        runs = server.client().runs
        given = {"name": "real", "task": TASK, "examples": examples}
        prompt = runs.wait(None, "induct", input=given)["prompt"]
        given = {"name": "real", "questions": ["My invoice shows the wrong amount"]}
        [prediction] = runs.wait(None, "induct", input=given)["predictions"]
    print(prompt, prediction)
    assert prompt["instruction"]
    assert prompt["learned"]["model"] == DEFAULT_MODEL
    # A model this small may be wrong. That it replied through the server is the point.
    assert prediction["status"] != "failed"
    assert prediction["answer"] or prediction["reasoning"]
