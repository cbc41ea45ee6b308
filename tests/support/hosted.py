"""The hosted models, and the ways to ask each."""

import asyncio

import pytest

from induct_learn import Prompt

GEMINI = "google_genai:gemini-3.8-flash"
MISTRAL = "mistralai:voxtral-small-latest"
CLAUDE = "anthropic:claude-sonnet-5-5"
OLLAMA = "ollama:llama3.2"
each_way_to_ask = pytest.mark.parametrize(
    "ask", [Prompt.ask, lambda *a, **k: asyncio.run(Prompt.aask(*a, **k))]
)


def in_turn(*responses):
    remaining = iter(responses)
    return lambda request: next(remaining)
