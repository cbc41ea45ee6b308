"""A run's output on its way through a spreadsheet, and a prompt file that others write too."""

import csv
import io
import json
import os
import re
import threading
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import MODEL, PAIRS, Scripted, write_csv

from induct_learn import Columns, Prompt, improve
from induct_learn.answering import saving
from induct_learn.core.calls.journal import Journal
from induct_learn.runs.corrections import read_corrections
from induct_learn.runs.inputs import CheckedInput
from induct_learn.runs.output import guarded, unguarded

LABELS = {"type": "label", "labels": ["billing", "shipping", "technical"]}
PROMPT = Prompt(task="routing", answer=LABELS, input_columns=["text"])
LEARN = ("learn", "pairs.csv", "--task", "routing", "--method", "few-shot", "-o", "p.yaml")


@pytest.fixture
def run(cli, provider, monkeypatch):
    """Answers the texts: shipping for a parcel, and otherwise billing."""
    monkeypatch.setenv("INDUCT_LEARN_MODEL", MODEL)
    provider.respond = Scripted({"My parcel": "shipping", "": "billing"})
    PROMPT.save("p.yaml")
    write_csv(Path("pairs.csv"), PAIRS)

    def run(texts, output="out.csv", *options):
        rows = (json.dumps({"id": f"00{at}", "text": text}) for at, text in enumerate(texts))
        Path("in.jsonl").write_text("\n".join(rows))
        return cli("run", "p.yaml", "in.jsonl", "-o", output, *options)

    return run


def load(name="out.csv"):
    if name.endswith(".xlsx"):
        names, *rows = openpyxl.load_workbook(name).active.values
        return [dict(zip(names, row, strict=True)) for row in rows]
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save(rows, name="out.csv", encoding="utf-8"):
    table = [list(rows[0]), *(list(row.values()) for row in rows)]
    if name.endswith(".xlsx"):
        sheet = (book := openpyxl.Workbook()).active
        for row in table:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
        return book.save(name)
    with Path(name).open("w", newline="", encoding=encoding, errors="replace") as file:
        return csv.writer(file).writerows(table)


def held():
    return {example.input: example.answer for example in Prompt.load("p.yaml").examples}


@pytest.mark.parametrize(
    ("text", "changed"),
    [
        ("4006381333931123", "4.00638E+15"),
        ("00417", "417"),
        ("1-2", "2-Jan"),
        ("Посылка не пришла", "Посылка не пришла"),  # the encoding does the rest
    ],
)
@pytest.mark.parametrize("name", ["out.csv", "checked by Dana.csv"])
def test_an_input_that_the_spreadsheet_changed_is_not_learned(run, cli, text, changed, name):
    run(["My parcel", text])
    rows = load()
    rows[1] |= {"text": changed, "correction": "technical"}
    save(rows, name, "cp1252")
    result = cli("improve", "p.yaml", name)
    assert (result.code, held()) == (1, {})
    assert all(words in result.err for words in (f"{name}, row 3: ", ".xlsx", "`status`"))


def test_sorted_deleted_and_added_rows_and_changes_to_other_columns_are_no_fault(run, cli):
    run(["My parcel", "Two\r\nlines", "Gone"])
    first, second, _ = load()
    added = dict.fromkeys(first, "") | {"text": "New"}
    rows = [second | {"text": " Two\nlines "}, added, first]
    save([row | {"id": "7", "correction": "technical"} for row in rows])
    result = cli("improve", "p.yaml", "out.csv")
    assert (result.code, "journal" in result.err, "was changed" in result.err) == (0, False, False)
    assert Prompt.load("p.yaml").ask("Two\r\nlines").answer == held()["New"] == "technical"


def test_with_no_journal_the_rows_that_cannot_be_checked_are_named(run, cli):
    run(["00417"])
    Path("out.csv.journal").unlink()
    save([load()[0] | {"text": "417", "correction": "technical"}])
    assert "out.csv, row 2: no run's journal" in cli("improve", "p.yaml", "out.csv").err


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_an_answer_typed_over_is_named_though_another_row_was_deleted(run, cli, name):
    run(["My parcel", "A fee", "A crash"], name)
    _, fee, crash = load(name)
    save([crash | {"correction": "technical"}, fee | {"answer": "shipping"}], name)
    assert f"{name}, row 3: an `answer` was changed" in cli("improve", "p.yaml", name).err
    assert held() == {"A crash": "technical"}


def test_a_field_typed_over_is_named(run, cli, provider):
    schema = {"type": "object", "properties": {"city": {"type": "string"}}}
    Prompt(task="trips", answer={"type": "json", "schema": schema}).save("p.yaml")
    provider.respond = Scripted({"": '{"city": "Rome"}'})
    run(["To Rome", "To Oslo"])
    rome, oslo = load()
    save([rome, oslo | {"answer.city": "Oslo"}])
    assert "out.csv, row 3: an `answer` was changed" in cli("improve", "p.yaml", "out.csv").err


@pytest.mark.parametrize(
    ("written", "saved"),
    [("o.csv", "o.csv"), ("o.xlsx", "o.xlsx"), ("o.csv", "o.xlsx"), ("o.xlsx", "o.csv")],
)
def test_texts_that_differ_in_a_leading_apostrophe_stay_apart(run, cli, written, saved):
    right = {"=1+1": "technical", "'=1+1": "shipping", "a;=1": "technical", "a;'=1": "shipping"}
    run(right, written)
    corrected = zip(load(written), right.values(), strict=True)
    save([row | {"correction": label} for row, label in corrected], saved)
    assert (cli("improve", "p.yaml", saved).code, held()) == (0, right)


@pytest.mark.parametrize(
    "other",
    ["if a:\n    b()\nc('x y')", "if a:\n\tb()\n\tc('x y')", "if a:\n    b()\n    c('x  y')"],
)
def test_a_correction_is_not_recalled_for_a_snippet_that_is_spaced_otherwise(run, other):
    snippet = "if a:\n    b()\n    c('x y')"
    prompt = improve(PROMPT, [(snippet, "technical")])
    found = prompt.batch([snippet.replace("\n", "\r\n") + " ", other])
    assert [(row.answer, row.source) for row in found] == [
        ("technical", "examples"),
        ("billing", "model"),
    ]
    assert len(improve(prompt, [(other, "shipping")]).examples) == 2


@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_way_of_splitting_the_csv_finds_a_formula(run, delimiter):
    texts = ["hello;=1+1;bye", "a\t@SUM(A1)", "a\n-2+3;b", 'a;"+A1";b', "a;- cmd|x!A0", "a; =1"]
    run(texts)
    content = io.StringIO(Path("out.csv").read_text("utf-8-sig"))
    cells = [cell for row in csv.reader(content, delimiter=delimiter) for cell in row]
    assert not [cell for cell in cells if re.match(r"\s*[=+\-@]", cell)]


def test_lists_and_numbers_inside_a_cell_are_left_alone(run):
    text = "Steps:\n- open it\n\t- wait; -5.5\n---"
    run([text])
    assert load()[0]["text"] == text


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.text("a1=+-@'( ;\"\t\n", max_size=8))
def test_any_cell_comes_back_from_its_guard(text):
    assert unguarded(guarded(text)) == text


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.xlsx"])
@pytest.mark.parametrize("by_rename", [True, False])
@pytest.mark.parametrize("at", ["row 0", "row 5"])
def test_an_output_that_is_saved_during_its_run_is_kept(
    run, provider, monkeypatch, name, by_rename, at
):
    script, texts = provider.respond, [f"row {number}" for number in range(6)]
    read_rows, earlier_rows_written = CheckedInput.rows, threading.Event()

    def rows(inputs):
        for row in read_rows(inputs):
            if row.text == at:
                earlier_rows_written.set()
            yield row

    monkeypatch.setattr(CheckedInput, "rows", rows)

    def respond(request):
        if request.last == at:
            assert earlier_rows_written.wait(60)  # the next test saves in the middle of a row
            Path("draft" if by_rename else name).write_text("mine")
            if by_rename:
                Path("draft").replace(name)
        return script(request)

    provider.respond = respond
    result = run(texts, name, "--concurrency", 1)
    assert (result.code, "was edited during the run" in result.err) == (1, True)
    assert Path(name).read_text() == "mine"
    Path(name).unlink()
    provider.respond = script
    assert "6 of 6 rows" in run(texts, name).err


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
@pytest.mark.parametrize("saved", ["mine", "a long text of mine\n" * 500], ids=["short", "long"])
def test_a_save_at_the_moment_that_a_row_is_written_is_kept(run, monkeypatch, name, saved):
    note, output = Journal.note, Path(name)

    def note_and_save(journal, key, value):
        note(journal, key, value)
        # True is the note of a line's digest, the last step before the line is written.
        if value is True and "row 3" in output.read_text("utf-8"):
            output.write_text(saved)

    monkeypatch.setattr(Journal, "note", note_and_save)
    result = run([f"row {number}" for number in range(6)], name)
    assert (result.code, "was edited during the run" in result.err) == (1, True)
    assert output.read_text() == saved


def test_a_save_of_the_same_length_during_a_rerun_is_kept(run, monkeypatch):
    texts, note, output = ["A fee", "A bill", "My parcel"], Journal.note, Path("out.csv")
    run(texts)
    saved, rows_seen = output.read_bytes().replace(b"shipping", b"anything"), []

    def note_and_save(journal, key, value):
        note(journal, key, value)
        if isinstance(value, int):  # the checksum of a row's answer
            rows_seen.append(key)
            if len(rows_seen) == 2:
                output.write_bytes(saved)
                os.utime(output, (0, 0))  # a coarse clock may not have moved yet

    monkeypatch.setattr(Journal, "note", note_and_save)
    assert "was edited during the run" in run(texts).err
    assert output.read_bytes() == saved


def test_a_workbook_cell_is_measured_as_excel_measures_it(run, provider):
    result = run(["😀" * 16_384], "out.xlsx")
    assert (result.code, provider.requests, ".csv or .jsonl" in result.err) == (1, [], True)
    assert run(["😀" * 16_383], "out.xlsx").code == 0


def test_a_prompt_edited_while_it_is_improved_keeps_the_edit_and_a_rerun_has_both(
    run, cli, provider
):
    script = provider.respond

    def respond(request):
        PROMPT.but(instruction="Mine.").save("p.yaml")
        return script(request)

    provider.respond = respond
    result = cli("improve", "p.yaml", "pairs.csv")
    assert (result.code, "was edited meanwhile" in result.err, held()) == (1, True, {})
    assert cli("improve", "p.yaml", "pairs.csv").code == 0
    assert (Prompt.load("p.yaml").instruction, held()) == ("Mine.", dict(PAIRS))


def test_a_prompt_edited_while_another_is_learned_over_it_is_kept(run, cli, provider):
    assert cli(*LEARN).code == 0
    script = Scripted()

    def respond(request):
        PROMPT.but(instruction="Mine.").save("p.yaml")
        return script(request)

    provider.respond = respond
    result = cli(*LEARN, "--method", "induct-learn")
    copy = re.search(r"it is kept as (\S+)\.\n", result.err)[1]
    assert (result.code, Prompt.load(copy).instruction) == (0, "Mine.")


@pytest.mark.parametrize("command", [("improve", "p.yaml", "pairs.csv"), LEARN])
def test_a_second_command_on_one_prompt_file_is_refused_before_any_call(
    run, cli, provider, command
):
    with saving.resumable(Path("p.yaml")):
        result = cli(*command)
    assert (result.code, "Another run" in result.err, provider.requests) == (1, True, [])
    assert (cli(*command).code, list(Path().glob("*.lock*"))) == (0, [])


def test_corrections_are_found_in_the_column_that_the_prompt_was_learned_from(run, cli):
    PROMPT.but(output_column="decision").save("p.yaml")
    write_csv(Path("more.csv"), [("A crash", "old", "technical")], ("text", "label", "decision"))
    assert (cli("improve", "p.yaml", "more.csv").code, held()) == (0, {"A crash": "technical"})


def test_an_unclear_number_in_a_corrected_output_is_asked_about(run, cli, provider):
    Prompt(task="weights", answer={"type": "number"}).save("p.yaml")
    provider.respond = Scripted({"": "4"})
    run(["A brick"])
    [row] = load()
    Path("out.csv").write_text(";".join(row) + "\n" + ";".join(row.values()) + "1,250\n")
    result = cli("improve", "p.yaml", "out.csv")
    assert (result.code, "1,250" in result.err, held()) == (1, True, {})


def reasons(source, **columns):
    found = read_corrections(source, Columns(**columns))
    return [(each.example.input, each.example.answer, each.reason) for each in found]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_a_reviewer_may_add_a_column_of_reasons(run, name):
    run(["Lost box", "Late box"], name)
    rows = [row | {"correction": "shipping"} for row in load(name)]
    save([rows[0] | {"Reason": "It is a box."}, rows[1] | {"Reason": ""}], name)
    assert reasons(name) == [("Lost box", "shipping", "It is a box."), ("Late box", "shipping", "")]


def test_an_inputs_own_reason_column_is_not_the_reviewers(run, cli):
    write_csv(Path("in.csv"), [("Lost box", "Private")], ("text", "reason"))
    cli("run", "p.yaml", "in.csv", "-o", "out.csv")
    save([load()[0] | {"correction": "shipping"}])
    assert reasons("out.csv") == [("Lost box", "shipping", "")]


def test_any_examples_may_have_reasons_unless_the_prompt_reads_that_column(tmp_path):
    row = {"ticket": "Lost box", "reason": "A box", "team": "shipping"}
    for source in ([row], write_csv(tmp_path / "fixes.csv", [row.values()], row)):
        assert reasons(source) == [("Lost box", "shipping", "A box")]
        assert reasons(source, remembered=("reason",), output="team") == [("A box", "shipping", "")]


def test_with_all_checked_an_answer_that_was_left_alone_is_right(run):
    run(["My parcel", "Lost box", "Typed over"])
    kept, corrected, typed_over = load()
    save([kept, corrected | {"correction": "shipping"}, typed_over | {"answer": "technical"}])
    found = read_corrections("out.csv", Columns(), all_checked=True)
    assert [(each.example.input, each.example.answer, each.given) for each in found] == [
        ("My parcel", "shipping", "shipping"),
        ("Lost box", "shipping", "billing"),
    ]
