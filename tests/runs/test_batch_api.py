"""`run --batch-api`, through the vendors' SDKs, against stand-ins for their batch services."""

import json
import os
import shutil
import threading
from collections import Counter
from pathlib import Path

import pytest
from banks import banked
from batch_standin import BatchServices, Job, Refusal, require
from loopback import Response
from run_support import (  # noqa: F401
    CLIP,
    OUT,
    PROMPT,
    answers,
    rows,
    run,
    shout,
    shouted,
    start,
)
from scripted import MODEL, write_csv

from induct_learn import Prompt
from induct_learn.core.models import bodies
from induct_learn.prompts.fields import Calibration
from induct_learn.runs import batch_jobs
from induct_learn.runs.batch_services import SERVICES

pytestmark = pytest.mark.slow

# ruff: noqa: F811
GEMINI = "google_genai:gemini-3.8-flash"
LABELS = Prompt(task="parity", answer={"type": "label", "labels": ["even", "odd"]})
both = pytest.mark.parametrize("model", [MODEL, GEMINI])


@pytest.fixture
def model():
    return MODEL


@pytest.fixture
def services(provider, monkeypatch):
    monkeypatch.setattr(batch_jobs, "FIRST_WAIT_SECONDS", 0)
    monkeypatch.setattr(batch_jobs, "SECONDS_TO_APPEAR", 0)
    for service in SERVICES.values():
        monkeypatch.setattr(service, "most_rows", 5)
    return BatchServices(provider)


@pytest.fixture
def batch(run, services, model):
    return lambda *options: run("--batch-api", *options, model=model)


@pytest.fixture
def interrupted(batch, services, monkeypatch):
    """Submits, and presses Ctrl-C instead of waiting."""

    def press(self, jobs):
        raise KeyboardInterrupt

    def interrupted(*options):
        with monkeypatch.context() as patch:
            patch.setattr(batch_jobs.BatchJobs, "wait_for", press)
            assert batch(*options).code == 130

    return interrupted


def sent(services):
    return Counter(request.last for request in services.submitted)


def once_each(count=12):
    return Counter(shouted(count, "row"))


@both
def test_it_sends_and_writes_what_a_live_run_does_at_half_the_price(
    run, batch, services, provider, model
):
    write_csv(Path("in.csv"), list(enumerate([*"abcdefghijk", "a", " ", "é 中"])), ("id", "input"))
    provider.respond = lambda request: json.dumps({"answer": shout(request)})
    live = json.loads(run("--json", "-o", "live.jsonl", model=model).out)["usage"]
    result = batch("--json")
    assert (result.code, OUT.read_bytes()) == (0, Path("live.jsonl").read_bytes())
    assert json.loads(result.out)["usage"] == live | {"cost": pytest.approx(live["cost"] / 2)}
    assert [len(job.lines) for job in services.jobs.values()] == [5, 5, 2]
    batched, posted = (
        {request.last: request.body for request in own}
        for own in (services.submitted, provider.requests)
    )
    for body in posted.values() if model == GEMINI else ():
        del body["generationConfig"]["responseJsonSchema"]  # its batches go wrong with one
    assert batched == posted
    assert "3 of 3 jobs out" in result.err
    assert len(services.files) == 3  # the results, and no upload
    assert batch().code == run(model=model).code == 0
    assert (len(services.jobs), len(provider.requests)) == (3, 12)


@both
def test_clips_are_sent_and_files_are_split_by_size(batch, services, monkeypatch, model, run):
    for service in SERVICES.values():
        monkeypatch.setattr(service, "most_bytes", CLIP.stat().st_size * 3)
    shutil.copy(CLIP, "a.mp3")
    write_csv(Path("in.csv"), [(word, "a.mp3") for word in "abc"], ("input", "audio"))
    assert run("--batch-api", model=model.replace("6-luna", "6.3-astra")).code == 0
    assert [len(job.lines) for job in services.jobs.values()] == [2, 1]
    assert [len(request.audio) for request in services.submitted] == [1, 1, 1]


@both
@pytest.mark.parametrize("fate", ["expired", "cancelled", "failed"])
def test_failed_and_expired_rows_wait_for_a_rerun(batch, services, provider, model, fate):
    faults = {"row 6": Response("Bad row", status=400), "row 7": Response("Oops", status=500)}
    faults |= {"row 8": Response("model_not_found", status=404), "row 9": Response("")}
    provider.respond = lambda request: faults.get(request.last) or shout(request)
    services.on_create = lambda job: len(services.jobs) == 1 and setattr(job, "fate", fate)
    assert (batch().code, sent(services)) == (1, once_each())
    lost = [1, 3] if model == MODEL and fate != "failed" else [0, 1, 2, 3, 4]
    failed = [int(row["id"]) for row in rows() if row["status"] == "failed"]
    assert failed == [*lost, 6, 7, 8, 9]
    assert (fate in rows()[1]["error"], "Bad row" in rows()[6]["error"]) == (True, True)
    provider.respond = shout
    assert (batch().code, answers()) == (0, shouted(12))
    assert sent(services) - once_each() == Counter(f"row {n}" for n in failed)


@both
def test_a_reply_that_does_not_fit_is_asked_for_once_more(batch, services, provider):
    LABELS.save("p.yaml")
    provider.respond = lambda r: (
        "prime" if r.question == "row 3" or r.last == "row 2" else '{"answer": "even"}'
    )
    assert json.loads(batch("--json").out)["usage"]["calls"] == 14
    assert (answers()[2], rows()[3]["status"]) == ("even", "unanswered")
    assert batch().code == 0
    assert [request.question for request in services.submitted[12:]] == ["row 2", "row 3"]


def test_rows_go_again_without_a_schema_that_was_refused(batch, services, provider):
    LABELS.save("p.yaml")
    refusal = "'response_format' of type 'json_schema' is not supported with this model"
    provider.respond = lambda r: Response(refusal, status=400) if r.schema else "even"
    assert (batch().code, answers(), len(services.submitted)) == (0, ["even"] * 12, 24)


@both
def test_ctrl_c_and_a_rerun_submit_nothing_twice(batch, interrupted, services):
    interrupted("--max-calls", 7)
    assert json.loads(batch("--dry-run", "--json").out)["calls"] == 5
    assert (batch().code, answers(), sent(services)) == (0, shouted(12), once_each())


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@both
def test_a_job_whose_id_never_arrived_is_found_after_a_kill(batch, services, start, model):
    created, killed = threading.Event(), threading.Event()
    services.on_create = lambda job: (created.set(), killed.wait(60))
    child = start("--batch-api", "--model", model)
    assert created.wait(60)
    child.kill()
    child.wait()
    killed.set()
    services.jobs |= {name: Job(name, None, []) for name in ("some", "other", "work")}
    assert (batch().code, answers(), sent(services)) == (0, shouted(12), once_each())


@both
@pytest.mark.parametrize("was_created", [True, False])
def test_an_unclear_reply_to_a_submission_doubles_nothing(batch, services, was_created):
    def break_once(job):
        services.on_create = lambda job: None
        if not was_created:
            del services.jobs[job.id]
        raise Refusal(503, "Unavailable")

    services.on_create = break_once
    assert (batch().code, answers(), sent(services)) == (0, shouted(12), once_each())


@both
def test_a_service_that_fails_now_and_then_is_asked_again(batch, services):
    seen = Counter()

    def flaky(method, path):
        seen[method, path] += 1
        require(seen[method, path] > 1 or not (method == "GET" or path.endswith("files")), "", 503)

    services.on_request = flaky
    assert (batch().code, answers(), sent(services)) == (0, shouted(12), once_each())


@both
def test_a_live_run_pays_for_no_row_that_is_out(run, interrupted, services, provider, model):
    interrupted("--max-calls", 7)
    other_format = run("-o", "answers.csv", model=model)
    assert (other_format.code, "run to answers.jsonl" in other_format.err) == (1, True)
    result = run(model=model)
    assert (result.code, "7 rows are still out" in result.err, provider.requests) == (1, True, [])
    assert (run(model=model).code, answers()) == (0, shouted(12))  # the jobs have ended by now
    assert len(provider.requests) == 5


@both
def test_jobs_that_are_gone_are_paid_for_again_only_when_asked(batch, interrupted, services):
    interrupted()
    services.jobs.clear()
    result = batch()
    assert (result.code, "--abandon-batches" in result.err, services.jobs) == (1, True, {})
    assert (batch("--abandon-batches").code, answers()) == (0, shouted(12))


def test_jobs_for_an_earlier_prompt_are_kept_for_when_it_returns(batch, interrupted, services):
    interrupted()
    PROMPT.model_copy(update={"instruction": "Louder."}).save("p.yaml")
    earlier, result = ", ".join(services.jobs), batch()
    assert (result.code, result.err.count(f"still out ({earlier})")) == (0, 1)
    PROMPT.save("p.yaml")
    assert (batch().code, answers(), len(services.submitted)) == (0, shouted(12), 24)


def test_a_reply_cut_off_by_an_earlier_cap_is_asked_again(batch, interrupted, provider):
    cut = lambda r: r.last == "row 2" and r.body["max_completion_tokens"] == 5  # noqa: E731
    provider.respond = lambda r: Response("RO", "length") if cut(r) else shout(r)
    interrupted("--max-tokens", 5)
    assert (batch("--max-tokens", 50).code, answers()) == (0, shouted(12))


@both
@pytest.mark.parametrize("room", [7, 2])
def test_a_small_queue_gets_fewer_rows_at_a_time(batch, services, room):
    services.queue = room
    assert (batch().code, answers(), sent(services)) == (0, shouted(12), once_each())


@both
def test_a_queue_with_no_room_at_all_stops_the_run(batch, services):
    services.queue = 0
    assert (batch().code, services.submitted, services.files, OUT.exists()) == (1, [], {}, False)


def test_a_limit_on_calls_counts_jobs_that_are_out_and_puts_failed_rows_last(
    batch, interrupted, services, provider
):
    provider.respond = lambda r: Response(status=400) if int(r.last[4:]) < 5 else shout(r)
    interrupted("--max-calls", 5)
    assert ("--max-calls" in batch("--max-calls", 5).err, sent(services)) == (True, once_each(5))
    assert (batch("--max-calls", 7).code, sent(services)) == (1, once_each())


@pytest.mark.parametrize("model", ["openai:unlisted"])
def test_a_limit_on_cost_holds_even_if_every_reply_is_as_long_as_it_may_be(batch, services):
    price = "--price", "0,1000000", "--json"  # a dollar a token, and a reply has 20
    result = batch(*price, "--max-cost", 100)
    assert (result.code, "lower --max-tokens" in result.err, services.jobs) == (1, True, {})
    result = batch(*price, "--max-cost", 75, "--max-tokens", 20)
    assert (json.loads(result.out)["usage"]["cost"], answers()) == (70, shouted(7))
    assert batch(*price, "--max-cost", 75, "--max-tokens", 40).code == 0
    assert [len(job.lines) for job in services.jobs.values()] == [5, 2, 3, 2]


@both
def test_a_dry_run_shows_both_prices(run, batch, services, model):
    live, bulk = (
        json.loads(go("--dry-run", "--json", "--model", model).out) for go in (run, batch)
    )
    assert live["cost"] == bulk["live_cost"] == 2 * bulk["cost"] == 2 * live["batch_cost"] > 0
    assert " live, $" in batch("--dry-run").out
    assert (services.files, list(Path().glob("answers*"))) == ({}, [])


@pytest.mark.parametrize("model", ["mistralai:mistral-small-latest", "local:some/model"])
def test_other_providers_are_refused(batch):
    result = batch()
    assert (result.code, "--batch-api works with openai:" in result.err) == (1, True)
    assert not list(Path().glob("answers*"))


def test_a_refused_key_stops_the_run_and_is_not_shown(batch, services, provider):
    key = provider.environment["OPENAI_API_KEY"]
    services.on_request = lambda method, path: require(False, f"Incorrect API key {key}", 401)
    result = batch()
    assert (result.code, "Incorrect API key [OPENAI_API_KEY]" in result.err) == (1, True)


def test_a_row_that_the_examples_answer_is_not_submitted(batch, services, provider):
    prompt, provider.respond = banked(), lambda request: "technical"
    prompt.but(doubt=Calibration(unlike_below=0.5)).with_classifier_for(MODEL).save("p.yaml")
    write_csv(Path("in.csv"), [("Where is the courier??",), ("Zebra crossing?",)], ("input",))
    assert (batch().code, answers()) == (0, ["shipping", "technical"])
    assert list(sent(services)) == ["Zebra crossing?"]


def refusing_to_start(services, message, times=float("inf")):
    """Gives the requests to start a job, of which the first `times` get a 429."""
    attempts = []

    def refuse(method, path):
        if method == "POST" and "batch" in path:
            attempts.append(path)
            require(len(attempts) > times, message, 429)

    services.on_request = refuse
    return attempts


@both
def test_a_passing_limit_on_starting_jobs_is_waited_out(batch, services):
    refusing_to_start(services, "Rate limit reached", times=5)
    assert (batch().code, answers(), sent(services)) == (0, shouted(12), once_each())
    assert [len(job.lines) for job in services.jobs.values()] == [5, 5, 2]


@both
def test_jobs_grow_back_once_the_queue_has_room_again(batch, services):
    services.queue = 1

    def make_room(job):
        if not job.error:
            services.queue = 100

    services.on_create = make_room
    write_csv(Path("in.csv"), [(n, f"row {n}") for n in range(40)], ("id", "input"))
    assert (batch().code, answers(), sent(services)) == (0, shouted(40), once_each(40))
    sizes = [len(job.lines) for job in services.jobs.values() if not job.error]
    assert (sizes[0], max(sizes), len(sizes) < 16) == (1, 5, True)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MODEL, "You exceeded your current quota."),
        (GEMINI, "Your prepayment credits are depleted."),
    ],
)
def test_a_spent_account_stops_the_run_at_the_first_job(batch, services, message):
    attempts = refusing_to_start(services, message)
    result = batch()
    assert (result.code, "no quota left" in result.err) == (1, True)
    assert (len(attempts), services.files) == (1, {})


@both
@pytest.mark.parametrize("gives_up", [False, True])
def test_a_result_that_cannot_be_read_is_kept_until_it_can_or_is_given_up(
    batch, run, services, provider, model, monkeypatch, gives_up
):
    convert = bodies._first

    def outdated(result):
        if "ROW 3" in result.generations[0].text:
            raise TypeError("an argument is missing")
        return convert(result)

    with monkeypatch.context() as patch:
        patch.setattr(bodies, "_first", outdated)
        for result in batch(), batch(), run(model=model):
            assert (result.code, "kept in the journal" in result.err) == (1, True)
        assert (sent(services), provider.requests) == (once_each(), [])
        if gives_up:
            assert run("--abandon-batches", model=model).code == 0
    assert (batch().code, answers(), sent(services)) == (0, shouted(12), once_each())
    assert [request.last for request in provider.requests] == ["row 3"] * gives_up


@pytest.mark.parametrize("model", [GEMINI])
def test_a_failed_gemini_job_says_why(batch, services):
    def fail(job):
        job.fate, job.error = "failed", {"code": 3, "message": "The file has a bad line."}

    services.on_create = fail
    assert batch().code == 1
    assert "The file has a bad line." in rows()[0]["error"]
