"""A value means what its author meant: in a file, as a Python type, and in a reply."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import AliasChoices, BaseModel, ConfigDict, Field
from scripted import MODEL, PAIRS, TASK, Scripted

from induct_learn import InductLearnError, Prompt, evaluate, grade, improve, learn
from induct_learn.core.answers.json_values import ABSENT, paired_items
from induct_learn.nodes.induce.sections import read_list

quick = settings(derandomize=True, max_examples=50, deadline=None, database=None)


def learned(answers, **options):
    rows = [(f"Row {'x' * at}.", answer) for at, answer in enumerate(answers)]
    return learn(rows, "a task", method="few-shot", k=len(rows), **options)


def amounts(*answers, delimiter=";"):
    rows = (f'Weigh {"x" * at}.{delimiter}"{answer}"\n' for at, answer in enumerate(answers))
    Path("in.csv").write_text(f"input{delimiter}output\n{''.join(rows)}")
    return "in.csv"


def learn_amounts(cli, file, kind="number"):
    options = ("--task", "weights", "--method", "few-shot", "--answer", kind)
    return cli("learn", file, *options, "-o", "p.yaml", "--model", MODEL)


@pytest.mark.parametrize(
    ("written", "delimiter", "meant"),
    [
        (["1,250", "2,5"], ";", [1.25, 2.5]),
        (["1,250", "2,5"], ",", [1.25, 2.5]),
        (["-1,250 €", "0,750 €"], ";", [-1.25, 0.75]),
        (["1.250", "1.234,5"], ";", [1234.5, 1250]),
        (["1,250", "2.5"], ";", [2.5, 1250]),
        (["1,250", "4"], ",", [4, 1250]),
    ],
)
def test_a_column_of_numbers_is_read_one_way(cli, provider, written, delimiter, meant):
    assert learn_amounts(cli, amounts(*written, delimiter=delimiter)).code == 0
    assert sorted(float(shown.answer) for shown in Prompt.load("p.yaml").demonstrations) == meant


def test_decimal_commas_are_numbers_with_no_declaration_too(cli):
    prompt = learn(amounts("1,250", "2,5"), "weights", method="few-shot")
    assert prompt.answer.type == "number"
    assert {shown.answer for shown in prompt.demonstrations} == {"1.25", "2.5"}


def test_corrections_and_test_files_are_read_one_way_too(cli, provider):
    provider.respond = Scripted({"Weigh .": "1.25", "": "2.5"})
    prompt = learned([7, 8], answer="number")
    prompt.save("p.yaml")
    file = amounts("1,250", "2,5")
    assert [row.answer for row in improve(prompt, file, model=MODEL).examples] == ["1.25", "2.5"]
    assert evaluate(file, prompts=["p.yaml"], model=MODEL).results[0].accuracy == 1


@pytest.mark.parametrize(
    "written", [["1,250", "2,375", "4"], ["1.250", "4"], ["1,250", "2,5", "2.5"]]
)
def test_a_column_that_does_not_show_its_decimal_mark_is_asked_about(cli, provider, written):
    learned([7, 8], answer="number").save("old.yaml")
    file = amounts(*written)
    for result in (
        learn_amounts(cli, file),
        cli("improve", "old.yaml", file, "--model", MODEL),
        cli("eval", file, "--prompt", "old.yaml", "--model", MODEL),
    ):
        assert result.code == 1
        assert "in.csv, row 2" in result.err
        assert "decimal mark" in result.err
    assert not provider.requests
    assert learn_amounts(cli, file, "text").code == 0
    assert written[0] in [shown.answer for shown in Prompt.load("p.yaml").demonstrations]


@pytest.mark.parametrize("text", ["I can't help you with the move.", "As an AI fan, I agree."])
@pytest.mark.parametrize("form", ['{{"answer": "{}"}}', "Final answer: {}"])
def test_a_translation_may_read_like_a_refusal(provider, text, form):
    provider.respond = lambda request: form.format(text)
    assert Prompt(task="translation").ask("Hallo", model=MODEL).answer.rstrip(".") == text[:-1]


def test_an_invoice_that_lacks_its_first_line_misses_one_line(provider, tmp_path):
    lines = [{"item": item, "price": at} for at, item in enumerate("abcd", 1)]
    learned([{"lines": lines[:1]}]).save(tmp_path / "p.yaml")
    reply = [lines[1] | {"price": 9}, *lines[2:]]
    provider.respond = Scripted({"": json.dumps({"lines": reply})})
    test = [("Invoice", {"lines": lines})]
    report = evaluate(test, prompts=[tmp_path / "p.yaml"], model=MODEL, output=tmp_path)
    assert {
        score.field: (score.right, score.wrong, score.missed)
        for score in report.results[0].by_field
    } == {"lines[].item": (3, 0, 1), "lines[].price": (2, 1, 1)}


@pytest.mark.parametrize("misread", [{}, {"price": 0}])
@pytest.mark.parametrize("order", [1, -1])
def test_a_missed_line_and_an_invented_one_leave_the_lines_between_right(
    provider, tmp_path, misread, order
):
    lines = [{"item": item, "price": at, "unit": "kg"} for at, item in enumerate("abcde", 1)]
    learned([{"lines": lines[:1]}]).save(tmp_path / "p.yaml")
    reply = [*(line | misread for line in lines[1:]), {"item": "z", "price": 9, "unit": "kg"}]
    provider.respond = Scripted({"": json.dumps({"lines": reply[::order]})})
    test = [("Invoice", {"lines": lines[::order]})]
    report = evaluate(test, prompts=[tmp_path / "p.yaml"], model=MODEL, output=tmp_path)
    [item] = (score for score in report.results[0].by_field if score.field == "lines[].item")
    assert (item.right, item.wrong, item.missed, item.added) == (4, 0, 1, 1)


@quick
@given(st.lists(st.sampled_from(["keep", "miss", "add"]), max_size=30))
def test_aligning_keeps_every_item_in_order_and_pairs_those_that_both_have(edits):
    said = [at for at, edit in enumerate(edits) if edit != "miss"]
    expected = [at for at, edit in enumerate(edits) if edit != "add"]
    pairs = paired_items(said, expected, {})
    assert [[pair[side] for pair in pairs if pair[side] != ABSENT] for side in (0, 1)] == [
        said,
        expected,
    ]
    assert sum(ours == theirs for ours, theirs in pairs) == edits.count("keep")


items = st.lists(st.sampled_from([None, 1, "a", {"a": 1}, {"a": 2, "b": 1}, [1]]), max_size=4)


@quick
@given(items, items)
def test_only_the_same_items_in_the_same_order_are_right(said, expected):
    result = grade(json.dumps({"a": said}), json.dumps({"a": expected}), answer="json")
    assert (result.verdict == "correct") == (said == expected)


def test_a_type_with_fewer_labels_is_refused_or_gives_a_file_that_loads(tmp_path):
    labels = dict.fromkeys(["billing", "shipping", "technical", "sales"], "A team")
    learn(PAIRS, TASK, method="few-shot", labels=labels).save(path := tmp_path / "p.yaml")
    with pytest.raises(InductLearnError, match='"technical" is not one of the labels'):
        Prompt.load(path, answer=Literal["billing", "shipping"])
    Prompt.load(path, answer=Literal["billing", "shipping", "technical"]).save(path)
    assert list(Prompt.load(path).answer.descriptions) == ["billing", "shipping", "technical"]


RULE = "Send refunds to billing. Never to shipping."


@pytest.mark.parametrize(
    ("written", "rules"),
    [
        (f"1) {RULE}", [RULE]),
        (RULE, [RULE]),
        (f"- {RULE}\n- Be brief.", [RULE, "Be brief."]),
        ([RULE.replace(". ", ".\n"), "2. Be brief."], [RULE, "Be brief."]),
        ("None", []),
    ],
)
def test_a_rule_is_kept_whole(written, rules):
    assert read_list(json.dumps({"Rules": written}), "Rules") == rules


SLOW, NAME = "^([A-Za-z]+ ?)+$", "a" * 200 + "!"
DRAFT = "http://json-schema.org/draft-07/schema#"


def named(pattern):
    return {"type": "object", "properties": {"name": {"type": "string", "pattern": pattern}}}


@pytest.mark.parametrize(
    ("schema", "fits", "does_not"),
    [
        (named(r"^\p{L}+$"), {"name": "Zoë"}, {"name": "R2"}),
        (named(SLOW), {"name": "Al Bo"}, {"name": NAME}),
        (
            named(SLOW) | {"$schema": DRAFT, "additionalProperties": {"$ref": "#"}},
            {"next": {"name": "Al"}},
            {"next": {"name": NAME}},
        ),
        ({"type": "object", "propertyNames": {"pattern": SLOW}}, {"Al": 1}, {NAME: 1}),
        ({"type": "object", "patternProperties": {SLOW: {"const": 1}}}, {NAME: 2}, {"Al": 2}),
        (
            {"type": "object", "patternProperties": {SLOW: {}}, "additionalProperties": False},
            {"Al": 1},
            {NAME: 1},
        ),
    ],
)
def test_a_pattern_gives_its_verdict_without_backtracking(schema, fits, does_not):
    replies = (json.dumps(fits), json.dumps(does_not))
    verdicts = [grade(reply, replies[0], answer=schema).verdict for reply in replies]
    assert verdicts == ["correct", "unanswered"]


class Compiled(BaseModel):
    name: str = Field(pattern=re.compile(SLOW))


class Backtracking(BaseModel):
    model_config = ConfigDict(regex_engine="python-re")
    name: str = Field(pattern=SLOW)


@pytest.mark.parametrize(
    "answer",
    [
        named(r"^(?!x)"),
        named(r"(a)\1"),
        named("("),
        {"type": "object", "patternProperties": {"(?=a)": {}}},
        {"type": "object", "patternProperties": {SLOW: {}}, "unevaluatedProperties": False},
        list[Compiled],
        Backtracking,
    ],
)
def test_a_pattern_that_cannot_run_in_linear_time_is_refused(answer):
    with pytest.raises(InductLearnError, match="pattern"):
        learned([{"name": "Al"}], answer=answer)


def test_a_stored_prompt_with_such_a_pattern_opens_and_makes_no_call(cli, provider):
    learned([{"name": "Al"}], answer=named("AAA|Al")).save("p.yaml")
    Path("p.yaml").write_text(Path("p.yaml").read_text().replace("AAA", "A(?=l)"))
    assert '"name": "Al"' in cli("show", "p.yaml").out
    result = cli("ask", "p.yaml", "Hello", "--model", MODEL)
    assert (result.code, provider.requests) == (1, [])
    assert "look-around" in result.err


@pytest.mark.parametrize("answer", ["label", "labels"])
@pytest.mark.parametrize("notes", [["n/a"], ["skip"], ["not sure"], ["ask Dana"], ["correct"] * 2])
def test_a_label_that_may_be_a_note_is_asked_about(provider, answer, notes):
    provider.respond = Scripted({"": "billing"})
    prompt = learn(PAIRS, TASK, method="few-shot", answer=answer)
    rows = [(f"Ticket {at}", note) for at, note in enumerate(notes)]
    with pytest.raises(InductLearnError, match=f'is "{notes[0]}" a reviewer'):
        improve(prompt, rows, model=MODEL)
    assert not provider.requests
    assert improve(prompt, rows, model=MODEL, new_label=notes[0]).labels[-1] == notes[0]


def test_in_a_sheet_any_label_that_is_seen_once_is_asked_about(provider, tmp_path):
    (sheet := tmp_path / "a.csv").write_text(
        "input,answer,status,correction\nHallo,billing,answered,später\n", "utf-8"
    )
    with pytest.raises(InductLearnError, match='is "später" a reviewer'):
        improve(learn(PAIRS, TASK, method="few-shot"), sheet, model=MODEL)


CHOICES = ["late", "refund", "damaged", {"choices": ["late", "damaged"]}] * 3


def test_an_object_of_choices_is_never_a_label():
    for answer in (None, "label"):
        with pytest.raises(InductLearnError, match='`answer="labels"`'):
            learned(CHOICES, answer=answer)
    assert learned(CHOICES, answer="labels").labels == ["damaged", "late", "refund"]
    with pytest.raises(InductLearnError, match="is a JSON object, and no label"):
        learned([{"late": 1, "refund": 0}, {"late": 0, "refund": 1}], answer="labels")


@pytest.mark.parametrize(
    "flags", [[[1, 1, 0], [0, 0, 1]], [[1, 0], [0, 1]], [[True, False], [True, True]], ["1,0,0"]]
)
def test_a_flag_for_each_label_is_no_set_of_labels(flags):
    with pytest.raises(InductLearnError, match="a flag for each label"):
        learned(flags * 3, answer="labels")


@pytest.mark.parametrize(
    "answers",
    [["bug", "ui", "docs", "bug ui"], ["wash, cut", "wash, fry", "cut, fry", "wash, cut, fry"]],
)
def test_what_may_or_may_not_be_a_set_is_asked_about(answers):
    with pytest.raises(InductLearnError, match="a set of labels"):
        learned(answers * 3)


class Bed(Enum):
    TWIN = "twin"


class Guest(BaseModel):
    first_name: str = Field(alias="firstName")
    last_name: str | None = Field(None, validation_alias=AliasChoices("surname", "family"))
    room: int = Field(0, serialization_alias="roomNumber")


class Stay(BaseModel):
    guests: list[Guest]
    bed: Bed
    total: Decimal | None = None
    at: datetime | None = None
    nights: timedelta | None = None


@dataclass
class Room:
    bed: Bed


STAY = Stay(
    guests=[Guest(firstName="Al", surname="Bo", room=1)],
    bed=Bed.TWIN,
    total=Decimal("12.50"),
    at=datetime(2025, 1, 1, 9, tzinfo=UTC),
    nights=timedelta(days=1),
)
SAID = {
    "guests": [{"firstName": "Al", "surname": "Bo", "room": 1}],
    "bed": "twin",
    "total": 12.5,
    "at": "2025-01-01T10:00:00+01:00",
    "nights": "PT24H",
}


@pytest.mark.parametrize(
    ("change", "accuracy"),
    [({}, 1), ({"total": "12.5"}, 1), ({"total": 12.51}, 0), ({"at": "2025-01-01T10:00:00Z"}, 0)],
)
def test_equal_values_are_equal_after_saving_too(provider, tmp_path, change, accuracy):
    learned([STAY], answer=Stay).save(path := tmp_path / "p.yaml")
    assert json.loads(Prompt.load(path).demonstrations[0].answer)["guests"] == SAID["guests"]
    provider.respond = Scripted({"": json.dumps(SAID | change)})
    report = evaluate([("A stay", STAY)], prompts=[path], model=MODEL, output=tmp_path)
    assert report.results[0].accuracy == accuracy
    value = Prompt.load(path, answer=Stay).ask("A stay", model=MODEL).value
    assert (value == STAY) == bool(accuracy)
    verdict = grade(json.dumps(SAID | change), STAY, answer=Stay).verdict
    assert (verdict == "correct") == bool(accuracy)


@pytest.mark.parametrize(
    ("answer", "value", "text"),
    [
        (Room, Room(Bed.TWIN), '{"bed": "twin"}'),
        (Room, {"bed": Bed.TWIN}, '{"bed": "twin"}'),
        (set[Bed], {Bed.TWIN}, "twin"),
        (list[Decimal], "[12345678901234567890.12]", '["12345678901234567890.12"]'),
    ],
)
def test_a_value_of_the_declared_type_is_accepted_as_it_is(answer, value, text):
    assert learned([value], answer=answer).demonstrations[0].answer == text


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ({"type": "object", "properties": {"city": {"type": "string"}}}, "unanswered"),
        ({"properties": {"city": "Rome"}}, "unanswered"),
        ({"city": "Rome", "properties": {"old": True}}, "answered"),
    ],
)
def test_a_schema_is_no_answer(provider, reply, status):
    old = {"format_version": 1, "task": "trips", "answer_format": "The answer is a JSON object."}
    provider.respond = lambda request: json.dumps(reply)
    assert Prompt.from_dict(old).ask("To Rome", model=MODEL).status == status


@pytest.mark.parametrize("label", ["Answer", "Antwort", "Final answer", "Praise"])
@pytest.mark.parametrize("form", ["Final answer: {}", "So.\n**Answer:** {}", '{{"answer": "{}"}}'])
@pytest.mark.parametrize(
    "end", ["", "<|im_end|>", "<|eot_id|>\n<|end_of_text|>", " </s>", "<end_of_turn>\n<eos>"]
)
def test_a_label_is_read_whatever_it_looks_like_and_however_the_turn_ends(label, form, end):
    labels = Literal["Answer", "Antwort", "Final answer", "Praise"]
    assert grade(form.format(label) + end, label, answer=labels).verdict == "correct"


@pytest.mark.parametrize(
    "markers",
    ["Antwort:\n\nAntwort:", "Antwort: Antwort:", "Final answer:\nRéponse :", "答案：答案："],
)
def test_a_doubled_marker_is_one(markers):
    assert grade(f"{markers} C", "C").verdict == "correct"


PIECES = ["<think>", "</think>", "Final answer:", "<final_answer>", '{"answer": 1}', "<|im_end|>"]
texts = st.lists(st.sampled_from([*PIECES, *"{}[]'\"\\/ \n"])).map("".join)


@quick
@given(texts, texts)
def test_a_text_in_the_reply_s_object_is_taken_exactly(reasoning, text):
    reply = json.dumps({"reasoning": reasoning, "answer": f"a{text}z"})
    assert grade(reply, "b", answer=str).answer == f"a{text}z"
