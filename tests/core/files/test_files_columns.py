"""A prompt's own input columns, several answer columns, and answers left empty."""

import json

import pytest
from manual import ROOT
from openpyxl import Workbook

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.columns import Columns
from induct_learn.core.files.examples import read_example_set, read_examples
from induct_learn.core.files.inputs import question_from, read_inputs
from induct_learn.core.media.kinds import Clip

BOTH = ("Subject", "Body")
JOINED = "Subject: Hi\nBody: Pay me"


@pytest.fixture
def save(tmp_path):
    def save(content, name="t.csv"):
        (tmp_path / name).write_text(content)
        return tmp_path / name

    return save


def texts(path, **options):
    return [row.text for row in read_inputs(path, Columns(**options))]


def answers(source, **options):
    return [example.output for example in read_examples(source, Columns(**options))]


def test_only_real_column_names_are_remembered(save):
    def remembered(source, **options):
        return read_example_set(source, Columns(**options)).input_columns

    assert remembered(save("Subject,Body,label\nHi,Pay me,x\n"), input=("subject", "body")) == BOTH
    assert remembered([{"Question": "a", "answer": "b"}]) == ("Question",)
    assert remembered(save("Is it?,4\nWas it?,5\n"), input=("1",), output="2") == ()
    assert remembered(save('[["a", "b"]]', "t.json")) == remembered([("a", "b")]) == ()


def test_remembered_columns_are_joined_as_at_learning(save):
    path = save("Export of May\n\nBODY,text,subject,label\nPay me,other,Hi,refund\n")
    assert texts(path, remembered=BOTH) == [JOINED]
    assert read_examples(path, Columns(remembered=BOTH))[0].input == JOINED
    assert texts(path, remembered=BOTH, input=("text",)) == ["other"]
    assert texts(save("review\nGood\n"), remembered=("Review",)) == ["Good"]


def test_a_file_may_lack_a_lone_remembered_column_but_not_one_of_several(save):
    path = save("subject,text\nHi,Pay me\n")
    assert texts(path, remembered=("ticket",)) == ["Pay me"]
    with pytest.raises(InductLearnError, match=r'lacks "Body".*Columns\(input='):
        texts(path, remembered=BOTH)
    assert texts(save("Where is it?\n", "t.txt"), remembered=BOTH) == ["Where is it?"]


def test_remembered_columns_find_their_sheet(tmp_path):
    book = Workbook()
    for title, rows in {"faq": [["question"], ["Why?"]], "new": [BOTH, ["Hi", "Pay me"]]}.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert texts(tmp_path / "t.xlsx", remembered=BOTH) == [JOINED]


def test_a_dict_is_a_question():
    assert question_from({"body": "Pay me", "SUBJECT": "Hi", "label": "x"}, BOTH).input == JOINED
    assert question_from({"id": 7, "ticket": "Pay me", "answer": "x"}, ()).input == "Pay me"
    assert question_from({"text": "Pay me"}, ("ticket",)).input == "Pay me"
    clip = Clip.open(ROOT / "examples/voice/new.mp3")
    assert question_from({"audio": clip}, ()).audio == clip


@pytest.mark.parametrize(
    ("fields", "remembered", "words"),
    [
        ({"subject": "Hi"}, BOTH, '"Subject" and "Body"'),
        ({"from": "Ann", "about": "Pay me"}, (), 'under "input"'),
        ({"audio": "examples/voice/new.mp3"}, (), "Clip.open"),
        ({"answer": "x"}, (), 'under "input"'),
        ({"text": " "}, (), "empty"),
        ({}, (), 'under "input"'),
    ],
)
def test_a_dict_that_is_no_question_is_refused(fields, remembered, words):
    with pytest.raises(InductLearnError, match=words):
        question_from(fields, remembered)


def test_several_answer_columns_make_one_object(save):
    path = save("text,Team,priority\na,billing,007\nb, shipping ,\n")
    assert list(map(json.loads, answers(path, output=["team", "priority"]))) == [
        {"Team": "billing", "priority": "007"},
        {"Team": "shipping"},
    ]
    assert answers(path, output=["team"]) == ["billing", "shipping"]
    assert answers(path, output=[""]) == [None, None]
    path = save('{"text": "a", "n": 1.10, "ok": false, "why": null}', "t.jsonl")
    assert answers(path, output=("n", "ok", "why")) == ['{"n": 1.10, "ok": false}']


def test_an_empty_answer_means_what_the_user_says(save):
    rows = [{"output": "Acme"}, {"output": None}, {"output": " "}, {}]
    lines = (json.dumps(row | {"input": f"q{at}"}) for at, row in enumerate(rows))
    path = save("\n".join(lines), "t.jsonl")
    assert answers(path, empty_answer="none") == ["Acme", "none", "none", "none"]
    with pytest.raises(InductLearnError, match=r"line 2, line 3, line 4: no answer.*empty_answer="):
        answers(path)
    assert answers(save("text,a,b\nq,,\n"), output=("a", "b"), empty_answer="{}") == ["{}"]
    assert answers(save("question\nWhy?\n"), empty_answer="none") == [None]


def test_a_document_s_text_beside_a_question_is_not_dropped_unasked(save):
    path = save("question,document,answer\nWho won?,The court finds for Ann.,Ann\n")
    with pytest.raises(InductLearnError, match='could be "question" or "document"'):
        read_examples(path)


def test_examples_say_which_text_is_left_out(save, caplog):
    path = save("subject,text,label\nHi,Pay me,billing\n")
    read_examples(path, Columns(input="text"))
    assert not caplog.text
    assert read_examples(path)[0].input == "Pay me"
    assert "For other columns" in caplog.text


def test_the_answers_column_is_remembered_unless_its_name_is_a_usual_one(save):
    def remembered(content, **options):
        return read_example_set(save(content), Columns(**options)).output_column

    assert remembered("text,Decision,note\nPay me,x,y\n", output="decision") == "Decision"
    assert remembered("text,label,answer\nPay me,x,y\n", output="label") == "label"
    assert remembered("ticket,team\nPay me now,x\nWhere is it,x\n") == "team"
    assert remembered("text,label\nPay me,x\n") is None
    assert remembered("text,a,b\nPay me,x,y\n", output=("a", "b")) is None
    assert remembered("Is it?,4\nWas it?,5\n", input=("1",), output="2") is None


def test_a_remembered_answer_column_is_used_if_the_file_has_it_and_none_is_named(save):
    path = save("text,label,Decision\nPay me,old,new\n")
    assert answers(path, remembered_output="decision") == ["new"]
    assert answers(path, remembered_output="decision", output="label") == ["old"]
    assert answers(path, remembered_output="verdict") == ["old"]
    assert answers(save("text,question\nPay me,new\n"), remembered_output="text") == ["Pay me"]


def export(save, field, annotations):
    verdicts = ["accept", "ignore", "reject", "accept"]
    rows = (
        json.dumps({"text": f"Ticket {at}", field: annotation, "answer": verdict})
        for at, (annotation, verdict) in enumerate(zip(annotations, verdicts, strict=True))
    )
    return save("\n".join(rows), "t.jsonl")


@pytest.mark.parametrize(
    ("field", "annotations", "kept"),
    [
        ("accept", [["late"], [], ["lost"], ["late", "lost"]], ['["late"]', '["late", "lost"]']),
        ("label", ["late", "late", "late", "lost"], ["late", "lost"]),
        ("spans", [[{"start": 0}], [], [], []], ['[{"start": 0}]', "[]"]),
    ],
)
def test_an_annotators_verdict_is_not_the_answer(save, caplog, field, annotations, kept):
    path = export(save, field, annotations)
    with pytest.raises(InductLearnError, match=r"Columns\(output="):
        answers(path)
    assert answers(path, output=field) == kept
    assert "Left out 2 rejected or ignored rows" in caplog.text
    assert answers(path, output="answer") == ["accept", "ignore", "reject", "accept"]


def test_accept_and_reject_can_be_a_tasks_own_labels(save):
    path = save("text,author,answer\nA proof,Ann,accept\nA hunch,Bo,reject\n")
    assert answers(path) == ["accept", "reject"]


@pytest.mark.parametrize(
    "records",
    [
        [{"completed_by": 1, "result": [{"from_name": "team", "value": {"choices": ["late"]}}]}],
        json.dumps([{"from_name": "team", "value": {"choices": ["late"]}}]),
        [{"user_id": "7", "value": "late", "status": "submitted"}],
    ],
)
def test_an_annotation_tools_records_are_not_learned_as_answers(records):
    for column, options in ("label", {}), ("annotations", {"output": "annotations"}):
        with pytest.raises(InductLearnError, match="Export the labels alone"):
            answers([{"text": "Where is it?", column: records}], **options)


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("Да", "cp1251"),
        ("Ναι", "cp1253"),
        ("שלום", "cp1255"),
        ("你好", "gb18030"),
        ("Łódź", "cp1250"),
        ("5 zł", "cp1250"),
        ("Ayşe", "cp1254"),
        ("café", "mac-roman"),
    ],
)
def test_a_lone_word_in_another_code_page_is_not_garbled(tmp_path, word, encoding):
    (path := tmp_path / "t.csv").write_text(f"text\nMy parcel is late\n{word}\n", encoding)
    with pytest.raises(InductLearnError, match=r"Columns\(encoding="):
        texts(path)
    assert texts(path, encoding=encoding)[1] == word
