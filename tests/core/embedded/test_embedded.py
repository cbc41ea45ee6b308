"""The embedded engine. The slow tests run a real model, the smallest of its family."""

import asyncio
import json
import logging
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.exceptions import ContextOverflowError

pytest.importorskip("openvino_genai", reason="needs the local extra")

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from induct_learn.core.embedded.chat import LocalChatModel
from induct_learn.core.embedded.client import client_for
from induct_learn.core.embedded.engine import Engine, Generation, StatefulEngine
from induct_learn.core.embedded.grammar import regex_for
from induct_learn.core.embedded.hub import chat_model_folder, fetch
from induct_learn.core.embedded.tokens import Tokens
from induct_learn.core.embedded.worker import TINY_MODEL, open_model
from induct_learn.core.errors import ModelUnusable

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"
GRANITE = "ibm-granite/granite-4.0-350m"
CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Spain": "Madrid"}
TEXT = {"type": "string"}
slow = pytest.mark.slow


def record(required=None, **properties):
    names = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": names}


def allows(schema, value):
    return bool(re.fullmatch(regex_for(schema), json.dumps(value, ensure_ascii=False)))


# Schemas


def test_an_answer_of_optional_fields_may_have_them_in_any_order():
    schema = record(answer=record([], city=TEXT, day={"enum": ["Monday"]}))
    for answer in ({}, {"city": "Rome", "day": "Monday"}, {"day": "Monday", "city": "Rome"}):
        assert allows(schema, {"answer": answer})
    for answer in ({"day": "Rome"}, {"town": "Rome"}):
        assert not allows(schema, {"answer": answer})


words = st.text(st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from('\n"\\,:'))
leaves = st.one_of(
    words.map(lambda text: (TEXT, text)),
    st.integers().map(lambda number: ({"type": "integer"}, number)),
    st.floats(allow_nan=False, allow_infinity=False).map(lambda x: ({"type": "number"}, x)),
    st.booleans().map(lambda truth: ({"type": "boolean"}, truth)),
    st.lists(words, min_size=1, max_size=4).map(lambda labels: ({"enum": labels}, labels[-1])),
)


@st.composite
def nested(draw, inner):
    kind = draw(st.sampled_from(["array", "object", "null"]))
    if kind == "object":
        fields = draw(st.dictionaries(st.text("ab ,:.é", min_size=1), inner, min_size=1))
        present = [name for name in fields if draw(st.booleans())]
        required = [name for name in present if draw(st.booleans())]
        schema = record(required, **{name: field[0] for name, field in fields.items()})
        return schema, {name: fields[name][1] for name in present}
    schema, value = draw(inner)
    if kind == "array":
        return {"type": "array", "items": schema, "maxItems": 3}, [value] * draw(st.integers(0, 3))
    return {"anyOf": [schema, {"type": "null"}]}, draw(st.sampled_from([value, None]))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.recursive(leaves, nested, max_leaves=5))
def test_a_value_that_fits_is_allowed_with_the_spacing_of_json_dumps_and_no_other(case):
    schema, value = case
    assert allows(schema, value)
    for spacing in ({"indent": 1}, {"separators": (",", ":")}):
        other = json.dumps(value, ensure_ascii=False, **spacing)
        same = other == json.dumps(value, ensure_ascii=False)
        assert bool(re.fullmatch(regex_for(schema), other)) == same


@pytest.mark.parametrize(
    ("schema", "fitting", "unfitting"),
    [
        (record(a=TEXT) | {"type": ["object", "null"]}, [None, {"a": ""}], [{}]),
        ({"type": ["string", "null"], "enum": ["a", None]}, ["a", None], ["b"]),
        ({"type": ["integer", "null"], "minimum": 1, "maximum": 5}, [1, 5, None], [0, 6]),
        ({"type": "array", "items": {"enum": ["a"]}, "maxItems": 2}, [[], ["a"]], [["a"] * 3]),
        ({"type": "string", "pattern": "^[A-Z]"}, ["Oslo"], ["oslo"]),
        ({"type": "string", "pattern": "^(cat|dog)$", "maxLength": 9}, ["dog"], ["dogs"]),
        ({"type": "string", "pattern": "^cat$|^dog$"}, ["cat", "dog"], ["cow"]),
        ({"type": "string", "format": "date"}, ["2031-02-03"], ["tomorrow"]),
        (record(a={"$ref": "#/$defs/A"}) | {"$defs": {"A": {"enum": [1]}}}, [{"a": 1}], [{"a": 2}]),
        (record(pattern=TEXT, enum=TEXT), [{"pattern": "(", "enum": ""}], [{"enum": ""}]),
    ],
)
def test_a_users_own_schema_keeps_its_meaning(schema, fitting, unfitting):
    assert all(allows(schema, value) for value in fitting)
    assert not any(allows(schema, value) for value in unfitting)


@pytest.mark.parametrize("pattern", ["^.*$", "^[^a]*$", r"^\S*$", "x"])
def test_a_pattern_cannot_run_past_the_end_of_its_string(pattern):
    assert not re.fullmatch(regex_for({"type": "string", "pattern": pattern}), '"x"x"')


@pytest.mark.parametrize(
    "schema", [{"type": "date"}, {"$ref": "#/nowhere"}, {"allOf": [TEXT, {"maxLength": 3}]}]
)
def test_a_schema_that_cannot_be_compiled_is_named_as_the_cause(schema):
    with pytest.raises(ValueError, match="response_format"):
        regex_for(schema)


# Chat templates

TEMPLATE = """\
<s>Today is {{ strftime_now("%d %B") }}.
{% for message in messages %}
{% if "/think" in message.content or enable_thinking is not false %}Think.{% endif %}
{% generation %}<s>{{ message.role }}: {{ message.content }}</s>{% endgeneration %}
{% endfor %}"""


def tokens_with(template, folder):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: n for n, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<s>", "</s>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": template}))
    return Tokens(folder, eos=257)


@pytest.fixture(scope="module")
def tokens(tmp_path_factory):
    return tokens_with(TEMPLATE, tmp_path_factory.mktemp("tokens"))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["<s>", "</s>", "/think", "\x000\0", "\0date\0"]) | words))
def test_a_message_reaches_the_model_as_text_with_no_date_and_no_thinking(tokens, pieces):
    text = "".join(pieces)
    ids = tokens.encode([{"role": "system", "content": text}, {"role": "user", "content": "Hi"}])
    assert tokens.decode(ids) == f"system: {text}user: Hi"
    assert [id_ for id_ in ids if id_ > 255] == [256, 256, 257, 256, 257]


def test_a_template_that_drops_the_system_message_is_refused(tmp_path):
    tokens = tokens_with("{{ messages[-1].content }}", tmp_path)
    with pytest.raises(ValueError, match="no place for a system message"):
        tokens.encode([{"role": "system", "content": "A"}, {"role": "user", "content": "B"}])


@pytest.mark.parametrize(
    "fault",
    ["tools.first.name", "1 / 0", "messages + 'x'", "messages.pop()", "raise_exception('No')"],
)
def test_an_error_in_a_template_is_named_as_the_templates(tmp_path, fault):
    with pytest.raises(ValueError, match="chat template"):
        tokens_with(f"{{{{ {fault} }}}}", tmp_path).encode([{"role": "user", "content": "Hi"}])


@slow
def test_a_call_that_the_template_fails_on_leaves_the_model_running(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path / "converted"))
    tokens_with("{{ messages[0].content }}{{ messages[1].content.strip() }}", tmp_path)
    config = TINY_MODEL.model_dump() | {"vocab_size": 258, "tie_word_embeddings": True}
    (tmp_path / "config.json").write_text(json.dumps(config))
    matrices = [f"self_attn.{part}" for part in "qkvo"] + ["mlp.gate", "mlp.up", "mlp.down"]
    shapes = {f"layers.0.{name}_proj": (64, 64) for name in matrices} | {"embed_tokens": (258, 64)}
    shapes |= dict.fromkeys(["layers.0.input_layernorm", "layers.0.post_attention_layernorm"], 64)
    shapes["norm"] = 64
    weights = {f"model.{name}.weight": np.ones(shapes[name], np.float32) for name in shapes}
    save_file(weights, tmp_path / "model.safetensors")
    chat, client = LocalChatModel(model=str(tmp_path), max_tokens=1), client_for(str(tmp_path))
    with pytest.raises(ValueError, match="chat template"):
        chat.invoke("Hi")
    assert chat.invoke([("system", "A"), ("user", "B")]).usage_metadata["output_tokens"] == 1
    assert client_for(str(tmp_path)) is client


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"model_type": "gemma3"}, "gemma3"),
        ({"model_type": "granitemoehybrid", "layer_types": ["mamba"]}, "layer_types = 'mamba'"),
        ({"model_type": "granitemoehybrid", "num_local_experts": 64}, "num_local_experts"),
    ],
)
def test_a_model_of_another_kind_is_refused_with_the_ways_to_run_it(tmp_path, config, named):
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelUnusable, match=rf"{named}.*Ollama.*OPENAI_BASE_URL"):
        LocalChatModel(model=str(tmp_path), max_tokens=1).load()


def test_the_chat_model_leaves_the_engine_to_its_worker():
    program = "import sys, induct_learn.core.embedded.chat; print('openvino' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


def test_loading_the_engine_tries_no_connection_and_writes_nothing_at_home(tmp_path):
    program = """
import sys
def refuse(event, _):
    if event in ("socket.connect", "socket.getaddrinfo", "urllib.Request", "os.fork"):
        print(event)
        raise OSError
sys.addaudithook(refuse)
import induct_learn.core.embedded.worker, openvino_telemetry
from induct_learn.core.embedded.client import open_early
open_early("nobody/never-downloaded")  # looks in the cache
print(openvino_telemetry.Telemetry().consent)
"""
    home = {"HOME": str(tmp_path), "LOCALAPPDATA": str(tmp_path)}  # and no CI, which opts out
    done = subprocess.run([sys.executable, "-c", program], env=home, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("False\n", "")
    assert not list(tmp_path.iterdir())


# Other machines


def take_from_the_engine(pipelines, folder, monkeypatch):
    """Makes these pipelines fail in each new worker, as the batching one does on a Mac."""
    (folder / "sitecustomize.py").write_text(f"""
import induct_learn.core.embedded, openvino_genai
def refuse(*_, **__):
    raise RuntimeError("only support x64 platform")
for pipeline in {pipelines}:
    setattr(openvino_genai, pipeline, refuse)
""")
    monkeypatch.syspath_prepend(folder)


def test_where_nothing_can_run_ollama_is_named_before_any_download(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    take_from_the_engine(["ContinuousBatchingPipeline", "LLMPipeline"], tmp_path, monkeypatch)
    caplog.set_level(logging.INFO, "induct_learn")
    with pytest.raises(ModelUnusable, match=r"does not run on this machine.*x64.*ollama:NAME"):
        LocalChatModel(model="nobody/never-downloaded", max_tokens=1).load()
    assert "Downloading" not in caplog.text


# A real model


def model_folder(name):
    return fetch(name, chat_model_folder)


@pytest.fixture(params=["batched", "stateful"])
def chat(request, tmp_path, monkeypatch):
    if request.param == "batched":
        return LocalChatModel(model=TINY, max_tokens=40)
    take_from_the_engine(["ContinuousBatchingPipeline"], tmp_path, monkeypatch)
    return LocalChatModel(model=str(model_folder(TINY)), max_tokens=40)  # a worker of its own


def opened(kind, name=TINY):
    source = model_folder(name)
    return *open_model(source, kind), Tokenizer.from_file(str(source / "tokenizer.json"))


def alone(engine, prompt, max_tokens, regex=None):
    """Gives the finished request, and the steps that it took."""
    request = Generation(0, np.array(prompt), max_tokens, regex, wants_logprobs=True)
    engine.add(request)
    steps = 0
    while not request.finished:
        engine.step()
        steps += 1
    engine.drop(0)
    return request, steps


@slow
@pytest.mark.parametrize("name", [TINY, GRANITE])
def test_the_stateful_pipeline_gives_the_batched_replies_and_probabilities(name):
    (batched, _, plain), (stateful, *_) = opened(Engine, name), opened(StatefulEngine, name)
    facts = "The capital of France is Paris. The capital of Japan is Tokyo. " * 45
    for text, regex in [
        (facts + "The capital of France is", None),  # read in two steps
        (facts + "The capital of Japan is", None),  # from its prefix
        (facts + "The capital of Japan is", None),  # all of it cached
        (facts + "The capital of Japan is Tokyo. The", None),  # cached with the last reply
        ("One, two, three, four,", None),  # none of it cached
        ("One, two, three, four,", " five, (six|ten), seven"),
    ]:
        prompt = plain.encode(text).ids
        expected, found = (alone(engine, prompt, 3, regex)[0] for engine in (batched, stateful))
        assert found.reply == expected.reply
        assert sum(found.logprobs) == pytest.approx(sum(expected.logprobs), abs=0.15)


@slow
def test_the_stateful_pipeline_reads_a_shared_prefix_once():
    engine, _, plain = opened(StatefulEngine)
    prompts = about_capitals("Some facts about the world, one after the other. " * 100)
    assert [alone(engine, plain.encode(text).ids, 1)[1] for text in prompts] == [3, 1, 1, 1]


@pytest.fixture
def batch():
    """Runs prompts on an engine in this process. Gives the replies, and the steps taken."""
    engine, tokens, plain = opened(Engine)

    def run(texts, max_tokens=1, drop_after=None):
        prompts = [np.array(plain.encode(text).ids, np.int64) for text in texts]
        requests = [Generation(n, prompt, max_tokens) for n, prompt in enumerate(prompts)]
        for request in requests:
            engine.add(request)
        steps = 0
        while engine.requests:
            moved, steps = engine.step(), steps + 1
            for request in requests if steps == drop_after else moved:
                if request.finished or steps == drop_after:
                    engine.drop(request.number)
        return [tokens.decode(request.reply).strip() for request in requests], steps

    return run


class UnroundedEngine(Engine):
    """Keeps activations at 32 bits. How they are rounded to 8 differs between processors."""

    def _properties(self):
        return {
            "INFERENCE_PRECISION_HINT": "f32",
            "KV_CACHE_PRECISION": "f16",
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
        }


@slow
def test_granite_gives_the_probabilities_of_its_reference_implementation():
    engine, tokens, _ = opened(UnroundedEngine, GRANITE)
    prompt = tokens.encode([{"role": "user", "content": "Why is the sky blue?"}])
    request, _ = alone(engine, prompt, 9)
    assert tokens.decode(request.reply) == "The sky appears blue due to a phenomenon called"
    in_transformers = [0, -0.01, -0.01, 0, -0.39, 0, -0.01, -0.03, -0.31]  # at 32 bits
    assert request.logprobs == pytest.approx(in_transformers, abs=0.15)


@slow
def test_granite_gives_its_reference_reply_at_the_default_precision():
    granite = LocalChatModel(model=GRANITE, max_tokens=9)
    reply = granite.invoke("Why is the sky blue?", logprobs=True)
    assert reply.content == "The sky appears blue due to a phenomenon called"
    found = [token["logprob"] for token in reply.response_metadata["logprobs"]]
    assert [logprob < -0.1 for logprob in found] == [place in (4, 8) for place in range(9)]


@slow
def test_a_vocabularys_first_token_does_not_end_a_reply():
    granite = LocalChatModel(model=GRANITE, max_tokens=9)
    assert granite.invoke("Hi", schema={"const": "! a"}).content == '"! a"'


def about_capitals(prefix):
    return [f"{prefix} The capital of {country} is" for country in CAPITALS]


@slow
def test_requests_that_arrive_together_read_their_prefix_once(batch):
    prefix = "Some facts about the world, one after the other. " * 90  # four steps' worth
    replies, steps = batch(about_capitals(prefix.strip()))
    assert replies == list(CAPITALS.values())
    assert steps <= 5


@slow
def test_a_long_prefix_stays_cached_beside_shorter_ones(batch):
    long = about_capitals("Here are some facts about the world. " * 400)
    batch(long[:1])
    batch([f"List {number}. " + "One more line. " * 100 for number in range(4)])
    assert batch(long[1:2])[1] == 1


@slow
def test_prompts_that_go_on_from_an_earlier_one_get_their_own_answers(batch):
    earlier = "Some facts about the world, one after the other. " * 5 + "Here are some more of "
    earlier += "them, in no order."
    batch([earlier])
    assert batch(about_capitals(earlier))[0] == list(CAPITALS.values())


@slow
def test_a_request_dropped_while_it_is_read_leaves_a_sound_cache(batch):
    prompts = about_capitals("Some facts about the world, one after the other. " * 60 + "Next.")
    batch(["Hello there, and", prompts[0]], drop_after=1)
    assert batch(prompts)[0] == list(CAPITALS.values())


@slow
def test_calls_from_many_threads_each_get_their_own_reply(chat):
    def ask(country):
        return chat.invoke(f"What is the capital of {country}?")

    with ThreadPoolExecutor(32) as pool:
        replies = list(pool.map(ask, list(CAPITALS) * 8))
    for reply, capital in zip(replies, list(CAPITALS.values()) * 8, strict=True):
        assert capital in reply.content
        assert reply.usage_metadata["input_tokens"] > reply.usage_metadata["output_tokens"] / 2 > 0


@slow
def test_a_reply_is_held_to_a_thousand_labels_in_any_script(chat):
    labels = [f'étiquette "{number}" 日本 (a-b)' for number in range(1000)]
    schema = record(answer={"type": "array", "items": {"enum": labels}, "minItems": 1})
    schema["properties"]["answer"]["maxItems"] = 2
    reply = chat.invoke("Pick a label.", schema=schema, max_tokens=100)
    value = json.loads(reply.content)
    assert set(value["answer"]) <= set(labels)
    assert reply.content == json.dumps(value, ensure_ascii=False)
    assert reply.response_metadata["finish_reason"] == "stop"


@slow
def test_a_schema_that_the_engine_refuses_fails_alone(chat):
    async def together():
        lookbehind = {"type": "string", "pattern": "(?<=a)b"}
        schemas = [None, record(a={"enum": [1]}), lookbehind, record(b={"enum": [2]})]
        calls = [
            chat.ainvoke("What is the capital of France?", schema=schema) for schema in schemas
        ]
        return await asyncio.gather(*calls, return_exceptions=True)

    free, first, refused, last = asyncio.run(together())
    assert isinstance(refused, ValueError) and "response_format" in str(refused)
    assert "Paris" in free.content
    assert (first.content, last.content) == ('{"a": 1}', '{"b": 2}')


@slow
def test_a_reply_ends_at_its_cap_at_a_stop_or_in_a_loop(chat):
    capped = chat.invoke("Write a long story.", max_tokens=3)
    assert capped.response_metadata["finish_reason"] == "length"
    assert capped.usage_metadata["output_tokens"] == 3
    assert chat.invoke("What is the capital of France?", stop=[" is"]).content.endswith("France")
    endless = {"type": "array", "items": {"enum": ["again"]}, "minItems": 500}
    looped = chat.invoke("Go on.", schema=endless, max_tokens=2000)
    assert looped.response_metadata["finish_reason"] == "length"
    assert looped.usage_metadata["output_tokens"] < 400


@slow
def test_input_that_does_not_fit_is_refused_with_the_sizes(chat):
    with pytest.raises(ContextOverflowError, match="40 out, of 8,192"):
        chat.invoke("word " * 9000)


@slow
def test_a_folder_with_damaged_weights_is_refused(tmp_path):
    for file in model_folder(TINY).glob("*.json"):
        shutil.copy(file, tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(ModelUnusable, match="Cannot load"):
        LocalChatModel(model=str(tmp_path), max_tokens=1).load()


@slow
def test_a_killed_worker_fails_its_calls_and_the_next_call_starts_another():
    chat = LocalChatModel(model=TINY, max_tokens=40)
    client = client_for(TINY)
    messages = [{"role": "user", "content": "word " * 5000}]
    reply = client.submit(messages=messages, max_tokens=9, schema=None, stop=[], logprobs=False)
    client._process.kill()
    with pytest.raises(ModelUnusable, match="short of memory"):
        reply.result()
    assert "Paris" in chat.invoke("What is the capital of France?").content


@slow
def test_ctrl_c_in_a_long_call_ends_the_program_and_its_worker():
    program = f"""
import signal
from induct_learn.core.embedded.chat import LocalChatModel, client_for
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    print(client_for({TINY!r})._process.pid, flush=True)
    LocalChatModel(model={TINY!r}, max_tokens=99).invoke("word " * 8000)
except KeyboardInterrupt:
    print("stopped")
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as process:
        worker = psutil.Process(int(process.stdout.readline()))
        idle = worker.cpu_times().user
        while worker.cpu_times().user < idle + 0.5:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30) == ("stopped\n", "")
    with suppress(psutil.NoSuchProcess):
        while worker.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.05)
