import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from manual import ROOT
from scripted import MODEL, PAIRS, TASK

from induct_learn import InductLearnError, Prompt, learn

START = "format_version: 1\ntask: routing\n"


def load(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "edited.yaml"
    path.write_bytes(text.encode(encoding))
    return Prompt.load(path)


def test_a_saved_prompt_loads_whole_and_holds_no_key_endpoint_or_path(provider, tmp_path):
    prompt = learn(PAIRS, TASK, model=MODEL)
    prompt.save(tmp_path / "routing.yaml")
    assert Prompt.load(tmp_path / "routing.yaml") == prompt
    text = (tmp_path / "routing.yaml").read_text()
    assert "instruction: |" in text
    assert not any(secret in text for secret in [*provider.environment.values(), str(tmp_path)])


def test_a_local_model_s_folder_is_not_recorded(tmp_path):
    prompt = learn(PAIRS, TASK, method="few-shot", model=f"local:{tmp_path}/tiny")
    assert prompt.learned.model == "local:tiny"


def test_a_file_of_format_1_opens_whole():
    prompt = Prompt.load(ROOT / "tests/format_1/by_hand.yaml")
    assert [message.text for message in prompt.messages()] == [
        "Task: routing\n\nPick a team.\nBe brief.\n\nOne of: a, b. Think, then answer.",
        "first",
        "Because.\nFinal answer: 007",
        "second",
        "Final answer: No",
    ]
    assert (prompt.learned.check.scores["few-shot"], prompt.learned.usage.calls) == (3, 25)


TRICKY = st.sampled_from(["007", "1.10", "No", "null", "~", "", " a ", "a\n", "- x", "*y", "a: #b"])
TEXT = TRICKY | st.text()


@settings(derandomize=True, deadline=None, max_examples=150)
@given(instruction=TEXT, question=TEXT.filter(str.strip), answer=TEXT)
def test_any_text_survives_the_file(tmp_path_factory, instruction, question, answer):
    shown = [{"input": question, "reasoning": instruction, "answer": answer}]
    prompt = Prompt(task=question, instruction=instruction, demonstrations=shown)
    path = tmp_path_factory.getbasetemp() / "any.yaml"
    prompt.save(path)
    assert Prompt.load(path) == prompt


@pytest.mark.parametrize("typed", ["No", "007", "1.10", "null", "0x1F", "2026-01-02", "12:30"])
def test_a_value_typed_without_quotes_stays_as_typed(tmp_path, typed):
    prompt = load(tmp_path, f"{START}demonstrations:\n- input: x\n  answer: {typed}\n")
    assert prompt.demonstrations[0].answer == typed


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_by_notepad_reads_the_same(tmp_path, encoding):
    text = f"{START}instruction: |\n  Café\n  ok\n".replace("\n", "\r\n")
    assert load(tmp_path, text, encoding).instruction == "Café\nok\n"


def test_an_edit_takes_effect(provider, tmp_path):
    path = tmp_path / "routing.yaml"
    learn(PAIRS, TASK, method="induct", model=MODEL).save(path)
    path.write_text(path.read_text().replace("Find the complaint", "Mind the tone"))
    Prompt.load(path).ask("I was charged twice", model=MODEL)
    assert "Mind the tone" in provider.requests[-1].texts[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{START}instrution: x", "no field `instrution`"),
        (f"{START}demonstrations:\n- input: x\n  anser: y", "no field `demonstrations.1.anser`"),
        (f"{START}demonstrations:\n- input: x", "`demonstrations.1.answer` is missing"),
        (f"{START}instruction: {{a: b}}", "`instruction` should be text"),
        (f"{START}answer_style: loud", "`answer_style` is wrong"),
        (f"{START}task: again", "line 3: the field `task` appears twice"),
        (f"{START}instruction: note: this", "line 3"),
        (f"{START}instruction: reply with issue #12", "line 3: .*#"),
        (f"{START}instruction: quote order # 12", "line 3: .*#"),
        (f"{START}instruction: !important be brief", "line 3: .*starts with !"),
        (f"{START}demonstrations:\n- answer: y", "`demonstrations.1` .*needs an `input`"),
        (f"{START}a: &a [x, x]\nb: [*a, *a]", "starts with ! or &"),
        (f"{START}instruction: *really", "aliases"),
        (f"{START}a: {'[' * 5000}", "limit|depth"),
        (f"{START}a: {'[' * 30}{']' * 30}", "limit"),
        (START + "#" * 21_000_000, "limit of 20 MB"),
        ("format_version: 4\nnew_field: x", "format version 4.*Upgrade"),
        ("task: routing", "format_version"),
        ("", "not a prompt"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(InductLearnError, match=message):
        load(tmp_path, text)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    path = tmp_path / "routing.yaml"
    Prompt(task="old").save(path)

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(InductLearnError, match="No space left"):
        Prompt(task="new").save(path)
    assert (Prompt.load(path).task, list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.parametrize("block", ["learned", "improved", "doubt", "rules", "examples"])
def test_a_block_whose_lines_were_deleted_is_as_if_absent(tmp_path, block):
    assert load(tmp_path, f"{START}{block}:\n") == load(tmp_path, START)


def test_text_that_a_comment_would_cut_is_found_after_letters_of_any_script(tmp_path):
    with pytest.raises(InductLearnError, match=r"line 4: .*#"):
        load(tmp_path, f"{START}answer_format: café 東京 😀\r\ninstruction: see order #12")
