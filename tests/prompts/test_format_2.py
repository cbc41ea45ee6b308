"""What release 0.2.0 stored still opens. It wrote all of format_2/."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import yaml
from manual import ROOT
from scripted import MODEL

from induct_learn import Prompt, Report
from induct_learn.core.errors import tell
from induct_learn.graphs import build_graph

NOTICE = "The model now answers every row"


@pytest.fixture(autouse=True)
def stored(cli, provider, monkeypatch, tmp_path):
    shutil.copytree(ROOT / "tests/format_2", tmp_path, dirs_exist_ok=True)
    # A journal's keys hold the endpoint, so the loopback server stands in as its proxy.
    monkeypatch.setenv("OPENAI_BASE_URL", "http://provider.invalid/v1")
    monkeypatch.setenv("OPENAI_PROXY", provider.url)
    monkeypatch.setenv("INDUCT_LEARN_MODEL", MODEL)
    provider.respond = lambda request: '{"answer": "technical"}'
    tell.cache_clear()


@pytest.mark.parametrize("name", ["routing", "weak", "trips"])
def test_a_prompt_opens_whole_and_says_once_that_the_model_answers(provider, caplog, name):
    written = yaml.safe_load(Path(f"{name}.yaml").read_text())
    prompt = Prompt.load(f"{name}.yaml")
    assert written["bank"].pop("without_call") and written["doubt"].pop("without_call")
    assert Prompt.load(f"{name}.yaml").to_dict() == written | {"format_version": 3}
    assert caplog.text.count(NOTICE) == 1

    example = prompt.all_examples[0]
    provider.respond = lambda request: example.answer
    found = prompt.ask(f"{example.input} ")
    assert (found.source, found.confidence > 0, len(provider.requests)) == ("model", True, 1)


def test_a_prompt_from_a_store_answers():
    question = "Where is the courier??"
    given = {"prompt": json.loads(Path("stored.json").read_text()), "questions": [question]}
    assert build_graph("auto").invoke(given)["predictions"][0]["answer"] == "technical"


def test_a_half_finished_run_keeps_what_it_paid_for_and_asks_for_the_rest(provider, cli):
    assert cli("run", "routing.yaml", "new.csv", "-o", "half.csv").code == 0
    rows = list(csv.DictReader(Path("half.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["answer"], row["source"]) for row in rows] == [("technical", "model")] * 5
    assert sorted(request.last for request in provider.requests) == sorted(
        row["input"] for row in rows if row["input"] != "Zebra crossing?"
    )


def test_a_finished_workbook_is_run_again_for_only_the_rows_that_had_no_call(provider, cli):
    assert cli("run", "routing.yaml", "new.csv", "-o", "whole.xlsx").code == 0
    assert [request.last.split()[0] for request in provider.requests] == ["Where"] * 2


def test_an_eval_folder_is_rebuilt(provider):
    before = json.loads(Path("report/report.json").read_text())["results"][0]
    rebuilt = Report.rebuild("report").model_dump(mode="json")["results"][0]
    assert (before.items() <= rebuilt.items(), provider.requests) == (True, [])
