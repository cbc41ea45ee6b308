"""`langgraph dev` with no configuration, driven by the manual's own example."""

import re
import time

import pytest
from langsmith_standin import LangSmith
from scripted import INSTRUCTION, MODEL, PAIRS, TASK
from servers import CLIP, EXAMPLE, ROOT, dev_server, run_example

from induct_learn.core.settings import DEFAULT_MODEL


@pytest.mark.slow
def test_the_example_runs_as_the_manual_prints_it(provider, tmp_path):
    assert f"```python\n{EXAMPLE.read_text()}```" in (ROOT / "docs/server.md").read_text()
    with dev_server(tmp_path, {"INDUCT_LEARN_MODEL": MODEL}) as server:
        printed = run_example(server, provider)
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


@pytest.mark.slow
def test_a_served_audio_run_is_traced_without_its_audio(provider, tmp_path):
    langsmith = LangSmith()
    environment = langsmith.environment | {"INDUCT_LEARN_MODEL": "google_genai:gemini-3.8-flash"}
    examples = [{"input": text, "output": team, "audio": CLIP} for text, team in PAIRS[:3]]
    try:
        with dev_server(tmp_path, environment) as server:
            server.client().runs.wait(None, "induct", input={"task": TASK, "examples": examples})
            deadline = time.monotonic() + 30
            while not any(root.get("outputs") for root in langsmith.roots):
                assert time.monotonic() < deadline, "the trace never arrived"
                time.sleep(0.2)
    finally:
        langsmith.close()
    [root] = langsmith.roots
    assert root["extra"]["metadata"]["task"] == TASK
    assert "induce" in [run["name"] for run in langsmith.children(root)]
    assert "instruction_induction" in [run["name"] for run in langsmith.runs]
    assert provider.requests[0].audio
    assert CLIP[1000:1100] not in langsmith.text
