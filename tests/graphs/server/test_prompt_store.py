"""Stored prompts, on a store that is as slow to answer as a database."""

import asyncio

from langgraph.runtime import Runtime
from langgraph.store.memory import InMemoryStore

from induct_learn import InductLearnError, Prompt
from induct_learn.graphs.server.store import load_prompt, save_prompt


class RemoteStore(InMemoryStore):
    async def abatch(self, operations):
        await asyncio.sleep(0)  # other runs go on meanwhile
        return self.batch(operations)


def test_of_two_improvements_that_save_at_once_one_is_refused():
    runtime = Runtime(store=RemoteStore())
    runtime.store.put(("prompts", "routing"), "1", Prompt(task="as a release stored it").to_dict())
    runtime.store.put(("prompts", "routing"), "latest", {"version": "1"})

    async def improve(rule):
        state = await load_prompt({"name": "routing"}, runtime)
        prompt = state["prompt"] | {"rules": [rule]}
        return await save_prompt(state | {"prompt": prompt, "save_as": "routing"}, runtime)

    async def race():
        outcomes = await asyncio.gather(improve("first"), improve("second"), return_exceptions=True)
        return *outcomes, await load_prompt({"name": "routing"}, runtime)

    saved, refused, latest = asyncio.run(race())
    assert (latest["stored"], latest["prompt"]["rules"]) == (saved["stored"], ["first"])
    assert isinstance(refused, InductLearnError)
    assert "meanwhile" in str(refused)


def test_an_improvement_never_buries_a_prompt_that_is_learned_while_it_saves(monkeypatch):
    monkeypatch.setattr("induct_learn.graphs.server.store._saving", asyncio.Lock())
    runtime = Runtime(store=RemoteStore())
    runtime.store.put(("prompts", "routing"), "latest", {"version": "1"})
    improved = {"save_as": "routing", "latest": "1", "prompt": {"task": "the old one, improved"}}
    learned = {"save_as": "routing", "prompt": {"task": "learned anew"}}

    async def race():
        await asyncio.gather(save_prompt(improved, runtime), save_prompt(learned, runtime))
        return await load_prompt({"name": "routing"}, runtime)

    assert asyncio.run(race())["prompt"] == learned["prompt"]
