"""`langgraph dev` with no keys and with tracing on, driven by the manual and its examples."""

import ast
import csv
import json
import re
import runpy
import time
from pathlib import Path

import pytest
from langsmith import Client
from langsmith_standin import LangSmith, forget_settings
from loopback import Provider
from scripted import INSTRUCTION, MODEL, PAIRS, TASK, Scripted
from servers import CLIP, ROOT, dev_server, run_example

from induct_learn import Prompt, improve
from induct_learn.core.settings import DEFAULT_MODEL
from induct_learn.graphs import pull_prompt

pytestmark = pytest.mark.slow

HEARING = "google_genai:gemini-3.8-flash"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    provider, langsmith = Provider(), LangSmith()
    environment = provider.environment | langsmith.environment | {"INDUCT_LEARN_MODEL": MODEL}
    allowed = {"INDUCT_LEARN_ALLOWED_MODELS": HEARING}
    with dev_server(tmp_path_factory.mktemp("dev"), environment | allowed) as server:
        yield server, provider, langsmith, environment | {"SERVER_URL": server.url}
    provider.close()
    langsmith.close()


@pytest.fixture
def services(running, monkeypatch, tmp_path):
    """The server, and the provider and LangSmith that this process shares with it."""
    server, provider, langsmith, environment = running
    provider.respond = Scripted()
    provider.requests.clear()
    monkeypatch.chdir(tmp_path)
    with monkeypatch.context() as variables:
        for name, value in environment.items():
            variables.setenv(name, value)
        forget_settings()
        yield server, provider, langsmith
        assert langsmith.runs  # which waits for this process's uploads
    forget_settings()
    assert not provider.unexpected


def trace_of(langsmith, thread):
    """The root run of a thread's trace, which the server sends in the background."""
    deadline = time.monotonic() + 30
    while True:
        for root in langsmith.roots:
            if root.get("outputs") and root["extra"]["metadata"].get("thread_id") == thread:
                return root
        assert time.monotonic() < deadline, "the trace never arrived"
        time.sleep(0.2)


def test_a_router_is_released_corrected_released_again_and_rolled_back(services, capsys):
    server, provider, langsmith = services
    teams = {"parcel": "shipping", "data": "technical", "": "billing"}
    for name in "tickets", "test":
        with (ROOT / f"examples/loop/{name}.csv").open() as file:
            teams |= {text: team for text, team in csv.reader(file) if team != "privacy"}
    before, after = Scripted(teams), Scripted(teams | {"data": "privacy"})
    provider.respond = lambda request: (after if "privacy" in request.text else before)(request)

    runpy.run_path(ROOT / "examples/server/support_desk.py")
    printed = [line.split(": ", 1) for line in capsys.readouterr().out.splitlines()]
    said = {who: [text for name, text in printed if name == who] for who, _ in printed}
    first, second = said["released"]
    router, better = Prompt.load("routing.yaml"), Prompt.load("better.yaml")
    store = server.client().store

    def stored(key):
        return store.get_item(["prompts", "routing"], key)["value"]

    # 1. The same prompt is in LangSmith and on the server.
    assert router.labels == ["billing", "shipping", "technical"]
    oldest = langsmith.commits["routing"][-1]["commit_hash"]
    assert pull_prompt(f"routing:{oldest}") == Prompt.from_dict(stored(first)) == router
    # 2. The agent, the pinned assistant and its MCP tool answer with it.
    assert said["agent"] == ["Over to shipping.", "Over to person."]
    assert said["server"][0] == f"technical {first}"
    over_mcp = ast.literal_eval(*said["MCP"])
    assert (over_mcp["predictions"][0]["answer"], over_mcp["version"]) == ("shipping", first)
    # 3. The feedback is in the new version, which passed the gate and took the tag.
    left = [item["correction"] for item in langsmith.feedback.values()]
    assert left == [{"answer": "privacy"}] * 3
    assert [e.answer for e in better.all_examples if e.corrected] == ["privacy"] * 3
    report = json.loads(Path("eval-report/report.json").read_text())
    assert [result["correct"] for result in report["results"]] == [6, 8]
    assert pull_prompt("routing") == Prompt.from_dict(stored(second)) == better
    assert said["server"][1] == f"privacy {second}"
    # The roll-back moves both tags, and keeps both versions.
    assert said["server"][2] == f"technical {first}"
    assert (pull_prompt("routing:prod"), len(langsmith.commits["routing"])) == (router, 2)
    assert (stored("prod")["version"], stored("latest")["version"]) == (first, second)


def test_the_manual_publishes_a_file_whose_served_answers_take_feedback(services):
    server, _, langsmith = services
    prompt = Prompt(task=TASK, answer={"type": "label", "labels": ["billing", "shipping"]})
    prompt.save("routing.yaml")
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/server.md").read_text(), re.S)[1]
    # The name is another test's too.
    code = code.replace("http://127.0.0.1:2024", server.url).replace("route_ticket", "by_hand")
    exec(code.replace('"routing"', '"by_hand"'), names := {})
    [answer], client = names["result"]["predictions"], names["client"]
    assert answer["answer"] == "shipping"

    thread = client.threads.create()["thread_id"]
    client.runs.wait(thread, names["assistant"], input={"question": "The box arrived crushed"})
    root, reviewer = trace_of(langsmith, thread), Client()
    project = reviewer.read_project(project_name="default").id
    for run in answer["run_id"], root["id"]:
        reviewer.create_feedback(run, "team", correction={"answer": "billing"}, session_id=project)
    reviewer.flush()
    corrected = improve(prompt, "langsmith-feedback:default").examples
    assert {example.input: example.answer for example in corrected} == {
        "Where is my parcel?": "billing",
        "The box arrived crushed": "billing",
    }


def test_the_example_reviews_what_it_learns_and_answers_by_name(services):
    server, provider, _ = services
    printed = run_example(server, provider)
    latest = server.client().store.get_item(["prompts", "routing"], "latest")["value"]
    assert printed.startswith(INSTRUCTION)
    assert printed.endswith(f"cot_rewriting: 9/9\n{latest['version']} shipping\n")
    assert re.fullmatch(r"\d{8}-\d{6}-[0-9a-f]{8}", latest["version"])
    assert len(provider.requests) == 11


def test_a_served_audio_run_is_traced_without_its_audio(services):
    server, provider, langsmith = services
    examples = [{"input": text, "output": team, "audio": CLIP} for text, team in PAIRS[:3]]
    client, given = server.client(), {"task": TASK, "examples": examples}
    thread = client.threads.create()["thread_id"]
    client.runs.wait(thread, "induct", input=given, context={"model": HEARING})
    root = trace_of(langsmith, thread)
    assert root["extra"]["metadata"]["task"] == TASK
    assert "induce" in [run["name"] for run in langsmith.children(root)]
    names = [run["name"] for run in langsmith.runs if run["trace_id"] == root["id"]]
    assert "instruction_induction" in names
    assert provider.requests[0].audio
    assert CLIP[1000:1100] not in langsmith.text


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
