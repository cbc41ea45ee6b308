"""Images and PDFs, from a user's files to each provider's wire."""

import asyncio
import base64
import io
import itertools
import json
import shutil
from pathlib import Path

import pypdf
import pytest
from agents import THREAD, agent_with, chat, parent_of, with_an_agent
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langsmith_standin import langsmith as langsmith
from loopback import Response
from manual import ROOT
from PIL import Image as Pillow
from PIL import PngImagePlugin
from scripted import MODEL, Scripted, write_csv

from induct_learn import Columns, InductLearnError, Prompt, learn
from induct_learn.core.example import Example
from induct_learn.core.files.examples import read_examples
from induct_learn.core.media import pixels
from induct_learn.core.media.kinds import Document, Image
from induct_learn.core.models import wire
from induct_learn.graphs import as_node, as_template, as_tool, build_graph, with_settings

GEMINI = "google_genai:gemini-3.8-flash"
CLAUDE = "anthropic:claude-sonnet-5-5"
MISTRAL = "mistralai:mistral-medium-latest"
OWN_SERVER = "openai:own-server"
COLOURS = ("red", "lime", "blue", "yellow", "black", "white")
PROMPT = Prompt(task="colours")
SECRET = "51.5007 N"


def saved(picture, format="png", **options):
    picture.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def square(colour="red", format="png", size=(40, 40), **options):
    return saved(Pillow.new("RGB", size, colour), format, **options)


def pdf(*colours):
    first, *rest = (Pillow.new("RGB", (72, 72), colour) for colour in colours)
    data = saved(first, "pdf", save_all=True, append_images=rest, creationDate=None, modDate=None)
    return data if len(rest) >= 25 else Document.from_bytes(data).data  # as it is sent


def locked(password):
    writer = pypdf.PdfWriter(io.BytesIO(pdf("red")))
    writer.encrypt(password, "owner", algorithm="RC4-128")
    return writer.write(io.BytesIO())[1].getvalue()


def encode(data):
    return base64.b64encode(data).decode()


def sent(request):
    """The (type, bytes) of each image and PDF, from the shape that its provider documents."""

    def read(part):
        if request.is_gemini:
            blob = part["inlineData"]
            return blob.get("mimeType") or blob["mime_type"], base64.urlsafe_b64decode(blob["data"])
        if request.format == "anthropic":
            kind, source = part["source"]["media_type"], part["source"]
            assert part["type"] == ("document" if kind == "application/pdf" else "image")
            return kind, base64.b64decode(source["data"])
        inner = part[part["type"]]
        url = inner if part["type"] == "document_url" else inner.get("url") or inner["file_data"]
        kind, data = url.removeprefix("data:").split(";base64,")
        assert (part["type"] == "image_url") == kind.startswith("image/")
        return kind, base64.b64decode(data)

    return [read(part) for part in request.media]


def seen(request):
    return [Pillow.open(io.BytesIO(data)) for _, data in sent(request)]


def colour_at(picture, place=(5, 5)):
    return tuple(round(channel / 255) for channel in picture.convert("RGB").getpixel(place))


@pytest.fixture(autouse=True)
def says_warm(provider):
    provider.respond = Scripted({"": "warm"})


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "data").mkdir()
    for colour in COLOURS:
        (folder / f"{colour}.png").write_bytes(square(colour))
        (folder / f"{colour}.pdf").write_bytes(pdf(colour))
    for kind, ending in ("image", "png"), ("document", "pdf"):
        rows = [(f"{one}.{ending}", ("warm", "cold")[at % 2]) for at, one in enumerate(COLOURS)]
        write_csv(folder / f"{kind}.csv", rows[:3], (kind, "answer"))
        write_csv(folder / f"six-{kind}.csv", rows, ("file", "answer"))
    return folder


@pytest.mark.parametrize("model", [MODEL, GEMINI, CLAUDE, MISTRAL])
@pytest.mark.parametrize(
    ("kind", "mime", "make"), [("image", "image/png", square), ("document", "application/pdf", pdf)]
)
def test_one_call_sees_three_examples_and_each_answer_only_its_own(
    provider, folder, model, kind, mime, make
):
    prompt = learn(folder / f"{kind}.csv", "colours", model=model)
    [induction] = provider.requests
    assert sorted(sent(induction)) == sorted((mime, make(colour)) for colour in COLOURS[:3])
    assert f"one new {kind}" in induction.text
    assert len(json.dumps(prompt.to_dict())) < 2000

    assert prompt.ask(**{kind: make("orange")}, model=model).answer == "warm"
    request = provider.requests[-1]
    assert sent(request) == [(mime, make("orange"))]
    assert request.turns[0][0] == "system"
    assert "clip" not in request.text + induction.text


def test_a_model_that_takes_no_pdf_gets_its_pages_in_order(provider):
    asyncio.run(PROMPT.aask("Which?", document=pdf("red", "blue"), model=OWN_SERVER))
    pages = seen(provider.requests[0])
    assert [colour_at(page) for page in pages] == [(1, 0, 0), (0, 0, 1)]
    assert pages[0].width == pytest.approx(150, abs=1)
    PROMPT.ask("Which?", image=square(), document=pdf("red", "blue"), model="ollama:llava")
    images = provider.requests[1].body["messages"][-1]["images"]
    assert (len(images), images[0]) == (3, encode(square()))


def test_what_was_typed_into_a_form_is_on_its_page(provider):
    form = b"""%PDF-1.7
1 0 obj <</Type/Catalog /Pages 2 0 R /AcroForm <</Fields [4 0 R] /NeedAppearances true>> >> endobj
2 0 obj <</Type/Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type/Page /Parent 2 0 R /MediaBox [0 0 200 100] /Annots [4 0 R]>> endobj
4 0 obj <</Subtype/Widget /FT/Tx /T(name) /V(Ann) /DA(/Helv 24 Tf) /Rect [9 9 190 90]>> endobj
trailer <</Root 1 0 R>>
%%EOF"""
    PROMPT.ask(document=form, model=OWN_SERVER)
    [page] = seen(provider.requests[0])
    assert page.convert("L").getextrema()[0] < 100  # the page has no other ink


def test_a_photo_arrives_upright_and_says_nothing_of_where_it_was_taken(provider, tmp_path):
    photo = Pillow.new("RGB", (3000, 1500), "blue")
    photo.paste("red", (0, 0, 1500, 1500))
    exif = Pillow.Exif()
    exif[0x0112], exif[0x010E] = 6, SECRET  # held sideways; a description
    data = saved(photo, "jpeg", exif=exif, comment=SECRET, xmp=SECRET.encode())
    prompt = learn([{"image": data, "answer": "warm"}], "x", method="few-shot", model=MODEL)
    prompt.save(tmp_path / "p.yaml")
    prompt.ask(image=data, model=MODEL)
    shown, asked = seen(provider.requests[0])
    assert shown.size == asked.size == (1000, 2000)
    assert [colour_at(asked, (990, y)) for y in (5, 1990)] == [(1, 0, 0), (0, 0, 1)]
    [kept] = (tmp_path / "p.images").iterdir()
    assert {data for _, data in sent(provider.requests[0])} == {kept.read_bytes()}
    assert SECRET.encode() not in kept.read_bytes()
    assert not asked.getexif()


def png_with(chunk):
    (info := PngImagePlugin.PngInfo()).add(chunk, b"Place\0" + SECRET.encode(), after_idat=True)
    return square(pnginfo=info)


@pytest.mark.parametrize(
    "data",
    [
        png_with(b"tEXt"),
        png_with(b"prVt"),
        square() + SECRET.encode(),
        square(format="jpeg") + SECRET.encode(),
        square(format="jpeg", comment=SECRET),
        square(format="webp", xmp=SECRET.encode()),
        square(format="tiff", description=SECRET),
        square(format="gif", comment=SECRET),
    ],
    ids=range(8),
)
def test_no_place_in_a_file_carries_metadata_to_the_model(provider, data):
    assert SECRET.encode() in data
    PROMPT.ask(image=data, model=MODEL)
    [(mime, arrived)] = sent(provider.requests[0])
    assert mime in ("image/png", "image/jpeg")
    assert SECRET.encode() not in arrived
    assert colour_at(*seen(provider.requests[0])) == (1, 0, 0)
    assert Image.from_bytes(arrived).data == arrived


@pytest.mark.parametrize(
    ("picture", "grey"),
    [(Pillow.new("RGBA", (9, 9), (0, 0, 0, 0)), 255), (Pillow.new("I;16", (9, 9), 100 * 257), 100)],
    ids=["clear background", "16-bit scan"],
)
def test_ink_stays_visible(provider, picture, grey):
    PROMPT.ask(image=saved(picture), model=MODEL)
    assert seen(provider.requests[0])[0].convert("L").getpixel((0, 0)) == grey


def drawn(mode, ground, *inks, format="png", **options):
    """A picture with a stripe of each ink, the first at x = 10, the next at x = 20."""
    picture = Pillow.new(mode, (40, 40), ground)
    if mode == "P":
        picture.putpalette([0, 0, 0, 255, 255, 255])
    for x, y in itertools.product(range(10, 10 + 10 * len(inks)), range(40)):
        picture.putpixel((x, y), inks[x // 10 - 1])
    return saved(picture, format, **options), len(inks)


WHITE, BLACK, CLEAR = (255, 255, 255, 255), (0, 0, 0, 255), (255, 255, 255, 0)
DRAWINGS = {
    "white on clear": drawn("RGBA", CLEAR, WHITE),
    "black on clear": drawn("RGBA", (0, 0, 0, 0), BLACK),
    "white and black on clear": drawn("RGBA", CLEAR, WHITE, BLACK),
    "half-clear white": drawn("RGBA", CLEAR, (255, 255, 255, 128)),
    "pale on clear": drawn("RGBA", CLEAR, (250, 250, 230, 255), format="webp", lossless=True),
    "grey with alpha": drawn("LA", (255, 0), (255, 255)),
    "a clear palette entry": drawn("P", 0, 1, transparency=0),
    "a clear entry in a GIF": drawn("P", 0, 1, format="gif", transparency=0),
    "a clear colour": drawn("RGB", (0, 0, 0), (255, 255, 255), transparency=(0, 0, 0)),
    "32 bits": drawn("I", 60_000, 9000, format="tiff"),
    "below zero": drawn("I", -5, -2000, format="tiff"),
    "floats": drawn("F", 0.95, 0.1, format="tiff"),
    "floats that are no number": drawn("F", 0.95, 0.1, float("nan"), format="tiff"),
    "16 bits": drawn("I;16", 60_000, 9000),
    "10 bits in 16": drawn("I;16", 1000, 100),
    "16 bits, big-endian": drawn("I;16B", 4000, 100, format="tiff"),
    "CMYK JPEG": drawn("CMYK", (0, 0, 0, 0), (0, 0, 0, 255), format="jpeg"),
    "CMYK TIFF": drawn("CMYK", (0, 0, 0, 0), (255, 255, 0, 0), format="tiff"),
}


@pytest.mark.parametrize("name", DRAWINGS)
def test_a_shape_stands_out_from_its_background_in_what_is_sent(provider, name):
    data, stripes = DRAWINGS[name]
    PROMPT.ask(image=data, model=MODEL)
    arrived = seen(provider.requests[0])[0].convert("L")
    ground, *inks = (arrived.getpixel((5 + 10 * at, 20)) for at in range(stripes + 1))
    assert min(abs(ink - ground) for ink in inks) > 100


TWO_PAGES = square(format="tiff", save_all=True, append_images=[Pillow.new("RGB", (40, 40))])
BAD_FILES = {
    "cannot be read": ("image", None),
    "is empty": ("image", b""),
    "is not a PNG": ("image", b"<html>Not found</html>"),
    "corrupt": ("image", square()[:60]),
    "several frames": ("image", TWO_PAGES),
    "megapixels": ("image", saved(Pillow.new("1", (1100, 1000)))),
    "too narrow": ("image", saved(Pillow.new("1", (100, 9000)))),
    "is not a PDF": ("document", square()),
    "cut short": ("document", pdf("red")[:-200]),
    "is corrupt": ("document", b"%PDF-1.7\nnothing\n%%EOF"),
    "is encrypted": ("document", locked("password")),
    "no password or lock": ("document", locked("")),
    "26 pages, and the limit is 25": ("document", pdf(*["red"] * 26)),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_named_with_its_row_before_any_call(provider, folder, monkeypatch, message):
    monkeypatch.setattr(pixels, "MAX_PIXELS", 1_000_000)
    kind, content = BAD_FILES[message]
    bad = folder / f"lime.{'png' if kind == 'image' else 'pdf'}"
    bad.unlink() if content is None else bad.write_bytes(content)
    with pytest.raises(InductLearnError, match=rf"row 3.*{bad.name}.*{message}"):
        learn(folder / f"{kind}.csv", "colours", model=MODEL)
    assert not provider.requests


@pytest.mark.parametrize(
    ("kind", "models"),
    [
        ("image", {}),
        ("document", {}),
        ("image", {"model": "mistralai:voxtral-small-latest"}),
        ("image", {"model": MODEL, "answer_model": "mistralai:codestral-latest"}),
        ("document", {"model": "ollama:llama3.2"}),
    ],
)
def test_a_model_that_cannot_see_is_refused_before_any_call(provider, folder, kind, models):
    with pytest.raises(InductLearnError, match="cannot see images or PDFs"):
        learn(folder / f"{kind}.csv", "colours", **models)
    assert not provider.requests


def test_a_server_that_says_it_cannot_see_is_not_asked_again(provider):
    provider.respond = lambda request: Response("image input is not supported", status=500)
    with pytest.raises(InductLearnError, match="cannot see images or PDFs"):
        PROMPT.ask(image=square(), model=OWN_SERVER)
    assert len(provider.requests) == 1


def test_a_request_that_would_be_too_large_is_compressed_or_refused(provider, monkeypatch):
    writer = pypdf.PdfWriter(io.BytesIO(pdf("red")))
    writer.add_outline_item(title="x" * 20_000, page_number=0)
    heavy = writer.write(io.BytesIO())[1].getvalue()
    monkeypatch.setattr(wire, "MAX_REQUEST_BYTES", 10_000)
    PROMPT.ask(document=heavy, model=MODEL)
    assert [mime for mime, _ in sent(provider.requests[0])] == ["image/jpeg"]
    long = Document.from_bytes(pdf(*["red"] * 25))
    prompt = PROMPT.but(demonstrations=[Example(output="warm", document=long)] * 4)
    with pytest.raises(InductLearnError, match="101 images and pages"):
        prompt.ask(image=square(), model=MODEL)


@pytest.mark.parametrize("method", ["induct-learn", "strategy-induct", "audio-induct"])
def test_mistral_is_shown_no_more_images_at_once_than_it_takes(provider, method):
    rows = [{"image": square((shade, 0, 0)), "answer": "warm"} for shade in range(9)]
    prompt = learn(rows, "colours", method=method, n=9, model=MISTRAL)
    assert prompt.instruction
    assert max(len(request.media) for request in provider.requests) == 8
    prompt = learn(rows, "colours", method="few-shot", n=8, k=8, model=MISTRAL)
    with pytest.raises(InductLearnError, match=r"9 images.*takes 8"):
        prompt.ask(image=square(), model=MISTRAL)


def test_the_pages_of_a_pdf_that_mistral_takes_whole_are_not_images(provider):
    PROMPT.ask(document=pdf(*["red"] * 9), model=MISTRAL)
    assert [mime for mime, _ in sent(provider.requests[0])] == ["application/pdf"]


def test_the_command_line_learns_checks_and_runs_on_a_column_of_another_name(provider, folder, cli):
    six, model = folder / "six-image.csv", ("--model", MODEL)
    assert "--image-column" in cli("learn", six, "--task", "colours", *model).err
    named = ("--image-column", "file", *model)
    assert "may quote the examples' media" in cli("learn", six, "--task", "colours", *named).err
    assert Prompt.load("prompt.yaml").learned.check.items == 3
    assert "--image" in cli("ask", "prompt.yaml", "Which?", *model).err
    assert cli("ask", "prompt.yaml", "--image", folder / "red.png", *model).out == "warm\n"

    provider.requests.clear()
    run = ("run", "prompt.yaml", six, "-o", "out.csv", *named)
    assert "cannot see" in cli(*run[:-1], "mistralai:codestral-latest").err
    assert cli(*run).code == 0
    asked = sorted(data for request in provider.requests for _, data in sent(request))
    assert asked == sorted(map(square, COLOURS))
    (folder / "red.png").write_bytes(square("orange", "bmp"))
    assert cli(*run).code == 0
    assert [sent(request) for request in provider.requests[6:]] == [
        [("image/png", square("orange"))]
    ]


@pytest.mark.parametrize(
    ("answer", "given", "value"),
    [
        ("number", "12.5", 12.5),
        ("labels", '["a", "b"]', ["a", "b"]),
        ("json", '{"total": 3}', {"total": 3}),
        ("choice", "(B)", "(B)"),
        ("text", "A red square.", "A red square."),
    ],
)
def test_every_type_of_answer(provider, answer, given, value):
    provider.respond = Scripted({"": given})
    question = "Which?\n(A) cold\n(B) warm"
    rows = [{"input": question, "image": square(colour), "answer": given} for colour in COLOURS[:3]]
    prompt = learn(rows, "colours", answer=answer, model=MODEL)
    assert prompt.ask(question, image=square("orange"), model=MODEL).value == value


def test_a_few_shot_prompt_moves_with_its_files_and_names_none_outside(provider, folder, cli):
    learning = ("learn", folder / "document.csv", "--task", "x", "--method", "few-shot")
    assert "p.documents" in cli(*learning, "-o", "a/p.yaml", "--model", MODEL).err
    moved = Path("a").rename("b") / "p.yaml"
    shown = [{"image": "../data/red.png", "answer": "y"}]
    outside = Path("b/outside.yaml")
    outside.write_text(json.dumps({"format_version": 2, "task": "x", "demonstrations": shown}))
    with pytest.raises(InductLearnError, match="in its folder"):
        Prompt.load(outside)
    shutil.rmtree(folder)
    cli("ask", moved, "--document", ROOT / "examples/receipts/new.pdf", "--model", MODEL)
    assert {data for _, data in sent(provider.requests[0])[:3]} == set(map(pdf, COLOURS[:3]))


def test_media_is_never_turned_into_text(provider, folder):
    image = Image.open(folder / "red.png")
    assert read_examples([(folder / "red.png", "warm")])[0].image == image
    for row in [
        {"input": image},
        {"question": "Which?", "photo": image},
        {"question": "Which?", "image": Pillow.new("RGB", (9, 9))},
        {"question": "Which?", "image": ["red.png", "blue.png"]},
        {"question": "Which?", "image": "https://example.com/1"},
        {"input": encode(square())},
    ]:
        with pytest.raises(InductLearnError, match="image"):
            learn([row | {"answer": "warm"}], "colours", model=MODEL)
    assert not provider.requests
    row = {"question": "Which?", "image": "absent.png", "answer": "warm"}
    assert read_examples([row], Columns(image=""))[0].media == ()


IMAGE_BLOCK = {
    "type": "image_url",
    "image_url": {"url": f"data:image/png;base64,{encode(square())}"},
}
PDF_BLOCK = {"type": "file", "base64": encode(pdf("red")), "mime_type": "application/pdf"}
BOTH = [("image/png", square()), ("application/pdf", pdf("red"))]


def test_a_node_a_tool_and_a_template_pass_on_what_the_user_attached(provider):
    prompt = PROMPT.but(needs_image=True, needs_document=True)
    message = HumanMessage([IMAGE_BLOCK, PDF_BLOCK | {"filename": "mine.pdf"}])
    provider.respond = with_an_agent(provider.respond)
    chat(as_node(prompt, model=MODEL)).invoke({"messages": [message]})
    agent_with(as_tool(prompt, model=MODEL)).invoke({"messages": [message]})
    node, _, tool, _ = provider.requests
    assert sent(node) == sent(tool) == BOTH

    image, document = encode(square()), encode(pdf("red"))
    given = {"image": image, "image_mime_type": "image/png", "document": document, "question": "?"}
    blocks = as_template(prompt).format_messages(**given)[-1].content_blocks
    assert [block.get("base64") for block in blocks] == [image, document, None]
    by_address = HumanMessage([{"type": "image", "url": f"{provider.url}/a.png"}])
    for refused, words in (by_address, "base64"), (HumanMessage([IMAGE_BLOCK] * 2), "2 images"):
        with pytest.raises(InductLearnError, match=words):
            as_node(PROMPT, model=MODEL).invoke({"messages": [refused]})


@pytest.mark.parametrize("model", [MODEL, MISTRAL])
def test_the_provider_gets_the_files_and_the_trace_a_description(provider, langsmith, model):
    document = Document.from_bytes(pdf("red"))
    row = {"image": square(), "document": document, "answer": "warm"}
    prompt = learn([row], "colours", method="few-shot", model=model)
    prompt.ask(image=square(), document=document, model=model)
    assert sent(provider.requests[0]) == BOTH * 2
    assert langsmith.runs
    assert "kB of png image]" in langsmith.text
    assert "kB of pdf document]" in langsmith.text
    assert not any(encode(data)[40:80] in langsmith.text for _, data in BOTH)


def test_a_pdf_is_not_stored_again_in_each_checkpoint():
    examples = [{"document": (data := encode(pdf("red"))), "output": "warm"}]

    def copies(method):
        saver = InMemorySaver()
        child = with_settings(build_graph(method), model=MODEL, k=0)
        parent_of(child, saver).invoke({"task": "colours", "examples": examples}, THREAD)
        return repr([saver.storage, saver.writes, saver.blobs]).count(data)

    assert 0 < copies("self-discover") == copies("zero-shot")


def test_a_dataset_gives_its_images_as_data(langsmith):
    langsmith.add_dataset("set", [({"image": encode(square())}, {"label": "warm"})])
    [example] = read_examples("langsmith:set")
    assert (example.input, example.image.data) == ("", square())
