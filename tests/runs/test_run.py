"""`run` as a user meets it: what it writes, and what it refuses to overwrite."""

import csv
import io
import json
import shutil
import sys
from pathlib import Path

import openpyxl
import pytest
from loopback import Response
from manual import ROOT
from run_support import (
    CLIP,
    OUT,
    PROMPT,
    answers,
    rows,
    run,  # noqa: F401
    shout,
    shouted,
    write_inputs,
)
from scripted import MODEL, write_csv

from induct_learn import Columns
from induct_learn.core.files.inputs import read_inputs

# ruff: noqa: F811


@pytest.mark.parametrize("model", [MODEL, "google_genai:gemini-3.8-flash"])
def test_rows_keep_their_order_and_columns_and_share_one_prefix(run, provider, cli, model):
    result = run("--json", model=model)
    assert result.code == 0
    assert rows()[3] == {
        "id": "3",
        "input": "row 3",
        "answer": "ROW 3",
        "value": "ROW 3",
        "reasoning": "",
        "status": "answered",
        "error": None,
        "source": "model",
        "confidence": None,
        "needs_review": None,
    }
    assert answers() == shouted(12)
    summary = json.loads(result.out)
    assert (summary["answered"], summary["finished"], summary["usage"]["calls"]) == (12, True, 12)
    assert all(sign in result.err for sign in ("/12 rows", "/s", " left", "$"))
    shown = [m["content"] for m in json.loads(cli("show", "p.yaml", "--format", "messages").out)]
    assert [request.texts[:-1] for request in provider.requests] == [shown] * 12


def test_a_terminal_gets_a_bar(run, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "12/12 rows" in run().err


def test_columns_named_like_the_results_and_json_values_survive(run):
    given = '{"input": "a", "Answer": 1.10, "input_answer": [null], "status": "x\u2028y"}'
    Path("in.jsonl").write_text(given, "utf-8")
    assert run(inputs="in.jsonl").code == 0
    assert '"input_input_Answer": 1.10, "input_answer": [null]' in OUT.read_text("utf-8")
    assert (rows()[0]["input_status"], rows()[0]["status"]) == ("x\u2028y", "answered")


def test_csv_is_safe_to_open_in_a_spreadsheet(run):
    texts = ["=1+1", "+44+A1", "-2+3", "@sum(a1)", "+4915112345678", "-1.5", '中, "é"\nx']
    write_csv(Path("in.csv"), [(text, text) for text in texts], ("input", "=note"))
    assert run("-o", "out.csv").code == run("-o", "out.csv").code == 0
    data = Path("out.csv").read_bytes()
    ours = "answer,reasoning,status,error,source,confidence,needs_review,correction"
    assert data.startswith(f"\ufeffinput,'=note,{ours}\r\n".encode())
    found = list(csv.reader(io.StringIO(data.decode(), newline="")))[1:]
    safe = [f"'{text}" for text in texts[:4]] + texts[4:]
    assert [row[1] for row in found] == safe
    assert [row[2] for row in found[:6]] == [text.upper() for text in safe[:6]]


def test_standard_input_is_read_and_resumed(run, provider, monkeypatch):
    for options in ["--max-calls", 5], []:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("in.csv").read_bytes())))
        run(*options, inputs="-")
    assert (answers(), len(provider.requests)) == (shouted(12), 12)


def test_an_empty_input_is_not_sent_and_a_repeated_one_is_sent_once(run, provider):
    write_csv(Path("in.csv"), [(1, "a"), (2, " "), (3, "a")], ("id", "input"))
    assert run().code == 0
    assert (answers(), len(provider.requests)) == (["A", None, "A"], 1)
    assert (rows()[1]["status"], "empty" in rows()[1]["error"]) == ("unanswered", True)


def test_a_malformed_last_row_is_named_before_any_call(run, provider):
    Path("in.jsonl").write_text('{"input": "a"}\n' * 200 + '{"input": oops}\n')
    result = run(inputs="in.jsonl")
    assert (result.code, "201" in result.err, provider.requests) == (1, True, [])
    assert not list(Path().glob("answers*"))


def test_clips_are_checked_first_and_a_changed_one_is_asked_again(run, provider):
    Path("clips").mkdir()
    shutil.copy(CLIP, "clips/a.mp3")
    write_csv(Path("clips/in.csv"), [("one", "a.mp3"), ("two", "b.mp3")], ("input", "audio"))
    heard = {"inputs": "clips/in.csv", "model": "openai:gpt-6.3-astra"}
    for _ in "missing", "corrupt":
        result = run(**heard)
        assert (result.code, "row 3: the clip" in result.err) == (1, True)
        Path("clips/b.mp3").write_bytes(b"not audio")
    shutil.copy(CLIP, "clips/b.mp3")
    assert "cannot hear" in run(inputs="clips/in.csv").err
    assert not provider.requests
    assert run(**heard).code == 0
    shutil.copy(CLIP.parent / "clips/1.mp3", "clips/b.mp3")
    assert run(**heard).code == 0
    assert [len(request.audio) for request in provider.requests] == [1, 1, 1]


def test_a_dry_run_counts_what_is_still_to_pay(run, provider):
    assert json.loads(run("--dry-run", "--json").out)["calls"] == 12
    assert (provider.requests, list(Path().glob("answers*"))) == ([], [])
    run("--max-calls", 5)
    assert json.loads(run("--dry-run", "--json").out)["calls"] == 7


def test_the_same_limit_makes_that_many_more_calls_and_then_none(run, provider):
    for code, done in (1, 5), (1, 10), (0, 12):
        assert run("--max-calls", 5).code == code
        assert (answers(), len(provider.requests)) == (shouted(done), done)
    written = OUT.stat().st_mtime_ns
    assert run("--max-calls", 0).code == 0
    assert OUT.stat().st_mtime_ns == written


def test_a_limit_on_cost_is_kept_and_nothing_is_paid_twice(run, provider):
    whole = json.loads(run("--json", "-o", "whole.csv").out)["usage"]["cost"]
    stopped = run("--json", "--max-cost", whole / 2)
    assert (stopped.code, "--max-cost" in stopped.err) == (1, True)
    assert 0 < json.loads(stopped.out)["usage"]["cost"] <= whole * 0.55
    assert (run().code, answers(), len(provider.requests)) == (0, shouted(12), 24)


@pytest.mark.parametrize("change", ["prompt", "model", "endpoint"])
def test_old_answers_are_not_mixed_in_after_a_change(run, provider, monkeypatch, change):
    run("--max-calls", 6)
    provider.respond = lambda request: request.last.replace("row", "new")
    if change == "prompt":
        PROMPT.model_copy(update={"instruction": "Louder."}).save("p.yaml")
    if change == "endpoint":
        monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/other/v1")
    result = run("--max-calls", 3, model="openai:other" if change == "model" else MODEL)
    assert ("has changed" in result.err, answers()) == (True, shouted(3, "new"))


def test_an_edited_input_pays_only_for_its_new_rows(run, provider):
    run()
    write_inputs(14)
    assert "input has changed" in run().err
    assert (answers(), len(provider.requests)) == (shouted(14), 14)
    write_inputs(10)
    assert (run().code, answers()) == (0, shouted(10))


@pytest.mark.parametrize("name", ["in.csv", "other.csv"])
def test_finished_answers_to_a_different_input_are_not_replaced_unasked(run, name):
    run()
    write_inputs(3, "new", name)
    assert ("different input" in run(inputs=name).err, answers()) == (True, shouted(12))
    assert (run("--overwrite", inputs=name).code, answers()) == (0, shouted(3, "NEW"))


@pytest.mark.parametrize("calls", [5, 12])
def test_answers_edited_by_hand_are_not_replaced_unasked(run, provider, calls):
    run("--max-calls", calls)
    OUT.write_text(OUT.read_text().replace("ROW 2", "ROW X"))
    assert ("edited" in run().err, answers()[2]) == (True, "ROW X")
    assert (run("--overwrite").code, answers(), len(provider.requests)) == (0, shouted(12), 12)


def test_a_torn_or_deleted_output_is_rebuilt_for_nothing(run, provider):
    run("--max-calls", 5)
    OUT.write_bytes(OUT.read_bytes()[:-30])
    assert (run().code, answers()) == (0, shouted(12))
    OUT.unlink()
    assert (run().code, answers(), len(provider.requests)) == (0, shouted(12), 12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["in.csv", "--overwrite"], "is the input"),
        (["link.csv", "--overwrite"], "is the input"),
        (["p.yaml", "--overwrite"], "is the prompt"),
        (["mine.csv"], "--overwrite"),
        (["new.csv"], "not a journal"),
        (["out.ods"], ".jsonl, .csv or .xlsx"),
        (["."], "Cannot write"),
        (["mine.csv/out.csv"], "Cannot write"),
    ],
)
def test_no_other_file_is_overwritten(run, provider, options, message):
    Path("link.csv").symlink_to("in.csv")
    Path("mine.csv").write_text("my work")
    Path("new.csv.journal").write_text("Dear diary")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run("-o", *options)
    assert (result.code, message in result.err, provider.requests) == (1, True, [])
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_failed_rows_are_recorded_and_only_they_are_retried(run, provider):
    faults = {"row 2": Response("no", status=400), "row 7": Response(status=500)}
    faults["row 9"] = Response("cut", finish="length")
    provider.respond = lambda request: faults.get(request.last) or shout(request)
    result = run()
    assert (result.code, "first that failed is in.csv, row 4" in result.err) == (1, True)
    assert [rows()[n]["status"] for n in (2, 7, 9)] == ["failed", "failed", "unanswered"]
    provider.respond, provider.requests = shout, []
    # A retry that is stopped keeps the rows after the gap.
    assert (run("--max-calls", 1).code, len(rows()), answers()[2]) == (1, 12, "ROW 2")
    assert run().code == 0
    assert [request.last for request in provider.requests] == ["row 2", "row 7"]


def test_a_key_that_the_provider_quotes_is_in_no_file(run, provider):
    provider.respond = lambda request: Response(str(request.headers), status=400)
    result = run()
    kept = b"".join(path.read_bytes() for path in Path().iterdir()) + result.err.encode()
    assert b"[OPENAI_API_KEY]" in kept
    assert provider.environment["OPENAI_API_KEY"].encode() not in kept


@pytest.mark.parametrize("calls", [12, 5])
def test_another_format_of_the_same_output_pays_for_nothing_twice(run, provider, calls):
    run("-o", "t.jsonl", "--max-calls", calls)
    assert json.loads(run("-o", "t.csv", "--dry-run", "--json").out)["calls"] == 12 - calls
    assert not list(Path().glob("t.csv*"))
    assert run("-o", "t.csv").code == run("-o", "t.jsonl").code == run("-o", "t.ndjson").code == 0
    found = csv.DictReader(Path("t.csv").read_text("utf-8-sig").splitlines())
    assert ([row["answer"] for row in found], len(provider.requests)) == (shouted(12), 12)
    assert Path("t.jsonl").read_text() == Path("t.ndjson").read_text()


def test_a_row_that_failed_in_one_format_takes_its_answer_from_another(run, provider):
    provider.respond = lambda r: Response(status=400) if r.last == "row 2" else shout(r)
    assert run().code == 1
    provider.respond = shout
    assert run("-o", "answers.csv").code == run().code == 0
    assert (answers(), len(provider.requests)) == (shouted(12), 13)


def test_another_formats_journal_gives_nothing_to_another_model_or_when_damaged(run, provider):
    run("-o", "answers.csv", model="openai:other")
    Path("answers.ndjson.journal").write_text("Dear diary")
    assert (run().code, answers(), len(provider.requests)) == (0, shouted(12), 24)


@pytest.mark.parametrize("options", [("half.jsonl",), ("capped.csv", "--max-tokens", 500)])
def test_a_journal_of_format_1_serves_another_format(cli, provider, monkeypatch, options):
    shutil.copytree(ROOT / "tests/format_1", ".", dirs_exist_ok=True)
    monkeypatch.setenv("OPENAI_BASE_URL", "http://provider.invalid/v1")  # it is in the keys
    monkeypatch.setenv("OPENAI_PROXY", provider.url)
    provider.respond = lambda request: "Final answer: shipping"
    assert cli("run", "routing.yaml", "new.csv", "--model", MODEL, "-o", *options).code == 0
    assert len(provider.requests) == 2


def test_the_options_that_a_reader_asks_for_settle_it(run):
    Path("in.tsv").write_text('Ticket\t2024\n"Best phone\t1\nIt is 6"\t2\n')
    assert run("--input-column", 1, inputs="in.tsv").code == 1
    assert (
        run("--input-column", 1, "--header", "yes", "--quotes", "text", inputs="in.tsv").code == 0
    )
    assert answers() == ['"BEST PHONE', 'IT IS 6"']


def test_a_workbook_keeps_text_as_text_and_is_never_written_over_once_corrected(run, provider):
    texts = ["=1+1", "007", "bell \x07 _x0041_"]
    write_csv(Path("in.csv"), list(enumerate(texts)), ("id", "input"))
    assert run("-o", "out.xlsx", "--max-calls", 2, "--concurrency", 1).code == 1
    assert openpyxl.load_workbook("out.xlsx").active.max_row == 3
    assert run("-o", "out.xlsx").code == run("-o", "out.xlsx").code == 0
    assert len(provider.requests) == 3
    assert [row.text for row in read_inputs("out.xlsx", Columns(input="input"))] == texts
    sheet = (book := openpyxl.load_workbook("out.xlsx")).active
    assert [(cell.value, cell.data_type) for cell in sheet[2][1:3]] == [("=1+1", "s")] * 2
    assert (sheet["J1"].value, sheet["J2"].value, sheet["I2"].value) == ("correction", None, None)

    sheet["J2"] = "two"
    book.save("out.xlsx")
    assert "has corrections that the prompt does not hold" in run("-o", "out.xlsx").err
    assert openpyxl.load_workbook("out.xlsx").active["J2"].value == "two"


def test_a_cell_too_long_for_a_workbook_is_refused_before_any_call(run, provider):
    write_csv(Path("in.csv"), [(1, "x" * 40_000)], ("id", "input"))
    result = run("-o", "out.xlsx")
    assert (result.code, provider.requests, ".csv or .jsonl" in result.err) == (1, [], True)
