import asyncio
import base64
import operator
from dataclasses import dataclass
from typing import Annotated, Any, TypedDict

import pytest
from agents import THREAD, Parent, parent_of
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command
from loopback import Response
from manual import ROOT, TICKETS, run_example
from pydantic import BaseModel
from scripted import INSTRUCTION, MODEL, PAIRS, TASK, Scripted, kind_of

from induct_learn import InductLearnError
from induct_learn.core.settings import Settings
from induct_learn.graphs import build_graph, with_settings

EXAMPLES = [{"input": text, "output": team} for text, team in PAIRS]
GIVEN = {"task": TASK, "examples": EXAMPLES, "questions": ["Where is my parcel?"]}


def answers(result):
    return [one["answer"] for one in result["predictions"]]


def inductions(provider):
    return sum(kind_of(request) == "induction" for request in provider.requests)


@dataclass
class Retrieval:
    k: int = 1
    n: str = "many"
    timeout: float = 0.000001
    model: str = "openai:text-embedding-3-small"


class Dealer(BaseModel):
    model: str = "sku:roadster"
    review: str = "five stars"
    max_cost: int = 0


@pytest.fixture(autouse=True)
def default_model(monkeypatch):
    monkeypatch.setenv("INDUCT_LEARN_MODEL", MODEL)


@pytest.mark.parametrize("context", [None, {"k": 1, "model": 3}, Retrieval(), Dealer(), "text"])
def test_a_parents_unrelated_context_changes_nothing(provider, context):
    result = parent_of(build_graph("few-shot")).invoke(GIVEN, context=context)
    assert answers(result) == ["shipping"]
    assert len(result["prompt"]["demonstrations"]) == 3
    assert [request.model for request in provider.requests] == ["gpt-6-luna"]


def test_a_parents_chat_model_is_borrowed(provider):
    parent = parent_of(build_graph("few-shot"))
    parent.invoke(GIVEN, context=Retrieval(model="openai:theirs"))
    parent.invoke(GIVEN, context={"model": ChatOpenAI(model="their-object")})
    assert [request.model for request in provider.requests] == ["theirs", "their-object"]


@pytest.mark.parametrize("model", ["ollama:theirs:8b", "azure_openai:theirs", "groq:theirs"])
def test_a_parents_model_is_borrowed_from_any_provider(provider, monkeypatch, model):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("OPENAI_API_VERSION", "2026-01-01")
    for name in ("AZURE_OPENAI_ENDPOINT", "GROQ_API_BASE"):
        monkeypatch.setenv(name, provider.url)
    monkeypatch.setenv("GROQ_API_KEY", "test-key-0123456789")
    parent_of(build_graph("few-shot")).invoke(GIVEN, context={"model": model})
    assert [request.model for request in provider.requests] == [model.partition(":")[2]]


@pytest.mark.parametrize(
    "ours", [{"k": 2, "model": "openai:ours"}, Settings(k=2, model="openai:ours")]
)
def test_settings_can_ride_in_one_field_of_the_parents_context(provider, ours):
    context = {"k": 1, "model": "openai:theirs", "induct_learn": ours}
    result = parent_of(build_graph("few-shot")).invoke(GIVEN, context=context)
    assert len(result["prompt"]["demonstrations"]) == 2
    assert provider.requests[0].model == "ours"


def test_a_misspelt_setting_in_that_field_is_refused(provider):
    with pytest.raises(InductLearnError, match="no setting 'kk'"):
        parent_of(build_graph("few-shot")).invoke(GIVEN, context={"induct_learn": {"kk": 2}})


def test_two_sub_graphs_each_keep_their_own_settings(provider):
    graph, builder = build_graph("few-shot"), StateGraph(Parent)
    builder.add_sequence(
        [(f"k{k}", with_settings(graph, k=k, model=f"openai:k{k}")) for k in (1, 2)]
    )
    parent = builder.add_edge(START, "k1").compile()
    asyncio.run(parent.ainvoke(GIVEN, context={"model": "openai:theirs"}))
    assert [(one.model, len(one.turns)) for one in provider.requests] == [("k1", 4), ("k2", 6)]
    assert [name for name, _ in parent.get_subgraphs()] == ["k1", "k2"]


def test_lists_that_the_parent_appends_to_are_not_duplicated(provider):
    class Appending(TypedDict):
        task: str
        examples: Annotated[list, operator.add]
        questions: Annotated[list, operator.add]
        predictions: Annotated[list, operator.add]
        notes: Annotated[list, operator.add]  # also the name of one of our inner keys

    given = GIVEN | {"predictions": [{"answer": "earlier"}], "notes": ["mine"]}
    result = parent_of(build_graph("induct"), state=Appending).invoke(given)
    assert answers(result) == ["earlier", "shipping"]
    assert result | {"predictions": None} == given | {"predictions": None}


def test_a_pydantic_parent_state_works(provider):
    class Typed(BaseModel):
        task: str
        examples: list
        questions: list
        prompt: dict[str, Any] | None = None
        predictions: list = []

    assert answers(parent_of(build_graph("induct"), state=Typed).invoke(GIVEN)) == ["shipping"]


def test_inner_calls_stay_out_of_the_parents_message_stream(provider):
    parent = parent_of(build_graph("induct-learn"))
    modes = {"stream_mode": ["messages", "custom"], "subgraphs": True}

    async def collect():
        return [event async for event in parent.astream(GIVEN, **modes)]

    for events in (list(parent.stream(GIVEN, **modes)), asyncio.run(collect())):
        assert {mode for _, mode, _ in events} == {"custom"}
    assert not any(request.body.get("stream") for request in provider.requests)


def test_a_thread_learns_again_only_when_its_examples_change(provider):
    parent = parent_of(build_graph("induct-learn"), InMemorySaver())
    first = parent.invoke(GIVEN, THREAD)
    provider.requests.clear()

    second = parent.invoke({"questions": ["I was charged twice"]}, THREAD)
    assert (answers(second), second["prompt"]) == (["billing"], first["prompt"])
    assert len(provider.requests) == 1

    third = parent.invoke({"examples": EXAMPLES[3:]}, THREAD)
    assert inductions(provider) == 1
    assert third["prompt"]["learned"]["passed"] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("decision", [True, {"instruction": "Name the team."}])
def test_a_review_pauses_the_parent_and_resumes_without_a_second_induction(provider, decision):
    parent = parent_of(with_settings(build_graph("induct-learn"), review=True), InMemorySaver())
    [pause] = parent.invoke(GIVEN, THREAD)["__interrupt__"]
    assert (pause.value["instruction"], len(provider.requests)) == (INSTRUCTION, 1)

    result = parent.invoke(Command(resume=decision), THREAD)
    kept = INSTRUCTION if decision is True else "Name the team."
    assert (result["prompt"]["instruction"], answers(result)) == (kept, ["shipping"])
    assert parent.invoke(GIVEN, THREAD)["prompt"]["instruction"] == kept
    assert inductions(provider) == 1


def test_a_clip_is_not_stored_again_in_each_checkpoint(provider):
    provider.respond = Scripted(practice="Final answer: on", answer="Final answer: on")
    clip = base64.b64encode((ROOT / "examples/voice/new.mp3").read_bytes())
    examples = [{"input": "Which?", "audio": clip.decode(), "output": "on"}]

    def stored(method):
        """How many checkpoints there are, and how many copies of the clip."""
        saver = InMemorySaver()
        child = with_settings(build_graph(method), model="openai:gpt-6.3-astra", k=0)
        parent_of(child, saver).invoke({"task": TASK, "examples": examples}, THREAD)
        everything = repr([saver.storage, saver.writes, saver.blobs])
        return len(list(saver.list(None))), everything.count(clip[2000:2100].decode())

    (few_steps, copies), (more_steps, more_copies) = stored("zero-shot"), stored("self-discover")
    assert more_steps > few_steps
    assert 0 < more_copies == copies <= 7


def test_the_manuals_sub_graph_learns_once_and_answers_twice(provider, monkeypatch, capsys):
    provider.respond = Scripted(TICKETS)
    lines = run_example("examples/agent/subgraph.py", "agents.md", monkeypatch, capsys)
    assert (lines, len(provider.requests)) == (["billing", "shipping"], 12)


def test_a_stages_progress_reaches_the_graphs_own_stream(provider):
    events = list(build_graph("auto").stream(GIVEN, stream_mode="custom"))
    finished = [event["step"] for event in events if event["done"] == event["total"]]
    assert finished == ["instruction_induction", "cot_rewriting", "score_candidates", "inference"]


def test_a_stop_during_inference_keeps_the_answers_so_far(provider):
    def respond(request):
        return Response(status=401) if request.last == PAIRS[-1][0] else Scripted()(request)

    provider.respond = respond
    given = GIVEN | {"questions": [text for text, _ in PAIRS]}
    result = build_graph("few-shot").invoke(given, context=Settings(concurrency=1))
    assert [one["status"] for one in result["predictions"]] == ["answered"] * 8 + ["failed"]
