"""Confidence and `needs_review`: where they come from, and where they stay empty."""

import json
import random

import pytest
from banks import NEW, RIGHT, ROWS, good_only_with, wrong
from loopback import Response
from scripted import MODEL, PAIRS, TASK, Scripted, kind_of

from induct_learn import Example, Prompt, learn
from induct_learn.answering import confidence
from induct_learn.answering.bank import Evidence
from induct_learn.core.answers.types import Json

WEIGHING = "openai:my-server"  # takes a temperature, as a model that gives log-probabilities does
TAGS = {text: f"{team}, urgent" if "!" in text else team for text, team in ROWS.items()}


def replying(answer, logprob=None):
    return lambda request: Response(RIGHT.answer(request, answer), logprob=logprob)


def learned(provider, model=MODEL, **options):
    """By a model that is wrong, and unsure, about everything that upsets."""

    def answer(request):
        if "upsets" in request.question:
            return Response(wrong(request), logprob=-2)
        return Response(RIGHT.answer(request), logprob=-0.01)

    provider.respond = Scripted(ROWS, answer=answer)
    return learn(ROWS.items(), TASK, model=model, **options)


def test_an_answer_that_its_neighbours_dispute_needs_review_at_no_extra_call(provider, tmp_path):
    learned(provider).save(tmp_path / "p.yaml")
    prompt, found = Prompt.load(tmp_path / "p.yaml"), {}
    provider.requests.clear()
    for answer in ("billing", "shipping"):
        provider.respond = replying(answer)
        found[answer] = prompt.ask("Where is my refund?", model=MODEL)
    assert found["shipping"].confidence < 0.5 < 0.8 < found["billing"].confidence < 1
    assert (found["billing"].needs_review, found["shipping"].needs_review) == (False, True)
    assert [request.body.get("logprobs") for request in provider.requests] == [None, None]


@pytest.mark.parametrize("model", [WEIGHING, "ollama:small"])
def test_log_probabilities_count_where_they_come_and_outlast_a_journal(provider, model, tmp_path):
    prompt, found = learned(provider, model), []
    for logprob in (-0.01, -3):
        provider.respond = replying("billing", logprob)
        found += prompt.batch(["Where is my refund?"], model=model, journal=tmp_path / str(logprob))
    assert found[0].confidence > found[1].confidence + 0.2
    provider.respond = None
    assert prompt.batch(["Where is my refund?"], model=model, journal=tmp_path / "-3") == found[1:]

    provider.respond = replying("billing", -3)
    other = prompt.ask("Where is my refund?", model="openai:another")
    assert "logprobs" not in provider.requests[-1].body
    assert other.confidence > found[1].confidence


@pytest.mark.parametrize("status", [400, 403])
def test_a_provider_that_refuses_log_probabilities_is_asked_without(provider, status):
    refusal = Response("You are not allowed to request logprobs from this model", status=status)
    provider.respond = lambda request: refusal if request.body.get("logprobs") else RIGHT(request)
    doubt = learn(ROWS.items(), TASK, model=WEIGHING, concurrency=1).doubt
    assert sum(bool(request.body.get("logprobs")) for request in provider.requests) == 1
    assert (bool(doubt.plain), doubt.with_logprobs) == (True, None)


def test_an_input_unlike_every_example_goes_to_review(provider):
    provider.respond = Scripted(ROWS | NEW)
    prompt = learn(ROWS.items(), TASK, model=MODEL)
    known, odd = prompt.batch(["Where is the refund??", "Zebra crossing?"], model=MODEL)
    assert (known.source, known.needs_review, known.confidence > 0.9) == ("model", False, True)
    assert (odd.source, odd.needs_review) == ("model", True)


def test_with_nine_examples_there_is_no_confidence_but_a_missing_answer_needs_review(provider):
    prompt = learn(PAIRS, TASK, model=MODEL)
    given = prompt.ask(PAIRS[0][0], model=MODEL)
    provider.respond = lambda request: "I cannot say."
    missing = prompt.ask(PAIRS[0][0], model=MODEL)
    assert (given.confidence, given.needs_review) == (None, None)
    assert (missing.confidence, missing.needs_review) == (None, True)


def test_a_set_with_a_stray_label_is_doubted(provider):
    script = Scripted({text: json.dumps(tags.split(", ")) for text, tags in TAGS.items()})
    provider.respond = script
    prompt, found = learn(TAGS.items(), TASK, model=MODEL, answer="labels"), []
    for answer in ('["billing"]', '["billing", "shipping"]'):
        provider.respond = replying(answer)
        found.append(prompt.ask("Where is my refund?", model=MODEL).confidence)
    assert found[0] > found[1]
    assert kind_of(provider.requests[-1]) == "answer"


def test_an_extraction_is_doubted_for_a_value_that_is_invented_or_in_an_odd_field():
    near = [
        Example(f"Fly to {city} today", json.dumps({"city": city, "when": "today"}))
        for city in "AB"
    ]
    evidence = Evidence(near, {"city": 1, "when": 1}, 0.8)

    def signals(**fields):
        found = confidence.signals(Json(), "Fly to Rome today", json.dumps(fields), evidence)
        return found["invented_values"], round(found["misplaced_words"], 2)

    assert signals(city="Rome", when="today") == (0, 0)
    assert signals(city="Paris", when="today") == (1, 0)
    assert signals(city="today", when="Rome") == (0, 0.67)


def test_a_fit_finds_the_chances_that_made_the_answers():
    draw, truth = random.Random(0), {"base": 2.0, "dispute": -3.0}
    signals = [{"dispute": draw.random()} for _ in range(3000)]
    right = [draw.random() < confidence.chance(truth, own) for own in signals]
    curve = confidence.fit(signals, right, [1] * len(right))
    assert curve == pytest.approx(truth, abs=0.3)


def test_a_prompt_whose_examples_were_deleted_or_embedded_otherwise_has_no_confidence(provider):
    prompt = learned(provider)
    bare = prompt.but(examples=[], demonstrations=[])
    other = prompt.but(bank=prompt.bank.model_copy(update={"embeddings": "openai:other"}))
    found = [one.ask("Where is the refund?", model=MODEL) for one in (prompt, bare, other)]
    assert [one.confidence is None for one in found] == [False, True, True]


def test_a_few_demonstrations_give_no_confidence_once_the_examples_are_deleted(provider):
    provider.respond = good_only_with("learned")
    data = learn(ROWS.items(), TASK, model=MODEL).to_dict()
    assert data.pop("examples") and data["demonstrations"]
    found = Prompt.from_dict(data).ask("Where is the refund?", model=MODEL)
    assert (found.status, found.confidence, found.needs_review) == ("answered", None, None)
