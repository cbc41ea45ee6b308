"""Named, versioned prompts in the server's Store, and the state that they add.

The nodes are async because a thread that waits on a PostgreSQL store can deadlock a busy server:
its checkpointer holds the connections while it waits for a free thread.
"""

import asyncio
import json
import re
import secrets
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

from langgraph.channels import EphemeralValue
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from pydantic import Field
from typing_extensions import TypedDict

from induct_learn.core.errors import InductLearnError
from induct_learn.nodes.improve.corrections import ImproveInput, ImproveOutput, ImproveState
from induct_learn.nodes.state import Input, Output, State

LATEST = "latest"  # the key of the item that points at the newest version
# PostgreSQL's jsonb sorts keys, and the order of an answer's fields and labels is part of what
# was measured. So each version's `answer` is also kept as text, in a namespace with this prefix.
KEY_ORDER = "key_order"
_saving = asyncio.Lock()  # a Store has no compare-and-set


class Stored(TypedDict):
    name: str
    version: str


class Named(TypedDict, total=False):
    name: Annotated[
        str,
        Field(description="Of a stored prompt. What is learned or improved is its next version."),
        EphemeralValue,
    ]
    version: Annotated[str, Field(description="To load, if not the latest."), EphemeralValue]


class Saved(TypedDict, total=False):
    stored: Annotated[Stored | None, Field(description="The version that was saved or loaded.")]


class Saving(Saved, total=False):
    prompt: dict[str, Any]
    save_as: str | None
    latest: str | None  # the name's latest version, when the run loaded its prompt
    # The context that the run began with. A server does not pass it again on resuming.
    began_with: dict[str, Any]


class ServedInput(Input, Named): ...


class ServedOutput(Output, Saved): ...


class ServedState(State, Named, Saving): ...


class ServedImproveInput(ImproveInput, Named): ...


class ServedImproveOutput(ImproveOutput, Saved): ...


class ServedImproveState(ImproveState, Named, Saving): ...


async def load_prompt(state: ServedState, runtime: Runtime[Any]) -> ServedState:
    """Load the named prompt, or note the name if this run learns one."""
    name, version = state.get("name"), state.get("version")
    learning = state.get("task") or state.get("examples") or state.get("instruction")
    if version and (learning or not name):
        raise InductLearnError("A `version` is for loading: give it with `name` and `questions`.")
    if not name:
        return {"stored": None, "save_as": None}
    namespace = _namespace(name, runtime)  # a bad name is refused before anything is spent
    if learning:
        return {"stored": None, "save_as": name, "latest": None}

    latest = (await _read(runtime, namespace, LATEST)).get("version")
    if not version or version == LATEST:
        version = latest
    if not version:
        raise InductLearnError(
            f"You have no prompt named {name!r}. Learn it first: give `name`, `task` and examples."
        )
    if not (prompt := await _read(runtime, namespace, str(version))):
        raise InductLearnError(
            f"The prompt {name!r} has no version {version!r}. Leave `version` out for the latest."
        )
    kept = await _read(runtime, _namespace(name, runtime, KEY_ORDER), str(version))
    if kept and (answer := json.loads(kept["answer"])) == prompt.get("answer"):  # or it was edited
        prompt = prompt | {"answer": answer}
    stored: Stored = {"name": name, "version": version}
    return {"prompt": prompt, "stored": stored, "save_as": None, "latest": latest}


async def save_prompt(state: Saving, runtime: Runtime[Any]) -> Saving:
    """Save a new version, unless that would drop what another run has saved since it was loaded."""
    if not (name := state.get("save_as")):
        return {}
    put, prompt = partial(_store(runtime).aput, index=False), state["prompt"]
    namespace, loaded = _namespace(name, runtime), state.get("latest")
    async with _saving:
        if loaded and loaded != (await _read(runtime, namespace, LATEST)).get("version"):
            raise InductLearnError(
                f"Another run has saved {name!r} meanwhile, so this one saved nothing. "
                "Send these corrections again."
            )
        # The lock is this server's alone, so two servers counting 1, 2, 3 could both write 3.
        version = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"
        answer = json.dumps(prompt.get("answer", {}))
        await put(_namespace(name, runtime, KEY_ORDER), version, {"answer": answer})
        await put(namespace, version, prompt)
        await put(namespace, LATEST, {"version": version})
    return {"stored": {"name": name, "version": version}}


def _namespace(name: object, runtime: Runtime[Any], prefix: str = "prompts") -> tuple[str, ...]:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise InductLearnError("A prompt's `name` is 1 to 64 letters, digits, - or _.")
    server = runtime.server_info
    # The same prefix that the /store API gets, from our auth hook or from Aegra itself.
    caller = ("users", server.user.identity) if server and server.user else ()
    return (*caller, prefix, name)


async def _read(runtime: Runtime[Any], namespace: tuple[str, ...], key: str) -> dict[str, Any]:
    item = await _store(runtime).aget(namespace, key)
    return item.value if item else {}


def _store(runtime: Runtime[Any]) -> BaseStore:
    assert runtime.store is not None, "every LangGraph server supplies a store"
    return runtime.store
