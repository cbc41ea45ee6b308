"""A chat model inside LangChain's wrappers is asked and priced as it is on its own."""

import pytest
from hosted import each_way_to_ask, in_turn
from langchain_anthropic import ChatAnthropic
from langchain_core.caches import InMemoryCache
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langchain_openai import ChatOpenAI
from loopback import Response
from scripted import TASK

from induct_learn import InductLearnError, Prompt

PROMPT = Prompt(task=TASK, answer={"type": "label", "labels": ["billing", "shipping"]})
PARCEL, SHIPPING = "Where is my parcel?", '{"answer": "shipping"}'


def luna(**fields):
    return ChatOpenAI(model="gpt-6-luna", max_retries=0, **fields)


def claude():
    return ChatAnthropic(model="claude-sonnet-5-5", max_retries=0)


WRAPPERS = {
    "bind": lambda chat: chat.bind(seed=1),
    "with_config": lambda chat: chat.with_config(tags=["mine"]),
    "with_retry": lambda chat: chat.with_retry(),
    "with_fallbacks": lambda chat: chat.with_fallbacks([claude()]),
    "all": lambda chat: chat.bind(seed=1).with_retry().with_fallbacks([claude()]).with_config(),
}


@each_way_to_ask
@pytest.mark.parametrize("name", WRAPPERS)
def test_a_wrapped_model_gets_the_same_request_and_price(provider, ask, name):
    bare = ask(PROMPT, PARCEL, model=luna())
    wrapped = ask(PROMPT, PARCEL, model=WRAPPERS[name](luna()), max_cost=1)
    first, second = (request.body for request in provider.requests)
    assert second == first | ({"seed": 1} if name in ("bind", "all") else {})
    assert "response_format" in second
    assert wrapped.usage == bare.usage
    assert bare.usage.cost > 0


@each_way_to_ask
def test_a_fallback_gets_its_own_providers_request_and_price(provider, ask):
    provider.respond = lambda request: (
        SHIPPING if request.format == "anthropic" else Response(status=401)
    )
    alone = ask(PROMPT, PARCEL, model=claude())
    second = ask(PROMPT, PARCEL, model=luna().with_fallbacks([claude()]))
    assert (second.answer, second.usage) == ("shipping", alone.usage)
    assert provider.requests[-1].body == provider.requests[0].body


def test_a_fallback_may_be_a_function(provider):
    provider.respond = lambda request: Response(status=503)
    model = luna().with_fallbacks([RunnableLambda(lambda messages: AIMessage(SHIPPING))])
    assert PROMPT.ask(PARCEL, model=model).answer == "shipping"


def test_a_wrappers_own_choice_of_errors_holds(provider):
    provider.respond = lambda request: Response(status=401)
    model = luna().with_fallbacks([claude()], exceptions_to_handle=(TimeoutError,))
    with pytest.raises(InductLearnError, match="gpt-6-luna: the provider refused the key"):
        PROMPT.ask(PARCEL, model=model)
    assert len(provider.requests) == 1


def test_a_refused_schema_is_no_reason_to_change_models(provider):
    provider.respond = in_turn(Response("response_format is not supported", status=400), SHIPPING)
    assert PROMPT.ask(PARCEL, model=luna().with_fallbacks([claude()])).answer == "shipping"
    assert [request.model for request in provider.requests] == ["gpt-6-luna"] * 2


def test_what_is_bound_goes_beside_the_schema_and_a_bound_model_sets_the_price(provider):
    bound = luna().bind(model="gpt-6.3-astra", extra_body={"user": "ada"})
    dear = PROMPT.ask(PARCEL, model=ChatOpenAI(model="gpt-6.3-astra"))
    assert PROMPT.ask(PARCEL, model=bound).usage == dear.usage
    assert provider.requests[1].body == provider.requests[0].body | {"user": "ada"}


def test_a_wrappers_config_reaches_the_call(provider):
    seen = []

    class Listener(BaseCallbackHandler):
        def on_chat_model_start(self, *args, tags, **kwargs):
            seen.extend(tags)

    PROMPT.ask(PARCEL, model=luna().with_config(tags=["mine"], callbacks=[Listener()]))
    assert sorted(seen) == ["mine", "nostream"]


def test_a_limit_on_cost_needs_the_price_of_every_fallback(provider):
    with pytest.raises(InductLearnError, match="price of openai:unlisted"):
        PROMPT.ask(PARCEL, model=luna().with_fallbacks([ChatOpenAI(model="unlisted")]), max_cost=1)


@each_way_to_ask
def test_a_hit_in_the_models_own_cache_costs_nothing(provider, ask):
    model = luna(cache=InMemoryCache())
    first, second = (ask(PROMPT, PARCEL, model=model) for _ in range(2))
    assert (first.usage.calls, len(provider.requests)) == (1, 1)
    assert (second.answer, second.usage.calls, second.usage.cost) == ("shipping", 0, 0)
