"""A batch service is sent, and gives back, the very bodies of a live call."""

import pytest
from loopback import Response
from manual import ROOT

from induct_learn import InductLearnError
from induct_learn.core.media.kinds import Clip
from induct_learn.core.message import Request, assistant, system, user
from induct_learn.core.models.model import Model
from induct_learn.core.settings import Settings

pytestmark = pytest.mark.parametrize(
    "name", ["openai:gpt-6.3-astra", "google_genai:gemini-3.8-flash"]
)
SCHEMA = {"type": "object", "properties": {"answer": {"enum": ["a", "b"]}}, "required": ["answer"]}
PREFIX = [system("Be brief. " * 700), user("One"), assistant('{"answer": "a"}')]
REQUEST = Request([*PREFIX, user("Two")], SCHEMA, shared=3)


@pytest.mark.parametrize("with_clip", [False, True])
def test_a_body_is_what_a_live_call_posts(provider, name, with_clip):
    provider.respond = lambda request: '{"answer": "b"}'
    clip = Clip.open(ROOT / "examples/voice/new.mp3") if with_clip else None
    model, request = (
        Model(name, Settings()),
        Request([*PREFIX, user("Two", clip)], SCHEMA, shared=3),
    )
    model.send(request, lambda: None)
    live = provider.requests[0].body
    if "google" in name:  # whose batches go wrong with a schema
        del live["generationConfig"]["responseJsonSchema"]
    assert model.body(request) == live


@pytest.mark.parametrize(
    "response",
    [
        Response('{"answer": "b"}'),
        Response('{"ans', "length"),
        Response("", "content_filter"),
        Response("Slow down", status=429),
        Response("Overloaded", status=503),
        Response("Something about this row", status=400),
    ],
)
def test_a_body_is_read_as_a_live_reply_is(provider, name, response):
    provider.respond = lambda request: response
    model = Model(name, Settings())
    live = model.send(REQUEST, lambda: None)
    read = model.read_body(response.render(provider.requests[0]), REQUEST, response.status)
    assert vars(read) | {"problem": bool(read.problem)} == vars(live) | {
        "problem": bool(live.problem)
    }


def test_a_lasting_error_in_a_body_stops_everything(provider, name):
    with pytest.raises(InductLearnError, match="refused the key"):
        Model(name, Settings()).read_body({"error": {"message": "No."}}, REQUEST, 401)
