"""A clip's tags and a PDF's metadata go neither to a model nor beside a prompt."""

import base64
import hashlib
import io
import json
import math
import struct
import wave
from contextlib import closing

import av
import pypdf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image as Pillow
from pypdf.annotations import Text
from pypdf.generic import DecodedStreamObject, NameObject, TextStringObject
from scripted import MODEL, Scripted

from induct_learn import Clip, InductLearnError, Prompt, learn
from induct_learn.core.calls.journal import Entry, Journal
from induct_learn.core.media import kinds as clip_module
from induct_learn.core.media.kinds import Document
from induct_learn.core.message import Reply
from induct_learn.core.models.model import Model
from induct_learn.core.settings import Settings
from induct_learn.core.usage import NO_USAGE
from induct_learn.graphs import as_template

GEMINI = "google_genai:gemini-3.8-flash"
SECRET = b"Ada Lovelace"
CODECS = {"wav": "pcm_f32le", "mp3": "mp3", "flac": "flac", "ogg": "libopus", "ipod": "aac"}
CODECS |= {"webm": "libopus"}


def plain_wav():
    samples = [int(9000 * math.sin(at / 6)) for at in range(4800)]
    with wave.open(buffer := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(struct.pack(f"<{len(samples)}h", *samples))
    return buffer.getvalue()


def recording(format, rate=48000):
    """With its artist where the format usually has that."""
    with av.open(io.BytesIO(WAV)) as source, av.open(buffer := io.BytesIO(), "w", format) as out:
        stream = out.add_stream(CODECS[format], rate=rate, layout="mono")
        out.metadata["artist"] = SECRET.decode()
        for frame in [*source.decode(), None]:
            out.mux(stream.encode(frame))
    return buffer.getvalue()


def samples(data):
    with av.open(io.BytesIO(data)) as file:
        return b"".join(frame.to_ndarray().tobytes() for frame in file.decode(audio=0))


def id3v2(content):
    return b"ID3\4\0\0" + bytes(len(content) >> shift & 127 for shift in (21, 14, 7, 0)) + content


def ape(content, has_header=True):
    item = struct.pack("<II", len(content), 0) + b"Artist\0" + content
    header, footer = (
        b"APETAGEX" + struct.pack("<IIII8x", 2000, len(item) + 32, 1, flags << 29)
        for flags in (5, 4 * has_header)
    )
    return header * has_header + item + footer


def wav_with(name, content, at):
    chunk = name + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)
    body = WAV[8:at] + chunk + WAV[at:]
    return b"RIFF" + struct.pack("<I", len(body)) + body


WAV = plain_wav()
MP3, FLAC = (Clip.from_bytes(recording(format)).data for format in ("mp3", "flac"))
ID3V1 = b"TAG" + SECRET.ljust(125, b"\0")
COVER = b"\x86" + len(SECRET).to_bytes(3) + SECRET
CLIPS = {
    "RIFF INFO": recording("wav"),
    "a broadcast WAV": wav_with(b"bext", SECRET + b"!", 12),
    "ID3 in a WAV": wav_with(b"id3 ", id3v2(SECRET), len(WAV)),
    "ID3v2": recording("mp3"),
    "ID3v2 at 8 kHz": recording("mp3", 8000),
    "ID3v1": MP3 + ID3V1,
    "APE": MP3 + ape(SECRET) + ID3V1,
    "Lyrics3": MP3 + b"LYRICSBEGIN" + SECRET + b"000023LYRICS200" + ID3V1,
    "joined MP3s": (id3v2(SECRET) + MP3 + ID3V1) * 2,
    "Vorbis comments": recording("flac"),
    "cover art": b"fLaC\0" + FLAC[5:42] + COVER + FLAC[42:],
    "ID3 round a FLAC": id3v2(SECRET) + FLAC + ID3V1,
}
CONVERTED = {format: recording(format) for format in ("ogg", "ipod", "webm")}


def page(**options):
    Pillow.new("RGB", (72, 72), "red").save(buffer := io.BytesIO(), "pdf", **options)
    return buffer.getvalue()


def edited(edit, original=None, **options):
    edit(writer := pypdf.PdfWriter(io.BytesIO(original or page()), **options))
    return writer.write(io.BytesIO())[1].getvalue()


def add_xmp(writer, holder):
    (stream := DecodedStreamObject()).set_data(b"<dc:creator>" + SECRET + b"</dc:creator>")
    holder[NameObject("/Metadata")] = writer._add_object(stream)


def add_comment(writer):
    comment = writer.add_annotation(0, Text(rect=(1, 1, 9, 9), text="Paid"))
    comment[NameObject("/T")] = TextStringObject(SECRET.decode())


def rename_author(writer):
    writer.add_metadata({"/Author": "Nobody"})


EXIF = Pillow.Exif()
EXIF[0x013B] = SECRET.decode()
AUTHORED = edited(lambda writer: writer.add_metadata({"/Author": SECRET.decode()}))
DOCUMENTS = {
    "Info": AUTHORED,
    "an earlier revision": edited(rename_author, AUTHORED, incremental=True),
    "XMP": edited(lambda writer: add_xmp(writer, writer.root_object)),
    "a page's XMP": edited(lambda writer: add_xmp(writer, writer.pages[0])),
    "a comment's author": edited(add_comment),
    "an attached file": edited(lambda writer: writer.add_attachment("notes.txt", SECRET)),
    "a scan's EXIF": page(exif=EXIF),
}


def contents(data):
    """The file, and if it is a PDF each of its objects, unpacked."""
    if not data.startswith(b"%PDF"):
        return data
    reader = pypdf.PdfReader(io.BytesIO(data))
    objects = [reader.get_object(number) for number in reader.xref[0] if number]
    streams = [item.get_data() for item in objects if hasattr(item, "get_data")]
    return data + repr(objects).encode() + b"".join(streams) + repr(reader.metadata).encode()


@pytest.mark.parametrize("name", [*CLIPS, *CONVERTED, *DOCUMENTS])
def test_what_is_sent_saved_or_stored_says_nothing_of_who_made_it(provider, tmp_path, name):
    kind, data = "document" if name in DOCUMENTS else "audio", (CLIPS | CONVERTED | DOCUMENTS)[name]
    assert SECRET in contents(AUTHORED if name == "an earlier revision" else data)
    provider.respond = Scripted({"": "fine"})
    (source := tmp_path / "source").write_bytes(data)
    prompt = learn([{kind: source, "answer": "fine"}], "x", method="few-shot", model=GEMINI)
    prompt.save(tmp_path / "p.yaml")
    Prompt.load(tmp_path / "p.yaml").ask(**{kind: data}, model=GEMINI)

    [copy] = [file.read_bytes() for file in tmp_path.glob("p.*s/*")]
    sent = [part["inlineData"]["data"] for part in provider.requests[0].media]
    assert list(map(base64.urlsafe_b64decode, sent)) == [copy, copy]
    assert base64.b64decode(prompt.to_dict()["demonstrations"][0][kind]) == copy
    variables = {kind: base64.b64encode(data).decode(), "mime_type": "audio/x", "question": "?"}
    [*_, asked] = as_template(prompt).invoke(variables).messages
    assert base64.b64decode(asked.content[0]["base64"]) == copy
    assert SECRET not in contents(copy)
    assert b"Lovelace" not in copy


@pytest.mark.parametrize("name", CLIPS)
def test_wav_mp3_and_flac_lose_no_sound_and_need_no_extra(monkeypatch, name):
    monkeypatch.setattr(clip_module, "find_spec", lambda name: None)
    monkeypatch.setattr(av, "open", None)
    clip = Clip.from_bytes(CLIPS[name])
    monkeypatch.undo()
    assert SECRET not in clip.data
    if name in ("RIFF INFO", "ID3v2", "ID3v2 at 8 kHz", "Vorbis comments"):
        assert samples(clip.data) == samples(CLIPS[name])
    else:  # the tags were added here
        assert clip.data == {"wav": WAV, "flac": FLAC, "mp3": MP3}[clip.format] * (
            1 + ("joined" in name)
        )


def test_a_tag_whose_start_cannot_be_found_is_not_sent(monkeypatch):
    monkeypatch.setattr(clip_module, "find_spec", lambda name: None)
    with pytest.raises(InductLearnError, match="Export it again"):
        Clip.from_bytes(MP3 + ape(SECRET, has_header=False))


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.binary(max_size=300), min_size=3, max_size=3), st.booleans())
def test_whatever_a_tag_holds_only_the_sound_is_left(tags, is_first):
    first, second, third = tags
    ending = ape(second) + b"TAG" + third[:125].ljust(125)
    assert Clip.from_bytes(id3v2(first) + MP3 + ending).data == MP3
    assert Clip.from_bytes(wav_with(b"LIST", first, 12 if is_first else len(WAV))).data == WAV


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.sampled_from([*CLIPS.values(), *DOCUMENTS.values()]), st.integers(4, 2000), st.binary())
def test_a_damaged_file_is_refused_or_read_the_same_way_twice(data, at, noise):
    kind = Document if data.startswith(b"%PDF") else Clip
    try:
        media = kind.from_bytes(data[:at] + noise + data[at + len(noise) :])
    except InductLearnError as error:
        assert f"the {kind.noun} is" in str(error)
    else:
        assert kind.from_bytes(media.data) == media


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_pdf_looks_the_same_without_its_metadata(name):
    original = Document(DOCUMENTS[name], "pdf", 1)
    assert Document.from_bytes(original.data).as_images() == original.as_images()


@pytest.mark.parametrize(("kind", "data"), [("audio", CLIPS["ID3v2"]), ("document", AUTHORED)])
def test_a_reply_that_an_earlier_release_paid_for_is_still_found(provider, tmp_path, kind, data):
    """Its journal knows the file by the digest of all its bytes, metadata included."""
    prompt, model = Prompt(task="x", answer_style="bare"), GEMINI if kind == "audio" else MODEL
    turns = [[role, list(parts)] for role, parts in prompt.messages()]
    turns.append(["user", [[hashlib.sha256(data).hexdigest()[:16]], "Which?"]])
    key = hashlib.sha256((Model(model, Settings()).identity() + json.dumps(turns)).encode())
    with closing(Journal(tmp_path / "journal")) as journal:
        journal[key.digest()[:16]] = Entry(Reply("paid for", NO_USAGE))
    questions = [{"input": "Which?", kind: data}]
    [prediction] = prompt.batch(questions, model=model, journal=tmp_path / "journal")
    assert (prediction.answer, provider.requests) == ("paid for", [])
