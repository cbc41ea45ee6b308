"""JSON whose values are parts of the input, filled in by the examples alone."""

import itertools
import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import MODEL, Scripted

from induct_learn import Example, Prompt, improve, learn
from induct_learn.answering import tagger
from induct_learn.answering.bank import Bank
from induct_learn.answering.tagger import Tagger, fields_of_words
from induct_learn.core.answers.types import Json

CITIES = ["Oslo", "San Juan", "Lima", "Bonn", "New Delhi", "Graz", "Cork"]
FRAMES = [
    "Book {seats} seats from {start} to {end}.",
    "I fly to {end} from {start}, please.",
    "Get me to {end} with {seats} seats!",
]
TEXT = {"type": "string"}
NEW = "Book 7 seats from Porto to La Paz."


def trips(frames=FRAMES, cities=CITIES, answer=lambda filled: filled):
    rows, draw = {}, random.Random(0)
    for frame, _ in itertools.product(frames, range(24)):
        (start, end), seats = draw.sample(cities, 2), draw.randint(2, 6)
        values = {"seats": seats, "start": start, "end": end}
        filled = {name: one for name, one in values.items() if f"{{{name}}}" in frame}
        rows[frame.format(**values)] = json.dumps(answer(filled), ensure_ascii=False)
    return rows


def voted(rows, question, leave_one_out=False, **fields):
    examples = [Example(*pair) for pair in rows.items()]
    answer = Json(schema={"type": "object", "properties": fields})
    bank = Bank(Prompt(task="trips", answer=answer).but(examples=examples), "none", leave_one_out)
    [evidence] = bank.search([Example(question)], classify=True)
    return evidence.guess and json.loads(evidence.guess.answer)


def weak(rows):
    return Scripted(rows, answer='{"answer": {"end": "By the model"}}')


def anywhere(prompt):
    return prompt.but(doubt=prompt.doubt.model_copy(update={"unlike_below": 0}))


def test_a_good_model_fills_every_row_and_the_classifier_is_its_second_opinion(provider):
    provider.respond = Scripted(trips())
    prompt, found = learn(trips().items(), "trips", model=MODEL), []
    question = "Book 6 seats from Cork to Oslo!"
    for start, end in ("Cork", "Oslo"), ("Oslo", "Cork"):
        provider.respond = Scripted({"": json.dumps({"seats": 6, "start": start, "end": end})})
        found.append(prompt.ask(question, model=MODEL))
    assert [prediction.source for prediction in found] == ["model", "model"]
    assert found[0].confidence > 0.8 > found[1].confidence


def test_new_values_are_copied_with_no_call_until_the_schema_is_edited(provider, tmp_path):
    provider.respond = weak(trips())
    prompt = learn(trips().items(), "trips", model=MODEL)
    assert prompt.classifier.only_for == MODEL
    anywhere(prompt).save(path := tmp_path / "p.yaml")
    found = Prompt.load(path).ask(NEW, model=MODEL)
    assert found.value == {"seats": 7, "start": "Porto", "end": "La Paz"}
    assert (found.source, 0 < found.confidence < 1) == ("examples", True)

    data = Prompt.load(path).to_dict()
    data["answer"]["schema"]["properties"]["day"] = {"type": "string"}
    assert Prompt.from_dict(data).ask(NEW, model=MODEL).source == "model"


@pytest.mark.slow
def test_values_that_are_not_copied_always_go_to_the_model(provider):
    rows = trips(answer=lambda filled: filled | {"end": filled["end"][:3].upper()})
    provider.respond = weak(rows)
    assert learn(rows.items(), "trips", model=MODEL).classifier is None


@pytest.mark.slow
def test_a_correction_teaches_a_new_wording(provider):
    fixes = {f"{city} is the goal.": json.dumps({"end": city}) for city in CITIES[:3]}
    provider.respond = weak(trips() | fixes)
    better = improve(learn(trips().items(), "trips", model=MODEL), fixes.items(), model=MODEL)
    assert anywhere(better).ask("Porto is the goal.", model=MODEL).value == {"end": "Porto"}


def test_a_list_gets_each_part_that_is_of_its_kind():
    rows = trips(FRAMES[:1], answer=lambda filled: {"cities": [filled["start"], filled["end"]]})
    assert voted(rows, NEW, cities={"type": "array"}) == {"cities": ["Porto", "La Paz"]}


def test_text_without_spaces_is_cut_where_the_examples_cut_it():
    rows = trips(
        ["从{start}到{end}的票"], ["北京", "上海", "哈尔滨", "西安", "成都", "昆明", "南宁"]
    )
    found = voted(rows, "从杭州到武汉的票", start={"type": "string"}, end={"type": "string"})
    assert found == {"start": "杭州", "end": "武汉"}


@pytest.mark.parametrize("question", [NEW.replace("7", "7b"), NEW * 20, " "])
def test_there_is_no_vote_where_it_would_not_fit_or_the_input_is_long(question):
    text = {"type": "string"}
    assert not voted(trips(), question, seats={"type": "integer"}, start=text, end=text)


def test_a_hidden_example_counts_as_if_it_were_not_there():
    odd, fields = "Book to Oslo from Lima.", dict.fromkeys(("start", "end", "seats"), TEXT)
    rows = trips() | {odd: '{"start": "Oslo", "end": "Lima"}'}
    seen, hidden = voted(rows, odd, **fields), voted(rows, odd, leave_one_out=True, **fields)
    assert seen != hidden == voted(trips(), odd, **fields)


def test_a_large_bank_is_learned_from_in_part(monkeypatch):
    rows, text = trips(FRAMES[2:] * 3) | trips(FRAMES[:1]), {"type": "string"}
    assert "start" in voted(rows, NEW, seats=text, start=text, end=text)
    monkeypatch.setattr(tagger, "MOST_WORDS", 200)
    assert "start" not in voted(rows, NEW, start=text, seats=text, end=text)


@given(st.text(min_size=1), st.data())
def test_any_run_of_words_is_found_in_its_text(text, data):
    if words := list(tagger.WORD.finditer(text)):
        first, last = sorted(data.draw(st.integers(0, len(words) - 1)) for _ in range(2))
        fields = fields_of_words(text, {"a": [text[words[first].start() : words[last].end()]]})
        assert (len(fields), fields.count("a")) == (len(words), last - first + 1)


def test_a_word_that_could_go_either_way_takes_the_field_that_usually_follows():
    examples = [(f"to {n}a {n}b now", ["", "end", "end", ""]) for n in range(9)]
    model = Tagger([*examples, *[("from here", ["", "start"])] * 9], "none")
    scores = np.array([[0, 1, 0], [0, 0.5, 0.55]], np.float32)  # for none, `end` and `start`
    assert model.read("La Paz", scores)[0] == {"end": ["La Paz"]}
