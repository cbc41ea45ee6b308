"""Grading on replies that real models gave in other people's experiments."""

import json
from collections import defaultdict

import pytest
from manual import ROOT

from induct_learn.core.answers.grading import grade

REPLIES = ROOT.resolve().parent / "shared" / "data" / "replies"

pytestmark = pytest.mark.skipif(
    not REPLIES.is_dir(),
    reason="the recorded replies are other people's data, expected in ../shared/data/replies",
)


def graded(name):
    with (REPLIES / f"{name}.jsonl").open(encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    assert rows, f"{name}.jsonl is empty"
    return [(row, grade(row["reply"], row["expected"], row["question"])) for row in rows]


def test_each_bbh_task_gets_its_published_accuracy():
    published = json.loads((REPLIES / "bbh_codex_published.json").read_text(encoding="utf-8"))
    marks = defaultdict(list)
    for row, result in graded("bbh_codex"):
        marks[row["task"]].append(result.verdict == "correct")
    accuracy = {task: 100 * sum(passed) / len(passed) for task, passed in marks.items()}
    gap = max(abs(accuracy[task] - published[task]) for task in published)
    print(f"{len(accuracy)} tasks, largest gap {gap:.1f} points")
    assert len(accuracy) == 14
    assert accuracy == pytest.approx(published, abs=1)


def test_a_clearly_marked_option_is_graded_as_its_source_graded_it():
    marked = [
        (row, result)
        for row, result in graded("mmlu_pro")
        if row["reply"].rstrip(". \n").endswith(f"The answer is ({row.get('source_answer')})")
    ]
    assert marked
    for row, result in marked:
        is_right = row["source_answer"] == row["expected"]
        assert (result.verdict == "correct") == is_right, row["reply"]


@pytest.mark.parametrize("name", ["bbh_llama405b", "gpt4"])
@pytest.mark.slow
def test_an_answer_is_found_in_other_formats(name):
    verdicts = [result.verdict for _, result in graded(name)]
    assert verdicts.count("unanswered") < len(verdicts) / 100
