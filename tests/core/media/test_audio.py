import base64
import io
import json
import math
import shutil
import struct
import wave

import av
import pytest
from scripted import INSTRUCTION, Scripted, kind_of, write_csv

from induct_learn import Clip, InductLearnError, Prompt, learn
from induct_learn.core.media import kinds as clip_module
from induct_learn.core.models import wire

GEMINI = "google_genai:gemini-3.8-flash"
OPENAI = "openai:gpt-6.3-astra"
VOXTRAL = "mistralai:voxtral-small-latest"
CODECS = {"mp3": "libmp3lame", "flac": "flac", "ogg": "libopus", "m4a": "aac", "webm": "libopus"}


def tone(pitch=440, seconds=0.3, format="wav"):
    samples = [int(9000 * math.sin(at * pitch / 2546)) for at in range(int(16000 * seconds))]
    plain, packed = io.BytesIO(), io.BytesIO()
    with wave.open(plain, "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(struct.pack(f"<{len(samples)}h", *samples))
    if format == "wav":
        return plain.getvalue()
    plain.seek(0)
    with av.open(plain) as source, av.open(packed, "w", {"m4a": "ipod"}.get(format, format)) as out:
        stream = out.add_stream(CODECS[format], rate=48000, layout="mono")
        for frame in [*source.decode(), None]:
            out.mux(stream.encode(frame))
    return packed.getvalue()


def sent(request):
    """The (format, bytes) of each clip, from the shape that its provider documents."""

    def read(part):
        if request.is_gemini:
            blob = part["inlineData"]
            kind = blob.get("mimeType") or blob["mime_type"]
            return kind.removeprefix("audio/"), base64.urlsafe_b64decode(blob["data"])
        if request.model.startswith("voxtral"):
            data = base64.b64decode(part["input_audio"])
            return Clip.from_bytes(data).format, data
        return part["input_audio"]["format"], base64.b64decode(part["input_audio"]["data"])

    return [read(part) for part in request.audio]


@pytest.fixture
def examples(tmp_path, provider):
    tagged = (
        f"<analysis>Task Content: private notes</analysis><instruction>{INSTRUCTION}</instruction>"
    )
    provider.respond = Scripted({"": "high"}, induction=tagged)
    (tmp_path / "data").mkdir()
    rows = [(f"{pitch}.wav", "low" if pitch < 500 else "high") for pitch in range(200, 800, 100)]
    for name, _ in rows:
        (tmp_path / "data" / name).write_bytes(tone(int(name[:3])))
    write_csv(tmp_path / "data/six.csv", rows, ("audio", "answer"))
    return write_csv(tmp_path / "data/three.csv", rows[1:4], ("audio", "answer"))


@pytest.mark.parametrize("model", [GEMINI, OPENAI, VOXTRAL])
def test_one_call_hears_three_clips_and_each_answer_only_its_own(provider, examples, model):
    prompt = learn(examples, "pitch", method="audio-induct", model=model)
    [induction] = provider.requests
    assert sorted(sent(induction)) == sorted(("wav", tone(pitch)) for pitch in (300, 400, 500))
    assert "private notes" not in prompt.instruction
    assert len(json.dumps(prompt.to_dict())) < 2000

    prediction = prompt.ask(audio=tone(900), model=model)
    assert (prediction.answer, prediction.reasoning) == ("high", "Thought it over.")
    assert prediction.usage.known_cost > 0
    request = provider.requests[-1]
    assert sent(request) == [("wav", tone(900))]
    assert "Find the complaint" in request.text
    assert (request.turns[0][0] == "system") == (model != VOXTRAL)


@pytest.mark.parametrize("format", ["wav", *CODECS])
@pytest.mark.parametrize(("model", "taken"), [(GEMINI, "wav mp3 flac"), (OPENAI, "wav mp3")])
def test_a_clip_is_converted_only_if_the_provider_needs_it(
    provider, examples, model, taken, format
):
    data = tone(format=format)
    Prompt(task="pitch").ask(audio=data, model=model)
    [(sent_format, sent_data)] = sent(provider.requests[0])
    assert sent_format == (format if format in taken else "mp3")
    assert (sent_data[-200:] == data[-200:]) == (format in taken)
    assert Clip.from_bytes(sent_data).seconds == pytest.approx(0.3, abs=0.1)


def test_a_request_that_would_be_too_large_is_compressed_or_refused(
    provider, examples, monkeypatch
):
    monkeypatch.setattr(wire, "MAX_REQUEST_BYTES", 30_000)
    Prompt(task="pitch").ask(audio=tone(seconds=2), model=OPENAI)
    assert sent(provider.requests[0])[0][0] == "mp3"
    with pytest.raises(InductLearnError, match="smaller files"):
        Prompt(task="pitch").ask(audio=tone(seconds=6), model=OPENAI)


@pytest.mark.parametrize("with_av", [True, False])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot be read"),
        (b"", "is empty"),
        (b"<html>Not found</html>", "is not WAV"),
        (tone()[:30], "corrupt"),
        (tone(seconds=0), "no sound"),
        (tone(seconds=3), "longer than the limit"),
    ],
    ids=["missing", "empty", "not audio", "corrupt", "no samples", "too long"],
)
def test_a_bad_clip_is_named_with_its_row_before_any_call(
    provider, examples, monkeypatch, content, message, with_av
):
    monkeypatch.setattr(clip_module, "MAX_SECONDS", 2)
    monkeypatch.setattr(clip_module, "find_spec", lambda name: with_av)
    bad = examples.parent / "400.wav"
    bad.unlink() if content is None else bad.write_bytes(content)
    with pytest.raises(InductLearnError, match=rf"row 3.*400\.wav.*{message}"):
        learn(examples, "pitch", model=GEMINI)
    assert not provider.requests


@pytest.mark.parametrize(
    "models",
    [{"model": "openai:gpt-6-luna"}, {}, {"model": GEMINI, "answer_model": "openai:gpt-6-luna"}],
)
def test_a_model_that_cannot_hear_is_refused_with_the_alternative(provider, examples, models):
    with pytest.raises(InductLearnError, match=r"transcriber=.local:openai/whisper-base"):
        learn(examples, "pitch", **models)
    assert not provider.requests


def test_the_responses_api_is_refused_because_it_drops_audio(provider):
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="gpt-6.3-astra", reasoning={"effort": "low"})
    with pytest.raises(InductLearnError, match="use_responses_api=False"):
        Prompt(task="pitch").ask(audio=tone(), model=model)


def test_a_few_shot_prompt_works_after_moving_with_its_clips(provider, examples, tmp_path):
    learn(examples, "pitch", method="few-shot", model=GEMINI).save(tmp_path / "a/pitch.yaml")
    shutil.rmtree(examples.parent)
    moved = (tmp_path / "a").rename(tmp_path / "b") / "pitch.yaml"
    assert moved.stat().st_size < 2000
    assert str(tmp_path) not in moved.read_text()
    Prompt.load(moved).ask(audio=tone(900), model=GEMINI)
    assert {data for _, data in sent(provider.requests[0])} == set(map(tone, (300, 400, 500, 900)))


def test_a_prompt_file_cannot_name_a_clip_outside_its_folder(examples, tmp_path):
    path = tmp_path / "shared/pitch.yaml"
    path.parent.mkdir()
    path.write_text(
        "format_version: 1\ntask: x\ndemonstrations:\n- {audio: ../data/300.wav, answer: y}"
    )
    with pytest.raises(InductLearnError, match="in its folder"):
        Prompt.load(path)


def test_auto_checks_on_spare_clips_and_says_when_there_are_none(provider, examples, cli):
    assert "Unchecked" in cli("learn", examples, "--task", "pitch", "--model", GEMINI).err
    prompt = learn(examples.parent / "six.csv", "pitch", model=GEMINI)
    assert prompt.method == "audio-induct"
    assert (prompt.learned.check.items, prompt.learned.check.held_out) == (3, True)
    result = cli("ask", "prompt.yaml", "Which pitch?", "--model", GEMINI)
    assert (result.code, "--audio" in result.err) == (1, True)


def test_clips_without_answers_are_learned_by_strategies(provider, examples):
    prompt = learn(
        [{"audio": examples.parent / f"{n}00.wav"} for n in "234"], "pitch", model=GEMINI
    )
    assert prompt.method == "strategy-induct"
    heard = [(kind_of(request), len(request.audio)) for request in provider.requests]
    assert heard == [("strategy", 1)] * 3 + [("induction", 3)]


def test_with_no_closed_set_the_model_is_shown_every_known_answer(provider, examples):
    words = ["low", "deep", "middle", "high", "shrill"]
    rows = [{"audio": tone(200 + 100 * at), "output": word} for at, word in enumerate(words)]
    rows = [row | {"audio": Clip.from_bytes(row["audio"])} for row in rows]
    prompt = learn(rows, "pitch", method="audio-induct", model=GEMINI)
    assert ", ".join(words) in prompt.answer_format
    assert "lists the examples' answers" in prompt.learned.notes[0]
    assert "exactly" not in prompt.answer_format
