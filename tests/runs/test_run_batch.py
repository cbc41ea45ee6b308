"""`Prompt.batch` and `abatch`, and the stream of replies behind them."""

import asyncio
import itertools
import threading
from contextlib import closing

import pytest
from langchain_openai import ChatOpenAI
from loopback import Response
from run_support import PROMPT, shout, shouted
from scripted import MODEL

from induct_learn import InductLearnError
from induct_learn.core.calls import caller
from induct_learn.core.calls.caller import Caller
from induct_learn.core.message import Request, user
from induct_learn.core.settings import Settings

QUESTIONS = [f"row {n}" for n in range(12)]


@pytest.fixture(params=["sync", "async"])
def batch(request, provider, monkeypatch, tmp_path):
    provider.respond = shout
    monkeypatch.chdir(tmp_path)

    async def in_a_running_loop(questions, options):
        if request.param == "sync":
            return PROMPT.batch(questions, **options)
        return await PROMPT.abatch(questions, **options)

    def batch(questions=QUESTIONS, **options):
        return asyncio.run(in_a_running_loop(questions, {"model": MODEL} | options))

    return batch


def answers(predictions):
    return [prediction.answer for prediction in predictions]


def test_a_slow_row_holds_up_no_other_and_concurrency_is_bounded(batch, provider, tmp_path):
    last_arrived, slots = threading.Event(), threading.Semaphore(3)

    def respond(request):
        assert slots.acquire(blocking=False)
        if request.last == "row 11":
            last_arrived.set()
        assert last_arrived.wait(20 if request.last == "row 0" else 0.01) or request.last != "row 0"
        slots.release()
        return shout(request)

    provider.respond = respond
    assert answers(batch(iter(QUESTIONS), concurrency=3)) == shouted(12)
    assert not list(tmp_path.iterdir())


def test_failed_and_empty_rows_are_recorded_and_a_journal_resumes(batch, provider):
    provider.respond = lambda r: Response(status=400) if r.last == "b" else shout(r)
    found = batch(["a", "b", ""], journal="j")
    assert [prediction.status for prediction in found] == ["answered", "failed", "unanswered"]
    provider.respond = shout
    assert answers(batch(["a", "b", ""], journal="j")) == ["A", "B", None]
    assert len(provider.requests) == 3


def test_a_spent_budget_returns_what_was_paid_for(batch):
    found = batch(max_calls=5)
    assert answers(found) == shouted(5) + [None] * 7
    assert (found[5].status, "`max_calls=`" in found[5].error) == ("failed", True)


def test_a_stop_before_any_answer_raises(batch, provider):
    provider.respond = lambda request: Response(status=401)
    with pytest.raises(InductLearnError, match="refused the key"):
        batch()


@pytest.mark.parametrize(("questions", "message"), [("one", "list"), (["a", 2], r"questions\[1\]")])
def test_what_is_not_a_list_of_questions_is_refused(batch, provider, questions, message):
    with pytest.raises(InductLearnError, match=message):
        batch(questions)
    assert not provider.requests


def test_a_chat_models_settings_are_in_the_key_but_its_api_key_is_not(provider, tmp_path):
    provider.respond = shout
    for options, calls in ({}, 1), ({"api_key": "new", "timeout": 9}, 1), ({"seed": 1}, 2):
        PROMPT.batch(["a"], model=ChatOpenAI(model="m", **options), journal=tmp_path / "j")
        assert len(provider.requests) == calls


def test_reading_ahead_of_a_slow_row_is_bounded(provider, monkeypatch):
    monkeypatch.setattr(caller, "LOOK_AHEAD", 5)
    provider.respond = lambda r: Response(r.last, delay=0.2 if r.last == "0" else 0)
    numbers = itertools.count()
    endless = (Request([user(str(number))]) for number in numbers)
    with closing(Caller(MODEL, Settings()).stream(endless, print)) as stream:
        assert (next(stream).text, next(numbers)) == ("0", 5)


@pytest.mark.parametrize("wrap", [lambda chat: chat.bind(seed=1), lambda chat: chat.with_retry()])
def test_a_journal_tells_apart_the_models_inside_a_wrapper(provider, tmp_path, wrap):
    provider.respond = lambda request: request.model
    for name in ("first", "second", "first"):
        model = wrap(ChatOpenAI(model=name))
        assert PROMPT.batch(["row"], model=model, journal=tmp_path / "kept")[0].answer == name
    assert len(provider.requests) == 2
