import asyncio
import base64
import json
import os
import subprocess
import sys
import uuid

import pytest
from agents import AUDIO, CLIP, CLIP_PATH, HEARING, LISTENER, PROMPT, chat, with_an_agent
from banks import banked
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langchain_core.tracers import LangChainTracer
from langchain_openai import ChatOpenAI
from langsmith import Client, configure, traceable, tracing_context
from langsmith_standin import KEY, forget_settings
from langsmith_standin import langsmith as langsmith
from loopback import Response
from manual import TICKETS, run_example
from scripted import MODEL, PAIRS, TASK, Scripted, write_csv

from induct_learn import Clip, Columns, Example, InductLearnError, Prompt, alearn, improve, learn
from induct_learn.answering.traces import prompt_version
from induct_learn.core.files.examples import read_examples
from induct_learn.core.tracing import redact
from induct_learn.graphs import (
    as_node,
    as_tool,
    build_graph,
    redact_traces,
)
from induct_learn.prompts.fields import Record

SPOKEN = [Example("Which?", "on", Clip.open(CLIP_PATH))]
PIECE_OF_CLIP = CLIP[2000:2040]
DESCRIPTION = "kB of mp3 audio]"
PARCEL = "Where is my parcel?"
STAGES = ["read_input", "induce", "practise", "assemble_prompt"]


def names(runs):
    return [run["name"] for run in runs]


def about(run, *keys):
    return tuple(run["extra"]["metadata"][key] for key in keys)


def facts(run):
    return about(run, "method", "task", "n", "k", "pass_rate", "fallbacks")


def assert_described(langsmith):
    assert PIECE_OF_CLIP not in langsmith.text
    assert DESCRIPTION in langsmith.text


@pytest.mark.parametrize("run", [learn, lambda *given, **more: asyncio.run(alearn(*given, **more))])
def test_learning_is_one_trace_of_steps_and_model_calls(provider, langsmith, run):
    run(PAIRS[:4], TASK, method="induct-learn", model=MODEL)
    [root] = langsmith.roots
    steps = langsmith.children(root)
    assert (root["name"], names(steps)) == ("induct-learn", STAGES)
    by_id = {run["id"]: run["name"] for run in langsmith.runs}
    callers = [by_id[run["parent_run_id"]] for run in langsmith.runs if run["name"] == "ChatOpenAI"]
    assert callers == ["instruction_induction"] + ["cot_rewriting"] * 4
    assert {"answer_verification", "pick_chains"} <= set(names(langsmith.runs))
    assert all(run.get("end_time") for run in langsmith.runs)
    assert facts(root) == ("induct-learn", TASK, 4, 3, 1.0, [])


def test_the_root_names_the_fallbacks_taken(provider, langsmith):
    provider.respond = Scripted(practice="Final answer: nobody")
    prompt = learn(PAIRS[:3], TASK, model=MODEL)
    assert "plain-examples" in prompt.learned.fallbacks
    assert facts(langsmith.roots[0])[4:] == (0.0, prompt.learned.fallbacks)


def test_an_answer_is_a_run_named_for_its_task(provider, langsmith):
    predictions = [PROMPT.ask(PARCEL, model=MODEL), asyncio.run(PROMPT.aask(PARCEL, model=MODEL))]
    assert names(langsmith.runs) == [TASK, "ChatOpenAI"] * 2
    for root, prediction in zip(langsmith.roots, predictions, strict=True):
        assert facts(root)[:2] == ("human", TASK)
        assert (root["inputs"], root["outputs"]) == ({"input": PARCEL}, {"answer": "shipping"})
        assert root["id"] == prediction.run_id
        assert about(root, "prompt_version", "source") == (prompt_version(PROMPT), "model")


def test_each_answer_of_a_batch_is_a_run_with_or_without_a_call(provider, langsmith):
    prompt = PROMPT.but(demonstrations=[Example("A refund", "billing", corrected=True)])
    questions = [PARCEL, "A refund", PARCEL, ""]
    first = prompt.batch(questions, model=MODEL)
    for predictions in (first, asyncio.run(prompt.abatch(questions, model=MODEL))):
        by_id = {run["id"]: run for run in langsmith.roots}
        runs = [by_id[prediction.run_id] for prediction in predictions[:3]]
        assert [run["inputs"]["input"] for run in runs] == questions[:3]
        assert [len(langsmith.children(run)) for run in runs] == [1, 0, 0]
        assert about(runs[1], "task", "source", "needs_review") == (TASK, "examples", False)
    assert len(langsmith.roots) == 6


@pytest.mark.parametrize("reply", [Response("Overloaded", status=503), ""], ids=["503", "empty"])
def test_a_failed_answer_is_a_failed_run(provider, langsmith, reply):
    provider.respond = lambda request: reply
    prediction = PROMPT.ask(PARCEL, model=MODEL, max_retries=1)
    [root] = langsmith.roots
    assert prediction.error in root["error"]
    assert (root["id"], about(root, "needs_review")) == (prediction.run_id, (True,))
    assert len(langsmith.children(root)) == len(provider.requests)


def test_any_callback_sees_an_answer_and_with_none_it_has_no_run(provider):
    async def events():
        stream = as_node(PROMPT, model=MODEL).astream_events({"messages": [PARCEL]})
        return [event["data"] async for event in stream if event["name"] == TASK]

    assert asyncio.run(events())[-1]["output"] == {"answer": "shipping"}
    assert PROMPT.ask(PARCEL, model=MODEL).run_id is None


def test_the_version_changes_with_whatever_decides_an_answer(tmp_path):
    prompt = banked()
    changes = [{"instruction": "New"}, {"policy": "New"}, {"examples": prompt.examples[1:]}]
    changes += [{"answer_style": "reasoned"}, {"demonstrations": SPOKEN}, {}]
    assert len({prompt_version(prompt.but(**change)) for change in changes}) == len(changes)
    prompt.but(learned=Record(model=MODEL)).save(tmp_path / "p.yaml")
    assert prompt_version(Prompt.load(tmp_path / "p.yaml")) == prompt_version(prompt)


def test_the_callers_config_reaches_the_answer_and_its_call(provider, langsmith):
    config = {"metadata": {"v": 7}, "tags": ["ours"], "run_id": uuid.uuid4()}
    as_node(PROMPT, model=MODEL).invoke({"messages": [PARCEL]}, config)
    assert [(about(run, "v"), "ours" in run["tags"]) for run in langsmith.runs] == [((7,), 1)] * 2
    assert langsmith.roots[0]["id"] == str(config["run_id"])


@pytest.mark.parametrize("way", ["invoke", "ainvoke", "own tracer", "traceable", "with_config"])
def test_our_graph_keeps_media_out_of_its_trace_whoever_invokes_it(
    provider, langsmith, caplog, way
):
    graph = build_graph("few-shot")
    given = {"task": TASK, "examples": [{"audio": CLIP, "output": "on"}]}
    context = {"model": HEARING}
    if way == "ainvoke":
        asyncio.run(graph.ainvoke(given, context=context))
    elif way == "traceable":
        traceable(lambda: graph.invoke(given, context=context) and None)()
    elif way == "with_config":
        graph.with_config(callbacks=[LangChainTracer()]).invoke(given, context=context)
    else:
        callbacks = [LangChainTracer()] if way == "own tracer" else None
        graph.invoke(given, {"callbacks": callbacks}, context=context)
    assert (len(langsmith.roots), names(langsmith.runs).count("few-shot")) == (1, 1)
    assert all(langsmith.text.count(f'"post.{run["id"]}"') == 1 for run in langsmith.runs)
    assert "Error in LangChainTracer" not in caplog.text
    assert_described(langsmith)


def test_each_row_of_a_run_is_traced_without_its_clip(provider, langsmith, cli, tmp_path):
    provider.respond = lambda request: "on"
    LISTENER.save("p.yaml")
    write_csv(tmp_path / "in.csv", [("One?", CLIP_PATH), ("Two?", CLIP_PATH)], ("input", "audio"))
    for _ in range(2):  # the second run reuses the replies, and traces nothing
        assert cli("run", "p.yaml", "in.csv", "-o", "out.jsonl", "--model", HEARING).code == 0
        assert names(langsmith.roots) == [LISTENER.task] * 2
    assert [run["inputs"]["input"] for run in langsmith.roots] == ["One?", "Two?"]
    assert [names(langsmith.children(run)) for run in langsmith.roots] == [["ChatOpenAI"]] * 2
    assert_described(langsmith)


@pytest.mark.parametrize("metadata", [None, {"user": "dana"}])
def test_inside_a_callers_trace_our_runs_join_it(provider, langsmith, caplog, metadata):
    def learn_in_a_node(state):
        learn(PAIRS, TASK, method="few-shot", model=MODEL)

    @traceable(metadata=metadata)
    def handle():
        chat(learn_in_a_node).invoke({"messages": []})
        PROMPT.ask("Where is my parcel?", model=MODEL)

    handle()
    assert "Error in LangChainTracer" not in caplog.text
    assert names(langsmith.roots) == ["handle"]
    assert names(langsmith.runs)[1:4] == ["LangGraph", "route", "few-shot"]
    assert names(langsmith.runs)[-2:] == [TASK, "ChatOpenAI"]
    assert all(langsmith.text.count(f'"post.{run["id"]}"') == 1 for run in langsmith.runs)
    assert ["method" in run["extra"]["metadata"] for run in langsmith.runs[:4]] == [0, 0, 0, 1]


@pytest.mark.parametrize(
    "model", [HEARING, "google_genai:gemini-3.8-flash", "mistralai:voxtral-small-latest"]
)
def test_audio_reaches_the_provider_and_not_the_trace(provider, langsmith, model):
    provider.respond = Scripted(answer="on")
    asyncio.run(alearn(SPOKEN, TASK, method="audio-induct", model=model))
    prompt = learn(SPOKEN, TASK, method="few-shot", model=model)
    prompt.ask(audio=CLIP_PATH, model=model)
    prompt.batch(SPOKEN, model=model)
    as_node(prompt, model=model).invoke({"messages": [HumanMessage([AUDIO])]})
    assert [len(request.audio) for request in provider.requests] == [1, 2, 2, 2]
    assert_described(langsmith)


def test_a_parent_process_can_redact_its_own_runs_too(provider, langsmith):
    provider.respond = with_an_agent(lambda request: "on")
    redact_traces()
    agent = create_agent(ChatOpenAI(model="agent"), [as_tool(LISTENER, model=HEARING)])
    agent.invoke({"messages": [HumanMessage([AUDIO])]})
    given = {"task": TASK, "examples": [{"audio": CLIP, "output": "on"}]}
    build_graph("few-shot").invoke(given, context={"model": HEARING})
    assert names(langsmith.roots) == ["LangGraph", "few-shot"]
    assert_described(langsmith)


def test_a_demonstrations_clip_stays_out_of_a_parents_own_tracer(provider, langsmith):
    provider.respond = lambda request: "on"
    prompt = Prompt(task=TASK, demonstrations=[{"audio": CLIP, "answer": "on"}])
    tracer = LangChainTracer(project_name="theirs")
    chat(as_node(prompt, model=HEARING)).invoke({"messages": ["Which?"]}, {"callbacks": [tracer]})
    assert names(langsmith.runs) == ["LangGraph", "route", TASK, "ChatOpenAI"]
    assert {run["session_name"] for run in langsmith.runs} == {"theirs"}
    assert_described(langsmith)


@pytest.mark.parametrize("scope", ["process", "block"])
def test_a_users_own_client_and_its_hiding_still_apply(provider, langsmith, scope):
    provider.respond = lambda request: "on"
    client = Client(hide_outputs=lambda outputs: {"hidden": "by me"})
    if scope == "process":
        configure(client=client)
    with tracing_context(client=client if scope == "block" else None):
        LISTENER.ask(audio=CLIP_PATH, model=HEARING)
    client.flush()
    assert [run["outputs"] for run in langsmith.runs] == [{"hidden": "by me"}] * 2
    assert_described(langsmith)


def test_the_standard_hide_variables_still_apply(provider, langsmith, monkeypatch):
    monkeypatch.setenv("LANGSMITH_HIDE_INPUTS", "true")
    PROMPT.ask("Where is my parcel?", model=MODEL)
    assert langsmith.runs
    assert "my parcel" not in langsmith.text


def test_only_media_is_described():
    image = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(300)).decode()
    kept = {"document": "A letter", "genes": "ACGT" * 100, "message": HumanMessage("Hello"), "n": 1}
    assert redact(kept) == kept
    hidden = [f"data:audio/mp3;base64,{CLIP}", {"audio": "damaged0" * 50}, SPOKEN[0], image]
    assert len(str(redact(hidden))) < 400


@pytest.mark.parametrize("in_environment", [True, False])
def test_a_key_that_the_provider_quotes_is_not_traced(provider, langsmith, in_environment):
    key = os.environ["OPENAI_API_KEY"] if in_environment else "only-in-code-0123456789"
    model = MODEL if in_environment else ChatOpenAI(model="own", api_key=key, max_retries=0)
    provider.respond = lambda request: Response(f"Incorrect API key: {key}", status=401)
    with pytest.raises(InductLearnError):
        learn(PAIRS, TASK, model=model)
    assert "Incorrect API key" in langsmith.text
    assert key not in langsmith.text
    assert KEY not in langsmith.text


def test_with_tracing_off_nothing_is_sent(provider, langsmith, monkeypatch):
    monkeypatch.delenv("LANGSMITH_TRACING")
    forget_settings()
    redact_traces()
    learn(PAIRS, TASK, method="induct", model=MODEL).ask("Where is my parcel?", model=MODEL)
    assert (langsmith.text, langsmith.requests) == ("", [])


def test_help_and_show_do_not_import_langsmith(tmp_path):
    PROMPT.save(tmp_path / "p.yaml")
    for arguments in (["--help"], ["show", tmp_path / "p.yaml"]):
        code = "from induct_learn.cli.main import main; main()"
        command = [sys.executable, "-X", "importtime", "-c", code, *arguments]
        imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert not [line for line in imports.splitlines() if line.endswith(" langsmith")]


def test_the_command_line_flushes_even_after_an_error(provider, langsmith, cli):
    PROMPT.save("p.yaml")
    provider.respond = lambda request: Response(status=401)
    assert cli("ask", "p.yaml", "Where is my parcel?", "--model", MODEL).code == 1
    assert [bool(run.get("error")) for run in langsmith.received.values()] == [True, True]


def test_examples_come_from_a_dataset_in_the_order_they_were_added(provider, langsmith, cli):
    langsmith.add_dataset("tickets", [({"ticket": text}, {"team": team}) for text, team in PAIRS])
    options = ("--task", TASK, "--method", "few-shot", "--model", MODEL)
    assert cli("learn", "langsmith:tickets", *options).code == 0
    expected = learn(PAIRS, TASK, method="few-shot", model=MODEL)
    expected = expected.but(input_columns=("ticket",), output_column="team")
    assert Prompt.load("prompt.yaml") == expected
    assert learn("langsmith:tickets", TASK, method="few-shot", model=MODEL) == expected


@pytest.mark.parametrize(
    ("inputs", "outputs", "columns", "expected"),
    [
        ({"text": "Hi"}, {"text": "Salut"}, {}, Example("Hi", "Salut")),
        ({"a": 1, "b": 2}, {"sum": 3}, {}, Example("a: 1\nb: 2", "3")),
        ({"a": 1, "b": 2}, {"x": 3, "y": 4}, {"input": "b", "output": "y"}, Example("2", "4")),
        ({"question": "Why?"}, None, {}, Example("Why?")),
        ({"question": "Which?", "audio": CLIP}, {"label": "on"}, {}, SPOKEN[0]),
        ({"audio": CLIP}, {"label": "on"}, {}, Example("", "on", SPOKEN[0].audio)),
        (
            {"messages": [{"role": "user", "content": "Hi"}]},
            {"message": {"role": "assistant", "content": "Salut"}},
            {},
            Example("Hi", "Salut"),
        ),
    ],
)
def test_a_datasets_fields_become_an_example(langsmith, inputs, outputs, columns, expected):
    langsmith.add_dataset("set", [(inputs, outputs)])
    assert read_examples("langsmith:set", Columns(**columns)) == [expected]


@pytest.mark.parametrize(
    ("answer", "given"),
    [
        ({"type": "label", "labels": ["billing", "shipping"]}, "billing"),
        ({"type": "json", "schema": {"type": "object"}}, '{"team": "billing", "urgent": true}'),
    ],
)
def test_traces_make_a_dataset_to_learn_improve_and_test_with(
    provider, langsmith, cli, answer, given
):
    provider.respond = Scripted({"": given})
    prompt = Prompt(task=TASK, answer=answer, input_columns=["subject", "body"], output_column="to")
    prompt.batch([{"subject": "Hi", "body": text} for text in ("A", "B")], model=MODEL)
    langsmith.add_dataset("set", [(run["inputs"], run["outputs"]) for run in langsmith.answers])
    expected = {Example(f"subject: Hi\nbody: {text}", given) for text in ("A", "B")}
    with tracing_context(enabled=False):
        learned = learn("langsmith:set", TASK, method="few-shot", model=MODEL)
        assert set(learned.demonstrations) == expected
        assert set(improve(prompt, "langsmith:set", model=MODEL).examples) == expected
        prompt.save("p.yaml")
        assert "100" in cli("eval", "langsmith:set", "--prompt", "p.yaml", "--model", MODEL).out


def test_a_trace_without_its_image_is_no_example(langsmith):
    inputs = {"input": "Which?", "image": redact({"image": b"\x89PNG\r\n\x1a\n"})["image"]}
    langsmith.add_dataset("set", [(inputs, {"answer": "cat"})])
    with pytest.raises(InductLearnError, match="hold no media"):
        read_examples("langsmith:set")


def test_a_dataset_is_read_past_its_first_page(langsmith):
    langsmith.add_dataset("long", [({"n": n}, {"next": n + 1}) for n in range(150)])
    assert [one.input for one in read_examples("langsmith:long")] == list(map(str, range(150)))


@pytest.mark.parametrize(
    ("name", "key", "message"),
    [
        ("paths", KEY, "example 1: audio must be the clip's bytes"),
        ("empty", KEY, "has no examples"),
        ("absent", KEY, "none of that name"),
        ("paths", "wrong", "refused the key"),
        ("paths", "", "Set LANGSMITH_API_KEY"),
    ],
)
def test_a_dataset_that_cannot_be_used_is_explained(langsmith, monkeypatch, name, key, message):
    langsmith.add_dataset("paths", [({"audio": str(CLIP_PATH)}, {"label": "on"})])
    langsmith.add_dataset("empty", [])
    monkeypatch.setenv("LANGSMITH_API_KEY", key)
    with pytest.raises(InductLearnError, match=message):
        read_examples(f"langsmith:{name}")


def test_the_key_of_a_login_profile_is_used(langsmith, monkeypatch, tmp_path):
    langsmith.add_dataset("set", [({"text": "Hello"}, {"label": "greeting"})])
    profiles = {"current_profile": "work", "profiles": {"work": {"api_key": KEY}}}
    (config := tmp_path / "config.json").write_text(json.dumps(profiles))
    monkeypatch.setenv("LANGSMITH_CONFIG_FILE", str(config))
    monkeypatch.delenv("LANGSMITH_API_KEY")
    assert [example.output for example in read_examples("langsmith:set")] == ["greeting"]


def test_the_manuals_example_runs(provider, langsmith, monkeypatch, capsys):
    provider.respond = Scripted(TICKETS)
    path = "examples/tracing/trace_and_push.py"
    answer, address, is_same = run_example(path, "langsmith.md", monkeypatch, capsys)
    assert (answer, is_same) == ("billing", "True")
    assert "/prompts/ticket-routing/" in address
    assert names(langsmith.roots) == ["auto", "support ticket routing"]
