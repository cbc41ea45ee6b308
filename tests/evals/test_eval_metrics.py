"""Where a prompt goes wrong: by label, by field and by confidence, and where the data does."""

import json
from dataclasses import astuple
from pathlib import Path

import pytest
from eval_support import base_install  # noqa: F401
from loopback import Response
from scripted import MODEL, Scripted, write_csv

from induct_learn import Example, Prompt, Report, evaluate, learn
from induct_learn.evals import disputes, stats
from induct_learn.evals.results import EvalRun

ABC = {"type": "label", "labels": ["a", "b", "c"]}
EVAL = ("eval", "t.csv", "--prompt", "p.yaml", "--model", MODEL, "-o", "out")
PLACES = ("Oslo", "Lima", "Kyiv", "Pune", "Graz", "Cork")
TICKETS = {
    **{f"My parcel to {place} never arrived": "a" for place in PLACES},
    **{f"I was charged twice in {place}": "b" for place in PLACES},
}
SLIP = "My parcel to Lima never arrived"


def scored(provider, answer, pairs, **options):
    """The result of a prompt whose model gives the second of each pair, for the first."""
    rows = [(f"row {at:03}.", expected) for at, (expected, _) in enumerate(pairs)]
    given = {text: said for (text, _), (_, said) in zip(rows, pairs, strict=True)}
    provider.respond = lambda request: given[next(filter(request.text.__contains__, given))]
    Prompt(task="sorting", answer=answer).save("p.yaml")
    write_csv(Path("t.csv"), rows)
    return evaluate("t.csv", prompts=["p.yaml"], model=MODEL, output="out", **options).results[0]


def test_each_label_has_its_precision_and_recall_and_the_commonest_mix_up_is_first(provider, cli):
    pairs = [("a", "a"), ("a", "b"), ("a", "b"), ("b", "b"), ("b", "?"), ("new", "c")]
    labels = scored(provider, ABC, [*pairs, ("a", Response("no", status=400))]).by_label
    assert [
        (score.label, score.expected, score.precision, score.recall) for score in labels.labels
    ] == [
        ("b", 2, 1 / 3, 1 / 2),
        ("a", 3, 1, 1 / 3),
        ("c", 0, 0, None),
        ("new", 1, None, 0),
    ]
    assert list(map(astuple, labels.confusions)) == [("a", "b", 2), ("b", None, 1), ("new", "c", 1)]
    assert labels.macro_f1 == pytest.approx((0.4 + 0.5) / 4)
    said = cli(*EVAL).out
    assert '"b": precision 33.3%, recall 50.0%' in said and '2 × expected "a", given "b"' in said
    assert "review" not in said + Path("out/report.html").read_text()


def test_sets_get_f1(provider, cli):
    pairs = [("a, b", "b, a"), ("a, b", "a, c"), ("a, new", "a"), ("none", "none"), ("none", "?")]
    labels = scored(provider, ABC | {"type": "labels"}, pairs).by_label
    assert labels.mean_f1 == pytest.approx((1 + 1 / 2 + 2 / 3 + 1 + 0) / 5)
    assert labels.micro_f1 == 2 * 4 / (6 + 5)
    assert list(map(astuple, labels.confusions)) == [("b", "c", 1), ("new", None, 1)]
    assert "F1 63.3%, micro F1 72.7%" in cli(*EVAL).out


def test_json_is_scored_by_field_where_either_side_fills_it(provider, cli):
    tags = {"type": "array", "uniqueItems": True}
    schema = {"type": "object", "properties": {"tags": tags, "to": {}, "lines": {}, "note": {}}}
    order = {"to": {"city": "Oslo"}, "lines": [{"n": 1}, {"n": 2}], "tags": ["x", "y"]}
    pairs = [
        (order, {"to": {"city": "Lima"}, "lines": [{"n": 1}], "tags": ["y", "x"], "note": None}),
        ({"to": {"city": "Cork"}}, {"to": {"city": "Cork"}, "note": "soon"}),
        ({"to": {"city": "Graz"}}, "no JSON"),
    ]
    texts = [(json.dumps(expected), json.dumps({"answer": given})) for expected, given in pairs]
    fields = scored(provider, {"type": "json", "schema": schema}, texts).by_field
    assert list(map(astuple, fields)) == [
        ("to.city", 1 / 3, 1, 1, 1, 0),
        ("lines[].n", 1 / 2, 1, 0, 1, 0),
        ("note", 0, 0, 0, 0, 1),
        ("tags", 1, 1, 0, 0, 0),
    ]
    assert '"to.city": right in 1 of 3' in cli(*EVAL).out
    assert Report.rebuild("out").results[0].by_field == fields


def test_what_a_matcher_accepts_is_no_confusion(provider):
    result = scored(provider, ABC, [("a", "b"), ("c", "c")], matcher=lambda given, wanted: True)
    assert (result.by_label.confusions, result.by_label.macro_f1) == ([], 1)


def test_accuracy_is_set_against_the_share_sent_to_review(provider, cli):
    scored(provider, ABC, [("a", "?"), ("a", "b"), ("a", "a"), ("a", "b"), *[("a", "a")] * 6])
    saved, sureness = EvalRun.read(Path("out")), [None, 0.2, 0.5, 0.5, *[0.9] * 5, None]
    rows = [
        row.model_copy(update={"confidence": sure, "needs_review": row.item <= 2})
        for row, sure in zip(saved.rows, sureness, strict=True)
    ]
    saved.model_copy(update={"rows": rows}).write(Path("out"))
    review = Report.rebuild("out").results[0].review
    assert list(map(astuple, review.curve)) == [
        (0, 7 / 10, 0, None),
        (0.1, 7 / 9, 1 / 3, 0.2),
        (0.2, 7 / 8, 2 / 3, 0.5),
        (0.4, 1, 1, 0.9),  # two rows are equally sure, so no threshold sends three
        (0.9, 1, 1, 1),
    ]
    assert astuple(review.flagged) == (0.2, 7 / 8, 2 / 3, None)
    said = cli("eval", "--rebuild", "-o", "out").out
    assert "20.0% of rows need review" in said and "other rows: 87.5%" in said
    assert "confidence under 0.9" in Path("out/report.html").read_text()


def test_a_learned_prompts_confidence_reaches_the_report(provider):
    topics = {"a": "parcel never arrived", "b": "card was charged twice", "c": "app keeps crashing"}
    rows = [
        (f"My {topic}, case {at}.", label) for at in range(45) for label, topic in topics.items()
    ]
    odd = ("Zzyzx quux?", "a")
    provider.respond = Scripted({**dict(rows), odd[0]: "b"})
    prompt = learn(rows[:120], "sorting", model=MODEL, bank="yes")
    prompt.save("p.yaml")
    test = [*rows[120:], odd]
    review = evaluate(test, prompts=["p.yaml"], model=MODEL, output="out").results[0].review
    assert (review.flagged.mistakes_caught, review.flagged.accuracy_of_rest) == (1, 1)
    kept = [(row.confidence, row.needs_review) for row in EvalRun.read(Path("out")).rows]
    asked = prompt.batch([text for text, _ in test], model=MODEL)
    assert kept == [(answer.confidence, answer.needs_review) for answer in asked]


@pytest.fixture
def one_slip(provider):
    write_csv(Path("t.csv"), (TICKETS | {SLIP: "b"}).items())
    Prompt(task="sorting", answer=ABC).save("p.yaml")
    provider.respond = Scripted(TICKETS)


def test_a_label_that_neighbours_and_model_dispute_is_named_by_its_row(one_slip, provider, cli):
    # The model alone disputes this one, and its neighbours bear its label out.
    provider.respond = Scripted(TICKETS | {"I was charged twice in Cork": "a"})
    assert 't.csv, row 3: labelled "b", but looks like "a"' in cli(*EVAL).out
    [dispute] = Report.rebuild("out").disputes
    assert (dispute.input, dispute.model_was_asked, len(provider.requests)) == (
        SLIP,
        True,
        len(TICKETS),
    )
    assert SLIP not in dispute.neighbours and {TICKETS[text] for text in dispute.neighbours} == {
        "a"
    }


@pytest.mark.parametrize("said", ["b", "c"])
def test_the_neighbours_alone_dispute_nothing(one_slip, provider, cli, said):
    provider.respond = Scripted(TICKETS | {SLIP: said})
    assert json.loads(cli(*EVAL, "--json").out)["disputes"] == []


def test_a_prompts_bank_votes_too_and_an_item_need_not_be_a_voter(one_slip, cli, monkeypatch):
    monkeypatch.setattr(disputes, "MOST_VOTERS", 9)
    held = [Example(*row) for row in TICKETS.items() if row[0] != SLIP]
    Prompt(task="sorting", answer=ABC, examples=held).save("p.yaml")
    report = json.loads(cli(*EVAL, "--json").out)
    assert (report["items"], [dispute["suggested"] for dispute in report["disputes"]]) == (1, ["a"])


def test_only_named_embeddings_get_the_text_and_their_failure_loses_no_score(one_slip):
    class Broken:
        def embed_documents(self, texts):
            raise OSError("no route")

    report = evaluate("t.csv", prompts=["p.yaml"], model=MODEL, embeddings=Broken())
    assert report.results[0].correct == 11 and "not looked for" in report.notes[0]


@pytest.mark.slow
def test_50_000_predictions_of_1_000_labels_give_a_page_of_bounded_size(provider):
    names = [f"label {at}" for at in range(1000)]
    scored(provider, {"type": "label", "labels": names}, [(names[0], names[0])])
    saved = EvalRun.read(Path("out"))
    [cell], [learned], [row] = saved.cells, saved.learned, saved.rows
    run = saved.model_copy(
        update={
            "cells": [cell, cell.model_copy(update={"method": "other.yaml"})],
            "learned": [learned, learned.model_copy(update={"cell": 1})],
        }
    )

    def predicted(cell, at):
        is_right, expected = at // 1000 % 2 == cell, names[at % 1000]
        answer = expected if is_right else names[(at + 1 + at // 1000) % 1000]
        marked = {"answer": answer, "verdict": "correct" if is_right else "wrong"}
        return row.model_copy(update={"cell": cell, "item": at, "expected": [expected], **marked})

    rows = [predicted(cell, at) for cell in (0, 1) for at in range(25_000)]
    run.model_copy(update={"rows": rows}).write(Path("out"))
    report = Report.rebuild("out")
    [pair], labels = report.pairs, report.results[0].by_label
    assert (len(pair.fixed), len(pair.broken), pair.verdict) == (12_000, 13_000, "worse")
    assert (len(labels.labels), len(labels.confusions)) == (1000, 12_000)
    assert Path("out/report.html").stat().st_size < 3_000_000


def test_the_fewest_flips_that_can_tell():
    lost, kept = [False] * 6, [True] * 6
    assert stats.paired_test(lost, kept) < stats.LEVEL < stats.paired_test(lost[1:], kept[1:])
