"""Tables and JSON as people save them give the clean file's examples, or a clear message."""

import contextlib
import csv
import io
import json
import sys
import wave

import pytest
from file_support import pairs, quick, refusal
from hypothesis import given, settings
from hypothesis import strategies as st

from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.files.columns import Columns
from induct_learn.core.files.examples import read_examples
from induct_learn.core.files.inputs import read_inputs

CLEAN = 'input,output\n"Charged twice, café order",billing\nGröße passt nicht,returns\n'
PAIRS = [("Charged twice, café order", "billing"), ("Größe passt nicht", "returns")]
ROWS = [{"input": question, "output": answer} for question, answer in PAIRS]
TSV = "input\toutput\n" + "".join(f"{question}\t{answer}\n" for question, answer in PAIRS)
BODY = CLEAN.removeprefix("input,output\n")


@pytest.fixture
def save(tmp_path):
    def save(content, name="t.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


SAVED = {
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "unicode.txt": TSV.encode("utf-16"),
    "mac.csv": CLEAN.replace("\n", "\r").replace("é", "e\u0301"),
    "semicolons.csv": TSV.replace("\t", ";"),
    "hint.csv": "sep=;\r\n" + TSV.replace("\t", ";"),
    "gaps.csv": "\n,\n" + CLEAN.replace("\n", "\n\n,\n"),
    "margins.tsv": "".join(f"\t{line}\t\t\n" for line in TSV.splitlines()),
    "title.csv": "Questions\nExported:,2026-01-05\n" + CLEAN,
    "padded.csv": " Question , ANSWER \n" + BODY,
    "unnamed.csv": "Ticket,Team\n" + BODY,
    "padded-unnamed.csv": "Ticket, Team\n" + BODY,
    "titled-unnamed.csv": "Tickets of May\n\nTicket,Team\n" + BODY,
    "one-name.csv": "ticket,label\n" + BODY,
    "twice.csv": CLEAN + "\ufeff" + CLEAN,
    "list.json": json.dumps(ROWS, indent=2).encode("utf-8-sig"),
    "wrapped.json": json.dumps({"name": "x", "keywords": ["a"], "examples": ROWS}),
    "pairs.json": json.dumps([("input", "output"), *PAIRS]),
    "lines.json": lines(*ROWS),
    "list.jsonl": json.dumps(ROWS),
    "indented.jsonl": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "case.jsonl": lines(ROWS[0], {}, {key.upper(): value for key, value in ROWS[1].items()}),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(save, monkeypatch, name):
    path = save(SAVED[name], name)
    assert pairs(path) == PAIRS
    assert [row.text for row in read_inputs(path)][:2] == [question for question, _ in PAIRS]
    if not name.endswith("-unnamed.csv"):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
        assert pairs("-") == PAIRS


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("input,output\na,b\nHello, world,c\n", ["row 3", "3 cells", "quotes"]),
        ("input,output,note\na,b,\nHello, world,c,\n", ["row 3", "4 cells"]),
        ("id,input,output\n1,a,b\n2,c\n", ["row 3", "only 2"]),
        ('input,output\n"a,b\nc,d\n', ["row 2", "quote"]),
        ('input,output\n"a,b\n"c",d\n', ["row 2", "quote"]),
        ("input,Input,output\na,b,c\n", ["row 1", "two columns"]),
        ("question,text,answer\na,b,c\n", ['"question" or "text"', "--input-column"]),
        ("instruction,input,output\na,b,c\n", ['"instruction"', "--input-column"]),
        ("input,answer,label\na,b,c\n", ['"answer" or "label"', "--output-column"]),
        ("a,b,c\nd,e,f\n", ["--input-column"]),
        ("question,solution\na,b\n", ['"solution"', "--output-column"]),
        ("Where is it?,shipping\nPay me,refund\n", ["row 1", "header or data", "--header no"]),
        ("1,Where is it?\n2,Pay me\n", ["row 1", "header or data"]),
        ("101,Where is it?\n102,Pay me\n", ["row 1", "header or data"]),
        ("Where is it?\nHi,there\nYo,you\nOk,then\n", ["row 2", "--delimiter none"]),
        ("label\nbilling\n", ["which column is the input"]),
        ("Ticket,Team\n,billing\n", ["--input-column"]),
        ("a,b\ninput,output\nc,d\n", ["row 2", "looks like the header"]),
        ("input,output\na,\nb,x\n\nc, \n", ["t.csv, row 2, row 5: no answer"]),
        ('input,output\n"a\nb",x\nc,\n', ["row 3 (line 4): no answer"]),
        ("input,output\na,\n", ["row 2", '--output-column ""']),
        ("input,output\n,x\n", ["row 2: no input"]),
        ("a;b,c\nd;e,f\n", ["--delimiter"]),
        ("input,output\n", ["no examples"]),
        ("", ["no examples"]),
        ("input,output\nПривет как дела,хорошо\n".encode("cp1251"), ["--encoding", "cp1251"]),
        (b"\xd0\xcf\x11\xe0 old", ["xlsx or CSV"]),
        (b"\x89PNG\r\n\x1a\n\0\0\0", ["text"]),
        ('{"input": "a"}\n{"input": "b",}\n', ["line 2", "not valid JSON"]),
        ('{"input": "a", "input": "b"}', ['"input" twice']),
        ('{"input": ["a", "b"], "output": ["c", "d"]}', ["one list of rows"]),
        ('{"train": [{"input": "a"}], "test": [{"input": "b"}]}', ["one list of rows"]),
        ('[{"input": "a", "output": "b"}, {"input": "c", "output": null}]', ["item 2: no answer"]),
        ('{"input": "\\ud83d"}', ["line 1", "half of a character"]),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_place_and_the_fix(save, content, words):
    message = refusal(save(content))
    assert all(word in message for word in words), message


def test_options_settle_an_ambiguous_file(save):
    path = save("Where is it?,shipping\n")
    assert pairs(path, input=("1",), output="2") == [("Where is it?", "shipping")]
    assert pairs(path, delimiter="none") == [("Where is it?,shipping", None)]
    path = save("Subject,Body,Team\nHi,Pay me,refund\n")
    assert pairs(path, input=("subject", "body"), output="team") == [
        ("Subject: Hi\nBody: Pay me", "refund")
    ]
    assert '"Subject", "Body" or "Team"' in refusal(path, input=("title",))
    assert pairs(save("question,note\na,b\n"), output="") == [("a", None)]
    assert pairs(save("input:output\nd:e,f\n"), delimiter=":") == [("d", "e,f")]
    path = save("input,output\nда,нет\n".encode("cp1251"))
    assert pairs(path, encoding="cp1251") == [("да", "нет")]
    assert "--encoding" in refusal(path, encoding="utf-8")
    assert "--encoding" in refusal(path, encoding="russian")
    assert "--delimiter" in refusal(path, encoding="cp1251", delimiter="::")


@pytest.mark.parametrize(
    "text", ["café", "¿Qué año?", "It’s £5", "não", "blåbær", "perché è così", "5 €", "naïve 25°"]
)
def test_a_short_western_file_is_never_garbled(save, text):
    try:
        assert pairs(save(f"input,output\n{text},x\n".encode("cp1252"))) == [(text, "x")]
    except InductLearnError as error:
        assert "Columns(encoding=" in str(error)


def test_a_file_joined_from_two_encodings_is_refused(save):
    western = "".join(f"Größe {n} passt nicht für mich,returns\n" for n in range(20))
    path = save("input,output\ncafé,billing\n".encode() + western.encode("cp1252"))
    assert "mix UTF-8" in refusal(path)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (CLEAN.encode("cp1252"), "read as cp1252"),
        ("Ticket,Team\n" + BODY, 'header: "Ticket", "Team"'),
    ],
)
def test_a_guess_about_a_file_is_told(save, cli, content, said):
    assert said in cli("learn", save(content), "--task", "any", "--dry-run").err
    assert said not in cli("learn", save(CLEAN), "--task", "any", "--dry-run").err


def test_text_that_a_run_leaves_out_of_the_input_is_mentioned(save, caplog):
    caplog.set_level("INFO", "induct_learn")
    path = save("id,subject,text\n1,Refund,Charged twice\n")
    list(read_inputs(path, Columns(("subject", "text"))))
    assert not caplog.text
    list(read_inputs(path))
    assert 'only "text" is sent' in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        ",Type,Description\n0,Question,Parcel late\n1,Incident,Charged twice\n",
        "Type,Description,\nQuestion,Parcel late,urgent\nIncident,Charged twice,\n",
        "Type,Description,Comment,Comment\nQuestion,Parcel late,a,b\nIncident,Charged twice,c,d\n",
    ],
)
def test_a_header_with_a_blank_or_repeated_name_loses_no_row(save, content):
    rows = read_inputs(save(content), Columns(("Description",)))
    assert [row.text for row in rows] == ["Parcel late", "Charged twice"]
    with pytest.raises(InductLearnError, match=r"Columns\(input="):
        list(read_inputs(save(content)))


def test_addresses_are_not_taken_for_the_input_because_they_are_long(save):
    path = save("Requester,Message\nalexandra.smith@example.com,Refund please\n")
    with pytest.raises(InductLearnError, match="which column is the input"):
        list(read_inputs(path))


def test_a_file_that_cannot_be_opened_is_named(tmp_path):
    assert "does not exist" in refusal(tmp_path / "absent.csv")
    assert "folder" in refusal(tmp_path)


def test_a_first_row_of_data_is_not_taken_for_a_header(save):
    assert len(pairs(save("Is it late?,question\nPay me,order\nWho are you?,question\n"))) == 3
    assert pairs(save("two plus two,4\nsix,6\n"))[0] == ("two plus two", "4")
    for content in "sentence,kind\nwhy,question\ngo,order\n", "cat,chat\ndog,chien\nhen,poule\n":
        assert "header or data" in refusal(path := save(content))
        assert [
            len(pairs(path, header=header, input="1", output="2")) for header in ("yes", "no")
        ] == [2, 3]


def test_answers_stay_as_typed(save):
    typed = ["007", "1.10", "NA", "No", "null", "0", "=1+1", "<script>"]
    path = save("input,output\n" + "".join(f"q{text},{text}\n" for text in typed))
    assert [answer for _, answer in pairs(path)] == typed
    typed = ["1.10", "0", "1e3", "false", '{"b": [1.50, null], "a": "é"}', '["a", "b"]']
    path = save("".join(f'{{"input": {n}, "output": {text}}}\n' for n, text in enumerate(typed)))
    assert [answer for _, answer in pairs(path)] == typed


def test_questions_alone_have_no_answers(save):
    assert pairs(save("id,question,notes\n1,a,\n")) == [("a", None)]
    assert pairs(["a", "b"]) == [("a", None), ("b", None)]


def test_repeats_are_dropped_except_in_a_test_set():
    assert pairs([("a", "x"), ("a", "x")]) == [("a", "x")]
    assert pairs([("a\nb", "x"), ("a\r\nb", "x")]) == [("a\nb", "x")]
    assert len(read_examples([("a", "x"), ("a", "x"), ("a", "y")], as_test_set=True)) == 3


def test_one_input_keeps_each_spelling_of_its_answer():
    both = [("a", "bug#ui"), ("a", "ui#bug")]
    assert pairs(both * 2) == both


def test_python_items_can_be_mixed():
    items = [{"Question": "a", "answer": 0}, ("b", True), ("c", [1, "é"]), Example("d", "x")]
    assert pairs(iter(items)) == [("a", "0"), ("b", "true"), ("c", '[1, "é"]'), ("d", "x")]
    assert "example 2: no answer" in refusal([("a", 1), ("b", float("nan"))])
    assert "example 1" in refusal([("a", "b", "c")])
    assert "example 1" in refusal([("a", object())])
    assert "list of dicts" in refusal({"input": "a", "output": "b"})


def test_a_clip_is_found_beside_the_file_whatever_the_working_directory(
    save, tmp_path, monkeypatch
):
    (tmp_path / "clips").mkdir()
    clip = tmp_path / "clips" / "a.wav"
    with wave.open(str(clip), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(b"\x01\x02" * 4000)
    monkeypatch.chdir(tmp_path / "clips")
    path = save("audio,speaker,label\nclips\\a.wav,Ann,one\n")
    [example] = read_examples(path)
    assert (example.input, example.output, example.audio.seconds) == ("", "one", 0.5)
    assert next(read_inputs(path)).media == {"audio": clip}
    assert read_examples([{"audio": clip, "label": "one"}, (example.audio, "one")]) == [example]
    path = save("audio,label\nabsent.wav,one\n")
    assert refusal(path).startswith("t.csv, row 2: ")
    assert next(read_inputs(path)).media == {"audio": tmp_path / "absent.wav"}


def test_inputs_keep_their_other_columns(save):
    first, second = read_inputs(save("ID,Text,\n007, a ,x\n008,,\n"))
    assert (first.origin, first.text) == ("t.csv, row 2", "a")
    assert first.fields == {"ID": "007", "Text": " a ", "(column 3)": "x"}
    assert second.text == ""
    [row] = read_inputs(save('{"text": 1.10, "n": 2, "m": [NaN, true, 1e999]}', "t.jsonl"))
    assert row.text == "1.10"
    assert json.dumps(row.fields) == '{"text": 1.1, "n": 2, "m": [null, true, "1e999"]}'


def test_a_list_of_questions_never_loses_its_first(save):
    def texts(content, name="t.txt", **options):
        return [row.text for row in read_inputs(save(content, name), Columns(**options))]

    assert texts('Where is it?\nHi, you\n"No", he said\n') == [
        "Where is it?",
        "Hi, you",
        '"No", he said',
    ]
    assert texts('question\n"Hi, you"\n') == ["Hi, you"]
    assert texts("My export\n\nquestion\nWhy?\n", "t.csv") == ["Why?"]
    with pytest.raises(InductLearnError, match='header="no"'):
        texts("review\nGood\n")
    assert texts("review\nGood\n", input=("review",)) == ["Good"]
    assert texts("review\nGood\n", input=("1",)) == ["review", "Good"]


words = st.text(st.sampled_from("ab 07,;\t|\"'\n\\=é中{"), min_size=1, max_size=12)
tables = st.dictionaries(*[words.map(str.strip).filter(bool)] * 2, min_size=1, max_size=6)


@quick
@given(tables, st.sampled_from(",;\t|"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_any_table_survives_being_saved_as_csv(save, table, delimiter, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("input", "output"), *table.items()])
    path = save(text.getvalue().encode(encoding))
    assert pairs(path, quotes="csv") == list(table.items())
    try:
        assert pairs(path) == list(table.items())
    except InductLearnError as error:
        assert 'quotes="csv"' in str(error)


@quick
@given(tables, st.booleans())
def test_any_table_survives_being_saved_as_json(save, table, by_line):
    rows = [{"input": question, "output": answer} for question, answer in table.items()]
    content = lines(*rows) if by_line else json.dumps(rows, ensure_ascii=False, indent=1)
    assert pairs(save(content, "t.json")) == list(table.items())


@settings(quick, max_examples=150)
@given(st.lists(st.sampled_from([*',;\t\n\r"{}[]: 1a\0é', "input", '"output"', "sep="])))
def test_no_file_gives_a_traceback(save, pieces):
    for name in ("t.csv", "t.json", "t.txt"):
        with contextlib.suppress(InductLearnError):
            read_examples(save("".join(pieces), name))
