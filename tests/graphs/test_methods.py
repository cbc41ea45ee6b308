import asyncio
import json

import pytest
from manual import ROOT
from scripted import EXAMPLES, INSTRUCTION, MODEL, PAIRS, TASK, Scripted, kind_of

from induct_learn import InductLearnError, alearn, learn
from induct_learn.core.files.examples import read_examples
from induct_learn.core.settings import Settings
from induct_learn.graphs import METHODS, build_graph
from induct_learn.graphs.estimate import estimate_learning

CALLS = [
    ("auto", None, 25),
    ("induct-learn", None, 10),
    ("induct", None, 1),
    ("induct", "plain", 1),
    ("induct", "learned", 10),
    ("strategy-induct", None, 4),
    ("self-discover", None, 3),
    ("self-discover", "plain", 3),
    ("self-discover", "learned", 12),
    ("human", None, 0),
    ("human", "plain", 0),
    ("human", "learned", 9),
    ("few-shot", None, 0),
    ("zero-shot", None, 0),
    ("zero-shot", "learned", 9),
    ("zero-shot-cot", None, 0),
    ("strategic-cot", None, 0),
]


@pytest.mark.parametrize(("method", "demonstrations", "calls"), CALLS)
def test_each_method_makes_its_stated_calls_then_one_per_answer(
    provider, method, demonstrations, calls
):
    own = "Name the team." if method == "human" else ""
    prompt = learn(
        PAIRS, TASK, method=method, demonstrations=demonstrations, instruction=own, model=MODEL
    )
    assert len(provider.requests) == prompt.learned.usage.calls == calls
    estimate = estimate_learning(
        read_examples(PAIRS), Settings(model=MODEL), method, demonstrations, own
    )
    assert estimate.usual.calls == calls

    assert prompt.ask("Where is my parcel?", model=MODEL).answer == "shipping"
    assert len(provider.requests) == calls + 1
    kind = demonstrations or METHODS[method].demonstrations
    expected = {"none": [], "plain": [False] * 3, "learned": [True] * 3}[kind]
    assert [bool(one.reasoning) for one in prompt.demonstrations] == expected


@pytest.mark.parametrize("model", [MODEL, "google_genai:gemini-3.8-flash"])
def test_async_learns_the_same_prompt_on_one_event_loop_after_another(provider, model):
    expected = learn(PAIRS, TASK, method="induct-learn", model=model)
    for _ in range(2):
        prompt = asyncio.run(alearn(PAIRS, TASK, method="induct-learn", model=model))
        assert prompt == expected
        assert asyncio.run(prompt.aask("I was charged twice", model=model)).answer == "billing"


def test_sync_learning_works_inside_a_running_event_loop(provider):
    async def notebook_cell():
        return learn(PAIRS, TASK, method="induct", model=MODEL)

    assert asyncio.run(notebook_cell()).instruction == INSTRUCTION


def test_practice_shows_neither_the_answer_nor_another_example(provider):
    capitals = {"Peru": "Lima", "Kenya": "Nairobi", "Nepal": "Kathmandu"}
    provider.respond = Scripted(capitals)
    learn(capitals.items(), "capitals", method="induct-learn", model=MODEL)
    practice = [request for request in provider.requests if kind_of(request) == "practice"]
    assert len(practice) == 3
    for request in practice:
        assert INSTRUCTION in request.texts[0]
        assert sum(country in request.text for country in capitals) == 1
        assert not any(city in request.text for city in capitals.values())


def test_one_model_learns_and_another_is_checked_and_answers(provider):
    graph = build_graph("auto")
    examples = [{"input": text, "output": team} for text, team in PAIRS]
    result = graph.invoke(
        {"task": TASK, "examples": examples, "questions": ["I was charged twice"]},
        context={"model": "google_genai:gemini-3.8-flash", "answer_model": MODEL},
    )
    assert {(kind_of(request), request.model) for request in provider.requests} == {
        ("induction", "gemini-3.8-flash"),
        ("practice", "gemini-3.8-flash"),
        ("answer", "gpt-6-luna"),
    }
    assert set(result) == {"prompt", "predictions"}
    assert json.loads(json.dumps(result))["predictions"][0]["answer"] == "billing"


def test_a_graph_given_a_prompt_goes_straight_to_inference(provider):
    prompt = learn(PAIRS, TASK, method="few-shot", model=MODEL).to_dict()
    given = {"prompt": prompt, "questions": list(EXAMPLES)[:2]}
    result = build_graph("induct-learn").invoke(given, context={"model": MODEL})
    assert [one["answer"] for one in result["predictions"]] == ["billing", "technical"]
    assert len(provider.requests) == 2


def test_auto_learns_from_questions_alone_by_strategies(provider):
    prompt = learn(list(EXAMPLES), TASK, model=MODEL)
    assert (prompt.method, prompt.demonstrations, prompt.learned.check) == (
        "strategy-induct",
        [],
        None,
    )
    assert [kind_of(request) for request in provider.requests] == ["strategy"] * 3 + ["induction"]
    assert provider.requests[-1].last.count(Scripted.strategy) == 3


def test_self_discover_sees_39_heuristics_and_no_answer(provider):
    learn([("Peru", "Lima"), ("Kenya", "Nairobi")], "capitals", method="self-discover", model=MODEL)
    assert "\n39. " in provider.requests[0].text
    assert not any("Lima" in request.text for request in provider.requests)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "magic"}, "no method 'magic'"),
        ({"method": "human"}, "instruction="),
        ({"method": "audio-induct"}, "audio"),
        ({"method": "induct", "instruction": "Mine."}, "would ignore"),
        ({"demonstrations": "plain"}, "Name a `method=`"),
        ({"modle": "x"}, "no setting 'modle'"),
        ({"k": -1}, "Setting k"),
    ],
)
def test_a_request_that_cannot_work_is_refused_before_any_call(provider, options, message):
    with pytest.raises(InductLearnError, match=message):
        learn(PAIRS, TASK, model=MODEL, **options)
    assert not provider.requests


def test_the_drawn_graph_shows_validation_the_ladder_and_the_check():
    graph = build_graph("auto")
    assert list(dict(graph.get_subgraphs())) == ["induce", "practise", "select"]
    edges = [edge for edge in graph.get_graph(xray=True).edges if edge.conditional]
    assert {(edge.source.split(":")[-1], edge.target.split(":")[-1]) for edge in edges} >= {
        ("instruction_induction", "instruction_induction"),
        ("instruction_induction", "induction_by_section"),
        ("answer_verification", "use_spares"),
        ("answer_verification", "instruction_repair"),
        ("pick_chains", "fill_with_examples"),
        ("pick_items", "score_candidates"),
    }
    assert "practise" not in build_graph("zero-shot").nodes


def test_langgraph_json_lists_every_method():
    listed = json.loads((ROOT / "langgraph.json").read_text())["graphs"]
    assert {name: one["path"] for name, one in listed.items()} == {
        name: f"./graphs/served.py:{name}"
        for name in [*(one.graph_id for one in METHODS.values()), "improve", "answer", "publish"]
    }
