"""The model answers every row, unless the classifier beat that very model outright."""

import json
import random
import subprocess
import threading
import zlib
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from banks import FRAMES, NEW, RIGHT, ROWS, SMALL, TOPICS, banked, good_only_with, wrong
from loopback import Response
from scripted import MODEL, TASK, Scripted, kind_of, write_csv
from threadpoolctl import threadpool_info

from induct_learn import Example, InductLearnError, Prompt, evaluate, improve, learn
from induct_learn.answering import index
from induct_learn.answering.bank import kernel_logistic, supported_tags
from induct_learn.answering.embeddings import embed
from induct_learn.answering.index import Index
from induct_learn.core.answers.types import Label
from induct_learn.core.settings import DEFAULT_MODEL
from induct_learn.nodes.read_input import hold_out

OTHER = "openai:gpt-6-sol"
FRESH = {f"Where is the {word}??": team for team, words in TOPICS.items() for word in words}
PLANS = ["subscription", "gym pass", "plan", "membership", "contract"]
WISHES = {
    frame % plan: wish
    for wish, frames in {
        "cancel": ["Please cancel my %s", "Cancel the %s", "End my %s now", "Stop my %s"],
        "renew": ["Please renew my %s", "Renew the %s", "Keep my %s", "Extend my %s a year"],
        "price": ["How much is my %s?", "What does the %s cost?", "Price of a %s?", "%s fee?"],
    }.items()
    for frame in frames
    for plan in PLANS
}
CHAT = " ".join(f"On day {n} the weather was mild and we walked far." for n in range(50))
CONTRACTS = {
    f"Contract {n}: the supplier delivers monthly{' and owns all data' * (n % 33 == 5)}.": (
        "escalate" if n % 33 == 5 else "approve"
    )
    for n in range(600)
}
TRAIN, TEST = list(CONTRACTS.items())[:300], list(CONTRACTS.items())[300:]


def weak(rows):
    return Scripted(rows, answer=json.dumps({"answer": "billing"}))


def asked(prompt, model):
    return sum(found.source == "model" for found in prompt.batch(list(FRESH), model=model))


def erring(one_in):
    """A model that finds every rare contract, and escalates some others too."""

    def answer(request):
        errs = zlib.crc32(request.question.encode()) % one_in == 0
        return script.answer(request, "escalate" if errs else None)

    return (script := Scripted(CONTRACTS, answer=answer))


@pytest.mark.parametrize(
    ("padding", "questions"),
    [
        ("", {"Please do not cancel my subscription": "renew", "Don't renew my plan": "cancel"}),
        (CHAT, {f"Please cancel my subscription. {CHAT} Update: no, renew it.": "renew"}),
    ],
    ids=["negation", "the end of a long text"],
)
def test_the_model_answers_what_the_examples_would_misread(provider, padding, questions):
    examples = {f"{text} {padding}".strip(): wish for text, wish in WISHES.items()}
    provider.respond = Scripted(examples | questions)
    found = learn(examples.items(), "wishes", model=MODEL).batch(list(questions), model=MODEL)
    assert [(row.answer, row.source) for row in found] == [(w, "model") for w in questions.values()]
    assert all(row.confidence for row in found)


@pytest.mark.parametrize("layout", ["{chat} {text}", "{text} {chat}", "Hi {n}. {chat} {text}"])
def test_neighbours_are_found_past_a_passage_that_all_inputs_share(provider, layout):
    def padded(text):
        return layout.format(chat=CHAT[:900], text=text, n=len(text))

    examples = [(padded(text), wish) for text, wish in list(WISHES.items())[::3]]
    prompt = learn(examples, "wishes", method="zero-shot", bank="yes", model=MODEL)
    prompt = prompt.but(bank=prompt.bank.model_copy(update={"nearest": 2}))
    provider.respond = lambda request: request.texts[-2]
    questions = map(padded, ["Please renew my deal", "How much does my deal cost?"])
    assert [row.answer for row in prompt.batch(questions, model=MODEL)] == ["renew", "price"]


def test_the_end_of_a_long_input_counts_for_spelling_and_for_meaning():
    class Counting:
        def embed_documents(self, texts):
            sizes.append([len(text.encode()) for text in texts])
            return [[text.count("renew"), text.count("cancel"), 0.01] for text in texts]

    sizes, start = [], "長" * 100_000
    for embeddings in "none", Counting():
        texts = [f"{start} cancel", f"{start} renew"]
        assert Index(texts, embeddings).search([f"{start} renew it"])[0].places[0] == 1
    assert max(map(max, sizes)) <= 8192 and max(map(sum, sizes)) <= 300_000
    assert embed(Counting(), [f"{start}renew"])[0, 0] > 0


def test_the_classifier_stands_in_only_for_the_model_that_it_beat(provider, cli):
    provider.respond = weak(ROWS | FRESH)
    write_csv(Path("in.csv"), ROWS.items())
    told = cli("learn", "in.csv", "--task", TASK, "-o", "p.yaml", "--model", MODEL).err
    assert f"A classifier on your examples beat {MODEL}" in told.partition("Instruction:")[0]
    assert not any(kind_of(request) == "rules" for request in provider.requests)
    prompt = Prompt.load("p.yaml")
    known, odd = prompt.batch(["Where is the courier??", "Zebra crossing?"], model=MODEL)
    assert (known.answer, known.source, known.confidence > 0.9) == ("shipping", "examples", True)
    assert (odd.source, odd.needs_review) == ("model", True)

    write_csv(Path("new.csv"), FRESH.items())
    for model, calls in {MODEL: 0, OTHER: 12}.items():
        provider.requests = []
        for command in ("run", "p.yaml", "new.csv"), ("eval", "new.csv", "--prompt", "p.yaml"):
            assert f"{calls} call" in cli(*command, "--model", model, "--dry-run").out
        assert cli("run", "p.yaml", "new.csv", "-o", f"{calls}.csv", "--model", model).code == 0
        evaluate(FRESH.items(), prompts=["p.yaml"], model=model, output=f"eval{calls}")
        assert len(provider.requests) == 2 * calls
    assert f"Nothing is sent to {MODEL}" in cli("show", "p.yaml", next(iter(FRESH))).err

    edited, fix = prompt.but(rules=["Couriers are billing."]), [("Zebra crossing?", "technical")]
    assert asked(edited, MODEL) == asked(improve(edited, fix, model=MODEL), MODEL) == 12
    better = improve(prompt, fix, model=MODEL)
    assert (asked(better, MODEL), asked(better, OTHER)) == (0, 12)


@pytest.mark.parametrize(("slips", "wins"), [(4, False), (5, True)])
def test_a_lead_must_pass_an_exact_test(provider, slips, wins):
    def answer(request):
        if len(missed) < slips:
            missed.add(request.question)
        return wrong(request) if request.question in missed else RIGHT.answer(request)

    missed, provider.respond = set(), Scripted(ROWS, answer=answer)
    prompt = learn(ROWS.items(), TASK, model=MODEL, concurrency=1)
    assert (prompt.learned.check.scores["classifier"], bool(prompt.classifier)) == (30, wins)


@pytest.mark.slow
@pytest.mark.parametrize("one_in", [20, 4])
def test_a_rare_label_is_not_traded_for_accuracy(provider, one_in):
    # The clause is one that the classifier cannot see: only the model knows these by number.
    provider.respond = script = erring(one_in)
    script.answers = {text.replace(" and owns all data", ""): w for text, w in CONTRACTS.items()}
    rows = list(script.answers.items())
    prompt = learn(rows[:300], "contracts", model=MODEL)
    check, rare = prompt.learned.check, [text for text, wish in rows[300:] if wish == "escalate"]
    assert check.over_labels["classifier"] <= 0.5 < check.over_labels[check.chosen]
    assert [row.answer for row in prompt.batch(rare, model=MODEL)] == ["escalate"] * 10


def test_a_rare_label_has_more_than_its_share_of_what_is_held_out_but_keeps_half():
    examples = [Example(*row) for row in TRAIN]
    numbers = hold_out(list(range(1, 301)), examples, Label(labels=["approve", "escalate"]))
    labels = [examples[number - 1].answer for number in numbers]
    assert (len(labels), labels[:8].count("escalate"), labels.count("escalate")) == (48, 4, 4)


def test_a_prompt_that_loses_a_rare_label_is_ranked_last_and_fails(provider, cli):
    finding, answer = erring(20), {"type": "label", "labels": ["approve", "escalate"]}
    provider.respond = lambda ask: "approve" if "Be quick" in ask.text else finding(ask)
    Prompt(task="contracts", instruction="Read the policy.").save("policy.yaml")
    Prompt(task="contracts", instruction="Be quick.", answer=answer).save("quick.yaml")
    write_csv(Path("t.csv"), TEST[:150])
    both = ("eval", "t.csv", "--model", MODEL, "--prompt", "policy.yaml", "--prompt", "quick.yaml")
    result = cli(*both, "--fail-if-worse")
    assert result.code == 1 and "quick.yaml lost the label escalate: it found 0" in result.err
    assert result.out.index("policy.yaml  ") < result.out.index("quick.yaml  ")
    said = "would score 96.7%, or 50.0% over labels"
    assert said in result.out and said in Path("eval-report/report.html").read_text()

    floors = ("eval", "--rebuild", "--fail-under", "0.9", "--fail-under")
    assert cli(*floors, "approve=0.9").code == 0
    assert "recall of 0.000 on escalate" in cli(*floors, "escalate=0.95").err
    provider.requests.clear()
    for floor, problem in ("urgent=0.9", "no test item has that"), ("high", "takes 0.9"):
        with pytest.raises(InductLearnError, match=problem):
            evaluate(TEST, prompts=["quick.yaml"], model=MODEL, fail_under=floor, output="new")
    assert not provider.requests


def test_improving_never_takes_rows_from_the_model(provider):
    provider.respond = script = Scripted(ROWS | FRESH)
    script.truth = lambda request: script.answers[
        request.question.splitlines()[-1].removeprefix("Input: ")
    ]
    prompt = learn([(text, None) for text in ROWS], TASK, labels=list(TOPICS), model=MODEL)
    better = improve(prompt, list(ROWS.items())[:80], model=MODEL)  # none is technical
    found = better.batch(list(FRESH), model=MODEL)
    assert [(row.answer, row.source) for row in found] == [(t, "model") for t in FRESH.values()]
    assert all(row.confidence for row in found)


@pytest.mark.parametrize(
    ("count", "options"), [(120, {}), (30, {}), (120, {"bank": "no"}), (90, {"n": 41})]
)
def test_from_30_examples_a_prompt_of_reasoning_has_a_confidence(provider, count, options):
    provider.respond = good_only_with("learned")
    examples = random.Random(0).sample(list(ROWS.items()), count)
    prompt = learn(examples, TASK, model=MODEL, **options)
    found = prompt.ask("Something about my courier", model=MODEL)
    assert (prompt.learned.check.chosen, found.source) == ("learned", "model")
    assert found.confidence > 0.8 and found.needs_review is not None


def test_an_open_list_of_labels_has_a_confidence_though_one_ends_like_a_sentence(provider):
    rows = ROWS | {f"Odd case {n}": f"odd_{n}{'?' * (n == 0)}" for n in range(9)}
    provider.respond = Scripted(rows)
    prompt, found = learn(rows.items(), TASK, model=MODEL), []
    for answer in ("billing", "shipping"):
        provider.respond = Scripted({"": answer})
        found.append(prompt.ask("Where is my refund?", model=MODEL).confidence)
    assert (prompt.answer.type, found[0] > 0.8 > found[1]) == ("text", True)


@pytest.mark.skipif(not find_spec("openvino_genai"), reason="needs the local extra")
def test_the_embedded_model_is_not_opened_where_no_row_needs_it(cli, monkeypatch):
    def refuse(*given, **options):
        raise AssertionError("the model was opened")

    monkeypatch.setattr(subprocess, "Popen", refuse)
    monkeypatch.setattr("induct_learn.core.embedded.client.open_early", refuse)
    banked().with_classifier_for(DEFAULT_MODEL).save("p.yaml")
    write_csv(Path("new.csv"), FRESH.items())
    assert cli("ask", "p.yaml", "Where is the courier??").out == "shipping\n"
    assert cli("run", "p.yaml", "new.csv").code == 0


def test_the_confidence_is_that_of_the_prompt_with_its_rules(provider):
    def answer(request):
        slips = "Money is billing." not in request.texts[0] and script.truth(request) == "billing"
        return script.answer(request, "shipping" if slips else None)

    rules = json.dumps({"Rules": ["Money is billing."]})
    provider.respond = script = Scripted(ROWS | NEW, answer=answer, rules=rules, **SMALL)
    prompt = learn(ROWS.items(), TASK, model=MODEL, bank="no")
    assert (prompt.rules, prompt.doubt.items) == (["Money is billing."], 30)
    assert prompt.ask("Where is the refund?", model=MODEL).confidence > 0.9


def test_one_empty_reply_drops_only_its_item_from_the_race(provider):
    def answer(request):
        first.append(request.question)
        return Response("") if request.question == first[0] else RIGHT.answer(request)

    first, provider.respond = [], Scripted(ROWS, answer=answer)
    prompt = learn(ROWS.items(), TASK, model=MODEL)
    assert (prompt.learned.check.items, prompt.doubt.items) == (29, 29)
    assert not prompt.learned.cut_short


def test_a_label_is_known_by_its_name_where_it_has_no_example():
    prompt = banked(answer={"type": "label", "labels": [*TOPICS, "erase_my_data"]})
    found = prompt.with_classifier_for(MODEL).ask("Erase my data", model=MODEL)
    assert (found.answer, found.source) == ("erase_my_data", "examples")


def test_tags_that_no_example_has_together_are_classified_one_by_one(provider):
    rows = {
        f"{frame % word}{ending}": json.dumps([team, *more])
        for team, words in TOPICS.items()
        for word in words[:2]
        for frame in FRAMES
        for ending, more in [("", []), (" Hurry, it is urgent!", ["urgent"])]
        if not (more and team == "shipping")
    }
    provider.respond = Scripted(rows, answer=json.dumps({"answer": ["urgent"]}))
    prompt = learn(rows.items(), TASK, model=MODEL, answer="labels").but(doubt=None)
    found = prompt.ask("Where is the courier? Hurry, it is urgent!", model=MODEL)
    assert (sorted(found.value), found.source) == (["shipping", "urgent"], "examples")


def test_no_tag_is_the_answer_only_where_the_examples_have_none():
    assert supported_tags([[], [], ["a"]], [0.3, 0.3, 0.2]) == []
    assert supported_tags([["a"], ["b"]], [0.3, 0.2]) == ["a"]


def test_the_classifier_settles_even_among_many_like_examples_of_two_labels(monkeypatch):
    [near] = Index([f"the same words {n}" for n in range(48)], "none").search(["the same words"])
    targets = np.eye(2)[[0, 0, 0, 1] * 12]
    fits = [kernel_logistic(near.among, targets)]
    monkeypatch.setattr("induct_learn.answering.bank.LOGISTIC_STEPS", 501)
    fits.append(kernel_logistic(near.among, targets))
    usual, settled = (1 / (1 + np.exp(near.similarity @ fit @ [-1, 1])) for fit in fits)
    assert (usual > 0.5, usual) == (True, pytest.approx(settled, abs=0.02))


def test_one_bank_is_searched_while_another_is_being_embedded():
    def slow_build():
        other = threading.Thread(target=index.index_of, args=(["a quick one"], "none"))
        other.start()
        other.join(20)
        return other.is_alive()

    assert index.built_once(object(), "none", slow_build) is False


def test_a_search_takes_one_thread_and_leaves_the_process_as_it_was(provider, monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    before, seen, search = threads(), [], Index.search
    monkeypatch.setattr(Index, "search", lambda *given: seen.append(threads()) or search(*given))
    provider.respond = RIGHT
    banked().ask("Zebra crossing?", model=MODEL)
    assert (1 in seen[0], threads()) == (True, before)


def test_one_prompt_answers_while_another_s_examples_are_being_embedded(provider):
    class Waiting:
        def embed_documents(self, texts):
            if not other.ident:
                other.start()
                other.join(20)
                held_up.append(other.is_alive())
            return [[1.0]] * len(texts)

    provider.respond, held_up = RIGHT, []
    other = threading.Thread(target=lambda: banked().ask("Zebra crossing?", model=MODEL))
    banked().ask("Zebra crossing?", model=MODEL, embeddings=Waiting())
    assert held_up == [False]


def test_the_model_answers_where_the_classifier_s_label_is_not_on_the_list(provider):
    examples = [Example(f"Erase my data, case {n}", "privacy") for n in range(9)]
    prompt = banked(answer_style="bare").but(examples=examples).with_classifier_for(MODEL)
    provider.respond = lambda request: "technical"
    found = prompt.ask("Erase my data", model=MODEL)
    assert (found.answer, found.source) == ("technical", "model")


def test_partly_right_tags_count_when_the_classifier_meets_the_model(provider):
    # Most rows have a second tag that nothing foretells, so hardly any is wholly right.
    tagged = {
        text: json.dumps([team, f"batch{n % 23}"] if n % 8 else [team])
        for n, (text, team) in enumerate(ROWS.items())
    }
    provider.respond = Scripted(tagged, answer=json.dumps({"answer": ["batch1"]}))
    check = learn(tagged.items(), TASK, model=MODEL, answer="labels").learned.check
    assert check.scores["classifier"] - check.scores[check.chosen] < 5  # too few for a sign test
    assert check.classifier_won
