"""`run --cascade` and `batch(cascade=)`: fewer calls, and the same answers."""

import asyncio
import json
from collections import Counter
from pathlib import Path

import pytest
from langchain_core.tracers.context import collect_runs
from loopback import Response
from run_support import CLIP, OUT, rows, start  # noqa: F401
from scripted import MODEL, write_csv

from induct_learn import Example, InductLearnError, Prompt
from induct_learn.answering import audit, cascade
from induct_learn.core.media.kinds import KINDS

TEAMS = ["billing", "shipping", "technical"]
TICKETS = [f"A {team} matter, number {number}" for team in TEAMS for number in range(40)]
PROMPT = Prompt(task="routing", answer={"type": "label", "labels": TEAMS})


def teams_in(text):
    return [team for team in TEAMS if team in text]


def route(request):
    return json.dumps({"answer": teams_in(request.question)[0]})


def asked(provider):
    return [request.last for request in provider.requests if not request.is_asked_again]


@pytest.fixture
def run(cli, provider, monkeypatch):
    """Runs a prompt with no examples over tickets that are sorted by label."""
    monkeypatch.setattr(audit, "SMALLEST_ROUND", 10)
    provider.respond = route
    PROMPT.save("p.yaml")

    def run(*options, texts=TICKETS):
        write_csv(Path("in.csv"), enumerate(texts), ("id", "input"))
        return cli("run", "p.yaml", "in.csv", "--model", MODEL, "--cascade", 0.6, *options)

    return run


def test_a_cascade_asks_about_some_rows_and_says_what_it_saved(run, provider):
    known = [{"input": "Lost parcel", "answer": "shipping", "corrected": True}]
    Prompt.from_dict(PROMPT.to_dict() | {"examples": known}).save("p.yaml")
    result = run("--json", texts=["", "Lost parcel", *TICKETS, *TICKETS[:5]])
    empty, corrected, *found = rows()
    assert (empty["status"], empty["confidence"]) == ("unanswered", None)
    assert (corrected["answer"], corrected["source"]) == ("shipping", "examples")
    assert all([row["answer"]] == teams_in(row["input"]) and row["confidence"] for row in found)
    assert sorted(asked(provider)) == sorted({r["input"] for r in found if r["source"] == "model"})
    facts, calls = json.loads(result.out), len(provider.requests)
    assert (facts["asked"], facts["saved_calls"]) == (calls, 120 - calls)
    assert calls < 70 and 0.6 <= facts["bound"] < 1
    assert f"about {calls} of 120 distinct rows, which saved {120 - calls} calls ($0." in result.err
    assert f"at least {facts['bound']:.1%} of the answers" in result.err
    assert "60% of each label's rows" in result.err


def test_a_stopped_cascade_writes_no_guess_and_goes_on_as_if_it_had_not_stopped(run, provider):
    run("-o", "whole.jsonl")
    whole = asked(provider)
    provider.requests.clear()
    stopped = run("--max-calls", 15)
    assert stopped.code == 1 and "--max-calls" in stopped.err and not OUT.exists()
    assert run("--concurrency", 3).code == 0
    assert sorted(asked(provider)) == sorted(whole)
    assert OUT.read_text() == Path("whole.jsonl").read_text()


def test_a_rerun_asks_again_about_the_failed_rows_and_no_others(run, provider):
    def fail_some(request):
        number = int(request.question.split()[-1])
        return {0: Response(status=400), 1: "No idea."}.get(number % 20, route(request))

    provider.respond = fail_some
    assert run().code == 1
    failed = [row["input"] for row in rows() if row["status"] == "failed"]
    assert failed and max(Counter(asked(provider)).values()) == 1
    provider.respond = route
    provider.requests.clear()
    assert run().code == 0
    assert sorted(asked(provider)) == sorted(failed)


@pytest.mark.slow
def test_answers_that_a_plain_run_paid_for_are_kept(run, cli, provider):
    write_csv(Path("in.csv"), enumerate(TICKETS), ("id", "input"))
    cli("run", "p.yaml", "in.csv", "--model", MODEL, "--max-calls", 20)
    assert run().code == 0
    assert {row["source"] for row in rows()[:20]} == {"model"}
    assert max(Counter(asked(provider)).values()) == 1


@pytest.mark.slow
def test_a_large_sorted_file_of_tags_is_answered_in_blocks(run, provider, monkeypatch):
    monkeypatch.setattr(cascade, "BLOCK", 150)
    tagger = Prompt(task="tagging", answer={"type": "labels", "labels": TEAMS})
    provider.respond = lambda request: json.dumps({"answer": teams_in(request.question)})
    topics = ["billing", "billing and shipping", "technical", "other"]
    texts = [f"A {topic} matter, number {number}" for topic in topics for number in range(75)]
    found = asyncio.run(tagger.abatch(texts, model=MODEL, cascade=0.5))
    for team in TEAMS:
        agree = [p.value == teams_in(t) for p, t in zip(found, texts, strict=True) if team in t]
        assert sum(agree) >= 0.5 * len(agree)
    assert ["billing", "shipping"] in [p.value for p in found if p.source == "examples"]
    assert len(provider.requests) == sum(p.source == "model" for p in found) < 200


def test_a_stopped_batch_gives_the_model_s_answers_and_no_guess(run):
    found = PROMPT.batch(TICKETS, model=MODEL, cascade=0.6, max_calls=15, journal="journal")
    assert Counter((p.status, p.source) for p in found) == {
        ("answered", "model"): 15,
        ("failed", "model"): 105,
    }
    with pytest.raises(InductLearnError, match="limit of 0 calls"):
        PROMPT.batch(TICKETS, model=MODEL, cascade=0.6, max_calls=0)


def test_an_outage_stops_a_cascade_whose_rounds_are_sent_all_at_once(run, provider):
    provider.respond = lambda request: Response(status=503)
    result = run("--concurrency", 50, "--max-retries", 0)
    assert result.code == 1 and "whole round" in result.err and len(provider.requests) == 10


@pytest.mark.slow
def test_a_killed_cascade_pays_again_only_for_the_call_in_flight(run, start, provider):  # noqa: F811
    write_csv(Path("in.csv"), enumerate(TICKETS * 2), ("id", "input"))

    def kill_at_twenty(request):
        if len(provider.requests) == 20:
            child.kill()
        return route(request)

    provider.respond = kill_at_twenty
    rounds = "from induct_learn.answering import audit; audit.SMALLEST_ROUND = 10"
    child = start("--cascade", 0.6, "--concurrency", 1, first=rounds)
    child.wait()
    assert run(texts=TICKETS * 2).code == 0
    from_the_model = {row["input"] for row in rows() if row["source"] == "model"}
    assert sorted(asked(provider)) == sorted([*from_the_model, asked(provider)[19]])


@pytest.mark.slow
def test_every_answer_is_traced_whoever_gave_it(run):
    with collect_runs() as traces:
        found = PROMPT.batch(TICKETS, model=MODEL, cascade=0.6)
    assert {p.source for p in found} == {"model", "examples"}
    assert sorted(p.run_id for p in found) == sorted(str(run.id) for run in traces.traced_runs)


def test_a_dry_run_states_the_most_that_it_could_cost(run, provider):
    result = run("--dry-run")
    assert "120 calls" in result.out and "That is the most" in result.err
    assert not provider.requests


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--cascade", 95], "between 0 and 1"),
        (["--cascade", 0], "between 0 and 1"),
        (["--batch-api"], "each round would take hours"),
        (["--pick", 5], "cannot go with --pick"),
    ],
)
def test_options_that_a_cascade_cannot_take_are_refused(run, provider, options, reason):
    result = run(*options)
    assert result.code == 1 and reason in result.err and not provider.requests


def test_other_answers_and_media_are_refused_with_the_reason(run, provider):
    Prompt(task="summing", answer={"type": "number"}).save("p.yaml")
    assert "needs labels or tags" in run("--dry-run").err
    clip = Example("Who?").with_media([KINDS["audio"].open(CLIP)])
    with pytest.raises(InductLearnError, match="reads only text"):
        PROMPT.batch([clip], model=MODEL, cascade=0.9)
    assert not provider.requests
