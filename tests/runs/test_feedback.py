"""Reviewers correct traced answers in LangSmith, and `improve` takes their corrections."""

import asyncio
import uuid

import pytest
from agents import CLIP_PATH, HEARING, LISTENER
from langsmith import Client, traceable, tracing_context
from langsmith_standin import langsmith as langsmith
from scripted import MODEL, PAIRS, TASK, Scripted

from induct_learn import Columns, InductLearnError, Prompt, improve, learn
from induct_learn.runs.corrections import read_corrections

SOURCE = "langsmith-feedback:default"
PROMPT = Prompt(task=TASK, answer={"type": "label", "labels": ["billing", "shipping", "technical"]})
SHIPPING = {"answer": "shipping"}


@pytest.fixture
def review(provider, langsmith):
    """Leaves feedback on a run. The model says billing to any new ticket."""
    provider.respond = Scripted(dict(PAIRS) | {"": "billing"})
    client = Client(auto_batch_tracing=False)

    def review(run_id, correction=None, key="review", project="default", **more):
        assert langsmith.runs
        session = client.read_project(project_name=project).id
        return client.create_feedback(
            run_id, key, correction=correction, session_id=session, **more
        )

    review.client = client
    return review


def ask(text, prompt=PROMPT):
    return prompt.ask(text, model=MODEL).run_id


def found(prompt=PROMPT):
    corrections = read_corrections(SOURCE, Columns(), prompt)
    return {each.example.input: each.example.answer for each in corrections}


def test_improve_takes_a_reviewers_correction(review, cli):
    review(ask("Lost box"), SHIPPING, score=0, comment="Boxes are shipping.")
    [correction] = read_corrections(SOURCE, Columns(), PROMPT)
    assert (correction.given, correction.reason) == ("billing", "Boxes are shipping.")

    PROMPT.save("p.yaml")
    assert cli("improve", "p.yaml", SOURCE, "--model", MODEL).code == 0
    for better in (Prompt.load("p.yaml"), improve(PROMPT, SOURCE, model=MODEL)):
        assert better.ask("Lost box", model=MODEL).answer == "shipping"


def test_a_correction_may_be_text_a_value_or_on_the_model_call(review, langsmith):
    review(ask("Text"), "shipping")
    review(ask("Value"), key="correction", value="shipping")
    ask("Call")
    review(langsmith.runs[-1]["id"], SHIPPING)
    assert langsmith.runs[-1]["name"] == "ChatOpenAI"
    assert found() == dict.fromkeys(("Text", "Value", "Call"), "shipping")


def test_the_newest_correction_of_an_input_wins(review):
    first = review(run := ask("Lost box"), {"answer": "technical"})
    review(run, SHIPPING)
    assert found() == {"Lost box": "shipping"}
    review.client.update_feedback(first.id, correction={"answer": "billing"})
    assert found() == {"Lost box": "billing"}
    review(ask("Lost box"), {"answer": "technical"})
    assert found() == {"Lost box": "technical"}


@pytest.mark.parametrize("is_learned", [True, False])
def test_earlier_versions_count_and_other_prompts_do_not(review, caplog, is_learned):
    first = learn(PAIRS, TASK, method="few-shot", model=MODEL) if is_learned else PROMPT
    review(ask("First", first), SHIPPING)
    second = improve(first, [("Odd", "technical")], model=MODEL)
    review(ask("Second", second), SHIPPING)
    for other in (learn(PAIRS[:6], TASK, method="few-shot", model=MODEL), second.but(task="other")):
        review(ask("Other", other), SHIPPING)
    with tracing_context(project_name="staging"):
        review(ask("Elsewhere", second), SHIPPING, project="staging")
    assert found(second.but(instruction="Edited.")).keys() == {"First", "Second"}
    assert "not on an answer of this prompt): 2." in caplog.text


def test_what_is_no_correction_is_counted_and_not_guessed_at(review, langsmith, provider, caplog):
    review(down := ask("Down"), score=0, comment="shipping")
    review(down, key="again", score=False)
    review(ask("Up"), score=1)
    review(ask("Judged"), SHIPPING, feedback_source_type="model")
    review(ask("Score"), {"score": 1})
    traceable(lambda: ask("In an agent"))()
    review(langsmith.roots[-1]["id"], {"answer": "Dear customer"})
    with pytest.raises(InductLearnError, match="no correction of this prompt's answers"):
        found()
    assert "not on an answer of this prompt): 1." in caplog.text
    assert 'neither text nor {"answer": ...}): 1.' in caplog.text
    assert "a thumbs-down with no correction): 1." in caplog.text


def test_a_correction_is_not_learned_without_its_clip(review, caplog):
    review(LISTENER.ask("Which?", audio=CLIP_PATH, model=HEARING).run_id, {"answer": "off"})
    with pytest.raises(InductLearnError, match="no correction"):
        found(LISTENER)
    assert "media" in caplog.text


def test_only_the_runs_with_feedback_are_fetched(review, langsmith):
    item = langsmith.feedback.pop(str(review(ask("Ticket"), SHIPPING).id))
    [run] = langsmith.answers
    for number in range(1000):
        id = str(uuid.uuid4())
        extra = {"metadata": run["extra"]["metadata"] | {"answer_run_id": id}}
        langsmith.received[id] = run | {"id": id, "inputs": {"input": str(number)}, "extra": extra}
        if number < 120:
            langsmith.feedback[id] = item | {"id": id, "run_id": id}
    langsmith.requests.clear()
    assert found().keys() == set(map(str, range(120)))
    assert [path for _, path, _ in langsmith.requests].count("/api/v2/runs/query") == 4


@pytest.mark.slow
def test_the_stand_in_answers_the_clients_own_query_of_runs(review, langsmith):
    run_id = ask("Lost box")
    project = str(review(run_id, SHIPPING).session_id)

    async def query():
        pages = review.client.runs.query(project_ids=[project], ids=[run_id], selects=["INPUTS"])
        return [run.inputs async for run in pages]

    assert asyncio.run(query()) == [{"input": "Lost box"}]


@pytest.mark.parametrize(
    ("name", "message"), [("", "Name the project"), ("absent", "none of that")]
)
def test_a_project_that_cannot_be_read_is_explained(langsmith, name, message):
    with pytest.raises(InductLearnError, match=message):
        read_corrections(f"langsmith-feedback:{name}", Columns(), PROMPT)
