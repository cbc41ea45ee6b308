"""A provider that fails, and a process that is stopped."""

import io
import os
import random
import signal
import threading
from collections import Counter
from pathlib import Path

import pytest
from loopback import Response
from run_support import (  # noqa: F401
    CHILD,
    OUT,
    answers,
    rows,
    run,
    shout,
    shouted,
    start,
    write_inputs,
)
from scripted import write_csv

from induct_learn.core.calls import retry

pytestmark = pytest.mark.slow

# ruff: noqa: F811


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (Response("Incorrect API key", status=401), "refused the key"),
        (Response("model_not_found", status=404), "no such model"),
        (Response("insufficient_quota", status=429), "no quota"),
    ],
)
def test_a_lasting_fault_stops_the_run_with_one_message(run, provider, response, message):
    write_inputs(500)
    provider.respond = lambda request: response
    result = run()
    assert (result.code, result.err.count(message), OUT.exists()) == (1, 1, False)
    assert len(provider.requests) <= 8


@pytest.mark.parametrize("status", [503, 400, None])
def test_a_provider_that_is_down_stops_the_run(run, provider, monkeypatch, status):
    monkeypatch.setattr(retry, "ATTEMPTS", 2)
    write_inputs(500)
    provider.respond = lambda request: Response(status=status)
    if status is None:
        provider.close()
    result = run()
    assert (result.code, result.err.count("in a row failed")) == (1, 1)
    assert len(rows()) < 20


def test_a_stretch_of_rows_that_always_fail_does_not_block_the_rest(run, provider, monkeypatch):
    monkeypatch.setattr(retry, "ATTEMPTS", 1)
    write_inputs(20)
    bad = {f"row {n}" for n in range(2, 14)}
    provider.respond = lambda r: Response(status=500) if r.last in bad else shout(r)
    assert "in a row failed" in run("--concurrency", 1).err
    assert "retries the failed rows" in run("--concurrency", 1).err
    assert answers()[14:] == shouted(20)[14:]


@pytest.mark.parametrize("concurrency", [1, 4])
def test_a_long_spell_of_rate_limits_is_waited_out(run, provider, monkeypatch, concurrency):
    monkeypatch.setattr(retry, "ATTEMPTS", 2)
    spell = range(3, 80)
    provider.respond = lambda r: (
        Response(status=429) if len(provider.requests) in spell else shout(r)
    )
    result = run("--concurrency", concurrency)
    assert (result.code, answers(), "limiting the rate" in result.err) == (0, shouted(12), True)


def test_rate_limits_that_never_end_stop_the_run(run, provider, monkeypatch):
    monkeypatch.setattr(retry, "RATE_LIMIT_SECONDS", 0)
    provider.respond = lambda request: Response(status=429)
    assert "--requests-per-minute" in run().err


@pytest.mark.parametrize(("count", "text"), [(1, "Slow down"), (10, "Request too large for TPM")])
def test_rows_that_are_always_rate_limited_fail_alone(run, provider, monkeypatch, count, text):
    monkeypatch.setattr(retry, "ATTEMPTS", 2)
    bad = {f"row {n + 1}" for n in range(count)}
    provider.respond = lambda r: Response(text, status=429) if r.last in bad else shout(r)
    assert run("--concurrency", 1).code == 1
    assert Counter(row["status"] for row in rows()) == {"failed": count, "answered": 12 - count}


def test_other_rows_go_on_while_one_waits_to_be_tried_again(run, provider, monkeypatch):
    monkeypatch.setattr(retry, "LONGEST_WAIT_SECONDS", 1e9)
    waiting, retries = [], retry.RetryPolicy.retries

    def note(self, job, reply):
        waiting.append(job)
        return retries(self, job, reply)

    def respond(request):
        if request.last == "row 0" and not waiting:
            return Response(status=429, headers={"Retry-After": "9999"})
        if request.last == "row 11":
            waiting[0].not_before = 0
        return shout(request)

    monkeypatch.setattr(retry.RetryPolicy, "retries", note)
    provider.respond = respond
    assert (run("--concurrency", 2).code, answers()) == (0, shouted(12))
    assert provider.requests[-1].last == "row 0"


def test_every_request_waits_for_the_rate_limit(run, monkeypatch):
    rates = []
    monkeypatch.setattr(
        "langchain_core.rate_limiters.InMemoryRateLimiter.acquire",
        lambda self, blocking: not rates.append(self.requests_per_second),
    )
    assert (run("--requests-per-minute", 120).code, rates) == (0, [2] * 12)


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
def test_a_tenth_of_calls_failing_and_three_kills_lose_nothing(run, provider, start):
    write_inputs(120)
    faults = [Response(status=429), Response(status=503), Response(drop=True), Response(delay=2)]
    chance, paid, time_to_kill = random.Random(1), [], threading.Event()

    def respond(request):
        if chance.random() < 0.1:
            return chance.choice(faults)
        paid.append(request.last)
        if len(paid) in (30, 60, 90):
            time_to_kill.set()
        return Response(shout(request), delay=0.01)

    provider.respond = respond
    for _ in range(3):
        time_to_kill.clear()
        child = start("--concurrency", 4, "--timeout", 0.5)
        assert time_to_kill.wait(60)
        child.kill()
        child.wait()
    assert (run("--timeout", 0.5).code, answers()) == (0, shouted(120))
    assert len(paid) <= 120 + 3 * 4


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
def test_a_second_run_is_turned_away_and_ctrl_c_keeps_later_rows(run, provider, start):
    reached, release = threading.Event(), threading.Event()

    def respond(request):
        if request.last == "row 11":
            reached.set()
        if request.last in ("row 3", "row 11"):
            release.wait(60)
        return shout(request)

    provider.respond = respond
    child = start("--concurrency", 2)
    assert reached.wait(60)
    assert "Another run" in run("--overwrite").err
    child.send_signal(signal.SIGINT)
    error = child.communicate(timeout=30)[1]
    assert (child.returncode, b"Traceback" in error, answers()) == (130, False, shouted(3))
    release.set()
    assert (run().code, answers(), len(provider.requests)) == (0, shouted(12), 14)


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_a_full_disk_in_an_ascii_locale_is_resumed(run, provider, start):
    write_csv(Path("in.csv"), [(f"é中 {n}",) for n in range(30)], ("问题",))
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))"
    child = start("--input-column", "问题", first=limit, LC_ALL="C", PYTHONUTF8="0")
    error = child.communicate(timeout=60)[1]
    assert (child.returncode, b"free space" in error, b"Traceback" in error) == (1, True, False)
    assert (run("--input-column", "问题").code, answers()) == (0, shouted(30, "É中"))
    assert len(provider.requests) <= 30 + 8


def test_an_input_that_a_gateway_forbids_fails_alone(run, provider):
    flagged = Response("Your input was flagged by moderation", status=403)
    provider.respond = lambda request: flagged if request.last == "row 5" else shout(request)
    assert run().code == 1
    assert Counter(row["status"] for row in rows()) == {"failed": 1, "answered": 11}


def test_the_reason_for_unanswered_rows_is_given(run, provider):
    provider.respond = lambda request: Response("It is", finish="length")
    assert "in.csv, row 2: the reply was cut off" in run().err


def test_a_rerun_on_an_edited_input_that_stops_keeps_the_other_answers(run, provider):
    run()
    Path("in.csv").write_text(Path("in.csv").read_text().replace("row 2", "row two"))
    provider.respond = lambda request: Response("Incorrect API key", status=401)
    assert run().code == 1
    assert answers() == [None if text == "ROW 2" else text for text in shouted(12)]


def test_a_provider_that_never_replies_stops_the_run_after_a_few_timeouts(run, provider):
    release = threading.Event()
    write_inputs(100)
    provider.respond = lambda request: str(release.wait(60))
    result = run("--timeout", 0.3)
    release.set()
    assert (result.code, "timed out" in result.err) == (1, True)
    assert len(provider.requests) <= 8 * retry.ATTEMPTS_IN_SILENCE


def test_a_reply_that_trickles_in_is_given_up_at_the_timeout(run, provider):
    write_inputs(1)
    provider.respond = lambda r: (
        Response("late", trickle=0.1) if len(provider.requests) < 2 else "OK"
    )
    assert (run("--timeout", 0.5).code, answers()) == (0, ["OK"])


@pytest.mark.parametrize("bad", [5, 7])
def test_rows_that_always_fail_do_not_use_up_every_reruns_limit(run, provider, bad):
    provider.respond = lambda r: Response(status=400) if int(r.last[4:]) < bad else shout(r)
    for _ in range(3):
        run("--max-calls", 5)
    assert answers() == [None] * bad + shouted(12)[bad:]


def test_empty_replies_fail_and_are_asked_again(run, provider):
    provider.respond = lambda request: ""
    assert run().code == 1
    provider.respond = shout
    assert (run().code, answers()) == (0, shouted(12))


def test_raising_the_cap_asks_again_only_what_was_cut_off(run, provider):
    provider.respond = lambda r: Response("RO", "length") if r.last[-1] in "23" else shout(r)
    run("--max-tokens", 5)
    provider.respond, provider.requests = shout, []
    run("--max-tokens", 5)
    assert not provider.requests
    assert (run("--max-tokens", 50).code, answers(), len(provider.requests)) == (0, shouted(12), 2)


def test_nothing_is_sent_once_a_batch_has_stopped(run, provider, monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT_SECONDS", 0.3)
    together = threading.Barrier(8, timeout=20)
    provider.respond = lambda r: (
        together.wait(),
        Response(status=401 if r.last == "row 0" else 503),
    )[1]
    assert run().code == 1
    threading.Event().wait(0.5)
    assert len(provider.requests) == 8


def test_a_file_saved_just_as_a_rerun_opens_the_output_is_kept(run, monkeypatch):
    run()
    write_inputs(13)
    open_file = io.FileIO

    def save_and_open(*arguments):
        OUT.write_text("mine")
        return open_file(*arguments)

    monkeypatch.setattr(io, "FileIO", save_and_open)
    assert "was edited during the run" in run().err
    assert OUT.read_text() == "mine"
