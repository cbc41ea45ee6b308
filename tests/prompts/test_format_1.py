"""What release 0.1.0 stored still opens. It wrote all of format_1/ but for by_hand.yaml."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from manual import ROOT
from scripted import MODEL

from induct_learn import Prompt, Report
from induct_learn.graphs import build_graph


@pytest.fixture(autouse=True)
def stored(cli, provider, monkeypatch, tmp_path):
    shutil.copytree(ROOT / "tests/format_1", tmp_path, dirs_exist_ok=True)
    # A journal's keys hold the endpoint, so the loopback server stands in as its proxy.
    monkeypatch.setenv("OPENAI_BASE_URL", "http://provider.invalid/v1")
    monkeypatch.setenv("OPENAI_PROXY", provider.url)
    monkeypatch.setenv("INDUCT_LEARN_MODEL", MODEL)
    provider.respond = lambda request: "Thought it over.\nFinal answer: shipping"


@pytest.mark.parametrize(
    ("name", "reply", "value", "misfit"),
    [
        ("routing", "Final answer: Billing.", "billing", "Final answer: refunds"),
        ("bookings", 'Final answer: {"name": "Jo"}', {"name": "Jo"}, "Final answer: Jo"),
        ("sums", "12", 12, "a dozen or so"),
    ],
)
def test_a_prompt_file_answers_with_its_type_and_is_saved_whole(
    provider, name, reply, value, misfit
):
    prompt = Prompt.load(f"{name}.yaml")
    prompt.save("again.yaml")
    assert Prompt.load("again.yaml") == prompt
    assert (len(prompt.demonstrations), prompt.learned.model) == (3, MODEL)
    for said, expected in (reply, value), (misfit, None):
        provider.respond = lambda request, said=said: said
        assert prompt.ask("Hello").value == expected


@pytest.mark.parametrize(
    "edit",
    [
        ("shipping, technical.", "shipping, technical, refunds."),
        ("shipping, technical.", "shipping, technical, or refunds. Be strict."),
        ("- technical\n", "- technical\n- refunds\n"),
        ("answer: billing", "answer: refunds"),
    ],
)
def test_a_label_that_was_added_by_hand_is_an_answer(provider, edit):
    Path("routing.yaml").write_text(Path("routing.yaml").read_text().replace(*edit))
    provider.respond = lambda request: "Final answer: refunds"
    prompt = Prompt.load("routing.yaml")
    assert (prompt.ask("Money back?").answer, len(prompt.labels)) == ("refunds", 4)


def test_a_prompt_from_a_store_answers():
    given = {"prompt": json.loads(Path("stored.json").read_text()), "questions": ["Hello"]}
    assert build_graph("auto").invoke(given)["predictions"][0]["answer"] == "shipping"


@pytest.mark.parametrize("options", [("half.csv",), ("capped.jsonl", "--max-tokens", 500)])
def test_a_half_finished_run_pays_only_for_the_rest(provider, cli, options):
    assert cli("run", "routing.yaml", "new.csv", "-o", *options).code == 0
    lines = Path(options[0]).read_text("utf-8-sig").splitlines()
    rows = csv.DictReader(lines) if options[0].endswith(".csv") else map(json.loads, lines)
    assert [row["answer"] for row in rows] == ["billing"] * 4 + ["shipping"] * 2
    assert len(provider.requests) == 2


def test_an_eval_folder_is_rebuilt_and_rerun_for_nothing(provider, cli):
    before = json.loads(Path("report/report.json").read_text())["results"][0]
    rebuilt = Report.rebuild("report").model_dump(mode="json")["results"][0]
    assert before.items() <= rebuilt.items()
    result = cli("eval", "new.csv", "--prompt", "routing.yaml", "-o", "report", "--json")
    assert (json.loads(result.out)["results"][0]["correct"], provider.requests) == (6, [])


@pytest.mark.parametrize("number", ["2.50", "1,234,567", "02134"])
def test_a_number_keeps_its_spelling(provider, number):
    provider.respond = lambda request: number
    assert Prompt.load("sums.yaml").ask("Hello").answer == number
