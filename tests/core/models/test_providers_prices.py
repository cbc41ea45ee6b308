import json

import genai_prices.data
import pytest
from scripted import MODEL, TASK

from induct_learn import InductLearnError, Prompt
from induct_learn.core.models.model import BELOW_EVERY_TIER, listed_price
from induct_learn.core.settings import Settings
from induct_learn.graphs.server.policy import Policy

PROMPT = Prompt(task=TASK)
QUESTION = "I was charged twice"
UNLISTED = "openai:my-own-llama"


def test_a_model_with_no_listed_price_can_be_given_one(provider, cli):
    PROMPT.save("prompt.yaml")
    ask = ("ask", "prompt.yaml", QUESTION, "--model", UNLISTED, "--json", "--max-cost")
    assert "--price" in cli(*ask, 1).err
    assert json.loads(cli(*ask, 1, "--price", "2, 10").out)["usage"]["cost"] == 0.0004
    assert "would pass the limit" in cli(*ask, 0.000001, "--price", "2,10").err
    assert PROMPT.ask(QUESTION, model=UNLISTED, price=(0, 0)).usage.known_cost == 0


def test_a_listed_price_stands_so_that_a_free_answerer_does_not_hide_the_learner(provider):
    assert PROMPT.ask(QUESTION, model=MODEL, price=(0, 0)).usage.cost > 0


@pytest.mark.parametrize("price", ["1", "1,2,3", "a,b", "-1,2", "nan,1", 3, (1,)])
def test_a_price_is_two_amounts(price):
    with pytest.raises(InductLearnError, match="price"):
        PROMPT.ask(QUESTION, model=UNLISTED, price=price)


def test_on_a_server_the_price_is_the_operator_s(monkeypatch):
    monkeypatch.setenv("INDUCT_LEARN_PRICE", "2,10")
    assert Policy().grant(Settings(price=(0, 0))).price == (2, 10)


def test_a_short_call_costs_what_the_library_says_at_every_model_with_tiers():
    tiered = [
        (provider.id, model.id)
        for provider in genai_prices.data.providers
        for model in provider.models
        if "Tier" in repr(model.prices) and model.is_match(model.id)
    ]
    assert len(tiered) > 10
    for provider, model in tiered:
        for taken in BELOW_EVERY_TIER, 300_000:
            usage = genai_prices.Usage(input_tokens=taken, output_tokens=77)
            expected = genai_prices.calc_price(usage, model, provider_id=provider).total_price
            assert listed_price(provider, model, taken, 77) == float(expected)
