"""What each method sends, what each command prints and what it stores, word for word.

After a change that is meant, run this file with UPDATE_SNAPSHOTS=1 and read the diff.
"""

import hashlib
import json
import os
import re
import shutil
import wave
import zlib
from pathlib import Path

import pytest
from banks import RIGHT, ROWS, SMALL, good_only_with, wrong
from manual import ROOT
from scripted import EXAMPLES, MODEL, PAIRS, TASK, Scripted, write_csv

from induct_learn.graphs import METHODS

SNAPSHOTS = Path(__file__).parent / "snapshots"
NEW = {"My card was declined": "billing", "Erase my data": "privacy", "Erase it all": "privacy"}
LEARN = ("learn", "in.csv", "--task", TASK, "-o", "p.yaml")
VARYING = r"(?m)^.* rows, .*/s.*\n|^.*: \d+/\d+.*\n|^\w[\w ]*\.\.\.\n"  # progress


@pytest.fixture
def snapshot(cli, provider, monkeypatch, request):
    """Runs commands, then compares all that they did with the test's snapshot."""
    monkeypatch.setenv("INDUCT_LEARN_MODEL", MODEL)
    write_csv(Path("in.csv"))
    parts, seen = [], {}

    def once(text):
        """A message is written out the first time, and after that goes by its number."""
        is_new = text not in seen
        return f"[{seen.setdefault(text, len(seen) + 1)}]{f' {text}' if is_new else ''}"

    def described(sent):
        options = {name: value for name, value in sent.body.items() if name != "messages"}
        turns = [json.dumps(part, ensure_ascii=False) for part in (options, *sent.body["messages"])]
        return [re.sub(r"[\w+/=]{200,}", lambda data: digest(data[0]), turn) for turn in turns]

    def run(*arguments):
        provider.requests.clear()
        result = cli(*arguments)
        said = re.sub(VARYING, "", result.err)
        parts.append(f"$ {' '.join(map(str, arguments))}\nexit {result.code}\n{result.out}{said}")
        for turns in sorted(map(described, provider.requests)):
            parts.append("> " + " ".join(map(once, turns)))

    yield run
    for path in sorted(Path().rglob("*")):
        if path.suffix in (".yaml", ".jsonl", ".json") or path.name == "answers.csv":
            parts.append(f"--- {path}\n{path.read_text('utf-8')}")
    text = "\n".join(parts)
    path = SNAPSHOTS / f"{re.sub(r'[^a-z0-9]+', '_', request.node.name).strip('_')[5:]}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(text, "utf-8")
    assert text == path.read_text("utf-8")


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@pytest.mark.parametrize("method", [name for name in METHODS if name != "audio-induct"])
def test_method(snapshot, method):
    Path("own.txt").write_text("Name the team.")
    snapshot(*LEARN, "--method", method, *["--instruction", "own.txt"] * (method == "human"))
    snapshot("ask", "p.yaml", PAIRS[4][0], "--json")


def test_audio(snapshot, provider):
    provider.respond = Scripted({"": "yes"})
    Path("clips").mkdir()
    for number in range(4):
        with wave.open(f"clips/{number}.wav", "wb") as clip:
            clip.setparams((1, 2, 8000, 0, "NONE", ""))
            clip.writeframes(bytes([number, 1]) * 4000)
    rows = [(f"clips/{number}.wav", ("yes", "no")[number % 2]) for number in range(4)]
    write_csv(Path("in.csv"), rows, ("audio", "output"))
    snapshot(*LEARN, "--model", "openai:gpt-6.3-astra")
    snapshot("ask", "p.yaml", "--audio", "clips/3.wav", "--model", "openai:gpt-6.3-astra")


def test_fallbacks(snapshot, provider):
    def induction(request):
        return Scripted.induction + " Look again." if "went wrong" in request.last else "No."

    rows = EXAMPLES | {f"{text}!": team for text, team in PAIRS[:5]}
    provider.respond = Scripted(rows, induction=induction, practice="Final answer: sales")
    write_csv(Path("in.csv"), rows.items())
    snapshot(*LEARN)


def test_json(snapshot, provider):
    shutil.copy(ROOT / "examples/bookings.jsonl", "bookings.txt")
    rows = map(json.loads, Path("bookings.txt").read_text("utf-8").splitlines())
    provider.respond = Scripted(known := {row["input"]: json.dumps(row["output"]) for row in rows})
    write_csv(Path("in.csv"), known.items())
    snapshot(*LEARN)
    snapshot("run", "p.yaml", "in.csv", "-o", "answers.csv")


def test_commands(snapshot, provider):
    def answer(request):
        is_told = "Erasing is privacy." in request.texts[0] and "Erase" in request.last[-20:]
        return script.answer(request, "privacy" if is_told else None)

    rules = '{"Rules": ["Be kind.", "Erasing is privacy."]}'
    provider.respond = script = Scripted(EXAMPLES | {"": "billing"}, answer=answer, rules=rules)
    write_csv(Path("new.csv"), NEW.items())
    write_csv(Path("test.csv"), [(f"{text} Thanks.", team) for text, team in PAIRS])
    snapshot(*LEARN, "--dry-run")
    snapshot(*LEARN, "--json")
    snapshot("show", "p.yaml")
    snapshot("show", "p.yaml", "Hello", "--format", "messages")
    snapshot("ask", "p.yaml", "Hello", "--dry-run")
    for options in ("--dry-run",), ("-o", "answers.csv"), ("-o", "answers.jsonl"):
        snapshot("run", "p.yaml", "new.csv", *options)
    snapshot("improve", "p.yaml", "new.csv", "--dry-run")
    snapshot("improve", "p.yaml", "new.csv", "--bank", "no")
    compare = ("eval", "test.csv", "--prompt", "p.before.yaml", "--prompt", "p.yaml")
    snapshot(*compare, "--dry-run")
    snapshot(*compare, "--fail-if-worse")
    snapshot("eval", "in.csv", "--task", TASK, "--test", "test.csv", "-o", "methods")


@pytest.mark.slow
@pytest.mark.parametrize("winner", ["tie", "learned", "nearest", "many", "classifier", "rules"])
def test_race(snapshot, provider, winner):
    def slips(request):
        is_told = "Money is billing." in request.texts[0]
        errs = zlib.crc32(request.question.encode()) % 7 == 0 and not is_told
        return wrong(request) if errs else RIGHT.answer(request)

    provider.respond = {
        "tie": RIGHT,
        "classifier": Scripted(ROWS, answer='{"answer": "billing"}'),
        "rules": Scripted(
            ROWS | {"": "billing"}, answer=slips, rules='{"Rules": ["Money is billing."]}', **SMALL
        ),
    }.get(winner) or good_only_with(winner)
    write_csv(Path("in.csv"), ROWS.items())
    write_csv(
        Path("new.csv"), [("Where is the courier??", "shipping"), ("Bad login today.!", "billing")]
    )
    snapshot(*LEARN, "--dry-run")
    snapshot(*LEARN, *["--bank", "no"] * (winner == "rules"))
    snapshot("run", "p.yaml", "new.csv", "-o", "answers.csv")
    snapshot("improve", "p.yaml", "new.csv")
