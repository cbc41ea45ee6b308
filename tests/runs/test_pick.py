"""`run --pick`: the rows that are most worth a person's check."""

import csv
import json
from pathlib import Path

import pytest
from banks import ROWS, TOPICS, banked
from run_support import CLIP
from scripted import MODEL, TASK, Scripted, write_csv

from induct_learn import Prompt


def picked():
    with Path("picked.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def pick(cli, provider):
    provider.respond = Scripted({"": "billing"})
    Prompt(task=TASK, answer={"type": "label", "labels": list(TOPICS)}).save("p.yaml")

    def pick(count, texts, *options):
        write_csv(Path("in.csv"), enumerate(texts), ("id", "input"))
        return cli("run", "p.yaml", "in.csv", "--model", MODEL, "--pick", count, *options)

    return pick


def test_the_first_rows_are_varied_and_only_they_are_answered(pick, provider):
    kinds = {"My invoice is wrong": 60, "Where is the parcel": 6, "Cannot log in today": 3}
    texts = [f"{text} {number}" for text, count in kinds.items() for number in range(count)]
    assert json.loads(pick(3, texts, "--dry-run", "--json").out)["calls"] == 3
    result = pick(3, texts)
    assert [row["input"].rpartition(" ")[0] for row in picked()] == list(kinds)
    assert all(texts[int(row["id"])] == row["input"] and not row["correction"] for row in picked())
    assert "induct-learn improve p.yaml picked.csv --all-checked" in result.err
    assert pick(3, texts).code == 0 and len(provider.requests) == 3
    assert pick(1, texts).code == 0 and len(picked()) == 1


def test_empty_rows_copies_and_the_prompt_s_own_are_never_picked(pick):
    banked().save("p.yaml")
    assert "nothing to pick" in pick(5, ["", *ROWS]).err
    pick(5, ["", *ROWS, "Zebra crossing?", " Zebra crossing?", "A new one"])
    assert [row["input"].strip() for row in picked()] == ["Zebra crossing?", "A new one"]


def test_with_a_confidence_the_doubtful_rows_are_picked(pick):
    banked(doubt={"items": 30, "plain": {"base": 2, "dispute": -4}}).save("p.yaml")
    mixed = [f"{first} or {second}" for first in TOPICS["billing"] for second in TOPICS["shipping"]]
    pick(3, [*(f"{text} Thanks." for text in ROWS), *mixed])
    assert len(picked()) == 3 and {row["input"] for row in picked()} <= set(mixed)


def test_a_whole_run_s_output_is_not_replaced_by_a_few_rows(pick, cli):
    pick(1, ["one", "two"])
    cli("run", "p.yaml", "in.csv", "--model", MODEL, "-o", "all.csv")
    assert "finished answers to a different input" in pick(1, ["one", "two"], "-o", "all.csv").err


def test_rows_with_media_are_refused(pick, cli):
    write_csv(Path("clips.csv"), [("Who?", CLIP)], ("input", "audio"))
    result = cli("run", "p.yaml", "clips.csv", "--model", MODEL, "--pick", 1)
    assert result.code == 1 and "--pick compares text" in result.err
