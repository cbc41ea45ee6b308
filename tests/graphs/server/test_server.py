"""The deployment configuration on the real servers: `langgraph dev`, and Aegra when slow."""

import base64
import io
import json
import wave
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from threading import Barrier

import httpx
import pytest
from langgraph.pregel.remote import RemoteGraph
from loopback import Provider
from manual import ROOT
from scripted import INSTRUCTION, MODEL, PAIRS, TASK, Scripted, kind_of
from servers import CLIP, KEYS, aegra_server, dev_server, run_example

from induct_learn import Prompt
from induct_learn.graphs.server.policy import FROM_CALLERS

pytestmark = pytest.mark.slow

HEARING = "google_genai:gemini-3.8-flash"
OPERATOR = {
    "INDUCT_LEARN_API_KEYS": ",".join(f"{name}:{key}" for name, key in KEYS.items()),
    "INDUCT_LEARN_MODEL": MODEL,
    "INDUCT_LEARN_ALLOWED_MODELS": HEARING,
    "INDUCT_LEARN_MAX_EXAMPLES": "10",
    "INDUCT_LEARN_MAX_QUESTIONS": "5",
    "INDUCT_LEARN_MAX_CALLS": "12",
    "INDUCT_LEARN_MAX_MEDIA_BYTES": "50000",
}
LEARN = {"task": TASK, "examples": [{"input": text, "output": team} for text, team in PAIRS]}
QUESTION, ANSWER = PAIRS[0]
PROMPT = Prompt(task=TASK).to_dict()
OUTPUT = {"prompt", "predictions", "stored", "warning"}

only_on_dev = pytest.mark.parametrize("kind", ["dev"], indirect=True)
only_on_aegra = pytest.mark.parametrize("kind", ["aegra"], indirect=True)


@pytest.fixture(scope="module")
def model_server():
    provider = Provider()
    yield provider
    provider.close()


@pytest.fixture(scope="module", params=["dev", "aegra"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def server(kind, model_server, tmp_path_factory):
    folder, environment = tmp_path_factory.mktemp(kind), model_server.environment | OPERATOR
    with (
        dev_server(folder, environment, "--config", "langgraph.deploy.json")
        if kind == "dev"
        else aegra_server(folder, environment)
    ) as running:
        yield running


@pytest.fixture(autouse=True)
def provider(model_server):
    model_server.respond = Scripted()
    model_server.requests.clear()
    model_server.unexpected.clear()
    yield model_server
    assert not model_server.unexpected


@pytest.fixture(scope="module")
def ann(server):
    return server.client("ann")


@pytest.fixture(scope="module")
def anna(server):
    return server.client("anna")


def run(client, given=None, graph="induct_learn", thread=None, **options):
    result = client.runs.wait(thread, graph, input=given, **options)
    assert "__error__" not in result, result
    return result


def refusal(client, given=None, graph="induct_learn", thread=None, **options):
    result = client.runs.wait(thread, graph, input=given, raise_error=False, **options)
    return result["__error__"]["message"]


def together(*jobs):
    """The development server looks for work twice a second, so runs in turn are slow."""
    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(lambda job: job(), jobs))


def new_thread(client):
    return client.threads.create()["thread_id"]


def answers(result):
    return [one["answer"] for one in result["predictions"]]


def silence(seconds):
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(16000 * seconds))
    return base64.b64encode(buffer.getvalue()).decode()


def test_learn_once_then_answer_by_name_and_version(ann, provider):
    first = run(ann, LEARN | {"name": "routing"})
    second = run(ann, {"task": "second thoughts", "name": "routing"}, "zero_shot")
    provider.requests.clear()

    latest, pinned, missing = together(
        lambda: run(ann, {"name": "routing", "questions": [QUESTION]}),
        lambda: run(ann, first["stored"] | {"questions": [QUESTION]}),
        lambda: refusal(ann, {"name": "routing", "version": "old"}),
    )
    assert (latest["stored"], pinned["stored"]) == (second["stored"], first["stored"])
    assert answers(latest) == answers(pinned) == [ANSWER]
    assert sorted(INSTRUCTION in request.text for request in provider.requests) == [False, True]
    assert set(pinned) == OUTPUT
    item = ann.store.get_item(["prompts", "routing"], first["stored"]["version"])
    assert item["value"] == first["prompt"]
    assert "no version 'old'" in missing


def test_a_stored_prompt_sends_its_fields_in_the_order_that_was_measured(ann, provider):
    fields = {name: {"type": "string"} for name in ("summary", "team", "id")}
    context = {"answer": {"type": "object", "properties": fields, "required": list(fields)}}
    reply = '{"summary": "Charged twice", "team": "billing", "id": "7"}'
    provider.respond = lambda request: f'{{"answer": {reply}}}'
    given = {"name": "ordered", "questions": [QUESTION]}
    learning = {"task": TASK, "examples": [{"input": "Twice!", "output": reply}]}
    first = run(ann, given | learning, "few_shot", context=context)
    run(ann, given)
    measured, loaded = (json.dumps(request.body) for request in provider.requests)
    assert loaded == measured
    assert sorted(fields, key=lambda name: provider.requests[1].text.index(f'"{name}"')) == [
        *fields
    ]

    ann.store.put_item(["prompts", "ordered"], first["stored"]["version"], PROMPT)
    assert run(ann, {"name": "ordered"})["prompt"] == PROMPT


def test_a_prompt_of_ones_own_is_stored_by_a_run_that_learns_nothing(ann, provider):
    stored = run(ann, {"name": "mine", "task": TASK, "prompt": PROMPT}, "auto")["stored"]
    loaded = run(ann, {"name": "mine"})
    assert (loaded["stored"], loaded["prompt"], provider.requests) == (stored, PROMPT, [])


def test_concurrent_saves_under_one_name_all_survive(ann):
    def save(number):
        return run(ann, {"task": f"task {number}", "name": "busy"}, "zero_shot")

    with ThreadPoolExecutor(8) as pool:
        saved = {one["stored"]["version"]: one["prompt"] for one in pool.map(save, range(8))}
    items = ann.store.search_items(["prompts", "busy"], limit=20)["items"]
    kept = {item["key"]: item["value"] for item in items}
    assert kept.pop("latest")["version"] in saved
    assert kept == saved
    assert len(saved) == 8


def test_a_thread_does_not_carry_one_runs_input_into_the_next(ann, provider):
    thread = new_thread(ann)
    first = LEARN | {"name": "once", "questions": [QUESTION, PAIRS[2][0]]}
    run(ann, first, "few_shot", thread)
    assert answers(run(ann, {"questions": [PAIRS[1][0]]}, "few_shot", thread)) == [PAIRS[1][1]]
    assert run(ann, {"task": "another"}, "zero_shot", thread)["stored"] is None
    assert len(provider.requests) == 3


def test_review_pauses_takes_an_edit_and_streams_progress(ann, provider):
    thread = new_thread(ann)
    paused = run(ann, LEARN, thread=thread, context={"review": True, "model": HEARING, "k": 2})
    assert paused["__interrupt__"][0]["value"]["instruction"] == INSTRUCTION
    again = run(ann, thread=thread, command={"resume": "maybe"})
    assert "problem" in again["__interrupt__"][0]["value"]
    again = run(ann, thread=thread, command={"resume": {"instruction": "x" * 50_000}})
    assert "limit of 20,000" in again["__interrupt__"][0]["value"]["problem"]
    assert len(provider.requests) == 1

    edit = {"resume": {"instruction": "Name the team."}}
    modes = ["custom", "values"]
    events = list(ann.runs.stream(thread, "induct_learn", command=edit, stream_mode=modes))
    progress = [event.data for event in events if event.event == "custom"]
    assert {"step": "cot_rewriting", "done": 9, "total": 9} in progress
    prompt = [event.data for event in events if event.event == "values"][-1]["prompt"]
    assert (prompt["instruction"], len(prompt["demonstrations"])) == ("Name the team.", 2)
    assert {request.model for request in provider.requests} == {"gemini-3.8-flash"}


def test_a_stored_prompt_is_improved_after_a_review_and_keeps_its_earlier_version(ann, provider):
    first = run(ann, LEARN | {"name": "mended"}, "few_shot")["stored"]
    provider.respond = Scripted(dict(PAIRS) | {"Delete my account": "privacy", "": "billing"})
    given = {"input": "Delete my account", "output": "privacy", "given": "technical"}
    thread = new_thread(ann)
    mend = {"name": "mended", "corrections": [given], "new_label": "privacy"}
    paused = run(ann, mend, "improve", thread, context={"review": True})["__interrupt__"][0][
        "value"
    ]
    assert [one["row"] for one in paused["changes"]["fixed"]] == ["correction 1"]
    assert run(ann, {"name": "mended", "questions": [QUESTION]})["stored"] == first

    edit = {"resume": {"rules": ["Data goes to privacy."]}}
    second = run(ann, graph="improve", thread=thread, command=edit)["stored"]
    used = run(ann, {"name": "mended", "questions": ["Delete my account"]})
    assert (used["stored"], answers(used)) == (second, ["privacy"])
    assert (used["prompt"]["rules"], second != first) == (["Data goes to privacy."], True)
    many = [{"input": f"Ticket {number}", "output": "billing"} for number in range(10)]
    assert "MAX_EXAMPLES" in refusal(ann, mend | {"corrections": many}, "improve")

    thread, late = new_thread(ann), mend | {"corrections": many[:1]}
    run(ann, late, "improve", thread, context={"review": True})
    third = run(ann, mend | {"corrections": many[1:2]}, "improve")["stored"]
    assert "meanwhile" in refusal(ann, None, "improve", thread=thread, command={"resume": True})
    assert run(ann, {"name": "mended", "questions": [QUESTION]})["stored"] == third


def test_a_rejected_review_saves_nothing(ann, provider):
    first = run(ann, LEARN | {"name": "rejected"}, "few_shot")
    correction = {"input": QUESTION, "output": "shipping"}

    def reject(graph, given):
        thread, given = new_thread(ann), given | {"name": "rejected"}
        assert "__interrupt__" in run(ann, given, graph, thread, context={"review": True})
        return run(ann, None, graph, thread, command={"resume": False})

    learned, improved = together(
        partial(reject, "induct_learn", LEARN | {"question": QUESTION}),
        partial(reject, "improve", {"corrections": [correction]}),
    )
    assert learned == {"predictions": [], "stored": None, "warning": None}
    assert (improved["prompt"], improved["changes"]) == (first["prompt"], None)
    assert "practice" not in map(kind_of, provider.requests)
    items = ann.store.search_items(["prompts", "rejected"])["items"]
    assert {item["key"] for item in items} == {"latest", first["stored"]["version"]}


def test_a_pinned_assistant_follows_its_tag_and_is_its_owners_alone(server, ann, anna, provider):
    def publish(**given):
        return run(ann, {"name": "pinned", "tag": "prod", **given}, "publish")["stored"]["version"]

    pin = {"name": "pinned", "version": "prod"}
    assistant = ann.assistants.create("answer", context=pin)["assistant_id"]
    first, second = publish(prompt=PROMPT), publish(prompt=PROMPT | {"instruction": INSTRUCTION})
    result = run(ann, {"messages": [{"role": "user", "content": QUESTION}]}, assistant)
    assert (result["version"], result["messages"][-1]["content"]) == (second, ANSWER)
    assert publish(roll_back=True) == first

    ask = {"question": QUESTION}
    result, by_any_graph, an_object, *refused = together(
        lambda: run(ann, ask, assistant, context={"max_retries": 0}),
        lambda: run(ann, ask | pin),
        lambda: refusal(ann, ask | {"prompt": Prompt(task=TASK)}),
        lambda: refusal(anna, ask, "answer", context=pin),
        lambda: refusal(anna, ask, "answer", context=pin | {"version": second}),  # which is cached
        lambda: refusal(anna, {"name": "pinned", "tag": "prod", "version": second}, "publish"),
    )
    assert (result["version"], by_any_graph["stored"]["version"]) == (first, first)
    assert answers(result) == answers(by_any_graph) == [ANSWER]
    assert [INSTRUCTION in request.text for request in provider.requests] == [True, False, False]
    assert "to_dict()" in an_object
    assert all("has no version" in message for message in refused)


def pause_an_audio_run(client, name):
    thread = new_thread(client)
    examples = [one | {"audio": CLIP} for one in LEARN["examples"][:3]]
    questions = [{"input": QUESTION, "audio": CLIP}]
    given = {"task": TASK, "examples": examples, "questions": questions, "name": name}
    context = {"review": True, "model": HEARING}
    assert "__interrupt__" in run(client, given, thread=thread, context=context)
    return thread


def test_an_audio_run_keeps_its_clips_across_a_review(ann, provider):
    thread = pause_an_audio_run(ann, "voice")
    assert answers(run(ann, thread=thread, command={"resume": True})) == [ANSWER]
    assert [len(request.audio) for request in provider.requests] == [3, 1, 1, 1, 4]
    by_name = {"name": "voice", "questions": [{"input": QUESTION, "audio": CLIP}]}
    assert answers(run(ann, by_name, context={"model": HEARING})) == [ANSWER]


def test_images_and_pdfs_are_served_as_data_and_never_as_paths(ann, provider):
    image, document = (
        base64.b64encode((ROOT / f"examples/receipts/new.{ending}").read_bytes()).decode()
        for ending in ("png", "pdf")
    )
    examples = [one | {"image": image} for one in LEARN["examples"][:3]]
    given = {"task": TASK, "examples": examples}
    question = {"input": QUESTION, "image": image, "document": document}
    assert answers(run(ann, given | {"questions": [question]}, "auto")) == [ANSWER]
    sent = [[part["type"] for part in request.media] for request in provider.requests]
    assert sent == [["image_url"] * 3, ["image_url", "file"]]
    by_path = {"prompt": PROMPT, "questions": [{"document": "examples/receipts/new.pdf"}]}
    assert "not a path" in refusal(ann, by_path)


def test_a_remote_graph_is_called_like_a_local_one(ann):
    remote = RemoteGraph("few_shot", sync_client=ann)
    assert answers(remote.invoke(LEARN | {"questions": [QUESTION]})) == [ANSWER]


def test_auto_fits_itself_to_the_operators_limit_on_calls(ann, provider):
    assert run(ann, LEARN, "auto")["prompt"]["method"] == "induct-learn"
    assert 10 <= len(provider.requests) <= 12


def test_what_the_operator_has_not_allowed_is_refused_before_any_call(ann, provider):
    ask = {"prompt": PROMPT, "questions": [QUESTION]}
    loud = PROMPT | {"demonstrations": [{"audio": silence(4), "answer": "x"}]}
    other = {"model": "openai:gpt-6.3-astra"}
    saved = ann.assistants.create("induct_learn", context=other)["assistant_id"]
    cases = [
        ("ALLOWED_MODELS", ask, {"context": other}),
        ("ALLOWED_MODELS", ask, {"config": {"configurable": other}}),
        ("ALLOWED_MODELS", ask, {"graph": saved}),
        ("MAX_CALLS", ask, {"context": {"max_calls": 13}}),
        ("MAX_EXAMPLES", LEARN | {"examples": LEARN["examples"] * 2}, {}),
        ("MAX_QUESTIONS", ask | {"questions": [QUESTION] * 6}, {}),
        ("MAX_MEDIA_BYTES", ask | {"prompt": loud}, {}),
        ("MAX_MEDIA_BYTES", {"name": "loud", "version": "1", "questions": [QUESTION]}, {}),
        ("not a path", ask | {"questions": [{"audio": "examples/voice/new.mp3"}]}, {}),
        ("or a URL", ask | {"questions": [{"audio": f"{provider.url}/clip.mp3"}]}, {}),
        ("letters, digits", LEARN | {"name": "users.anna"}, {}),
    ]
    ann.store.put_item(["prompts", "loud"], "1", loud)
    with ThreadPoolExecutor(len(cases)) as pool:
        messages = pool.map(lambda case: refusal(ann, case[1], **case[2]), cases)
    for (expected, *_), message in zip(cases, messages, strict=True):
        assert expected in message
    assert not provider.requests


def test_editing_the_state_or_jumping_to_a_node_is_no_way_round(ann, provider):
    item = {"input": QUESTION}
    state = {"prompt": PROMPT, "asked": [item], "media": {}, "usage": {"calls": -1000}}
    not_audio = {"kind": "audio", "data": base64.b64encode(b"a playlist").decode()}
    cases = {
        "MAX_QUESTIONS": {"asked": [item] * 6},
        "ALLOWED_MODELS": {"began_with": {"model": "openai:gpt-6.3-astra"}},
        "is not WAV": {"media": {"a": not_audio}},
    }

    def jump(command):
        thread = new_thread(ann)
        run(ann, {"prompt": PROMPT}, thread=thread)
        return refusal(ann, thread=thread, command=command)

    def edit():
        thread = new_thread(ann)
        run(ann, LEARN, thread=thread, context={"review": True})
        draft = ann.threads.get_state(thread)["values"]["draft"] | {"instruction": "x" * 300_000}
        ann.threads.update_state(thread, {"draft": draft}, as_node="review_instruction")
        return refusal(ann, thread=thread, command={"goto": "practise"})

    edited, fanned_out, *jumped = together(
        edit,
        partial(jump, {"goto": [{"node": "inference", "input": state}] * 20}),
        *(partial(jump, {"update": state | one, "goto": "inference"}) for one in cases.values()),
    )
    assert "MAX_REQUEST_CHARACTERS" in edited
    assert "limit of 12 calls" in fanned_out
    assert all(expected in message for expected, message in zip(cases, jumped, strict=True))
    assert len(provider.requests) <= 1 + 12  # the induction before the edit, and the fan-out


@pytest.mark.parametrize("headers", [{}, {"x-api-key": "wrong"}, {"x-auth-scheme": "langsmith"}])
def test_a_request_without_a_key_is_refused(server, headers):
    for path in ("assistants/search", "threads", "store/namespaces"):
        assert httpx.post(f"{server.url}/{path}", json={}, headers=headers).status_code == 401


def test_one_caller_cannot_reach_anothers_prompts_threads_or_assistants(ann, anna):
    thread = new_thread(anna)
    run(anna, {"task": "a secret", "name": "private"}, "zero_shot", thread)
    marks = {"created_by": "system", "owner": "ann"}
    assistant = anna.assistants.create("auto", name="a secret", metadata=marks)["assistant_id"]

    as_anna = {"langgraph_auth_user": {"identity": "anna"}, "langgraph_auth_user_id": "anna"}
    assert "no prompt named" in refusal(ann, {"name": "private"}, config={"configurable": as_anna})
    her_thread = {"configurable": {"thread_id": thread}}
    assert "Give the task" in refusal(ann, {"questions": [QUESTION]}, config=her_thread)
    pointed = {"input": {"questions": [QUESTION]}, "checkpoint": {"thread_id": thread}}
    with suppress(httpx.HTTPStatusError):
        result = ann.runs.wait(new_thread(ann), "auto", raise_error=False, **pointed)
        assert "a secret" not in str(result)
    seen = [
        ann.store.search_items([], limit=100),
        ann.store.search_items(["users", "anna"], limit=100),
        ann.threads.search(limit=100),
        ann.assistants.search(limit=100),
    ]
    assert {one[1] for one in ann.store.list_namespaces()["namespaces"]} <= {"ann"}
    for listing in seen:
        for word in ("a secret", "'private'", thread):
            assert word not in str(listing)
    for attempt in (
        lambda: ann.threads.get_state(thread),
        lambda: ann.runs.create(thread, "zero_shot", input={"task": TASK}),
        lambda: ann.assistants.get(assistant),
        lambda: ann.runs.create(new_thread(ann), assistant, input=LEARN),
        lambda: ann.crons.create("zero_shot", schedule="0 0 1 1 *", input={"task": TASK}),
    ):
        with pytest.raises(httpx.HTTPStatusError, match=r"(?i)not found|forbidden"):
            attempt()
    ann.store.put_item(["users", "anna", "prompts", "private"], "latest", {"version": "mine"})
    assert run(anna, {"name": "private"})["prompt"]["task"] == "a secret"


def test_the_schemas_describe_every_field_of_a_form(ann):
    [assistant] = ann.assistants.search(graph_id="auto", metadata={"created_by": "system"})
    schemas = ann.assistants.get_schemas(assistant["assistant_id"])
    given, context = schemas["input_schema"]["properties"], schemas["context_schema"]["properties"]
    assert set(given) == {
        "task",
        "examples",
        "instruction",
        "question",
        "questions",
        "prompt",
        "name",
        "version",
    }
    assert set(schemas["output_schema"]["properties"]) == OUTPUT
    assert set(context) == FROM_CALLERS
    assert all(field.get("description") for field in [*given.values(), *context.values()])


@only_on_dev
def test_each_method_and_each_pinned_assistant_is_an_mcp_tool(server, ann):
    run(ann, {"name": "tool", "prompt": PROMPT, "tag": "prod"}, "publish")
    ann.assistants.create("answer", name="route", context={"name": "tool", "version": "prod"})

    def call(method, **params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        headers = {"x-api-key": KEYS["ann"], "accept": "application/json, text/event-stream"}
        reply = httpx.post(f"{server.url}/mcp", json=request, headers=headers, timeout=60)
        return reply.json()["result"]

    tools = {tool["name"]: tool for tool in call("tools/list")["tools"]}
    assert "examples" in tools["auto"]["description"]
    assert "questions" in tools["induct_learn"]["inputSchema"]["properties"]
    result = call("tools/call", name="few_shot", arguments=LEARN | {"questions": [QUESTION]})
    assert f"'answer': '{ANSWER}'" in result["content"][0]["text"]
    result = call("tools/call", name="auto", arguments={"name": "missing"})
    assert result["isError"]
    assert "Learn it first" in result["content"][0]["text"]

    assert set(tools["route"]["inputSchema"]["properties"]) == {"question", "questions", "messages"}
    result = call("tools/call", name="route", arguments={"question": QUESTION})
    assert f"'answer': '{ANSWER}'" in result["content"][0]["text"]
    assert len(json.dumps([tools["route"], result])) < 2000


@only_on_dev
def test_a_run_cannot_name_a_webhook(ann, provider):
    with pytest.raises(httpx.HTTPStatusError, match=r"(?i)webhook"):
        run(ann, {"task": TASK}, "zero_shot", webhook=provider.url)


@only_on_aegra
def test_the_example_runs_against_a_deployment(server, provider):
    assert run_example(server, provider, KEYS["ann"]).endswith(" shipping\n")


@only_on_aegra
def test_a_stored_prompt_and_a_paused_review_survive_a_kill(server, ann, provider):
    stored = run(ann, LEARN | {"name": "lasting"})["stored"]
    thread = pause_an_audio_run(ann, "resumed")
    server.kill()
    server.start()
    provider.requests.clear()

    ann = server.client("ann")
    result = run(ann, {"name": "lasting", "questions": [QUESTION]})
    assert (result["stored"], answers(result)) == (stored, [ANSWER])
    result = run(ann, thread=thread, command={"resume": True})
    assert (result["stored"]["name"], answers(result)) == ("resumed", [ANSWER])
    assert "induction" not in map(kind_of, provider.requests)
    assert all(request.audio for request in provider.requests[1:])


@only_on_aegra
def test_two_server_processes_that_save_at_once_lose_nothing(server, ann):
    def save(client, number):
        given = {"name": "shared", "tag": "prod", "prompt": PROMPT | {"task": f"task {number}"}}
        return run(client, given, "publish")["stored"]["version"]

    with server.another() as second:
        clients = [ann, second.client("ann")] * 6
        saved = together(*(partial(save, client, at) for at, client in enumerate(clients)))
    for tag in "latest", "prod":
        moves = ann.store.get_item(["prompts", "shared"], tag)["value"]
        assert sorted([moves["version"], *moves["earlier"]]) == sorted(saved)


@only_on_aegra
def test_fifty_concurrent_runs_each_get_their_own_answer(ann, anna, provider):
    for client, task in ((ann, "of ann"), (anna, "of anna")):
        run(client, {"task": task, "name": "echo"}, "zero_shot")
    everyone = Barrier(50, timeout=60)

    def echo(request):
        everyone.wait()  # no run is answered until all fifty are under way
        return f"{request.last} {'anna' if 'of anna' in request.text else 'ann'}"

    def ask(number):
        given = {"name": "echo", "questions": [f"q{number}"]}
        return answers(run(anna if number % 2 else ann, given))

    provider.respond = echo
    with ThreadPoolExecutor(50) as pool:
        results = list(pool.map(ask, range(50)))
    assert results == [[f"q{n} {'anna' if n % 2 else 'ann'}"] for n in range(50)]
