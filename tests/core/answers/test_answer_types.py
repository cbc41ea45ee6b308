"""Declaring an answer type, and what each one parses, shows and counts as equal."""

import copy
import datetime
import json
from enum import Enum, IntEnum
from typing import Literal

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, TypeAdapter, ValidationError, field_validator

from induct_learn.core.answers.declared import declare
from induct_learn.core.answers.types import AnswerType, Choice, Json, Label, Labels, Number, Text
from induct_learn.core.errors import InductLearnError, InvalidAnswer
from induct_learn.core.schemas import portable, schema_of
from induct_learn.prompts.rendering import describe

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)
TEAMS = ["billing", "shipping", "technical"]
TONE = "Which tone is it?\nOptions:\n(A) Harsh\n(B) Lilting\n(C) Flat"
STORED = TypeAdapter(AnswerType)


class Team(Enum):
    BILLING = "billing"
    SHIPPING = "shipping"


class Urgency(IntEnum):
    LOW = 1
    HIGH = 2


class Place(BaseModel):
    city: str
    floor: int = 0


class Booking(BaseModel):
    name: str = Field(description="The surname")
    guests: int = Field(ge=1)
    room: Literal["bar", "Terrace"] | None = None
    day: datetime.date | None = None
    place: Place | None = None
    wishes: set[str] = set()

    @field_validator("name")
    @classmethod
    def _is_a_surname(cls, name):
        if " " in name:
            raise ValueError("give the surname alone")
        return name


class Tree(BaseModel):
    name: str
    children: list["Tree"] = []


BOOKING = declare(Booking)
TYPES = [
    Label(labels=TEAMS, descriptions={"billing": "Money"}),
    Labels(labels=[*TEAMS, "C#", "food, drink"]),
    BOOKING,
    Json(),
    Number(whole=True),
    Number(),
    Choice(form="A"),
    Text(exact=True),
    Text(any_order=True),
    Text(),
]


@pytest.mark.parametrize(
    ("given", "declared"),
    [
        ({}, None),
        ({"answer": "label"}, "label"),
        ({"answer": str}, "text"),
        ({"answer": "number"}, Number()),
        ({"answer": int}, Number(whole=True)),
        ({"answer": Literal["a", "b"]}, Label(labels=["a", "b"])),
        ({"answer": list[Team]}, Labels(labels=TEAMS[:2])),
        ({"answer": Urgency}, Label(labels=["1", "2"], descriptions={"1": "LOW", "2": "HIGH"})),
        ({"answer": {"type": "labels", "labels": TEAMS}}, Labels(labels=TEAMS)),
        ({"answer": {"type": "number", "whole": "true"}}, Number(whole=True)),
        ({"answer": {"type": "string", "enum": TEAMS}}, Label(labels=TEAMS)),
        ({"answer": {"type": "array"}}, Json(schema={"type": "array"})),
        ({"answer": "json", "schema": {"type": "array"}}, Json(schema={"type": "array"})),
        ({"schema": Place}, Json(schema=Place.model_json_schema())),
        ({"labels": [10, 20]}, Label(labels=["10", "20"])),
        (
            {"answer": "labels", "labels": {"a": "The first", "b": None}},
            Labels(labels=["a", "b"], descriptions={"a": "The first"}),
        ),
    ],
)
def test_a_type_is_declared_in_the_way_that_comes_to_hand(given, declared):
    assert declare(**given) == declared


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"answer": "category"}, "one of label, labels, json"),
        ({"answer": "number", "labels": TEAMS}, 'goes with `answer="label"`'),
        ({"answer": Team, "labels": TEAMS}, "Leave one out"),
        ({"answer": "label", "schema": {"type": "object"}}, 'goes with `answer="json"`'),
        ({"labels": TEAMS, "schema": {"type": "object"}}, "not both"),
        ({"labels": "billing"}, "takes a list"),
        ({"labels": []}, "at least 1"),
        ({"labels": ["a", "a"]}, '"a" is listed twice'),
        ({"labels": range(1001)}, "at most 1000"),
        ({"answer": TEAMS}, "goes in `labels=`"),
        ({"answer": {"type": "label", "labels": TEAMS, "colour": 1}}, "colour"),
        ({"schema": {"city": "string"}}, "says nothing about the answer"),
        ({"answer": "json", "schema": {"city": "string"}}, "says nothing about the answer"),
        ({"schema": {"type": "str"}}, "not a JSON Schema"),
        ({"schema": {"$ref": "https://schemas.invalid/a.json"}}, "is not fetched"),
        ({"schema": {"$ref": "#/$defs/gone"}}, "has nothing at"),
    ],
)
def test_a_declaration_that_cannot_work_says_why(given, message):
    with pytest.raises(InductLearnError, match=message):
        declare(**given)


@pytest.mark.parametrize(
    ("python", "said", "value", "text"),
    [
        (Team, "Billing", Team.BILLING, "billing"),
        (Urgency, 2, Urgency.HIGH, "2"),
        (Literal[10, 20], "20", 20, "20"),
        (bool, "Yes", True, "true"),
        (list[Team], ["shipping", "billing"], list(Team), "billing, shipping"),
        (int, "$1,250.00", 1250, "1250"),
        (float, 2, 2.0, "2"),
        (list[Place], [{"city": "Oslo"}], [Place(city="Oslo")], '[{"city": "Oslo", "floor": 0}]'),
    ],
)
def test_a_python_type_gives_its_own_values(python, said, value, text):
    answer = copy.deepcopy(declare(python))
    parsed = answer.parse(said, "")
    assert (parsed, type(parsed), answer.text(parsed)) == (value, type(value), text)


@pytest.mark.parametrize("answer", TYPES)
def test_a_type_is_the_same_after_it_is_stored(answer):
    data = answer.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    as_text = {key: "true" if value is True else value for key, value in data.items()}
    assert STORED.validate_python(as_text | {"type": answer.type}) == answer


def test_a_misspelt_key_in_a_stored_type_is_refused():
    with pytest.raises(ValidationError, match="lables"):
        STORED.validate_python({"type": "label", "labels": TEAMS, "lables": []})


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"name": "Ana", "guests": "four"}, 'field "guests": "four" is not of type'),
        ({"name": "Ana"}, 'field "guests": it is missing'),
        ({"name": "Ana", "guests": None}, 'field "guests"'),
        ({"name": "Ana", "guests": 0}, 'field "guests".*minimum of 1'),
        ({"name": "Ana", "guests": True}, 'field "guests"'),
        ({"name": "Ana Ruiz", "guests": 2}, 'field "name".*the surname alone'),
        ({"name": "Ana", "guests": 2, "day": "Friday"}, 'field "day"'),
        ({"name": "Ana", "guests": 2, "place": {"city": 5}}, 'field "place.city"'),
        ('{"name": "Ana", "guests": 2, "guests": 3}', '"guests" is given twice'),
        ('{"name": "Ana", "guests": NaN}', "NaN"),
        ('{"name": "Ana", "guests": 1e999}', "out of range"),
    ],
)
def test_json_that_does_not_fit_names_the_field(given, reason):
    with pytest.raises(InvalidAnswer, match=reason):
        BOOKING.parse(given, "")


def test_what_a_strict_provider_writes_is_parsed():
    written = {"name": "Ana", "guests": 2.0, "room": "bar", "day": None, "wishes": None}
    written["place"] = {"city": "Oslo", "floor": None}
    schema = portable(BOOKING.json_schema(""))
    jsonschema.validate(written, schema)
    assert schema["required"] == list(Booking.model_fields)
    assert not any(word in json.dumps(schema) for word in ("$ref", "minimum", "format", "default"))
    value = BOOKING.parse(written | {"room": "terrace"}, "")
    assert value == Booking(name="Ana", guests=2, room="Terrace", place=Place(city="Oslo"))


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object"},
        {"type": "array"},
        {"type": "object", "additionalProperties": {"type": "number"}},
        {"type": "string", "enum": [f"a rather long label, number {n}" for n in range(600)]},
        Tree.model_json_schema(),
    ],
)
def test_a_schema_that_some_provider_would_refuse_is_not_portable(schema):
    assert portable(schema) is None


def test_a_recursive_schema_nests_and_is_checked_at_every_depth():
    answer = declare(Tree.model_json_schema())
    assert "$ref" not in json.dumps(answer.json_schema(""))
    with pytest.raises(InvalidAnswer, match=r"children\.0\.children\.0\.name"):
        answer.parse({"name": "a", "children": [{"name": "b", "children": [{}]}]}, "")


def test_a_field_may_have_the_name_of_a_keyword():
    fields = {name: {"type": "string"} for name in ("$ref", "definitions", "enum", "title")}
    answer = Json(schema={"type": "object", "properties": fields})
    assert list(portable(answer.json_schema(""))["properties"]) == list(fields)


@pytest.mark.parametrize(
    ("answer", "given", "expected", "credit"),
    [
        (Label(labels=TEAMS), "billing", "Billing.", 1),
        (Label(labels=TEAMS), "billing", "refunds", 0),
        (Label(labels=["mW", "MW"]), "mW", "MW", 0),
        (Labels(labels=TEAMS), "billing, shipping", '["shipping", "billing"]', 1),
        (Labels(labels=TEAMS), "billing", "shipping#billing", 2 / 3),
        (Labels(labels=TEAMS), "billing", "billing|refunds", 2 / 3),
        (Labels(labels=TEAMS), "none", "[]", 1),
        (Json(), '{"a": 1, "b": null}', '{"a": 1.0}', 1),
        (Json(), '{"a": 1, "b": 2, "c": null}', '{"a": 1, "b": 3}', 0.5),
        (Json(), '{"a": 1, "b": 2}', '{"a": 1}', 0.5),
        (Json(), '{"a": true}', '{"a": 1}', 0),
        (Json(), '{"a": 0}', "{}", 0),
        (Json(), '{"a": [1, 2]}', '{"a": [2, 1]}', 0),
        (Json(), '{"a": 1}', "not JSON", 0),
        (Json(), '{"a": [2, 4]}', '{"a": [1, 2, 3, 4]}', 0.5),
        (Json(), '{"a": [9, 1, 2, 3]}', '{"a": [1, 2, 3]}', 0.75),
        (BOOKING, '{"wishes": ["a", "b"]}', '{"wishes": ["b", "a"]}', 1),
        (declare(Place), '{"city": "Oslo", "floor": 0}', '{"city": "Oslo"}', 1),
        (Number(), "3.1", "3.10", 1),
        (Number(), "1.25", "1.250", 1),
        (Number(), "1250", "1,250", 1),
        (Number(), "9007199254740993", "9007199254740992", 0),
        (Number(), "5", "five or so", 0),
        (Choice(), "(B)", "Lilting", 1),
        (Choice(), "(B)", "(Z)", 0),
        (Text(), "Red Fox", "RED FOX", 1),
        (Text(exact=True), "Red Fox", "RED FOX", 0),
        (Text(any_order=True), "ui, bug", "bug#ui", 1),
    ],
)
def test_credit(answer, given, expected, credit):
    assert answer.credit(given, expected, TONE) == pytest.approx(credit)


def test_a_choice_is_held_to_the_options_of_its_own_question():
    assert Choice().json_schema(TONE)["enum"] == ["(A)", "(B)", "(C)"]
    assert Choice(form="text").json_schema(TONE)["enum"] == ["Harsh", "Lilting", "Flat"]
    assert Choice(form="A").parse("lilting", TONE) == "B"
    assert Choice().parse("b", "Listen to the options.") == "(B)"
    with pytest.raises(InvalidAnswer, match="one of the options"):
        Choice().parse("(D)", TONE)


def test_a_demonstration_shows_its_keys_in_the_schemas_order():
    shown = BOOKING.shown('{"guests": 2, "name": "Ana"}', "")
    assert list(shown.items()) == [("name", "Ana"), ("guests", 2)]


def test_the_model_is_told_every_label_and_field():
    many = [f"topic_{number}" for number in range(1000)]
    assert ", ".join(many) in describe(Label(labels=many))
    assert "\n- billing: Money\n- shipping\n" in describe(TYPES[0])
    assert '{"名": ..., "guests": ...}' in describe(
        Json(schema=schema_of([{"名": 1, "guests": 2}]))
    )
    for line in ("- name: string. The surname", "minimum 1", '"bar" or "Terrace"', "- place.city"):
        assert line in describe(BOOKING)
    assert describe(Text()) == ""


def test_an_example_is_a_case_of_its_labels_or_its_filled_fields():
    assert Labels(labels=TEAMS).classes("shipping, billing") == ["billing", "shipping"]
    assert Label(labels=TEAMS).classes("refunds") == ["refunds"]
    assert Json().classes('{"a": 0, "b": null, "c": ""}') == ["a"]
    assert Number().classes("5") == ["5"]


words = st.text('ab,#|" 1.-[]{}:\n', max_size=8)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner | words, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)


@quick
@given(values | words, words)
def test_a_value_is_refused_or_survives_being_written_down(given, other):
    for answer in TYPES:
        assert 0 <= answer.credit(json.dumps(given), other, TONE) <= 1
        json.dumps(answer.shown(other, TONE))
        try:
            value = answer.parse(given, TONE)
        except InvalidAnswer as misfit:
            assert str(misfit)
            continue
        text = answer.text(value)
        jsonschema.validate(answer.plain(value), answer.json_schema(TONE))
        assert answer.credit(text, answer.spelt(text, TONE), TONE) == 1
        assert answer.shown(text, TONE) == answer.plain(value)


@quick
@given(st.lists(words.filter(str.strip), min_size=1, max_size=5, unique=True), st.data())
def test_any_set_of_any_labels_is_read_back_from_its_text(labels, data):
    answer = Labels(labels=labels)
    chosen = answer.parse(data.draw(st.lists(st.sampled_from(labels))), "")
    assert answer.parse(answer.text(chosen), "") == chosen


@quick
@given(st.lists(st.dictionaries(st.sampled_from("abc"), values), min_size=1, max_size=4))
def test_objects_fit_the_schema_that_is_inferred_from_them(objects):
    answer = Json(schema=schema_of(objects))
    for data in objects:
        assert answer.credit(answer.text(answer.parse(data, "")), json.dumps(data), "") == 1


def test_a_schema_too_deep_or_too_wide_for_a_provider_is_not_portable():
    deep = {"type": "string"}
    for _ in range(10):
        deep = {"type": "array", "items": deep}
    assert portable(deep) and portable({"type": "array", "items": deep}) is None
    wide = {f"field{number}": {"type": "string"} for number in range(5001)}
    assert portable({"type": "object", "properties": wide}) is None
