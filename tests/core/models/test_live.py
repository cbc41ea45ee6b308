"""`pytest -m live`: a few paid calls to each real provider whose key is set.

LIVE_OPENAI=name, and likewise for the others, tries another of that provider's models.
"""

import os

import pytest
from manual import ROOT
from scripted import PAIRS, TASK

from induct_learn import Clip, InductLearnError, Prompt, learn

pytestmark = pytest.mark.live

# The variables of which one turns a provider on, its model, and its model that hears.
PROVIDERS = {
    "openai": (["OPENAI_API_KEY"], "gpt-6-luna", "gpt-6.3-astra"),
    "google_genai": (["GOOGLE_API_KEY", "GEMINI_API_KEY"], "gemini-3.8-flash", "gemini-3.8-flash"),
    "anthropic": (["ANTHROPIC_API_KEY"], "claude-sonnet-5-5", None),
    "mistralai": (["MISTRAL_API_KEY"], "mistral-small-latest", "voxtral-small-latest"),
    "ollama": (["OLLAMA_HOST"], "llama3.2", None),
}
LIMITS = {"max_calls": 2, "max_tokens": 2000}


@pytest.fixture(params=PROVIDERS)
def name(request, outside_settings, monkeypatch):
    variables = PROVIDERS[request.param][0]
    if not any(map(outside_settings.get, variables)):
        pytest.skip(f"{request.param} was not called: {variables[0]} is not set")
    families = tuple(variable.partition("_")[0] for variable in variables)
    for variable, value in outside_settings.items():
        if variable.startswith(families):
            monkeypatch.setenv(variable, value)
    return request.param


def model_of(name):
    return f"{name}:{os.environ.get(f'LIVE_{name.upper()}') or PROVIDERS[name][1]}"


def test_a_typed_answer_needs_no_second_try(name, caplog):
    caplog.set_level("INFO", "induct_learn.core.models")  # where a refused parameter is told
    prompt = learn(PAIRS, TASK, method="few-shot", model=model_of(name))
    prediction = prompt.ask("You billed my card twice", model=model_of(name), **LIMITS)
    assert (prediction.answer, prediction.error) == ("billing", None)
    assert prediction.usage.calls == 1 and prediction.usage.input_tokens > 0
    assert not [record.message for record in caplog.records if "refuse" in record.message]


def test_a_clip_is_heard(name):
    if not (hearing := PROVIDERS[name][2]):
        pytest.skip(f"{name} has no model that hears")
    prompt = Prompt(task="transcription", instruction="Write down the words that are spoken.")
    clip = Clip.open(ROOT / "examples/voice/clips/1.mp3")
    prediction = prompt.ask(audio=clip, model=f"{name}:{hearing}", **LIMITS)
    assert "light" in (prediction.answer or "").lower(), prediction


def test_a_bad_key_is_named(name, monkeypatch):
    if name == "ollama":
        pytest.skip("ollama takes no key")
    for variable in PROVIDERS[name][0]:
        monkeypatch.setenv(variable, "not-a-real-key")
    with pytest.raises(InductLearnError, match="refused the key"):
        Prompt(task=TASK).ask("Hello", model=model_of(name), **LIMITS)
