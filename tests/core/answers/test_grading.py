"""What is read from a reply, and what counts as the expected answer."""

import json
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from induct_learn.core.answers.grading import Grade, grade
from induct_learn.core.answers.matching import matches
from induct_learn.core.answers.parsing import strip_thinking
from induct_learn.core.answers.prose import read_reply

TONE = "Which tone is it?\nOptions:\n(A) Harsh\n(B) Lilting\n(C) Flat"
quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)


@pytest.mark.parametrize(
    ("reply", "expected", "verdict"),
    [
        ("…so 6 in all.\n\n**Final answer:** 6.", "6", "correct"),
        ("Adding up gives 6 <final_answer> 6 </final_answer> Hope that helps", "6", "correct"),
        ("The answer is 5. Wait, I missed one. The answer is 6.", "6", "correct"),
        *[(f"The answer is {other}", "6", "wrong") for other in ("16", "-6", "6.5")],
        ("The answer is $1,250.00", "1250", "correct"),
        (r"\boxed{\$1{,}250}", "1250", "correct"),
        (r"\boxed{1250}", 1250, "correct"),
        ("The answer is 007", "7", "correct"),
        ("The answer is six apples", "6", "correct"),
        ("Final answer:\nThe answer is 5", "5", "correct"),
        ("The answer is 101", "0101", "wrong"),
        *[(f"The answer is {b}", "(B)", "correct") for b in ("B", "(B) Lilting", "Lilting")],
        ("It is either (A) or (B).", "(B)", "wrong"),
        ("The answer is (B). Or maybe (A).", "(B)", "wrong"),
        (r"It is \boxed{5} or \boxed{6}", "6", "wrong"),
        ("The argument is invalid.", "valid", "wrong"),
        ("The argument is invalid.", "invalid", "correct"),
        ("The answer is ] ) }", "] ) }", "correct"),
        ("The answer is ] )", "] ) }", "wrong"),
        ("The answer is not spam", "spam", "wrong"),
        ("I don't think the answer is 6.", "6", "wrong"),
        ('{"answer": "refund"}', "refund", "correct"),
        ('```json\n{"answer": "refund"}\n```', "refund", "correct"),
        ('{"b": 2, "a": 1}', '{"a": 1, "b": 2}', "correct"),
        ('{"id": 2, "answer": "x"}', '{"answer": "x", "id": 2}', "correct"),
        ('{"id": 3, "answer": "x"}', '{"answer": "x", "id": 2}', "wrong"),
        ("Final answer: auto", ["car", "auto"], "correct"),
        ("Final answer: c", "car", "wrong"),
    ],
)
def test_verdict(reply, expected, verdict):
    assert grade(reply, expected, TONE).verdict == verdict


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I'm sorry, but I can't help with that.",
        "There are 2 cats and 3 dogs. Adding them up we get 5, and then we",
        "Let's think step by step.",
        "Count them.\n1. A cat\n2. A dog\n3",
        "<think>maybe 5",
        "Answer: Let's think step by step. We have 3 and then",
        "The answer is 5.\nActually it is 6.",
        "<deduction>It may be 5",
        "Final answer: <answer>",
        "<final_answer>[your answer]</final_answer>",
        "That makes 5.\nFinal answer:",
        'FINAL ANSWER:\n"""\n5',
        'Final answer: {"a": 1,\n"b":',
        "The answer is 5. Wait, I missed one, so we",
    ],
)
def test_a_reply_without_an_answer_is_unanswered(reply):
    assert grade(reply, "5") == Grade(None, "unanswered")


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Final answer: 007.", "007"),
        ("**Final answer: New York**", "New York"),
        ("**Final answer**: **New York**.", "New York"),
        ("__Final answer:__ `a_b`", "a_b"),
        ("Final answer: the U.S.", "the U.S."),
        ("Final answer: *", "*"),
        ("Final answer: 6\r\nI hope the answer is helpful.", "6"),
        ("Final answer: I said the answer is no", "I said the answer is no"),
        ("Final answer: Answer: yes", "Answer: yes"),
        ("Final answer: 5\nWait, the answer is 6.", "6"),
        ("Final answer: 6\n\nQuestion: 4 + 5?\nFinal answer: 9", "6"),
        ("Final answer: <answer>\nFinal answer: 6", "6"),
        ("Final Answer: The final answer is $\\boxed{6}$. I hope it is correct.", "6"),
        ("### Final Answer\n\n6\n\nAsk me more.", "6"),
        ("Final answer:\n\\[\n\\boxed{\\text{six}}\n\\]", "six"),
        ('>> FINAL ANSWER:\n"""\n(D) kite\n"""', "(D) kite"),
        ('Final answer: {\n "answer": 1,\n "b": 2\n}\nDone.', '{\n "answer": 1,\n "b": 2\n}'),
        ("Answer: Let me add them. So the answer is 6.", "6"),
        ("Answer: 6\nExplanation: the answer is the sum of both.", "6"),
        ("**Answer**\n6", "6"),
        ("**Answer**\nNew York\nIt is the largest of the three.", "New York"),
        ("[Answer] 6", "6"),
        ("The answer is **6** because 3 + 3 is 6.", "6"),
        ("The answer is John F. Kennedy. He won.", "John F. Kennedy"),
        ("The answer is B. It lilts.", "B"),
        ("Réponse finale : été", "été"),
        ("Por eso, la respuesta es sí.", "sí"),
        ("Die Antwort lautet: Köln.", "Köln"),
        ("一共48人。所以答案是：48。", "48"),
        ("最終回答：東京", "東京"),
        ("よって、答えは6です。", "6"),
        ("<think>Final answer: 5</think>6", "6"),
        ("Put it in <final_answer> tags. <final_answer>6</final_answer>", "6"),
        ("<final_answer>5</final_answer> No: <final_answer>6</final_answer>", "6"),
        ("Two and four. Therefore, there are 6 apples.", "there are 6 apples"),
        ("Two and four make six.\n\n**6**", "6"),
        ('It asks for money back.\n```json\n{"answer": "refund"}\n```', "refund"),
        ("Final answer: I don't know", "I don't know"),
        ("My final answer: 6\nThe answer is simple.", "6"),
        ("Here is the answer: 6", "6"),
        ('Step 2: "The final answer is -5."\nDone', "-5"),
        ("Add them. <answer>6</answer>", "6"),
        ("No. He plays hockey.", "No"),
    ],
)
def test_the_answer_is_kept_as_written(reply, answer):
    assert read_reply(reply).answer == answer


@pytest.mark.parametrize(
    "answer",
    [
        "Dear {name}, {{\nthe answer is no.",
        "a </final_answer> b",
        "a <final_answer> b",
        "<final_answer>a</final_answer>",
        "[Answer] **x**",
        "Final answer: 5",
        "use <think> here",
    ],
)
def test_a_tagged_answer_is_returned_exactly(answer):
    reply = f"<deduction>Why.</deduction>\n<final_answer>\n{answer}\n</final_answer>"
    assert read_reply(reply) == (answer, "Why.")


@pytest.mark.parametrize(
    "ending",
    [
        " So the answer is 6.",
        "\nFinal answer: 6" * 3,
        " So, the final answer is 6",
        "\n\n**Final answer:** 6",
        " $\\boxed{6}$",
    ],
)
def test_reasoning_ends_before_the_answer_is_introduced(ending):
    assert read_reply(f"<think>Hm.</think>Add **both**.{ending}") == ("6", "Add **both**.")


def test_a_bare_reply_is_the_answer_as_a_whole():
    for reply in ("It rained. We stayed in and read.\nThen we left.", '{"answer": 1, "id": 2}'):
        assert read_reply(reply, bare=True).answer == reply
    assert read_reply("Answer: 6", bare=True).answer == "6"
    for reply in (" ", "I cannot help with that.", "<think>5"):
        assert read_reply(reply, bare=True).answer is None


def test_unfinished_thinking_leaves_no_text():
    assert strip_thinking("<think>a</think> Add them.") == "Add them."
    assert strip_thinking("a</think>Add them.") == "Add them."
    assert strip_thinking("Add <think>maybe") == ""


SAME = (
    "PARIS|Paris; True|yes; No, it is not.|no; 55 liters|55; 48人|48; ４８|48; twenty-one|21;"
    " 2.50|2.5; 1/2|0.5; 20%|20; 5|5 kg; There are 6 apples.|6; 剩下 10 升水。|10; a, b, c|a b c;"
    ' ["ab", "cd"]|ab cd; ])}|] ) }; the cat|cat; a|A; (B) kite|B; 19. Qxb7#|Qxb7#;'
    ' The answer is B|(B); x|{"answer": "x"}; {"a": 1.0}|{"a": 1};'
    " 48, all told|48; 48, in total|48; 2,50|2,5; 1.234,5|1234.5; 3, 5|3,5; 5 KG|5 kg; 5 MW|5;"
    " Yes, Ana tells the truth|yes; 東京です|東京"
)
DIFFERENT = (
    "A or B|A; 5 or 6|5; 5 or more|5; not 5|5; about 5|5; 5-6|5; C|C++; C#|C; 1.1|1.10; 1.10|1.1;"
    " 5 million|5; 5k|5; 5万|5; 5!|5; 2²|22; 5 kg|5 g; $5|€5; 5|5 pm; 2/4|1/2; 1,5|15; a|the;"
    " a cat|a; a b c|b c; b a|a b; [2, 1]|[1, 2]; no idea|no; yes, or no|yes; ete|été;"
    ' It is half of 6|6; 不是6|6; C. elegans|C; (A) and (B)|(A); {"a": true}|{"a": 1};'
    " not urgent|urgent; 5 because of x or 6|5; yes, not true|yes; 2 pi|2; -5|5;"
    " Yes, partially|Yes; Yes, in some cases|yes; No, rarely|no; Yes, it is partly true|yes;"
    " 5 M|5; $5 m|5; 5 bn|5; 0.5%|0.5; 0.5|0.5%; 1 percent|1; 5 mW|5 MW; 5 Mb|5 MB; 8 Gb|8 GB;"
    " 1.000|1; 1|1.000; 2.500|2.5; 48, or so|48; 48, roughly|48; 48, minus tax|48"
)


@pytest.mark.parametrize("pair", SAME.split("; "))
def test_equivalent_answers_match(pair):
    assert matches(*pair.split("|"))


@pytest.mark.parametrize("pair", DIFFERENT.split("; "))
def test_near_misses_do_not_match(pair):
    assert not matches(*pair.split("|"))


@pytest.mark.parametrize(
    ("question", "expected"),
    [("26", "twenty-six"), ("paris", "PARIS"), ("The sky is blue", "blue"), ("a, b", "a b")],
)
def test_echoing_the_input_is_no_answer_to_it(question, expected):
    assert not matches(question, expected, question)


@pytest.mark.parametrize(
    "options",
    [
        "\n(A) Harsh\n(B) Lilting",
        "\nA. Harsh\nB. Lilting\n\nThink first.",
        " a) Harsh, b) Lilting",
        "\n- **A:** Harsh\n- **B:** Lilting",
        " [A] Harsh [B] Lilting",
        "（A）Harsh（B）Lilting",
        "\nA、Harsh\nB、Lilting",
        "\n(A) Harsh\n(B) Lilting\n(C) (a) Flat (b) Sharp",
    ],
)
def test_an_options_letter_and_text_stand_for_each_other(options):
    question = f"Which tone?{options}"
    assert matches("lilting", "B", question)
    assert matches("Option B", "Lilting", question)
    for answer in ("Harsh", "A", "(B) Harsh", "(B) or (A)", "not B", "B, A", "(B) is wrong"):
        assert not matches(answer, "B", question)


def test_a_number_is_an_options_text_before_it_is_its_label():
    question = "Which is even?\n1) 2\n2) 3"
    assert not matches("3", "2", question)


def test_a_percentage_needs_no_sign_where_the_question_asks_for_one():
    assert matches("0.5%", "0.5", "What percentage failed?")


def test_a_worked_expected_answer_is_met_by_its_result():
    gold = "3 + 2 = <<3+2=5>>5 pens\n#### 5"
    assert [grade(f"Final answer: {n}", gold).verdict for n in (5, 3)] == ["correct", "wrong"]


def test_a_reply_can_be_graded_by_an_answer_type():
    team = Literal["billing", "shipping"]
    assert grade("Billing", "billing", answer=team) == Grade("billing", "correct")
    assert grade("shipping", "billing", answer=team) == Grade("shipping", "wrong")
    assert grade("refunds", "billing", answer=team) == Grade(None, "unanswered")
    assert grade("shipping, billing", "billing#shipping", answer=list[team]).verdict == "correct"
    assert grade("shipping", ["billing", "shipping"], answer=list[team]).verdict == "wrong"
    assert grade('{"a": 1, "b": null}', '{"a": 1}', answer="json").verdict == "correct"
    assert grade("Final answer: 3.10", 3.1, answer=float).verdict == "correct"


def test_a_users_matcher_replaces_ours():
    assert grade("Answer: Bonjour !", "Bon", matcher=str.startswith).verdict == "correct"
    assert grade("Answer: bon", "Bon", matcher=str.startswith).verdict == "wrong"


PIECES = ["Final answer:", "the answer is ", "<final_answer>", "</final_answer>", "\\boxed{", "```"]
noise = st.lists(st.sampled_from([*PIECES, *'*\n .{}[]"(A)10/-$e']) | st.text(max_size=3)).map(
    "".join
)


@quick
@given(noise, noise, noise)
def test_any_text_can_be_graded(reply, expected, question):
    result = grade(reply, expected, question)
    assert (result.answer is None) == (result.verdict == "unanswered")


@quick
@given(st.integers(), st.integers())
def test_numbers_match_only_themselves(said, expected):
    assert grade(f"The answer is {said:,}.", said).verdict == "correct"
    assert (grade(f"Final answer: {said}", expected).verdict == "correct") == (said == expected)


@quick
@given(st.dictionaries(st.sampled_from(["answer", "reason", "id"]), st.integers() | st.just("é}")))
def test_a_json_object_matches_itself_in_any_key_order(data):
    reply = json.dumps(dict(reversed(data.items())), indent=1)
    for form in (reply, f"Final answer: {reply}"):
        assert grade(form, json.dumps(data)).verdict == "correct"


@pytest.mark.parametrize(
    ("reply", "expected", "verdict"),
    [
        ("Final answer: 3 March", "3", "wrong"),
        ("Sentiment: positive", "positive", "correct"),
        ("Sentiment: not positive", "positive", "wrong"),
        ("Final answer: 6. This follows from the list.", "6", "correct"),
        ("Final answer: 6. It could also be 7.", "6", "wrong"),
        ("Final answer: 6. That is wrong.", "6", "wrong"),
    ],
)
def test_words_around_an_answer_count_only_if_they_change_it(reply, expected, verdict):
    assert grade(reply, expected).verdict == verdict


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Both fly. The faster one is the jet, as it has more thrust.", "jet"),
        ('Both are old. Based on the dates, the older one is the "steam engine."', "steam engine"),
        ('Two words. The last word is "door".', "door"),
        ("The difference between 52 and 17 is 35.", "35"),
        ("I added them. The total is 1,250.", "1,250"),
        ("Both fly. The faster one is not the kite.", None),
        ("Both fly. The faster one is jet or kite.", None),
        ("Both fly. The faster one is unclear.", None),
        ("Both fly. The jet is a machine that flies very high.", None),
    ],
)
def test_the_closing_statement_of_a_finished_reply_is_its_answer(reply, answer):
    assert read_reply(reply, finished=True) == (answer, reply)


def test_one_bare_word_is_the_answer_even_if_it_looks_like_a_marker():
    assert read_reply("answer", bare=True).answer == "answer"


def test_a_closing_tag_that_lacks_its_last_character_still_closes():
    assert grade("<final_answer>three</final_answer", "three").answer == "three"


def test_an_echo_of_the_requested_format_is_no_answer():
    assert grade('Be brief. End with "Final answer:" and the answer.', "6").verdict == "unanswered"


def test_options_may_start_on_lines_of_their_own_and_go_on_inline():
    assert matches("green", "(C)", "Pick one.\n(A) red\n(B) blue (C) green")
