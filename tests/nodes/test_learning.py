import json
import threading

import pytest
from closings import CLOSINGS
from commands import RIGHT, wrong
from loopback import Response
from scripted import EXAMPLES, INSTRUCTION, MODEL, PAIRS, TASK, Scripted, kind_of

from induct_learn import InductLearnError, learn

REPAIRED = INSTRUCTION.replace("Find the complaint", "Read it twice")
MORE = {
    f"Spare ticket {letter}": team for letter, (_, team) in zip("ABCDEFGHI", PAIRS, strict=True)
}


def is_repair(request):
    return "It led to these mistakes" in request.last


def right_only_on(*inputs, answers=EXAMPLES):
    def reply(request):
        known = any(one in request.last for one in inputs)
        return Scripted(answers).answer(request) if known else wrong(request, answers)

    return reply


def kinds(provider):
    return [kind_of(request) for request in provider.requests]


def test_a_wrong_chain_is_never_shown_to_the_model(provider):
    provider.respond = Scripted(practice=right_only_on("Where is my parcel?"))
    prompt = learn(PAIRS, TASK, method="induct-learn", model=MODEL)
    prompt.ask("The box arrived crushed", model=MODEL)
    assert provider.requests[-1].texts[1:-1] == [
        "Where is my parcel?",
        '{"reasoning": "Thought it over.", "answer": "shipping"}',
    ]
    assert prompt.learned.pass_rate == pytest.approx(1 / 9)


@pytest.mark.parametrize("finish", ["length", "content_filter"])
def test_a_cut_off_or_blocked_chain_is_no_demonstration_even_if_it_ends_right(provider, finish):
    provider.respond = Scripted(practice=lambda request: Response(RIGHT.answer(request), finish))
    assert learn(PAIRS, TASK, method="induct-learn", model=MODEL).demonstrations == []


def test_practice_runs_concurrently(provider):
    together = threading.Barrier(9, timeout=20)

    def wait_for_the_others(request):
        together.wait()
        return RIGHT.answer(request)

    provider.respond = Scripted(practice=wait_for_the_others)
    prompt = learn(PAIRS, TASK, method="induct-learn", model=MODEL, concurrency=9)
    assert prompt.learned.pass_rate == 1


def test_when_nothing_passes_the_reason_has_both_answers(provider):
    provider.respond = Scripted(practice=wrong)
    [note] = learn(PAIRS, TASK, method="induct-learn", model=MODEL).learned.notes
    assert "expected 'billing' but got 'shipping'" in note


FREE_TEXT = {"Il pleut": "It is raining.", "J'ai faim": "I am hungry."}
REWORDED = {"Il pleut": "It rains.", "J'ai faim": "I feel hungry."}


def test_free_text_that_passes_nothing_points_to_the_judge_and_the_matcher(provider):
    provider.respond = Scripted(REWORDED)
    prompt = learn(FREE_TEXT.items(), "translation", method="induct-learn", model=MODEL)
    assert "`judge=`" in prompt.learned.notes[0]


def test_a_judge_or_a_matcher_decides_what_passes(provider):
    provider.respond = Scripted(REWORDED, judge=lambda ask: "Yes." if "rains" in ask.last else "no")
    options = {"method": "induct-learn", "model": MODEL}
    judged = learn(FREE_TEXT.items(), "translation", judge=MODEL, **options)
    assert judged.learned.passed == [1]
    assert judged.demonstrations[0].answer == "It is raining."

    def same_ending(answer, expected):
        return answer.split()[-1] == expected.split()[-1]

    matched = learn(FREE_TEXT.items(), "translation", matcher=same_ending, **options)
    assert matched.learned.passed == [2]


BROKEN_INSTRUCTIONS = {
    "no sections": "Just route them.",
    "cut off": Response(INSTRUCTION, "length"),
    "open thought": f"<think>maybe\n{INSTRUCTION}",
    "echoes the examples": INSTRUCTION + "".join(f"\n{text}: {team}" for text, team in PAIRS),
    "is about our request": INSTRUCTION.replace("Send", "Write a short instruction to send"),
    "echoes the request": lambda request: request.last[
        request.last.index('"Task Content') :
    ].replace('"', ""),
}


@pytest.mark.parametrize("broken", BROKEN_INSTRUCTIONS.values(), ids=BROKEN_INSTRUCTIONS)
def test_a_broken_instruction_is_asked_for_again_then_by_section(provider, broken):
    provider.respond = Scripted(induction=broken)
    prompt = learn(PAIRS, TASK, method="induct", model=MODEL)
    assert kinds(provider) == ["induction"] * 2 + ["section"] * 4
    assert prompt.instruction.count(Scripted.section) == 4


def test_a_broken_instruction_is_never_saved(provider):
    provider.respond = Scripted(induction="?", section=Response("and then and then", "length"))
    with pytest.raises(InductLearnError, match="no usable instruction"):
        learn(PAIRS, TASK, method="induct-learn", model=MODEL)
    fallback = learn(PAIRS, TASK, model=MODEL)
    assert (fallback.method, fallback.instruction) == ("few-shot", "")
    assert len(fallback.demonstrations) == 3


def test_markdown_headings_and_chatter_around_an_instruction_are_understood(provider):
    fancy = INSTRUCTION.replace("Task Content:", "## 1. Task Content\n").replace(
        "Input Format:", "**Input format:**"
    )
    provider.respond = Scripted(induction=f"<think>Hm.</think>Sure! Here it is.\n\n{fancy}")
    assert learn(PAIRS, TASK, method="induct", model=MODEL).instruction == INSTRUCTION


def test_auto_practises_spares_before_it_repairs(provider):
    known = EXAMPLES | MORE
    provider.respond = Scripted(known, practice=right_only_on(*MORE, answers=known))
    prompt = learn(known.items(), TASK, model=MODEL)
    assert prompt.learned.fallbacks == ["spares"]
    assert [one.input for one in prompt.demonstrations] == list(MORE)[:3]


@pytest.mark.parametrize("repair_helps", [True, False])
def test_auto_keeps_whichever_instruction_passed_more(provider, repair_helps):
    def practice(request):
        if "Read it twice" in request.text:
            return RIGHT.answer(request) if repair_helps else wrong(request)
        return right_only_on("Where is my parcel?")(request)

    provider.respond = Scripted(
        induction=lambda request: REPAIRED if is_repair(request) else INSTRUCTION,
        practice=practice,
    )
    prompt = learn(PAIRS, TASK, model=MODEL)
    assert prompt.instruction == (REPAIRED if repair_helps else INSTRUCTION)
    assert sum(bool(one.reasoning) for one in prompt.demonstrations) == (3 if repair_helps else 1)
    assert {one.answer for one in prompt.demonstrations} == {"billing", "shipping", "technical"}


def test_auto_stays_within_45_calls_when_every_rung_runs(provider):
    provider.respond = Scripted(
        induction=lambda request: REPAIRED if is_repair(request) else "?",
        practice=right_only_on("Where is my parcel?"),
    )
    record = learn(PAIRS, TASK, model=MODEL).learned
    assert record.fallbacks == ["asked-again", "by-section", "repair", "plain-examples"]
    assert record.check.items == 6
    assert len(provider.requests) <= 45


@pytest.mark.parametrize(("slips", "method"), [(1, "induct-learn"), (2, "few-shot")])
def test_auto_switches_to_few_shot_only_when_it_wins_by_two(provider, slips, method):
    def answer(request):
        slipping = INSTRUCTION in request.text and request.last in list(EXAMPLES)[3 : 3 + slips]
        return wrong(request) if slipping else RIGHT.answer(request)

    provider.respond = Scripted(answer=answer)
    prompt = learn(PAIRS, TASK, model=MODEL)
    assert (prompt.method, bool(prompt.instruction)) == (method, method == "induct-learn")
    assert not prompt.learned.check.held_out
    for request in provider.requests:
        assert request.last not in request.texts[:-1]


def test_auto_keeps_the_instruction_and_drops_reasoning_that_does_harm(provider):
    def answer(request):
        helped = INSTRUCTION in request.text and "Thought it over" not in request.text
        return RIGHT.answer(request) if helped else wrong(request)

    provider.respond = Scripted(answer=answer)
    prompt = learn(PAIRS, TASK, model=MODEL)
    assert prompt.instruction == INSTRUCTION
    assert prompt.ask("The box arrived crushed", model=MODEL).answer == "shipping"


def test_only_a_check_on_spares_is_called_held_out(provider):
    provider.respond = Scripted(EXAMPLES | MORE)
    check = learn((EXAMPLES | MORE).items(), TASK, model=MODEL).learned.check
    assert (check.held_out, check.items) == (True, 9)
    assert not any(spare in provider.requests[0].text for spare in MORE)


def test_an_outage_during_the_check_does_not_pass_for_a_weak_prompt(provider):
    def answer(request):
        broken = INSTRUCTION in request.text and request.last in list(EXAMPLES)[3:6]
        return Response("down", status=503) if broken else RIGHT.answer(request)

    provider.respond = Scripted(answer=answer)
    check = learn(PAIRS, TASK, model=MODEL).learned.check
    assert (check.chosen, set(check.scores.values())) == ("learned", {check.items})


def test_a_tight_limit_on_calls_shortens_the_check_instead_of_losing_the_prompt(provider):
    prompt = learn(PAIRS, TASK, model=MODEL, max_calls=12)
    assert (len(provider.requests), prompt.learned.check) == (10, None)


@pytest.mark.parametrize("method", ["auto", "induct-learn", "few-shot"])
def test_a_file_sorted_by_label_still_covers_the_labels(provider, method):
    rows = {f"{team} ticket {n:02}": team for team in ("red", "green", "blue") for n in range(9)}
    provider.respond = Scripted(rows)
    prompt = learn(rows.items(), TASK, method=method, model=MODEL)
    assert {one.answer for one in prompt.demonstrations} == {"red", "green", "blue"}
    if provider.requests:
        assert provider.requests[0].text.count("Answer: blue") == 3


def test_labels_in_other_languages_are_given_to_the_model_as_they_are(provider):
    rows = {"很好吃": "好评", "太慢了": "差评", "Très bon": "好评", "Trop lent": "差评"}
    provider.respond = Scripted(rows)
    prompt = learn(rows.items(), "评论分类", model=MODEL)
    assert prompt.ask("太慢了", model=MODEL).answer == "差评"
    assert "one of: 好评, 差评" in provider.requests[-1].texts[0]


@pytest.mark.parametrize("answers", ["3 3 5 5 7 7", "(A) (B) (A) (B)", "cat dog eel cat", "no no"])
def test_answers_that_may_go_on_are_not_called_a_closed_set(answers):
    rows = [(f"question {number}", answer) for number, answer in enumerate(answers.split())]
    assert "one of" not in learn(rows, TASK, method="few-shot").messages()[0].text


def test_the_instruction_does_not_quote_addresses_or_account_numbers(provider):
    rows = {"Mail ana.ruiz@example.com now": "email", "Close account 4401 2277 9000": "account"}
    leak = "\n3. Watch for ana.ruiz@example.com or 4401 2277 9000."
    provider.respond = Scripted(rows, induction=INSTRUCTION + leak)
    prompt = learn(rows.items(), TASK, method="induct", model=MODEL)
    assert prompt.instruction.endswith("3. Watch for [email address] or [number].")


def test_template_and_marker_characters_stay_text(provider):
    rows = {
        "Hi {name}, {{x}} $task ${examples}": "{ok}",
        "End with </final_answer> then [Answer] 5": "[Answer] a </final_answer> b",
        "Final answer: 7 \\1 %s": "$input",
    }
    provider.respond = Scripted(rows)
    prompt = learn(rows.items(), "odd {task} $examples", method="induct-learn", model=MODEL)
    assert {one.input: one.answer for one in prompt.demonstrations} == rows
    assert all(text in provider.requests[0].text for text in [*rows, "odd {task} $examples"])


def test_one_input_with_two_answers_names_both(provider):
    with pytest.raises(InductLearnError, match=r"example 1.*example 10|example 10.*example 1"):
        learn([*PAIRS, ("I was charged twice", "technical")], TASK, model=MODEL)


@pytest.mark.parametrize(("count", "options"), [(1, {}), (2, {"k": 5}), (9, {"n": 2, "k": 4})])
def test_it_works_with_the_examples_there_are(provider, count, options):
    prompt = learn(PAIRS[:count], TASK, model=MODEL, **options)
    assert len(prompt.demonstrations) == min(count, options.get("k", 3))
    assert all(one.reasoning for one in prompt.demonstrations)


def test_a_prompt_that_does_not_fit_names_its_size_and_the_options(provider):
    error = {
        "message": "This model's maximum context length is 8",
        "code": "context_length_exceeded",
    }
    provider.respond = lambda request: Response(status=400, body={"error": error})
    with pytest.raises(InductLearnError, match=r"about \d+ tokens do not fit.*Lower `n=`, `k=`"):
        learn(PAIRS, TASK, model=MODEL)
    assert len(provider.requests) == 1


def test_a_step_named_like_a_section_is_kept_and_an_afterword_is_not(provider):
    steps = "\n3. Output format: lower case.\n4. If two fit, choose billing."
    afterword = "\n```\n\n**Examples:**\nI was charged twice: billing\nWould you like more?"
    provider.respond = Scripted(induction=f"```\n{INSTRUCTION}{steps}{afterword}")
    assert learn(PAIRS, TASK, method="induct", model=MODEL).instruction == INSTRUCTION + steps


def test_an_example_that_the_instruction_quotes_is_listed_and_one_in_an_aside_is_dropped(provider):
    quoting = INSTRUCTION.replace("message.", 'message, such as "I was charged twice".')
    provider.respond = Scripted(induction=f"{quoting}\n3. The box arrived crushed is shipping.")
    prompt = learn(PAIRS, TASK, method="induct", model=MODEL)
    assert "A customer's message.\n" in prompt.instruction
    assert prompt.learned.contains == [6]


def test_private_details_are_masked_however_they_are_respelt(provider):
    rows = {"Mail Jo.Bloggs@Example.com": "email", "Card 4111 1111 1111": "card"}
    provider.respond = Scripted(rows, induction=f"{INSTRUCTION} jo.bloggs@example.com 411111111111")
    prompt = learn(rows.items(), TASK, method="induct", model=MODEL)
    assert prompt.instruction.endswith("[email address] [number]")


def test_a_refusal_is_never_saved_as_an_instruction(provider):
    provider.respond = lambda request: "I'm sorry, but I can't help with that."
    assert learn(PAIRS, TASK, model=MODEL).instruction == ""
    with pytest.raises(InductLearnError, match="refused"):
        learn(PAIRS, TASK, method="self-discover", model=MODEL)


def test_a_candidate_that_the_model_rejects_loses_the_check(provider):
    def answer(request):
        too_long = Response("maximum context length", status=400)
        return too_long if INSTRUCTION in request.text else RIGHT.answer(request)

    provider.respond = Scripted(answer=answer)
    prompt = learn(PAIRS, TASK, model=MODEL)
    assert prompt.method == "few-shot"
    assert "do not fit" in prompt.learned.notes[0]


def test_a_limit_or_a_failure_in_an_optional_step_keeps_what_was_paid_for(provider):
    practice_cost = learn(PAIRS, TASK, method="induct-learn", model=MODEL).learned.usage.cost
    prompt = learn(PAIRS, TASK, model=MODEL, max_cost=practice_cost * 1.5)
    assert (prompt.learned.pass_rate, "limit" in prompt.learned.notes[0]) == (1, True)
    assert prompt.learned.usage.cost <= practice_cost * 1.5

    provider.respond = Scripted(
        induction=lambda ask: Response("no", status=400) if is_repair(ask) else INSTRUCTION,
        practice=right_only_on("Where is my parcel?"),
    )
    assert learn(PAIRS, TASK, model=MODEL).instruction == INSTRUCTION
    assert learn(PAIRS, TASK, model=MODEL, judge=MODEL, max_calls=11).learned.passed == [3]


@pytest.mark.parametrize("role", ["answer_model", "judge"])
def test_a_second_model_that_cannot_work_is_found_before_any_call(provider, role):
    with pytest.raises(InductLearnError, match="nowhere"):
        learn(PAIRS, TASK, model=MODEL, **{role: "nowhere:model"})
    assert not provider.requests


def test_a_matcher_that_breaks_is_named(provider):
    with pytest.raises(InductLearnError, match="Your matcher failed on 'billing'"):
        learn(PAIRS, TASK, model=MODEL, matcher=lambda answer, expected: int(answer))


@pytest.mark.parametrize("said", ["Billing", "**billing** - a duplicate charge", "It is billing."])
def test_an_answer_that_means_a_label_is_spelt_like_it(provider, said):
    prompt = learn(PAIRS, TASK, method="zero-shot-cot", model=MODEL)
    provider.respond = lambda request: f"Final answer: {said}"
    assert prompt.ask("Charged twice", model=MODEL).answer == "billing"


@pytest.mark.parametrize(
    ("closing", "answer"),
    [
        *CLOSINGS,
        ('Final answer: refunds\nThis is close to "billing".', None),
    ],
)
def test_a_closing_sentence_that_settles_on_one_label_is_the_answer(provider, closing, answer):
    prompt = learn(PAIRS, TASK, method="zero-shot-cot", model=MODEL)
    provider.respond = lambda request: f"The customer has a problem. {closing}"
    prediction = prompt.ask("It is not here.", model=MODEL)
    assert prediction.answer == answer
    assert prediction.reasoning.startswith("The customer has a problem.")


def test_the_shape_of_a_json_answer_is_spelt_out():
    prompt = learn([("Two for Zoë", '{"名": "Zoë", "guests": 2}')], "bookings", method="few-shot")
    assert '{"名": ..., "guests": ...}' in prompt.messages()[0].text


OBJECT = '{\n "answer": "yes",\n "page": {"number": 0}\n}'


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (OBJECT, OBJECT),
        (
            f'Not {{"page": 1}}.\nFinal answer: Here is the JSON:\n```\n{OBJECT}\n```\nEnjoy!',
            OBJECT,
        ),
        ('Final answer: {"page": {"number": 0}, "answer": ', None),
        ("The answer is yes. The page is 0.", None),
    ],
)
def test_where_answers_are_json_objects_only_a_whole_object_is_an_answer(provider, reply, answer):
    prompt = learn([("Is it signed?", OBJECT)], "contracts", method="zero-shot-cot", model=MODEL)
    provider.respond = lambda request: reply
    assert prompt.ask("Is it dated?", model=MODEL).value == (answer and json.loads(answer))


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ('Final answer: {"city": "Rome"}\nWith no city I would give {}.', '{"city": "Rome"}'),
        (
            'Final answer: {"city": "Pisa"}\nWait.\nFinal answer: {"city": "Rome"}',
            '{"city": "Rome"}',
        ),
        ('{"city": "Rome"}\nFinal answer: It is in Rome.', '{"city": "Rome"}'),
        ('It is not {"city": "Rome"}.\nFinal answer: null', None),
    ],
)
def test_the_json_object_that_is_marked_as_final_is_the_answer(provider, reply, answer):
    prompt = learn([("In Oslo", '{"city": "Oslo"}')], "cities", method="zero-shot-cot", model=MODEL)
    provider.respond = lambda request: reply
    assert prompt.ask("Near the Tiber", model=MODEL).answer == answer


def test_an_example_under_a_step_does_not_take_the_later_steps_with_it(provider):
    asides = INSTRUCTION.replace("complaint.", "complaint.\n   Example: a double charge.")
    provider.respond = Scripted(induction=f"{asides}\n\nExample:\n1. It is a charge.")
    assert learn(PAIRS, TASK, method="induct", model=MODEL).instruction == INSTRUCTION


def test_a_round_threshold_is_not_masked_as_an_account_number(provider):
    rows = {"Wire 1000000 to 48151623": "large", "Wire 20": "small"}
    provider.respond = Scripted(rows, induction=f"{INSTRUCTION} Above 100000, as 48151623 is.")
    prompt = learn(list(rows.items()), TASK, method="induct", model=MODEL)
    assert prompt.instruction.endswith("Above 100000, as [number] is.")


@pytest.mark.parametrize(("answers", "labels"), [("YNYNYN", ["N", "Y"]), ("ABABAB", [])])
def test_single_letters_are_labels_unless_they_could_name_options(answers, labels):
    rows = [(f"question {number}", answer) for number, answer in enumerate(answers)]
    assert learn(rows, TASK, method="few-shot").labels == labels


def test_examples_may_be_a_data_frame():
    class Frame:  # as much of pandas' as is used
        columns = ("input", "output")

        def __bool__(self):
            raise ValueError("The truth value of a DataFrame is ambiguous.")

        def to_dict(self, orient):
            return [dict(zip(self.columns, pair, strict=True)) for pair in PAIRS]

    from_frame, from_pairs = (learn(one, TASK, method="few-shot") for one in (Frame(), PAIRS))
    assert from_frame == from_pairs.but(input_columns=("input",))


def test_a_limit_too_low_to_finish_is_refused_before_any_call(provider):
    with pytest.raises(InductLearnError, match="at least 10 calls"):
        learn(PAIRS, TASK, model=MODEL, max_calls=8)
    assert not provider.requests


def test_a_check_that_meets_the_limit_on_cost_compares_all_candidates_on_what_it_paid_for(provider):
    whole = learn(PAIRS, TASK, model=MODEL).learned.usage
    limit = whole.cost * 21 / whole.calls
    record = learn(PAIRS, TASK, model=MODEL, max_cost=limit, concurrency=1).learned
    assert record.usage.calls < whole.calls
    assert record.check.items == (record.usage.calls - 10) // 3


def test_an_instruction_of_ones_own_is_used_as_it_is(provider):
    prompt = learn(PAIRS, TASK, instruction="Pick a team.", model=MODEL)
    assert (prompt.method, prompt.instruction) == ("human", "Pick a team.")


@pytest.mark.parametrize("stray", ["Billing", "billing.", "ｂｉｌｌｉｎｇ"])
def test_a_label_typed_another_way_once_is_still_one_label(stray):
    prompt = learn([("I paid twice", stray), *PAIRS], TASK, method="few-shot")
    assert prompt.labels == ["billing", "shipping", "technical"]


@pytest.mark.parametrize("meta", ["Write a concise instruction", "Write a new example of a task"])
def test_a_repair_that_is_about_our_request_is_never_practised_or_saved(provider, meta):
    def induce(request):
        return INSTRUCTION.replace("Send each", meta) if is_repair(request) else INSTRUCTION

    def practise(request):
        return RIGHT.answer(request) if meta in request.text else wrong(request)

    provider.respond = Scripted(induction=induce, practice=practise)
    prompt = learn(PAIRS, TASK, model=MODEL)
    assert "repair" in prompt.learned.fallbacks
    assert prompt.instruction == INSTRUCTION
    assert kinds(provider).count("practice") == len(PAIRS)


def test_many_examples_give_a_confidence_even_where_there_is_nothing_to_check(provider):
    examples = {
        f"Ticket number {number}.": ("billing", "shipping")[number % 2] for number in range(40)
    }
    provider.respond = Scripted(examples)
    prompt = learn(examples.items(), TASK, n=25, k=0, model=MODEL)
    assert (prompt.learned.check, prompt.doubt.items) == (None, 15)
