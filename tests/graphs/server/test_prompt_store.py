"""Stored prompts, on a store that is as slow to answer as a database.

The runs here share nothing but the store, as runs in separate server processes do.
"""

import asyncio
import random
from datetime import timedelta

import pytest
from langgraph.runtime import Runtime
from langgraph.store.memory import InMemoryStore

from induct_learn import InductLearnError, Prompt
from induct_learn.graphs.server.store import load_prompt, save_prompt

pytestmark = pytest.mark.parametrize("seed", range(20))


class RemoteStore(InMemoryStore):
    async def abatch(self, operations):
        for _ in range(random.randrange(4)):
            await asyncio.sleep(0)  # other runs go on meanwhile
        return self.batch(operations)


@pytest.fixture
def runtime(seed, monkeypatch):
    random.seed(seed)
    monkeypatch.setattr("induct_learn.graphs.server.store.BACK_OFF_SECONDS", 0)
    store = RemoteStore()
    store.put(("prompts", "routing"), "1", Prompt(task="as a release stored it").to_dict())
    store.put(("prompts", "routing"), "latest", {"version": "1"})
    return Runtime(store=store)


def test_of_two_improvements_that_save_at_once_one_is_refused(runtime):
    async def race():
        state = await load_prompt({"name": "routing"}, runtime) | {"save_as": "routing"}
        saves = (
            save_prompt(state | {"prompt": state["prompt"] | {"rules": [rule]}}, runtime)
            for rule in ("first", "second")
        )
        outcomes = await asyncio.gather(*saves, return_exceptions=True)
        return *outcomes, await load_prompt({"name": "routing"}, runtime)

    first, second, latest = asyncio.run(race())
    saved, refused = (first, second) if latest["prompt"]["rules"] == ["first"] else (second, first)
    assert latest["stored"] == saved["stored"]
    assert isinstance(refused, InductLearnError)
    assert "meanwhile" in str(refused)


def test_an_improvement_never_buries_a_prompt_that_is_learned_while_it_saves(runtime):
    improved = {"save_as": "routing", "latest": "1", "prompt": {"task": "the old one, improved"}}
    learned = {"save_as": "routing", "prompt": {"task": "learned anew"}}

    async def race():
        saves = save_prompt(improved, runtime), save_prompt(learned, runtime)
        await asyncio.gather(*saves, return_exceptions=True)
        return await load_prompt({"name": "routing"}, runtime)

    assert asyncio.run(race())["prompt"] == learned["prompt"]


def test_a_process_that_died_while_saving_blocks_nobody_for_long(runtime):
    runtime.store.put(("saving", "routing"), "its claim", {})
    runtime.store.get(("saving", "routing"), "its claim").updated_at -= timedelta(minutes=1)
    saved = asyncio.run(save_prompt({"save_as": "routing", "prompt": {"task": "new"}}, runtime))
    latest = runtime.store.get(("prompts", "routing"), "latest").value
    assert latest == {"version": saved["stored"]["version"], "earlier": ["1"]}
