"""Answer types from end to end: what goes over the wire, and what the user gets."""

import asyncio
import csv
import json
from enum import Enum
from pathlib import Path
from typing import Literal

import pytest
from loopback import Response
from pydantic import BaseModel, field_validator
from scripted import MODEL, PAIRS, TASK, Scripted, kind_of, write_csv

from induct_learn import Columns, InductLearnError, Prompt, evaluate, learn
from induct_learn.graphs import build_graph
from induct_learn.prompts.rendering import reply_schema

GEMINI = "google_genai:gemini-3.8-flash"
MISTRAL = "mistralai:voxtral-small-latest"
TEAMS = ["billing", "shipping", "technical"]
BOOKINGS = {
    f"{name}, table for {guests}.": json.dumps({"name": name, "guests": guests})
    for guests, name in enumerate(["Ana", "Bo", "Cy", "Di", "Ed", "Flo", "Gus", "Hal", "Ida"], 1)
}
LEARN = ("learn", "in.csv", "--task", TASK, "-o", "p.yaml", "--model", MODEL)


class Booking(BaseModel):
    name: str
    guests: int
    day: str | None = None

    @field_validator("name")
    @classmethod
    def _is_a_name(cls, name):
        assert name != "nobody", "it must be a person"
        return name


def router(method="few-shot", **options):
    return learn(PAIRS, TASK, method=method, model=MODEL, **options)


def saying(*replies):
    remaining = iter(replies)
    return lambda request: next(remaining)


@pytest.mark.parametrize("model", [MODEL, GEMINI, MISTRAL])
def test_the_model_is_held_to_the_labels_with_its_reasoning_first(provider, model):
    prediction = router("zero-shot-cot").ask("I was charged twice", model=model)
    [request] = provider.requests
    assert (prediction.value, prediction.reasoning) == ("billing", "Thought it over.")
    assert list(request.schema["properties"]) == ["reasoning", "answer"]
    assert request.schema["properties"]["answer"]["enum"] == TEAMS
    assert model == GEMINI or request.body["response_format"]["json_schema"]["strict"]


def test_an_optional_field_is_sent_as_required_and_nullable(provider):
    provider.respond = Scripted(BOOKINGS)
    prompt = learn(BOOKINGS.items(), "bookings", method="few-shot", answer=Booking)
    assert prompt.ask("Bo, table for 2.", model=MODEL).value == Booking(name="Bo", guests=2)
    held = provider.requests[0].schema["properties"]["answer"]
    assert (held["required"], held["additionalProperties"]) == (["name", "guests", "day"], False)


@pytest.mark.parametrize("sync", [True, False])
def test_a_reply_that_does_not_fit_is_asked_for_once_more_with_the_reason(provider, sync):
    def ask():
        asking = router().ask if sync else lambda *a, **k: asyncio.run(prompt.aask(*a, **k))
        return asking("Money back?", model=MODEL)

    prompt = router()
    provider.respond = saying('{"answer": "refunds"}', '{"answer": "billing"}')
    prediction = ask()
    assert (prediction.answer, prediction.usage.calls) == ("billing", 2)
    assert provider.requests[1].texts[-3:-1] == ["Money back?", '{"answer": "refunds"}']
    assert "refunds" in provider.requests[1].last

    provider.respond = saying("refunds", "Final answer: returns")
    prediction = ask()
    assert (prediction.status, prediction.value, len(provider.requests)) == ("unanswered", None, 4)
    assert "returns" in prediction.error


def test_neither_asking_is_paid_for_twice(provider, tmp_path):
    def batch(**options):
        return router().batch(["Money back?"], model=MODEL, journal=tmp_path / "j", **options)[0]

    provider.respond = saying("refunds", Response(status=400), "billing")
    assert batch(max_calls=1).status == "unanswered"
    assert batch().status == "failed"
    assert batch().answer == batch().answer == "billing"
    assert [request.is_asked_again for request in provider.requests] == [False, True, True]


@pytest.mark.parametrize(
    "refusal",
    [
        "'response_format' of type 'json_schema' is not supported with this model",
        "This response_format type is unavailable now",
        None,
    ],
)
def test_a_server_without_schemas_is_found_out_once_for_the_whole_run(provider, refusal):
    def respond(request):
        if request.schema and refusal:
            return Response(refusal, status=400)
        reply = Scripted()(request)
        return (
            reply if kind_of(request) == "induction" else f"Final answer: {reply.split()[-1][1:-2]}"
        )

    provider.respond = respond
    prompt = router("induct-learn")
    assert (prompt.learned.pass_rate, prompt.learned.usage.calls) == (1, 10)
    assert prompt.ask("I was charged twice", model=MODEL).answer == "billing"
    assert sum(bool(request.schema) for request in provider.requests) == 1


def test_one_schema_that_is_too_large_does_not_cost_the_others_theirs(provider):
    def respond(request):
        too_large = request.schema and "enum" in str(request.schema)
        return Response("too many states for serving", status=400) if too_large else '{"answer": 1}'

    provider.respond = respond
    router().ask("Hello", model=GEMINI)
    Prompt(task="counting").ask("Hello", model=GEMINI)
    assert [bool(request.schema) for request in provider.requests] == [True, False, False, True]


@pytest.mark.parametrize("finish", ["abort", "error", "insufficient_system_resource", "repetition"])
def test_a_reply_that_breaks_off_is_no_answer_and_a_rerun_asks_again(provider, tmp_path, finish):
    def batch():
        return Prompt(task="sums").batch(["1000 + 250"], model=MODEL, journal=tmp_path / "j")[0]

    provider.respond = saying(Response("Final answer: 12", finish), "Final answer: 1250")
    assert (batch().status, batch().answer) == ("failed", "1250")


@pytest.mark.parametrize(
    ("finish", "answer"), [("eos_token", "12"), ("eos", "12"), ("model_length", None)]
)
def test_other_names_for_an_ending_are_understood(provider, finish, answer):
    provider.respond = lambda request: Response("Final answer: 12", finish)
    assert Prompt(task="sums").ask("5 + 7", model=MODEL).answer == answer


@pytest.mark.parametrize(
    "form",
    [
        "[THINK]Hm.[/THINK]Fine \ud83d.\nFinal answer: TEAM",
        '[THINK]Hm.[/THINK]{"reasoning": "Fine \\ud83d.", "answer": "TEAM"}',
    ],
    ids=["text", "json"],
)
def test_neither_thinking_nor_half_an_emoji_is_saved(provider, tmp_path, form):
    provider.respond = Scripted(practice=lambda ask: form.replace("TEAM", Scripted().truth(ask)))
    router("induct-learn").save(tmp_path / "p.yaml")
    prompt = Prompt.load(tmp_path / "p.yaml")
    assert {shown.reasoning.strip(" .\ufffd") for shown in prompt.demonstrations} == {"Fine"}
    assert prompt.ask("I was charged twice", model=MODEL).answer == "billing"


class Team(Enum):
    BILLING, SHIPPING, TECHNICAL = TEAMS


@pytest.mark.parametrize(
    ("answer", "value"),
    [
        (Team, Team.BILLING),
        (Literal["billing", "shipping", "technical", "sales"], "billing"),
        (list[Literal["billing", "shipping", "technical"]], ["billing"]),
        (str, "billing"),
    ],
)
def test_a_python_type_gives_its_values_after_saving_too(provider, tmp_path, answer, value):
    learned = router("induct-learn", answer=answer)
    learned.save(tmp_path / "p.yaml")
    for prompt in (learned, Prompt.load(tmp_path / "p.yaml", answer=answer)):
        assert prompt.ask("I was charged twice", model=MODEL).value == value
    assert learned.learned.pass_rate == 1


def test_a_models_own_validator_is_a_reason_to_ask_again(provider):
    prompt = learn(BOOKINGS.items(), "bookings", method="few-shot", answer=Booking)
    provider.respond = lambda request: '{"answer": {"name": "nobody", "guests": 1}}'
    assert "must be a person" in prompt.ask("One.", model=MODEL).error


def test_where_nothing_is_wholly_right_partial_credit_picks_the_prompt(provider):
    def partly(request):
        truth = json.loads(Scripted(BOOKINGS).truth(request))
        name = "X" if "Operational Steps" in request.texts[0] else truth["name"]
        return json.dumps({"answer": {"name": name, "guests": 99}})

    provider.respond = Scripted(BOOKINGS, practice=partly, answer=partly)
    prompt = learn(BOOKINGS.items(), "bookings", model=MODEL)
    assert (prompt.method, prompt.learned.check.credit["few-shot"]) == ("few-shot", 3)
    assert not any(shown.reasoning for shown in prompt.demonstrations)


def test_auto_keeps_within_45_calls_when_no_reply_fits(provider):
    repaired = Scripted.induction.replace("Find", "Spot")
    provider.respond = Scripted(
        induction=lambda ask: repaired if "mistakes" in ask.last else "?", practice="x", answer="x"
    )
    learn(PAIRS, TASK, model=MODEL)
    assert 40 < len(provider.requests) <= 45


def test_a_graph_takes_labels_in_its_context_and_gives_values(provider):
    examples = [{"input": text, "output": team} for text, team in PAIRS]
    given = {"task": TASK, "examples": examples, "questions": ["I was charged twice"]}
    context = {"model": MODEL, "answer": "labels", "labels": [*TEAMS, "sales"]}
    result = build_graph("few-shot").invoke(given, context=context)
    assert result["prompt"]["answer"] == {"type": "labels", "labels": [*TEAMS, "sales"]}
    assert result["predictions"][0]["value"] == ["billing"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("l.txt", "\ufeffbilling: Money: in or out\r\n\r\nshipping\r\ntechnical\r\nNo\r\n"),
        ("l.yaml", "billing: 'Money: in or out'\nshipping:\ntechnical:\nNo:\n"),
        ("l.json", '{"billing": "Money: in or out", "shipping": "", "technical": "", "No": ""}'),
        ("l.csv", "label,description\nbilling,Money: in or out\nshipping,\ntechnical,\nNo,\n"),
    ],
)
def test_a_file_of_labels_is_told_to_the_model(provider, cli, name, content):
    write_csv(Path("in.csv"))
    Path(name).write_text(content, "utf-8")
    result = cli(*LEARN, "--method", "few-shot", "--labels", name)
    assert result.code == 0, result.err
    assert "- billing: Money: in or out\n- shipping\n- technical\n- No" in cli("show", "p.yaml").out


def test_a_schema_survives_the_prompt_file_and_may_be_edited_there(provider, cli):
    write_csv(Path("in.csv"), BOOKINGS.items())
    fields = {"guests": {"type": "integer", "maximum": 10}, "name": {"type": "string"}}
    fields["code"] = {"enum": ["1e3", "007", "true", "No", 2, None, 1e20]}
    schema = {"type": "object", "properties": fields, "additionalProperties": False}
    Path("s.json").write_text(json.dumps(schema))
    assert cli(*LEARN, "--method", "few-shot", "--schema", "s.json").code == 0
    assert Prompt.load("p.yaml").to_dict()["answer"]["schema"] == schema
    Path("p.yaml").write_text(Path("p.yaml").read_text().replace("maximum: 10", "maximum: 5"))
    provider.respond = Scripted(BOOKINGS)
    assert "guests" in cli("ask", "p.yaml", "Ida, table for 9.", "--model", MODEL).err


def test_a_demonstration_that_is_off_the_list_is_named(tmp_path):
    data = router().to_dict()
    data["demonstrations"][1]["answer"] = "sales"
    with pytest.raises(InductLearnError, match="demonstration 2 does not fit"):
        Prompt.from_dict(data)


def test_several_output_columns_are_one_answer_with_a_column_each(provider, cli):
    rows = [(text, team, "high" if "a" in text else "low") for text, team in PAIRS]
    write_csv(Path("in.csv"), rows, ("text", "team", "priority"))
    provider.respond = Scripted({t: json.dumps({"team": a, "priority": b}) for t, a, b in rows})
    assert (
        "Passed 9 of 9" in cli(*LEARN, "--output-column", "team", "--output-column", "priority").err
    )
    for output in ("out.csv", "out.jsonl"):
        assert cli("run", "p.yaml", "in.csv", "-o", output, "--model", MODEL).code == 0
    first = next(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert (first["answer.team"], first["answer.priority"]) == ("billing", "high")
    first = json.loads(Path("out.jsonl").read_text().splitlines()[0])
    assert first["value"] == {"team": "billing", "priority": "high"}


def test_a_prompt_remembers_its_input_columns(provider, cli):
    write_csv(Path("in.csv"), [("Hi", *pair) for pair in PAIRS], ("subject", "text", "label"))
    prompt = learn("in.csv", TASK, method="few-shot", columns=Columns(("subject", "text")))
    prompt.save("p.yaml")
    write_csv(Path("new.csv"), [("billing", PAIRS[0][0], "Help")], ("label", "Text", "Subject"))
    asked = {"id": 7, "text": PAIRS[0][0], "subject": "Help"}

    cli("run", "p.yaml", "new.csv", "--model", MODEL)
    evaluate("new.csv", prompts=["p.yaml"], model=MODEL)
    Prompt.load("p.yaml").ask(asked, model=MODEL)
    prompt.batch([asked], model=MODEL)
    assert [request.last for request in provider.requests] == [
        f"subject: Help\ntext: {PAIRS[0][0]}"
    ] * 4
    with pytest.raises(InductLearnError, match="subject"):
        prompt.ask({"text": "Hello"}, model=MODEL)


def test_eval_tells_every_method_all_the_labels_however_few_examples_it_gets(provider, tmp_path):
    rows = {f"ticket {number:03}.": f"team_{chr(97 + number % 26)}" for number in range(104)}
    provider.respond = Scripted(rows)
    report = evaluate(rows.items(), TASK, method="few-shot", model=MODEL, limit=5, output=tmp_path)
    assert report.results[0].accuracy == 1
    assert len(provider.requests[0].schema["properties"]["answer"]["enum"]) == 26


def test_fields_are_in_their_usual_order_and_an_optional_one_may_be_null():
    answers = [
        '{"day": "Monday", "name": "A"}',
        *(f'{{"name": "{x}", "city": "C", "day": "D"}}' for x in "BCD"),
    ]
    prompt = learn([(str(at), text) for at, text in enumerate(answers)], "trips", method="few-shot")
    fields = reply_schema(prompt, "")["properties"]["answer"]["properties"]
    assert list(fields) == ["name", "city", "day"]
    assert fields["city"] == {"anyOf": [{"type": "string"}, {"type": "null"}]}


def test_a_number_that_a_reply_could_not_give_may_still_be_an_example():
    prompt = learn([("a", "1.250"), ("b", "3")], "sizes", method="few-shot", answer="number")
    assert len(prompt.demonstrations) == 2


def test_a_batch_takes_the_rows_of_a_data_frame(provider):
    class Frame:
        columns = ("id", "text")

        def to_dict(self, orient):
            return [{"id": 1, "text": PAIRS[0][0]}]

    assert [row.answer for row in router().batch(Frame(), model=MODEL)] == ["billing"]
