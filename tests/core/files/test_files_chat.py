"""The model sees a chat's whole conversation, less the instruction that every row shares."""

import io
import json
import sys

import pytest

from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.files.examples import read_examples
from induct_learn.core.files.inputs import HEAD_ROWS, question_from, read_inputs


def chat(*turns):
    pairs = (turn.split(": ", 1) for turn in turns)
    return {"messages": [{"role": role, "content": text} for role, text in pairs]}


@pytest.fixture
def questions(monkeypatch):
    """What `run` sends for rows that are piped in, which must be what `learn` sees."""

    def questions(*rows):
        content = "".join(json.dumps(row) + "\n" for row in rows).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        texts = [row.text for row in read_inputs("-")]
        assert texts == [example.input for example in read_examples(rows, as_test_set=True)]
        return texts

    return questions


def test_earlier_turns_are_part_of_the_question_and_the_reply_is_not(questions):
    rows = [
        chat("system: Be brief", f"user: {wish}", "assistant: Sure?", "user: Yes", f"ai: {done}")
        for wish, done in (("Cancel it", "cancelled"), ("Upgrade", "upgraded"))
    ]
    assert questions(*rows) == [
        "user: Cancel it\n\nassistant: Sure?\n\nuser: Yes",
        "user: Upgrade\n\nassistant: Sure?\n\nuser: Yes",
    ]
    assert [example.output for example in read_examples(rows)] == ["cancelled", "upgraded"]


def test_a_rows_own_passage_is_sent_and_the_shared_instruction_is_not(questions, caplog):
    caplog.set_level("INFO", "induct_learn")
    rows = [chat("developer: Be brief", f"system: It is {hue}.", "user: Which?") for hue in "AB"]
    assert questions(*rows) == [f"system: It is {hue}.\n\nuser: Which?" for hue in "AB"]
    assert '"Be brief"' in caplog.text
    beside = [chat("user: Which?") | {"system": f"It is {hue}."} for hue in "AB"]
    assert questions(*beside) == questions(*rows)


def test_a_passage_that_changes_only_late_in_the_file_is_sent_with_every_row(questions):
    rows = [chat("system: It is A.", f"user: {at}?") for at in range(HEAD_ROWS + 5)]
    assert questions(*rows) == [f"{at}?" for at in range(len(rows))]
    texts = questions(*rows, chat("system: It is B.", "user: Which?"))
    assert (len(texts), texts[0]) == (len(rows) + 1, "system: It is A.\n\nuser: 0?")


def test_a_lone_chat_keeps_its_system_message(questions):
    row = chat("system: It is A.", "user: Which?")
    assert questions(row) == [question_from(row, ()).input] == ["system: It is A.\n\nuser: Which?"]


def test_a_tools_result_is_part_of_the_question(questions):
    row = chat("user: Rain?", "tool: 4 mm", "assistant: Yes")
    row["messages"].insert(1, {"role": "assistant", "content": None, "tool_calls": ["sky"]})
    assert questions(row) == ['user: Rain?\n\nassistant: ["sky"]\n\ntool: 4 mm']


def test_a_message_may_come_in_parts_of_text():
    messages = [{"role": "user", "content": [{"type": "text", "text": "2+2?"}]}]
    assert read_examples([{"input": messages, "ideal": ["4", "four"]}]) == [
        Example("2+2?", "4", also_accepted=("four",))
    ]
    with pytest.raises(InductLearnError, match="not text"):
        read_examples([{"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}])
    with pytest.raises(InductLearnError, match="no input"):
        read_examples([chat("system: Be brief", f"assistant: {reply}") for reply in "ab"])
