"""The answer type that examples show, and their answers in its form."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from manual import ROOT

from induct_learn.core.answers.conform import conform, refuse_conflicts, settle
from induct_learn.core.answers.declared import KINDS, declare
from induct_learn.core.answers.types import Choice, Json, Label, Labels, Number, Text
from induct_learn.core.errors import InductLearnError, InvalidAnswer
from induct_learn.core.example import Example
from induct_learn.prompts.rendering import describe

DATA = ROOT.resolve().parent / "shared" / "data"
TEAMS = ["billing", "shipping", "technical"]
NAMES = ["Acme", "Globex", "Initech"]
TONE = "Which tone is it?\nOptions:\n(A) Harsh\n(B) Lilting\n(C) Flat"


def examples(answers, question="Message {number}"):
    return [
        Example(question.format(number=at, answer=text), text, origin=f"a.csv, row {at}")
        for at, text in enumerate(answers, 1)
    ]


def pairs(*rows):
    return [Example(question, answer) for question, answer in rows]


def inferred(given, **options):
    return settle(given, None, **options)[0]


def outputs(given, declared=None):
    return [example.output for example in settle(given, declared)[1]]


@pytest.mark.parametrize(
    "labels",
    [
        TEAMS,
        [f"topic {number:03}" for number in range(31)],
        [f"topic {number:03}" for number in range(1000)],
        ["10", "20", "30"],
        ["101", "102", "103"],
        ["01", "02", "03"],
        ["N", "Y"],
        ["MW", "mW"],
        ["No", "Yes", "Yes, partially"],
        ["Food, drink", "Travel"],
        ["はい、そうです", "本です", "私は学生です"],
    ],
)
def test_answers_that_recur_are_labels(labels):
    assert inferred(examples(labels * 3)) == Label(labels=labels)


@pytest.mark.parametrize(
    "given",
    [
        examples([*NAMES, *["none"] * 6]),
        examples([*NAMES * 2, *["none"] * 6], "A letter from {answer}, number {number}"),
        examples(NAMES * 3, "A letter from {answer}, number {number}"),
        examples([*TEAMS * 30, *(f"rare {number}" for number in range(20))]),
        examples(["2024-03-01", "2024-03-02"] * 4),
        examples(["5 kg", "10 kg"] * 4),
        examples(["1", "2", "3", "unknown"] * 4),
        examples(list("ABABAB")),
        examples(["none", "none", "none", "Acme", "Acme", "Globex"]),
        examples(["3,5", "5,3", "3,16", "5,16"]),
        examples(["007", "042", "101"]),
        examples(["1.9", "1.10", "2.1"]),
        examples(["1.000", "12.500", "250"]),
        examples(["10115", "20095", "80331"], "Send it to {answer}"),
        pairs(("hot", "cold"), ("hot", "cold"), ("up", "down"), ("up", "down")),
        pairs(("b a", "a, b"), ("c a", "a, c"), ("c b", "b, c"), ("a", "a"), ("c b a", "a, b, c")),
        [Example("A question alone")],
        [],
    ],
)
def test_where_an_unseen_answer_may_be_right_it_is_open_text(given):
    answer, settled = settle(given, None)
    assert (answer, settled, describe(answer)) == (Text(), given, "")


@pytest.mark.parametrize(
    "given",
    [
        examples(["1", "2", "3"] * 3),
        examples(["11", "12", "13"] * 3),
        examples(["2019", "2021", "2024"] * 3),
        examples(["9.99", "19.99"] * 3),
        examples(["10", "20", "30"] * 3, "Order {number} came to {answer}"),
        examples(["10", "20", "30"] * 3, "Order {number}: five boxes of two"),
        examples(["2.50", "3.10", "-4"]),
        pairs(("I paid 1,250", "1250"), ("I paid 12,000", "12000")),
    ],
)
def test_counts_and_amounts_stay_open(given):
    assert settle(given, None) == (Number(), given)


@pytest.mark.parametrize(
    ("rows", "reply"),
    [
        ([("red fox", "RED FOX"), ("old owl", "OLD OWL")], "Red Fox"),
        ([("Total 1234567", "1,234,567"), ("Total 12", "12"), ("Total 5", "5")], "1234567"),
        ([("Pay 1234.5", "$1,234.50"), ("Pay 3", "$3.00")], "1234.5"),
        ([("it rains", "It rains."), ("we left", "We left.")], "It rains"),
        ([("user name", "userName"), ("last seen", "lastSeen")], "username"),
    ],
)
def test_where_the_form_is_the_task_only_that_form_is_right(rows, reply):
    answer, (question, expected) = inferred(pairs(*rows)), rows[0]
    assert [answer.credit(text, expected, question) for text in (reply, expected)] == [0, 1]


@pytest.mark.parametrize("stray", ["Billing", "billing.", "ｂｉｌｌｉｎｇ"])
def test_a_label_typed_another_way_once_is_still_one_label(stray):
    answer, settled = settle(examples([stray, *TEAMS * 3]), None)
    assert (answer.labels, settled[0].output) == (TEAMS, "billing")


@pytest.mark.parametrize(
    "both",
    [
        *[f"shipping{separator}billing" for separator in (", ", "#", "|", "; ")],
        '["shipping", "billing"]',
        "['shipping', 'billing']",
    ],
)
def test_labels_that_combine_are_a_set(both):
    answer, settled = settle(examples([both, *TEAMS * 2, both, "[]", "none"]), None)
    assert answer == Labels(labels=TEAMS)
    assert (settled[0].output, settled[-1].output) == ("billing, shipping", "none")


@pytest.mark.parametrize(
    ("answers", "labels"),
    [
        (["bug", "bug, ui", "docs", "docs / perf"], ["bug", "docs", "perf", "ui"]),
        (["10", "20", "30", "10, 20"], ["10", "20", "30"]),
        (["2fa", "ui", "2fa, ui"], ["2fa", "ui"]),
    ],
)
def test_a_combination_is_never_a_label_of_its_own(answers, labels):
    assert inferred(examples(answers * 3)) == Labels(labels=labels)


def test_the_order_of_a_set_does_not_count():
    given = examples(['["bug", "ui"]', '["ui", "bug"]', '["docs"]'] * 3)
    assert outputs(given)[:3] == ["bug, ui", "bug, ui", "docs"]


def test_the_order_of_sorted_words_counts():
    answer = inferred(pairs(("Sort: b a", '["a", "b"]'), ("Sort: c a b", '["a", "b", "c"]')))
    assert (answer.type, answer.credit('["b", "a"]', '["a", "b"]', "")) == ("json", 0)


@pytest.mark.parametrize(
    "given",
    [
        examples(['["quartz", "quartz quay"]', '["Ana", "Ana Ruiz"]']),
        examples(['["USA", "United States"]', '["UK", "Britain"]'] * 3),
        examples(['["quartz", "quartz quay"]', "Ana"]),
        examples(["[1, 2]", "[2, 1]", "[3]"] * 3),
        examples(["tea, milk", "milk, tea"] * 3),
    ],
)
def test_a_list_that_can_mean_several_things_stops_with_what_to_declare(given):
    with pytest.raises(InductLearnError, match=r'row 1: .*`answer="labels"`.*`answer="text"`'):
        settle(given, None)


def test_a_list_is_the_accepted_answers_where_one_value_is_the_answer():
    given = examples(['["quartz", "quartz quay"]'])
    for [example] in (settle(given, "text")[1], conform(given, Text())):
        assert (example.output, example.also_accepted[0]) == ("quartz", "quartz quay")
    assert conform(examples(["[5, 6]"]), Number())[0].also_accepted == ("6",)
    assert settle(given, "json")[1] == given


@pytest.mark.parametrize(
    "worked",
    ["3 + 2 = <<3+2=5>>5 pens\n#### {}", "Add them up. The answer is {}.", "So $\\boxed{{{}}}$."],
)
def test_a_worked_answer_is_cut_to_its_result(worked):
    given = examples([worked.format(5), worked.format("1,250")])
    assert (inferred(given), outputs(given)) == (Number(), ["5", "1250"])
    assert outputs(given, Number()) == [example.output for example in conform(given, Number())]
    assert settle(given, "text")[1] == given
    assert Text().credit("5", given[0].output, "") == 1


@pytest.mark.parametrize("others", [[], ["perf", "docs", "api#auth"], ["bug", "ui", "docs"] * 2])
def test_one_input_with_its_set_in_two_orders_is_one_example(others):
    given = pairs(("It is slow", "bug#ui"), ("It is slow", "ui#bug")) + examples(others)
    answer, settled = settle(given, None)
    assert len(refuse_conflicts(settled, answer)) == len(given) - 1


def test_one_input_with_two_answers_names_both_rows():
    given = examples(["billing", "shipping"], "Same")
    with pytest.raises(InductLearnError, match=r"row 1 and a\.csv, row 2 have the same input"):
        refuse_conflicts(given, Label(labels=TEAMS))


def test_inputs_that_differ_only_in_their_line_endings_are_the_same_input():
    assert len(refuse_conflicts(pairs(("a\nb", "x"), ("a\r\nb", "x")), Text())) == 1
    with pytest.raises(InductLearnError, match="the same input but different answers"):
        refuse_conflicts(pairs(("a\nb", "x"), ("a\r\nb", "y")), Text())


def test_options_are_a_choice_in_the_examples_own_form():
    for form, answers in [("(A)", ["(B)", "(A)"]), ("A", "BA"), ("text", ["Flat", "Harsh"])]:
        assert inferred(examples(answers, TONE)) == Choice(form=form)


def test_an_inferred_schema_holds_what_every_example_shows_and_no_more():
    bookings = [{"name": name, "guests": 4} for name in NAMES]
    bookings[0]["day"], bookings[1]["day"] = "Friday", None
    answer = inferred(examples(map(json.dumps, bookings)))
    assert answer.parse({"name": "Umbrella", "guests": 2.5}, "")["guests"] == 2.5
    assert not any(word in describe(answer) for word in (*NAMES, "Friday"))
    for wrong in ({"name": "Acme", "guests": "four"}, {"name": "Acme"}, {"foo": 1}):
        with pytest.raises(InvalidAnswer, match="guests"):
            answer.parse(wrong, "")


def test_fields_that_are_rare_or_are_data_leave_room_for_others():
    rare = inferred(examples(['{"city": "Oslo"}', '{"city": "Rome"}', '{"day": "Friday"}', "none"]))
    assert rare.parse({"city": "Pisa", "dish": "soup"}, "")["dish"] == "soup"
    assert rare.parse(None, "") is None
    with pytest.raises(InvalidAnswer, match='"foo" is not one of the fields'):
        rare.parse({"foo": "bar"}, "")
    counts = inferred(examples(json.dumps({name: 1}) for name in NAMES))
    assert counts.parse({"Umbrella": 2}, "") == {"Umbrella": 2}
    assert "Acme" not in describe(counts)


def test_a_broken_object_among_sound_ones_is_named():
    sound = [f'{{"n": {number}}}' for number in range(8)]
    assert outputs(examples(["{'n': 9}", *sound]))[0] == '{"n": 9}'
    with pytest.raises(InductLearnError, match=r"row 9: .*JSON is broken"):
        settle(examples([*sound, '{"n": 9']), None)


def test_a_format_or_a_judge_of_ones_own_keeps_the_answer_open():
    for answers in (TEAMS * 3, [*TEAMS * 2, "billing, shipping"]):
        assert inferred(examples(answers), open_ended=True) == Text()


def test_a_declared_kind_is_completed_from_the_examples():
    assert settle(examples(TEAMS), "label")[0] == Label(labels=TEAMS)
    assert settle(examples(["billing|technical", "shipping"]), "labels")[0] == Labels(labels=TEAMS)
    assert settle([Example("A question alone")], "json")[0] == Json()
    with pytest.raises(InductLearnError, match="List them with `labels=`"):
        settle([Example("A question alone")], "label")


@pytest.mark.parametrize(
    ("declared", "misfit", "message"),
    [
        (Label(labels=TEAMS), "refunds", '"refunds" is not one of the labels'),
        (Label(labels=TEAMS), "billing, shipping", '`answer="labels"`'),
        (Number(whole=True), "2.5", "not a whole number"),
        (Json(schema={"type": "object", "required": ["a"]}), "{}", 'field "a"'),
    ],
)
def test_an_example_that_does_not_fit_is_named_and_a_test_item_is_left(declared, misfit, message):
    with pytest.raises(InductLearnError, match=f"a.csv, row 1: .*{message}"):
        settle(examples([misfit]), declared)
    assert conform(examples([misfit]), declared) == examples([misfit])


PIECES = ["bug", "ui", ", ", "#", "10", "0", ".", '["bug"]', '{"a": 1}', "[]", "(A)", "\n#### 5"]
answers = st.lists(st.sampled_from([*PIECES, "none", "null"]), min_size=1, max_size=3).map("".join)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(answers, max_size=5), st.integers(1, 3), st.sampled_from([None, None, *KINDS]))
def test_settled_answers_fit_their_type_unless_it_stops(texts, repeats, kind):
    given = examples(texts * repeats)
    try:
        answer, settled = settle(given, declare(kind))
    except InductLearnError as error:
        assert "row" in str(error) or "`labels=`" in str(error)
        return
    assert [example.origin for example in settled] == [example.origin for example in given]
    for example in settled if answer.type != "choice" else ():
        assert answer.credit(answer.spelt(example.output, ""), example.output, "") == 1


@pytest.mark.skipif(not DATA.is_dir(), reason="other people's data, expected in ../shared/data")
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("jobs/banking.", "label"),
        ("jobs/assistant.", "label"),
        ("jobs/hotel_tags.", "labels"),
        ("jobs/restaurant.", "json"),
        ("jobs/word_problems.", "number"),
        ("jobs/dates.", "text"),
        ("instruction-induction/sum.", "number"),
        ("instruction-induction/antonyms.", "text"),
        ("instruction-induction/sentiment.", "label"),
        ("spoken-digits/", "text"),
    ],
)
def test_public_tasks_get_the_type_that_a_person_would_give(name, kind):
    lines = (DATA / f"{name}train.jsonl").read_text(encoding="utf-8").splitlines()
    rows = [(row["input"], row["output"]) for row in map(json.loads, lines)]
    given = pairs(*((q, a if isinstance(a, str) else json.dumps(a)) for q, a in rows))
    assert inferred(given).type == kind


def test_lists_copied_from_the_input_in_changing_orders_are_asked_about():
    """They may be a set, or the items in the order of their mention."""
    orders = [(a, b) for a in NAMES for b in NAMES if a != b]
    rows = [(f"{a} bought {b} in {year}", f"{a}, {b}") for a, b in orders for year in (2001, 2002)]
    with pytest.raises(InductLearnError, match="is a list"):
        inferred(pairs(*rows))
