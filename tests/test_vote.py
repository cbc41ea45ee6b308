"""Answers from the examples alone: tags, and a vote that beats one model."""

import json
import random
from pathlib import Path

import pytest
from scripted import MODEL, TASK, Scripted, write_csv
from test_bank import FRAMES, RIGHT, ROWS, TOPICS, kind_shown, wrong

from induct_learn import Prompt, evaluate, improve, learn
from induct_learn.core.bank import index
from induct_learn.core.bank.index import Index
from induct_learn.core.bank.vote import Trial, Vote, better_than_model, tags

OTHER = "openai:gpt-6-sol"
# A fifth of these is mislabelled, so the vote is never reliable enough for every model.
NOISY = {
    text: draw.choice(list(TOPICS)) if draw.random() < 0.3 else team
    for draw in [random.Random(1)]
    for text, team in ROWS.items()
}
FRESH = {f"Where is the {word}??": team for team, words in TOPICS.items() for word in words}


def weak(rows):
    return Scripted(rows, answer=json.dumps({"answer": "billing"}))


def asked(prompt, model):
    return sum(one.source == "model" for one in prompt.batch(list(FRESH), model=model))


def test_a_vote_that_beat_one_model_stands_in_for_that_model_alone(provider, cli):
    provider.respond = weak(NOISY | FRESH)
    write_csv(Path("in.csv"), NOISY.items())
    told = cli("learn", "in.csv", "--task", TASK, "-o", "p.yaml", "--model", MODEL).err
    assert f"That beat {MODEL} in the race" in told
    prompt = Prompt.load("p.yaml")
    assert prompt.bank.without_call.share <= 0.96  # the least familiar still go to the model
    calls_of = {model: asked(prompt, model) for model in (MODEL, OTHER)}
    assert (calls_of[MODEL] <= 2, calls_of[OTHER]) == (True, 12)

    write_csv(Path("new.csv"), FRESH.items())
    for model, calls in calls_of.items():
        provider.requests = []
        for command in ("run", "p.yaml", "new.csv"), ("eval", "new.csv", "--prompt", "p.yaml"):
            assert f"{calls} call" in cli(*command, "--model", model, "--dry-run").out
        assert cli("run", "p.yaml", "new.csv", "-o", f"{calls}.csv", "--model", model).code == 0
        evaluate(FRESH.items(), prompts=["p.yaml"], model=model, output=f"eval{calls}")
        assert len(provider.requests) == 2 * calls
    assert f"Nothing is sent to {MODEL}" in cli("show", "p.yaml", next(iter(FRESH))).err


@pytest.mark.slow
def test_a_lone_winner_that_often_errs_is_measured_on_every_held_out_item(provider):
    def answer(request):
        is_able = kind_shown(request) == "many" and len(request.last) % 3
        return RIGHT.answer(request) if is_able else wrong(request)

    provider.respond = Scripted(ROWS, answer=answer)
    assert learn(ROWS.items(), TASK, model=MODEL).learned.check.items == 30


def test_a_model_that_beats_the_vote_is_asked(provider):
    provider.respond = Scripted(NOISY | FRESH)
    assert asked(learn(NOISY.items(), TASK, model=MODEL), MODEL) == 12


@pytest.mark.slow
def test_improving_keeps_what_the_race_showed_of_the_model(provider):
    provider.respond = weak(NOISY | FRESH | {"Zebra crossing?": "technical"})
    prompt = learn(NOISY.items(), TASK, model=MODEL)
    better = improve(prompt, [("Zebra crossing?", "technical")], model=MODEL)
    assert (asked(better, MODEL) <= 2, asked(better, OTHER)) == (True, 12)


@pytest.mark.parametrize(
    ("gains", "covered"),
    [({25: 1}, 0), ({25: 1, 30: 1}, 40), ({25: 1, 30: 1, 35: -1}, 35), ({5: 1, 8: 1, 25: 1}, 0)],
)
def test_the_vote_goes_only_as_far_as_it_is_clearly_ahead(gains, covered):
    marks = {1: (True, False), -1: (False, True), None: (True, None)}
    ranked = [Trial(Vote("a", -at, 1), *marks[gains.get(at)]) for at in range(40)]
    assert len(better_than_model(ranked, start=20)) == covered


@pytest.mark.slow
def test_tags_that_no_example_has_together_are_voted_one_by_one(provider):
    rows = {
        f"{frame % word}{ending}": json.dumps([team, *more])
        for team, words in TOPICS.items()
        for word in words[:2]
        for frame in FRAMES
        for ending, more in [("", []), (" Hurry, it is urgent!", ["urgent"])]
        if not (more and team == "shipping")
    }
    provider.respond = Scripted(rows, answer=json.dumps({"answer": ["urgent"]}))
    prompt = learn(rows.items(), TASK, model=MODEL, answer="labels")
    anywhere = prompt.bank.without_call.model_copy(update={"lead": 0, "nearness": 0})
    prompt = prompt.with_vote(anywhere).but(doubt=None)
    found = prompt.ask("Where is the courier? Hurry, it is urgent!", model=MODEL)
    assert (sorted(found.value), found.source) == (["shipping", "urgent"], "examples")


def test_no_tag_is_the_answer_only_where_the_examples_have_none():
    assert tags([[], [], ["a"]], [0.3, 0.3, 0.2])[0] == []
    chosen, lead = tags([["a"], ["b"]], [0.3, 0.2])
    assert (chosen, lead < 0) == (["a"], True)


def test_the_vote_settles_even_among_many_like_examples_of_two_labels(monkeypatch):
    [near] = Index([f"the same words {n}" for n in range(48)], "none").search(["the same words"])
    chances = near.chances(labels := ["yes", "yes", "yes", "no"] * 12)
    monkeypatch.setattr(index, "LOGISTIC_STEPS", 501)
    assert chances["yes"] > 0.5
    assert chances == pytest.approx(near.chances(labels), abs=0.02)
