"""The package as users get it: installed outside the checkout, with each extra."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from manual import ROOT, TICKETS
from scripted import MODEL, Scripted

pytestmark = pytest.mark.slow

FOLDERS = ("answering", "api", "cli", "core", "evals", "graphs", "nodes", "prompts", "runs")
LEARN = ("learn", ROOT / "examples/tickets.csv", "--task", "ticket routing")
LEARN_SPEECH = ("learn", ROOT / "examples/voice/commands.csv", "--task", "commands")
DOCUMENT = ("--document", ROOT / "examples/receipts/new.pdf")
WHISPER = ("--transcriber", "local:openai/whisper-base")
GEMINI = "google_genai:gemini-3.8-flash"
VOXTRAL = "mistralai:voxtral-small-latest"
CLAUDE = "anthropic:claude-sonnet-5-5"
OLLAMA = "ollama:llama3.2"
TINY = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


def uv(*arguments):
    # uv does not read pip's setting for a folder of wheels.
    environment = {"UV_FIND_LINKS": os.environ.get("PIP_FIND_LINKS", ".")} | dict(os.environ)
    subprocess.run([ROOT / "uvw", "--quiet", *arguments], check=True, env=environment)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
    return folder


@pytest.fixture(scope="module")
def wheel(clone):
    uv("build", "--wheel", clone)
    return next((clone / "dist").glob("*.whl"))


@pytest.fixture
def install(tmp_path, monkeypatch, provider):
    """Installs into a new environment, and returns a function that runs its command line."""
    monkeypatch.chdir(tmp_path)
    provider.respond = Scripted(TICKETS | {"": "music"})
    environment = tmp_path / "environment"

    def install(*requirements):
        uv("venv", "--python", sys.executable, environment)
        uv("pip", "install", "--python", environment, *requirements)
        program = environment / "bin/induct-learn"
        return lambda *words: subprocess.run([program, *words], capture_output=True, text=True)

    yield install
    shutil.rmtree(environment)


def main_job(run, model=MODEL):
    learned = run(*LEARN, "--model", model)
    assert learned.returncode == 0, learned.stderr
    return run("ask", "prompt.yaml", "My parcel has not arrived yet.", "--model", model).stdout


def test_every_source_file_is_in_the_wheel(clone, wheel):
    tracked = subprocess.check_output(["git", "ls-files", *FOLDERS], cwd=clone, text=True).split()
    expected = {f"induct_learn/{name.removeprefix('api/')}" for name in tracked}
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == expected


def test_from_a_git_url(install, clone):
    assert main_job(install(f"induct-learn @ git+{clone.as_uri()}")) == "shipping\n"


def test_the_base_install_works_and_names_each_missing_extra(install, wheel):
    run = install(wheel)
    assert main_job(run) == main_job(run, GEMINI) == "shipping\n"
    assert run(*LEARN_SPEECH, "--model", GEMINI).returncode == 0
    for extra, words in {
        "local": LEARN,
        "mistral": (*LEARN, "--model", VOXTRAL),
        "anthropic": (*LEARN, "--model", CLAUDE),
        "ollama": (*LEARN, "--model", OLLAMA),
        "images": ("ask", "prompt.yaml", *DOCUMENT, "--model", MODEL),
        "whisper": (*LEARN_SPEECH, "--model", MODEL, *WHISPER),
    }.items():
        result = run(*words)
        assert f'pip install ".[{extra}]"' in result.stderr
        assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("extra", "model"), [("mistral", VOXTRAL), ("anthropic", CLAUDE), ("ollama", OLLAMA)]
)
def test_a_provider_s_extra(install, wheel, extra, model):
    assert main_job(install(f"{wheel}[{extra}]"), model) == "shipping\n"


def test_the_audio_extra(install, wheel, provider):
    from test_audio import OPENAI, sent, tone

    run = install(f"{wheel}[audio]")
    assert main_job(run) == "shipping\n"
    Path("clip.webm").write_bytes(tone(format="webm"))
    run("ask", "prompt.yaml", "--audio", "clip.webm", "--model", OPENAI)
    assert sent(provider.requests[-1])[0][0] == "mp3"


def test_the_images_extra(install, wheel, provider):
    run = install(f"{wheel}[images]")
    assert main_job(run) == "shipping\n"
    run("ask", "prompt.yaml", *DOCUMENT, "--model", "openai:own-server")
    assert [part["type"] for part in provider.requests[-1].media] == ["image_url"]


def test_the_eval_extra(install, wheel):
    run = install(f"{wheel}[eval]")
    tests = ("--test", ROOT / "examples/tickets-new.csv")
    result = run("eval", *LEARN[1:], *tests, "--model", MODEL, "-o", "report")
    assert result.returncode == 0, result.stderr
    assert "image/svg+xml" in Path("report/report.html").read_text()


def test_the_local_extra(install, wheel):
    run = install(f"{wheel}[local]")
    assert run(*LEARN, "--method", "few-shot", "--model", TINY).returncode == 0
    reply = json.loads(run("ask", "prompt.yaml", "Hello", "--model", TINY, "--json").stdout)
    assert reply["usage"]["output_tokens"] > 0
    too_long = run("ask", "prompt.yaml", "word " * 9000, "--model", TINY)
    assert "do not fit the model's context" in too_long.stderr


def test_the_whisper_extra_sends_words_and_no_audio(install, wheel, provider):
    run = install(f"{wheel}[whisper]", "torch==2.13.0")  # the lowest that we declare
    result = run(*LEARN_SPEECH, "--model", MODEL, *WHISPER)
    assert result.returncode == 0, result.stderr
    assert "kitchen" in provider.requests[0].text
    assert not any(request.audio for request in provider.requests)


def first_command(clone, tmp_path, platform):
    """Runs the README's command, up to its script, with a uv that installs for another platform."""
    uv("--version")  # installs uv, if need be
    real = shutil.which("uv") or ROOT / ".uv/bin/uv"
    (tmp_path / "uv").write_text(
        f'#!/bin/sh\n[ "$1" = sync ] && exec "{real}" "$@" --python-platform {platform}\n'
        f'exec "{real}" python find --show-version "$UV_PYTHON"\n'
    )
    (tmp_path / "uv").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    environment["MACOSX_DEPLOYMENT_TARGET"] = "14.0"
    command = [ROOT / "uvw", "run", "--no-dev", "--extra", "local", "examples/quickstart.sh"]
    return subprocess.run(command, cwd=clone, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("platform", ["x86_64-apple-darwin", "aarch64-pc-windows-msvc"])
def test_with_no_wheel_for_the_engine_the_first_command_names_ollama(clone, tmp_path, platform):
    result = first_command(clone, tmp_path, platform)
    assert (result.returncode, result.stdout) == (1, "")
    assert "ollama:NAME" in result.stderr


def test_on_apple_silicon_the_first_command_goes_on_with_a_python_that_has_wheels(clone, tmp_path):
    result = first_command(clone, tmp_path, "aarch64-apple-darwin")
    assert result.stdout.startswith(("3.11.", "3.12.", "3.13.", "3.14."))
