"""The user's loop: run, correct some rows in a spreadsheet, improve."""

import asyncio
import csv
import json
import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import openpyxl
import pytest
from banks import ROWS, banked
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from manual import ROOT
from pydantic import BaseModel
from scripted import MODEL, PAIRS, TASK, Scripted, kind_of, write_csv

from induct_learn import Columns, InductLearnError, Prompt, aimprove, improve, learn
from induct_learn.core.answers.types import Text
from induct_learn.core.files.examples import read_examples
from induct_learn.core.files.inputs import InputRow
from induct_learn.graphs import as_template, build_graph, build_improve_graph
from induct_learn.runs.corrections import read_corrections
from induct_learn.runs.output import csv_lines, table

NEW = {"Erase my data now": "privacy", "Erase all of my data": "privacy", "=Lost key": "technical"}
GOOD, BAD = "Requests to erase anything are for privacy.", "When in doubt, say privacy."
EDITED = "My own words,\n  kept: as #1 they are."


def model(rules=(), copies=False):
    """It gets a new ticket right by a rule or, if it `copies`, by an example."""

    def answer(request):
        told = request.texts[0]
        shown = copies and any("Erase" in text for text in request.texts[1:-1])
        erases = "Erase" in request.question and (GOOD in told or shown)
        return script.answer(request, "privacy" if erases or BAD in told else None)

    script = Scripted(ROWS | {"": "billing"}, answer=answer, rules=json.dumps({"Rules": rules}))
    return script


def fill_in(path):
    """As a spreadsheet saves it."""
    if path.endswith(".xlsx"):
        sheet = (book := openpyxl.load_workbook(path)).active
        for row in sheet.iter_rows(min_row=2):
            row[-1].value = NEW.get(row[1].value)
        sheet.row_dimensions[2].hidden = True  # by a filter
        return book.save(path)
    if path.endswith(".jsonl"):
        rows = map(json.loads, Path(path).read_text().splitlines())
        lines = (json.dumps(row | {"correction": NEW.get(row["source text"])}) for row in rows)
        return Path(path).write_text("\n".join(lines))
    names, *rows = csv.reader(Path(path).read_text("utf-8-sig").splitlines())
    with Path(path).open("w", newline="", encoding="utf-16") as file:
        filled = ([*row[:-1], NEW.get(row[1].lstrip("'"), "")] for row in rows)
        return csv.writer(file, delimiter=";").writerows([names, *filled])


@pytest.fixture
def answered(cli, provider, monkeypatch):
    monkeypatch.setenv("INDUCT_LEARN_MODEL", MODEL)
    provider.respond = model(copies=True)
    answer = {
        "type": "label",
        "labels": sorted({*ROWS.values()}),
        "descriptions": {"billing": "No"},
    }
    own = {"instruction": EDITED, "rules": ["Be brief."], "input_columns": ["source text"]}
    banked(answer=answer, **own).save("p.yaml")
    write_csv(Path("new.csv"), list(enumerate([*NEW, "A coupon?"])), ("id", "source text"))

    def run(output="answers.csv"):
        assert cli("run", "p.yaml", "new.csv", "-o", output).code == 0
        fill_in(output)
        provider.requests.clear()
        return output

    return run


@pytest.mark.parametrize("output", ["answers.csv", "answers.xlsx", "answers.jsonl"])
def test_corrections_join_the_bank_and_edits_stay(answered, cli, provider, output):
    earlier = Path("p.yaml").read_bytes()
    result = cli("improve", "p.yaml", answered(output))
    assert (result.code, Path("p.before.yaml").read_bytes()) == (0, earlier)
    prompt = Prompt.load("p.yaml")
    assert {one.input: one.answer for one in prompt.examples} == ROWS | NEW
    assert (prompt.instruction, prompt.rules) == (EDITED, ["Be brief."])
    assert (prompt.labels[-1], prompt.answer.descriptions) == ("privacy", {"billing": "No"})
    assert 'New label: "privacy"' in result.err
    for said in (
        "+  - privacy",
        "Fixed: 2",
        "Broken: 0",
        "Still wrong: 1",
        '"billing" -> "privacy"',
    ):
        assert said in result.out
    assert [row.split()[0] for row in prompt.improved.fixed] == [f"{output},"] * 2
    for request in provider.requests:
        assert kind_of(request) == "rules" or request.last not in request.texts[:-1]

    provider.requests.clear()
    assert "nothing has changed" in cli("improve", "p.yaml", output).err
    recalled = prompt.ask("=Lost key")
    assert (recalled.answer, recalled.source, provider.requests) == ("technical", "examples", [])
    assert as_template(prompt).format_messages(question="=Lost key")[-1].type == "human"


def test_a_rule_stays_only_if_it_fixes_more_than_it_breaks_and_quotes_nothing(provider):
    provider.respond = model([BAD, "Erase my data now is privacy.", GOOD])
    prompt = improve(banked(rules=["Be brief."]), NEW.items(), model=MODEL)
    assert prompt.rules == ["Be brief.", GOOD]
    assert (len(prompt.improved.fixed), prompt.improved.broken) == (2, [])
    assert prompt.ask("Erase it", model=MODEL).answer == "privacy"


def test_an_example_that_a_correction_breaks_is_named(provider):
    def answer(request):
        return script.answer(request, "privacy" if "Erase my data now" in request.text else None)

    provider.respond = script = Scripted(dict(PAIRS) | {"": "billing"}, answer=answer)
    prompt = learn(PAIRS, TASK, model=MODEL)
    prompt = improve(prompt, list(NEW.items())[:1], model=MODEL, new_label="privacy")
    assert prompt.improved.broken == [f"the prompt's demonstration {n}" for n in (1, 2, 3)]
    checks = [one for one in provider.requests if "Erase my data now" in one.text]
    assert not any(one.last.endswith(text) for one in checks for text in one.texts[1:-1])


def test_a_correction_replaces_an_example_and_reasoning_that_led_elsewhere(provider):
    provider.respond = model()
    shown = [{"input": text, "reasoning": "So.", "answer": team} for text, team in PAIRS[:2]]
    changes = {" Fix this invoice.\r\n": "Technical", PAIRS[0][0]: "shipping"}
    prompt = improve(banked(demonstrations=shown), changes.items(), model=MODEL)
    assert [one.input for one in prompt.demonstrations] == [PAIRS[1][0]]
    held = {one.input: one.answer for one in prompt.examples}
    assert held == ROWS | {"Fix this invoice.": "technical", PAIRS[0][0]: "shipping"}


@pytest.mark.parametrize("typo", ["biling", "billign", "tech"])
def test_a_likely_typo_is_asked_about_before_any_call(answered, cli, provider, monkeypatch, typo):
    write_csv(Path("fixes.csv"), [("Charged twice", typo)], ("source text", "output"))
    result = cli("improve", "p.yaml", "fixes.csv")
    assert (result.code, provider.requests) == (1, [])
    assert f'fixes.csv, row 2: is "{typo}" a typo' in result.err
    assert cli("improve", "p.yaml", "fixes.csv", "-o", "a.yaml", "--new-label", typo).code == 0
    for stream in (sys.stdin, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    for reply, code in ((False, 1), (True, 0)):
        monkeypatch.setattr("induct_learn.cli.improve.confirm", lambda *_, r=reply, **__: r)
        assert cli("improve", "p.yaml", "fixes.csv").code == code
    assert Prompt.load("p.yaml").labels[-1] == Prompt.load("a.yaml").labels[-1] == typo


def test_a_new_field_is_announced_and_a_python_type_is_kept_until_then(provider, caplog):
    class Trip(BaseModel):
        city: str

    provider.respond = Scripted({"": '{"city": "Rome"}'})
    prompt = learn(
        [("To Rome", {"city": "Rome"})], "trips", method="few-shot", answer=Trip, model=MODEL
    )
    prompt = asyncio.run(aimprove(prompt, [("To Oslo", {"city": "Oslo"})], model=MODEL))
    assert prompt.ask("To Rome!", model=MODEL).value == Trip(city="Rome")
    with pytest.raises(InductLearnError, match='is "ctiy" a typo of "city"'):
        improve(prompt, [("To Bern", {"ctiy": "Bern"})], model=MODEL)
    prompt = improve(prompt, [("Two to Bern", {"city": "Bern", "seats": 2})], model=MODEL)
    assert 'New field: "seats"' in caplog.text
    assert prompt.ask("Two to Bern", model=MODEL).value == {"city": "Bern", "seats": 2}


def test_a_dry_run_sends_nothing_and_a_stopped_run_goes_on(answered, cli, provider):
    earlier, output = Path("p.yaml").read_bytes(), answered()
    plan = json.loads(cli("improve", "p.yaml", output, "--dry-run", "--json").out)
    assert not provider.requests
    stopped = cli("improve", "p.yaml", output, "--max-calls", 5)
    assert (stopped.code, len(provider.requests)) == (1, 5)
    assert Path("p.yaml").read_bytes() == earlier
    done = json.loads(cli("improve", "p.yaml", output, "--json").out)
    assert done["usage"]["calls"] + 5 == len({one.text for one in provider.requests})
    assert len(provider.requests) == done["usage"]["calls"] + 5 <= plan["most_calls"]
    assert not Path("p.yaml.journal").exists()


def test_an_output_with_no_correction_is_not_taken_for_examples(answered, cli):
    cli("run", "p.yaml", "new.csv", "-o", "plain.csv")
    result = cli("improve", "p.yaml", "plain.csv")
    assert (result.code, "no row whose `correction` is filled in" in result.err) == (1, True)


def test_free_text_is_judged_as_in_learning(provider):
    provider.respond = Scripted({"": "Something else."}, judge="yes")
    pairs = [(text, f"We are sorry that {text.lower()}.") for text, _ in PAIRS]
    prompt = learn(pairs[:3], "replies", method="few-shot", judge_criteria="Be kind.", model=MODEL)
    assert improve(prompt, pairs[3:4], model=MODEL, bank="no").examples == []
    judged = [one for one in provider.requests if kind_of(one) == "judge"]
    assert judged
    assert all("Be kind." in one.text for one in judged)


def test_a_reviewer_s_rules_are_checked_and_kept_as_written(provider):
    provider.respond = model([GOOD])
    graph, thread = build_improve_graph(InMemorySaver()), {"configurable": {"thread_id": "1"}}
    context = {"model": MODEL, "review": True}
    corrections = [{"input": text, "output": team} for text, team in NEW.items()]
    given = {"prompt": banked().to_dict(), "corrections": corrections}
    paused = graph.invoke(given, thread, context=context)["__interrupt__"][0].value
    assert (paused["rules"], paused["changes"]["broken"]) == ([GOOD], [])
    done = graph.invoke(Command(resume={"rules": [BAD]}), thread, context=context)
    assert (done["prompt"]["rules"], len(done["changes"]["broken"]) > 10) == ([BAD], True)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.text("ab=+-@' ,;\"\né", min_size=1, max_size=8).map(lambda text: f"{text}x".strip()),
    st.sampled_from(["input", "source", "answer", "confidence", "correction", "value"]),
)
def test_an_input_comes_back_from_a_table_as_it_went_in(tmp_path_factory, text, column):
    path = tmp_path_factory.mktemp("t") / "answers.csv"
    said = {"answer": "=no", "value": None, "status": "answered", "correction": "-yes"}
    rows = table([(InputRow("", {column: text}, text, {}), said)], [column], Text())
    path.write_bytes("".join(csv_lines(rows)).encode())
    [(example, answer, _)] = read_corrections(path, Columns(remembered=(column,)))
    assert (example.input, example.answer, answer) == (text, "-yes", "=no")


@pytest.mark.slow
def test_the_loop_of_the_examples_folder(provider, tmp_path):
    folder = ROOT / "examples/loop"
    files = [read_examples(folder / name) for name in ("tickets.csv", "test.csv")]
    known = {one.input: one.answer for examples in files for one in examples}

    def answer(request):
        is_private = "data" in request.question
        return script.answer(
            request, is_private and ("privacy" if "privacy" in request.text else "billing")
        )

    provider.respond = script = Scripted(known | {"": "billing"}, answer=answer)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"INDUCT_LEARN_MODEL": MODEL, "PATH": path}
    done = subprocess.run(
        folder / "loop.sh", cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (done.returncode, "Fixed: 4" in done.stdout) == (0, True), done.stderr
    assert (tmp_path / "report/report.html").exists()


def test_only_a_correction_is_recalled_even_one_that_the_prompt_held_or_held_twice(provider):
    provider.respond = model()
    twins = [{"input": text, "answer": "shipping"} for text in ("Stop my order ", "Stop my order")]
    prompt = banked().but(examples=[*banked().examples, *banked(examples=twins).examples])
    given = [
        {"input": "Stop my order", "output": "technical"},
        {"input": "Fix this parcel.", "output": "shipping", "given": "billing"},
    ]
    done = build_improve_graph().invoke(
        {"prompt": prompt.to_dict(), "corrections": given}, context={"model": MODEL}
    )
    asked = ["Stop my order ", "Fix this parcel.", "Fix this invoice."]
    found = [
        (one.answer, one.source)
        for one in Prompt.from_dict(done["prompt"]).batch(asked, model=MODEL)
    ]
    assert found == [("technical", "examples"), ("shipping", "examples"), ("billing", "model")]


def test_a_correction_of_spelling_alone_counts_for_text(provider):
    provider.respond = Scripted({"": "acme gmbh"})
    prompt = Prompt(task="firms", examples=[{"input": "Who?", "answer": "acme gmbh"}])
    prompt = improve(prompt, [("Who?", "ACME GmbH")], model=MODEL)
    assert prompt.ask("Who?", model=MODEL).answer == "ACME GmbH"


def test_confidence_is_not_calibrated_on_rows_that_were_picked_for_being_wrong(provider):
    wrong = [(f"Fix this invoice, number {n}.", "technical") for n in range(30)]
    provider.respond = Scripted(ROWS | {text: "shipping" for text, _ in wrong})
    prompt = improve(banked(), wrong, model=MODEL)
    assert prompt.doubt.items == 24


def test_leaving_out_many_demonstrations_breaks_nothing_by_itself(provider):
    def answer(request):
        return script.answer(request, None if len(request.turns) > 70 else "billing")

    provider.respond = script = Scripted(ROWS | {"": "billing"}, answer=answer)
    many = banked(examples=[], demonstrations=banked().examples[::3])
    assert improve(many, [("A coupon?", "billing")], model=MODEL, bank="no").improved.broken == []


@pytest.mark.parametrize(
    "written", ["ok", "?", "billing, urgent", "not sure, ask Dana", "Dana is looking into it"]
)
def test_a_mark_or_several_labels_are_not_taken_for_a_new_label(written):
    with pytest.raises(InductLearnError, match="If it is new, add"):
        improve(banked(), [("A coupon?", written)], model=MODEL)


@pytest.mark.parametrize(
    ("table", "found"),
    [
        ("topic,source,correction\na,Hallo,Hello\nb,Ja,\n", [("Hallo", "Hello")]),
        (
            "input_source,answer,needs_review,correction\nHallo,Hi,FALSE,Hello\n",
            [("Hallo", "Hello")],
        ),
        ("input_source,answer,status,fixed\nHallo,Hi,answered,Hello\n", None),
    ],
)
def test_the_model_s_answers_never_pass_for_corrections(tmp_path, table, found):
    (path := tmp_path / "a.csv").write_text(table)
    with nullcontext() if found else pytest.raises(InductLearnError, match="no row whose"):
        read = read_corrections(path, Columns(remembered=("source",)))
        assert [(one.input, one.answer) for one, *_ in read] == found


def test_a_correction_has_the_input_that_the_run_sent(answered, cli, provider):
    system = {"role": "system", "content": "Route it."}
    rows = [
        {"source text": "Hi", "body": [system, {"role": "user", "content": text}]} for text in NEW
    ]
    Path("chats.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert cli("run", "p.yaml", "chats.jsonl", "--input-column", "body", "-o", "a.csv").code == 0
    Path("a.csv").write_bytes(Path("a.csv").read_bytes().replace(b",\r\n", b",privacy\r\n", 1))
    assert cli("improve", "p.yaml", "a.csv", "--new-label", "privacy").code == 0
    assert Prompt.load("p.yaml").examples[-1].input == "Erase my data now"


@pytest.mark.parametrize("output", ["answers.csv", "answers.xlsx"])
def test_a_second_round_takes_the_same_commands_and_loses_nothing(answered, cli, output):
    first, run = Path("p.yaml").read_bytes(), ("run", "p.yaml", "new.csv", "-o", answered(output))
    corrected = Path(output).read_bytes()
    assert "Give it to improve first" in cli(*run).err
    assert "was changed" not in cli("improve", "p.yaml", output).err
    assert cli(*run).code == 0
    assert Path(output.replace(".", ".corrected.")).read_bytes() == corrected
    assert Path(output).read_bytes() != corrected

    second = Path("p.yaml").read_bytes()
    write_csv(Path("more.csv"), [("=Lost key", "billing")])
    assert (
        "changes an earlier correction: more.csv, row 2" in cli("improve", "p.yaml", "more.csv").err
    )
    kept = [Path(f"p.{name}.yaml").read_bytes() for name in ("older", "before")]
    assert kept == [first, second]


def test_a_workbook_offers_the_labels_and_an_overtyped_answer_is_noticed(answered, cli):
    sheet = (book := openpyxl.load_workbook(answered("answers.xlsx"))).active
    [offer] = sheet.data_validations.dataValidation
    assert (sheet[f"{str(offer.sqref)[0]}1"].value, offer.showErrorMessage) == ("correction", False)
    assert [label for (label,) in book["Labels"].values] == list(Prompt.load("p.yaml").labels)
    sheet["C5"] = "shipping"
    book.save("answers.xlsx")
    assert "an `answer` was changed" in cli("improve", "p.yaml", "answers.xlsx").err


def test_a_graph_takes_the_prompt_s_own_columns(provider):
    provider.respond, context = model(), {"model": MODEL}
    prompt, row = (
        banked(input_columns=["Subject", "Body"]).to_dict(),
        {"body": "Key", "Subject": "Hi"},
    )
    given = {"prompt": prompt, "corrections": [row | {"output": "tech"}], "new_label": "tech"}
    prompt = build_improve_graph().invoke(given, context=context)["prompt"]
    assert prompt["examples"][-1]["input"] == "Subject: Hi\nBody: Key"
    asked = build_graph("auto").invoke({"prompt": prompt, "questions": [row]}, context=context)
    assert asked["predictions"][0]["answer"] == "tech"


def test_rules_that_fix_nothing_together_are_not_tried_one_by_one(provider):
    provider.respond = model(useless := ["Be kind.", "Read it twice.", "Take care."])
    assert improve(banked(), NEW.items(), model=MODEL).rules == []
    tried = [one.texts[0] for one in provider.requests if any(map(one.texts[0].count, useless))]
    assert len(tried) == len(NEW)
    assert all(rule in told for rule in useless for told in tried)


def test_a_correction_that_reads_like_a_refusal_is_still_the_answer():
    said = "I can't help with that."
    example = {"input": "Je ne peux pas aider.", "answer": said, "corrected": True}
    found = Prompt(task="translate", examples=[example]).ask(example["input"], model=MODEL)
    assert (found.answer, found.source, found.needs_review) == (said, "examples", False)
