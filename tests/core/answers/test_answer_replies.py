"""A reply gives the right answer of its type, or none."""

import json

import pytest
from closings import CLOSINGS
from hypothesis import given, settings
from hypothesis import strategies as st

from induct_learn.core.answers.grading import read
from induct_learn.core.answers.types import Choice, Json, Label, Labels, Number, Text
from induct_learn.core.errors import InvalidAnswer
from induct_learn.core.schemas import schema_of

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)
either_way = pytest.mark.parametrize("enveloped", [True, False])
TEAMS = ["billing", "shipping", "technical"]
TEAM, TAGS = Label(labels=TEAMS), Labels(labels=[*TEAMS, "food and drink", "C#"])
ORDER = {"buyer": "Ana", "items": [{"sku": "A1"}, {"sku": "B2"}]}
ITEMS = json.dumps(ORDER["items"])


def answer_in(reply, answer, *, bare=False, enveloped=True, question="It is not here."):
    try:
        return read(reply, answer, question, bare=bare, enveloped=enveloped).answer
    except InvalidAnswer:
        return None


@pytest.mark.parametrize(
    ("answer", "value", "text"),
    [
        (TEAM, "billing", "billing"),
        (TAGS, ["billing", "C#"], "billing, C#"),
        (TAGS, [], "none"),
        (Number(), 2.5, "2.5"),
        (Choice(), "(B)", "(B)"),
        (Json(), {"answer": 1}, '{"answer": 1}'),
        *[(Text(), text, text) for text in ("**a**.", "Final answer: 5", "a <think> b", "本です")],
    ],
)
@pytest.mark.parametrize(
    "around", ["{}", "<think>Hm.</think>\n{}", "Here it is:\n```json\n{}\n```\nAnything else?"]
)
def test_the_envelope_is_read_exactly(answer, value, text, around):
    if "<think>" in text and "```" in around:
        value = text = "a b"
    reply = around.format(json.dumps({"reasoning": "The answer is 4.", "answer": value}))
    result = read(reply, answer, "", bare=False, enveloped=True)
    assert result == (value, text, "The answer is 4.")


@pytest.mark.parametrize("answer", [TEAM, TAGS, Number(), Choice(), Text(), Json()])
@pytest.mark.parametrize(
    "reply",
    [
        "",
        '{"reasoning": "Final answer: billing", "answer": ',
        '{"reasoning": "The answer is 5.", "answer": null}',
        '{"reasoning": "The answer is 5."}',
        '{"answer": "billing"}\n{"answer": "shipping"}',
        '{"answer": "I\'m sorry, but I can\'t help with that."}',
        "[THINK]Maybe the answer is billing.",
    ],
)
def test_a_broken_or_empty_envelope_is_no_answer(answer, reply):
    assert answer_in(reply, answer) is None


@either_way
@pytest.mark.parametrize("bare", [True, False])
@pytest.mark.parametrize(
    "reply",
    [
        "Billing",
        '"billing"',
        "Final answer: **billing** - a duplicate charge",
        "Final answer: It is billing.",
        "billing\n\nThe customer was charged twice.",
        "Billing. The card was not meant to be charged.",
        "billing - they paid the wrong amount",
        "billing (a duplicate charge)",
        '{"label": "billing"}',
        '{"category": "billing", "confidence": 0.9}',
        "<answer>billing</answer>",
        "<label>billing</label>",
        '["billing"]',
    ],
)
def test_a_label_is_found_in_what_surrounds_it(reply, bare, enveloped):
    assert answer_in(reply, TEAM, bare=bare, enveloped=enveloped) == "billing"


@either_way
@pytest.mark.parametrize("bare", [True, False])
@pytest.mark.parametrize(
    ("reply", "quoted"),
    [
        ("Final answer: refunds", "refunds"),
        ('{"answer": "refunds"}', "refunds"),
        ("Final answer: billing or shipping", "billing or shipping"),
        ("billing, shipping", "billing, shipping"),
        ("billing\nshipping", "shipping"),
        ("Final answer: not billing", "not billing"),
        ("Final answer: billing address", "billing address"),
        ("Billing. No, it is about shipping.", "Billing"),
        ("Billing: this does not apply here.", "Billing"),
        ("Please paste the ticket.", "Please paste the ticket"),
        ('Final answer: refunds\nThis is close to "billing".', "refunds"),
    ],
)
def test_an_answer_that_is_no_label_is_quoted(reply, quoted, bare, enveloped):
    with pytest.raises(InvalidAnswer, match=quoted):
        read(reply, TEAM, "Where is it?", bare=bare, enveloped=enveloped)


@either_way
@pytest.mark.parametrize(("closing", "answer"), CLOSINGS)
def test_a_closing_sentence_that_settles_on_one_label_is_the_answer(closing, answer, enveloped):
    reply = f"The customer has a problem. {closing}"
    assert answer_in(reply, TEAM, enveloped=enveloped) == answer
    if answer:
        result = read(reply, TEAM, "It is not here.", bare=False, enveloped=enveloped)
        assert result.reasoning.startswith("The customer has a problem.")


@pytest.mark.parametrize(
    ("labels", "reply", "answer"),
    [
        (["本です", "私は学生です", "はい、そうです"], "Final answer: 本です", "本です"),
        (["本です", "私は学生です"], "答えは本です。", "本です"),
        (["本", "学生"], "Final answer: 本です。", "本"),
        (["Yes", "Yes, partially", "No"], "Final answer: yes, partially", "Yes, partially"),
        (["Yes", "No"], "Final answer: Yes, partially", None),
        (["Yes", "No"], "Final answer: Yes - to some extent", None),
        (["10", "20", "30"], "Final answer: 25", None),
        (["10", "20", "30"], '{"answer": 20}', "20"),
        (["1.1", "1.10"], '{"answer": 1.10}', "1.10"),
        (["billing", "sales"], 'It is "billing".\n\nHope it helps!', "billing"),
        (["C", "C++", "C#"], "Final answer: c++", "C++"),
        (["I cannot answer", "fine"], "I cannot answer", "I cannot answer"),
        ([f"card_{n}_lost" for n in range(1000)], "The answer is card_77_lost.", "card_77_lost"),
        (["card_arrival", "card"], "Card arrival", "card_arrival"),
    ],
)
def test_a_label_keeps_its_own_spelling(labels, reply, answer):
    assert answer_in(reply, Label(labels=labels)) == answer


@pytest.mark.parametrize(
    ("said", "answer"),
    [
        *[(f"shipping{s}billing", "billing, shipping") for s in (", ", "#", " | ", ";", " and ")],
        ("- shipping\n- billing", "billing, shipping"),
        ("\n1. billing\n2. food and drink", "billing, food and drink"),
        ("['Shipping', 'billing', 'billing']", "billing, shipping"),
        ('{"tags": ["billing"]}', "billing"),
        ("C#, food and drink", "food and drink, C#"),
        ("None", "none"),
        ("billing, refunds", None),
        ("billing or shipping", None),
    ],
)
def test_a_set_of_labels_is_read_however_it_is_listed(said, answer):
    assert answer_in(f"Final answer: {said}", TAGS) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Final answer: $1,250.00", "1250"),
        ("答えは18です。", "18"),
        ("Final answer: 48, all told", "48"),
        ("Final answer: 2,50", "2.5"),
        ("Final answer: 1.234,5", "1234.5"),
        ("There are 6 apples.", "6"),
        ('{"answer": 1.000}', "1"),
        ('{"answer": 1e-7}', "0.0000001"),
        ('{"answer": "six"}', "6"),
        *[(f"Final answer: {said}", None) for said in ("5 M", "5 or 6", "1.000", "0.5%", "3 May")],
        *[(f'{{"answer": {said}}}', None) for said in ("true", "NaN", "1e999", "[1, 2]")],
    ],
)
def test_a_number_is_read_unless_its_words_change_it(reply, answer):
    assert answer_in(reply, Number()) == answer


@either_way
@pytest.mark.parametrize(
    "written",
    [
        repr(ORDER),
        f'{{"buyer": "Ana", "items": {ITEMS},}}',
        f'{{"buyer": "Ana", // who pays\n "items": {ITEMS}}}',
        f'{{/* an order */ "items": {ITEMS}, "buyer": "Ana"}}',
    ],
)
def test_a_slip_that_cannot_change_a_value_is_mended(written, enveloped):
    answer = Json(schema=schema_of([ORDER]))
    result = read(f"Sure.\nFinal answer: {written}", answer, "", bare=False, enveloped=enveloped)
    assert (result.value, json.loads(result.answer), result.reasoning) == (ORDER, ORDER, "Sure.")


@either_way
@pytest.mark.parametrize("marker", ["", "Final answer: "])
@pytest.mark.parametrize(
    "written",
    [
        f'{{"buyer": "Ana" "items": {ITEMS}}}',
        f"{{buyer: Ana, items: {ITEMS}}}",
        f'{{"buyer": "Ana", True, "items": {ITEMS}}}',
        f'{{"buyer": "Ana "Jo", "items": {ITEMS}}}',
        f'{{"buyer": "Ana", "items": {ITEMS}',
        f'{{"buyer": "Ana"}}, "items": {ITEMS}}}',
        '"buyer": "Ana", "item": {"sku": "B2"}',
        '{"buyer": "Ana", "tags": ["a" "b"]}',
        '[{"buyer": "Ana", "items": []}, {"buyer": "Bo", "items": []}]',
        '{"buyer": "Ana"}\n{"buyer": "Bo"}',
        '{"buyer": "Ana"} and {"buyer": "Bo"}',
    ],
)
def test_part_of_a_json_answer_is_never_the_answer(written, marker, enveloped):
    assert answer_in(marker + written, Json(), enveloped=enveloped) is None


OBJECT = '{\n "answer": "yes",\n "page": {"number": 0}\n}'
ROME = '{"city": "Rome"}'


@either_way
@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (OBJECT, OBJECT),
        (f'Not {{"page": 1}}.\nFinal answer: Here it is:\n```\n{OBJECT}\n```\nEnjoy!', OBJECT),
        ('Final answer: {"page": {"number": 0}, "answer": ', None),
        ("The answer is yes. The page is 0.", None),
        (f"Final answer: {ROME}\nWith no city I would give {{}}.", ROME),
        (f'Final answer: {{"city": "Pisa"}}\nWait.\nFinal answer: {ROME}', ROME),
        (f'Start with {{"city": \nFinal answer: {ROME}', ROME),
        (f'The shape is {{"city": ...}}, so for "Near the Tiber": {ROME}', ROME),
        (f"{ROME}\nFinal answer: It is in Rome.", ROME),
        (f"It is not {ROME}.\nFinal answer: null", None),
    ],
)
def test_the_whole_object_that_is_marked_as_final_is_the_answer(reply, answer, enveloped):
    kind = Json(schema=schema_of([json.loads(OBJECT), json.loads(ROME)]))
    written = json.dumps(json.loads(answer)) if answer and enveloped else answer
    assert answer_in(reply, kind, enveloped=enveloped) == written


@pytest.mark.parametrize(
    ("opens", "closes"),
    [
        ("[THINK]", "[/THINK]"),
        ("<Thinking>", "</Thinking>"),
        ("<thought>", "</thought>"),
        ("<reasoning>", "</reasoning>"),
        ("<seed:think>", "</seed:think>"),
        ("◁think▷", "◁/think▷"),
        ("<|begin_of_thought|>", "<|end_of_thought|>"),
        ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
        ("<|channel>thought", "<channel|>"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ],
)
def test_thinking_is_never_the_answer_or_the_reasoning(opens, closes):
    thinking = "Could be either.\nFinal answer: billing\nNo, the parcel is lost."
    for reply in (f"{opens}{thinking}{closes}shipping", f"{thinking}{closes}shipping"):
        assert read(reply, TEAM, "", bare=False, enveloped=False) == ("shipping", "shipping", "")
    assert answer_in(opens + thinking, TEAM) is None


@either_way
def test_half_an_emoji_does_not_survive_decoding(enveloped):
    reply = r'{"reasoning": "a \ud83d", "answer": "\ud83d\ude00 \\ud83d \ude00"}'
    result = read(reply, Text(), "", bare=False, enveloped=enveloped)
    assert (result.answer, result.reasoning) == ("😀 \\ud83d \ufffd", "a \ufffd")
    assert answer_in(r'{"a": "\ud83d"}', Json(), enveloped=enveloped) == '{"a": "\ufffd"}'


def test_a_text_keeps_an_ending_of_its_own():
    for text in ("これは本です", "Thanks! I hope you are well"):
        assert answer_in(f"Final answer: {text}", Text()) == text
    assert answer_in("Hello, world.", Text(exact=True), bare=True) == "Hello, world."


PIECES = ['{"answer": ', '"reasoning": ', "Final answer:", "<think>", "billing", "\\ud83d", "//"]
noise = st.lists(st.sampled_from([*PIECES, *"{}[]\"', \n1.e\\#"])).map("".join)


@quick
@given(noise, st.booleans(), st.booleans())
def test_any_reply_is_read_as_its_type_or_refused(reply, bare, enveloped):
    for answer in (TEAM, TAGS, Number(), Choice(), Text(), Json(), Json(schema={"type": "array"})):
        if (text := answer_in(reply, answer, bare=bare, enveloped=enveloped)) is not None:
            assert text.encode()
            assert answer.credit(text, answer.spelt(text, ""), "") == 1


@quick
@given(st.integers(0, len(json.dumps(ORDER)) - 1), st.booleans())
def test_json_that_is_cut_short_or_lacks_a_sign_gives_all_of_it_or_nothing(at, cut):
    whole = json.dumps(ORDER)
    if not cut and whole[at] not in '{}[]",:':
        at = whole.index(",")
    damaged = whole[:at] + ("" if cut else whole[at + 1 :])
    assert answer_in(f"Final answer: {damaged}", Json()) in (None, whole)
