import json
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from commands import COMMAND, LEARN
from loopback import Response
from scripted import INSTRUCTION, MODEL, PAIRS, Scripted, write_csv

from induct_learn.cli.options import METHOD_HELP
from induct_learn.graphs import METHODS

ASK = ("ask", "routing.yaml", "Where is my parcel?", "--model", MODEL)
ESCAPES = r"\x1b\[[\d;?]*\w"


@pytest.fixture(autouse=True)
def tickets(tmp_path):
    write_csv(tmp_path / "tickets.csv")


def test_learn_explains_on_stderr_and_ask_prints_the_bare_answer(provider, cli):
    learned = cli(*LEARN)
    assert (learned.code, learned.out) == (0, "")
    for said in (
        "cot rewriting: 9/9",
        "Task Content: Send each ticket to a team.",
        "Passed 9 of 9",
        "not held out",
        "Chose the instruction with worked examples",
        "25 calls, 2,500 tokens in, 500 out, $0.0",
        "contains examples 1, 2, 3",
        "Answer type: label (billing, shipping, technical)",
    ):
        assert said in learned.err
    assert cli(*ASK) == (0, "shipping\n", "")


def test_json_output(provider, cli):
    learned = json.loads(cli(*LEARN, "--json").out)
    assert (learned["prompt"]["instruction"], learned["usage"]["calls"]) == (INSTRUCTION, 25)
    asked = json.loads(cli(*ASK, "--json").out)
    assert (asked["answer"], asked["status"]) == ("shipping", "answered")
    assert asked["reasoning"] == "Thought it over."


def test_show_prints_exactly_what_is_sent_before_the_question(provider, cli):
    cli(*LEARN)
    cli(*ASK)
    shown = json.loads(cli("show", "routing.yaml", "--format", "messages").out)
    question = {"role": "user", "content": "Where is my parcel?"}
    assert provider.requests[-1].body["messages"] == [*shown, question]
    assert INSTRUCTION in cli("show", "routing.yaml").out


def test_a_dry_run_sends_and_writes_nothing(provider, cli):
    estimate = json.loads(cli(*LEARN, "--dry-run", "--json").out)
    assert (estimate["calls"], estimate["most_calls"]) == (25, 43)
    assert estimate["cost"] > 0
    assert not Path("routing.yaml").exists()
    cli(*LEARN, "--method", "few-shot")
    assert "1 call," in cli(*ASK, "--dry-run").out
    assert not provider.requests


def test_a_prompt_file_never_chooses_where_data_goes(provider, cli, monkeypatch):
    cli(*LEARN, "--method", "few-shot")
    result = cli(*ASK[:3])
    assert (result.code, f"--model {MODEL}" in result.err, provider.requests) == (1, True, [])
    monkeypatch.setenv("INDUCT_LEARN_MODEL", MODEL)
    assert cli(*ASK[:3]).out == "shipping\n"


def test_no_answer_is_a_failure_with_nothing_on_stdout(provider, cli):
    cli(*LEARN, "--method", "few-shot")
    provider.respond = lambda request: Response("Let me see", "length")
    result = cli(*ASK)
    assert (result.code, result.out, "cut off" in result.err) == (1, "", True)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (("--max-calls", 3), "at least 10 calls"),
        (("--max-cost", 0), "--max-cost"),
        (("--method", "magic"), "no method"),
        (("--output-column", "team"), "team"),
        (("--matcher", "nowhere:same"), "--matcher"),
        (("--instruction", "missing.txt"), "missing.txt"),
        (("--task", " "), "--task"),
        (("-o", "tickets.csv"), "not a prompt file"),
        (("-o", "tickets.csv/inner.yaml"), "Cannot write"),
    ],
)
def test_bad_input_costs_nothing_and_damages_no_file(provider, cli, tmp_path, extra, message):
    cli(*LEARN, "--method", "few-shot")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = cli(*LEARN, *extra)
    assert (result.code, message in result.err, provider.requests) == (1, True, [])
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_verified_reasoning_can_be_added_to_one_s_own_instruction_and_matcher(provider, cli):
    Path("mine.txt").write_text("Name the team.\n")
    Path("my_rules.py").write_text("def same(answer, expected): return answer == 'shipping'")
    options = ("--instruction", "mine.txt", "--demonstrations", "learned")
    result = cli(*LEARN, *options, "--matcher", "my_rules:same", "--json")
    prompt = json.loads(result.out)["prompt"]
    assert (prompt["instruction"], prompt["learned"]["passed"]) == ("Name the team.", [3, 6, 9])


@pytest.mark.slow
def test_a_locale_that_is_not_utf8_gives_the_same_file_and_answer(provider, cli, tmp_path):
    rows = {"Où est mon colis ?": "livraison 📦", "发票": "facturé"}
    provider.respond = Scripted(rows)
    write_csv(tmp_path / "tickets.csv", rows.items())
    learning = (*LEARN, "--method", "few-shot", "--task", "équipe")
    cli(*learning)
    expected = Path("routing.yaml").read_bytes()
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run([*COMMAND, *learning], env=ascii_only, check=True)
    assert Path("routing.yaml").read_bytes() == expected
    asking = [*COMMAND, "ask", "routing.yaml", "Où est mon colis ?", "--model", MODEL]
    assert subprocess.check_output(asking, env=ascii_only).decode() == "livraison 📦\n"


@pytest.mark.parametrize("arguments", [("--help",), ("show", "routing.yaml")])
def test_help_and_show_import_no_provider_and_no_graph(cli, arguments):
    cli(*LEARN, "--method", "few-shot")
    command = [COMMAND[0], "-X", "importtime", *COMMAND[1:], *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "typer" in imports
    assert not any(name in imports for name in ("langchain", "langgraph", "langsmith", "openai"))


def test_help_names_every_method():
    assert set(METHOD_HELP.removeprefix("One of ").rstrip(".").split(", ")) == set(METHODS)


def test_a_file_without_answers_is_said_to_be_unchecked(provider, cli, tmp_path):
    write_csv(tmp_path / "tickets.csv", [(text,) for text, _ in PAIRS], ("question",))
    assert "Unchecked: without answers" in cli(*LEARN).err


@pytest.mark.parametrize("concurrency", ["1", "4"])
def test_ctrl_c_stops_learning_without_waiting_for_a_hung_provider(provider, cli, concurrency):
    practising, release = threading.Semaphore(0), threading.Event()
    provider.respond = Scripted(practice=lambda _: practising.release() or str(release.wait(60)))
    with subprocess.Popen([*COMMAND, *LEARN, "--concurrency", concurrency]) as process:
        try:
            assert all(practising.acquire(timeout=60) for _ in range(int(concurrency)))
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            release.set()
    assert len(provider.requests) == 1 + int(concurrency)


def test_run_asks_which_of_two_unknown_columns_is_the_input(provider, cli, tmp_path):
    cli(*LEARN, "--method", "few-shot")
    write_csv(tmp_path / "new.csv", [("Ann", "Where is my parcel?")], ("Customer", "Message"))
    result = cli("run", "routing.yaml", "new.csv", "--model", MODEL)
    assert (result.code, "--input-column" in result.err, provider.requests) == (1, True, [])


def test_learn_can_try_the_prompt_on_a_question(provider, cli):
    assert cli(*LEARN, "--try", "Where is my parcel?")[:2] == (0, "shipping\n")


@pytest.mark.parametrize(
    ("command", "heading", "flag"),
    [
        ("learn", "Options", "--model"),
        ("learn", "Other ways to learn", "--bank"),
        ("eval", "What to compare", "--bank"),
        ("run", "Reading the file", "--sheet"),
        ("ask", "Limits on calls", "--max-cost"),
        ("improve", "Judging answers", "--matcher"),
        ("show", "Options", "--embeddings"),
    ],
)
def test_help_lists_each_flag_under_its_heading(cli, command, heading, flag):
    sections = cli(command, "--help").out.split("\n\n")
    [section] = [text for text in sections if f"\n  {flag} " in text]
    assert section.startswith(f"{heading}:\n")


def test_a_terminal_shows_bars_for_steps_and_for_rows(provider, cli, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "━ cot rewriting: 9/9" in re.sub(ESCAPES, "", cli(*LEARN).err)
    ran = cli("run", "routing.yaml", "tickets.csv", "--model", MODEL)
    assert "━ 9/9 rows, " in re.sub(ESCAPES, "", ran.err)
