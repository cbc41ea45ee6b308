"""Named prompts in the server's Store, with their versions and tags, and the state they add.

The nodes are async because a thread that waits on a PostgreSQL store can deadlock a busy server:
its checkpointer holds the connections while it waits for a free thread.
"""

import asyncio
import itertools
import json
import random
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated, Any

from langchain_core.messages import AnyMessage
from langgraph.channels import EphemeralValue
from langgraph.graph import add_messages
from langgraph.runtime import Runtime
from pydantic import Field
from typing_extensions import TypedDict

from induct_learn.core.errors import InductLearnError
from induct_learn.nodes.improve.corrections import ImproveInput, ImproveOutput, ImproveState
from induct_learn.nodes.state import Input, Output, State
from induct_learn.prompts.fields import Record

LATEST = "latest"  # the tag that a save moves
NOT_LATEST = "This version got nothing right when it was checked, so `latest` has not moved."
MOST_ROLLBACKS = 20
# PostgreSQL's jsonb sorts keys, and the order of an answer's fields and labels is part of what
# was measured. So each version's `answer` is also kept as text, in a namespace with this prefix.
KEY_ORDER = "key_order"
CLAIM_LASTS = timedelta(seconds=30)  # so that a process that dies while saving blocks nobody
BACK_OFF_SECONDS = 0.05

Question = str | dict[str, Any]


class Stored(TypedDict):
    name: str
    version: str


class Named(TypedDict, total=False):
    name: Annotated[
        str,
        Field(description="Of a stored prompt. What is learned or improved is its next version."),
        EphemeralValue,
    ]
    version: Annotated[str, Field(description="A version or a tag, to load."), EphemeralValue]


class Saved(TypedDict, total=False):
    stored: Annotated[Stored | None, Field(description="The version that was saved or loaded.")]
    warning: Annotated[str | None, Field(description="Why `latest` did not move.")]


class Saving(Saved, total=False):
    prompt: dict[str, Any]
    save_as: str | None
    latest: str | None  # the name's latest version, when the run loaded its prompt
    # The context that the run began with. A server does not pass it again on resuming.
    began_with: dict[str, Any]


class PublishInput(Named, total=False):
    """Store a `prompt`, or point a `tag` at it or at a `version`, or `roll_back` the tag."""

    prompt: Annotated[dict[str, Any], EphemeralValue]
    tag: Annotated[str, EphemeralValue]
    roll_back: Annotated[bool, EphemeralValue]


class Conversation(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]


class AnswerInput(Conversation, total=False):
    """Give one of `question`, `questions` and `messages`."""

    question: Annotated[Question, EphemeralValue]
    questions: Annotated[list[Question], EphemeralValue]


class AnswerOutput(Conversation, total=False):
    predictions: list[dict[str, Any]]
    version: str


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
    update: ServedState = {"stored": None, "warning": None, "save_as": None, "latest": None}
    if not name:
        return update
    versions = Versions(name, runtime)  # a bad name is refused before anything is spent
    if learning:
        return update | {"save_as": name}
    latest = await versions.resolve(LATEST)  # first, so that no later save goes unnoticed
    version = await versions.resolve(version or latest)
    stored: Stored = {"name": name, "version": version}
    return update | {"prompt": await versions.read(version), "stored": stored, "latest": latest}


async def save_prompt(state: Saving, runtime: Runtime[Any]) -> Saving:
    """Save a new version, unless that would drop what another run has saved since it was loaded."""
    if not (name := state.get("save_as")):
        return {}
    versions, loaded = Versions(name, runtime), state.get("latest")
    is_weak = _got_nothing_right(state)
    async with versions.locked():
        if loaded and loaded != await versions.resolve(LATEST):
            raise InductLearnError(
                f"Another run has saved {name!r} meanwhile, so this one saved nothing. "
                "Send these corrections again."
            )
        version = await versions.add(state["prompt"])
        if not is_weak:
            await versions.move(LATEST, version)
    return {
        "stored": {"name": name, "version": version},
        "warning": NOT_LATEST if is_weak else None,
    }


def _got_nothing_right(state: Any) -> bool:
    prompt = state["prompt"]
    if changes := state.get("changes"):
        results = state["draft"]["results"]
        # Free text that has no judge never matches, so there only a loss is a sign.
        is_telling = results and (prompt["answer"]["type"] != "text" or changes["broken"])
        return bool(is_telling) and not any(result["credit"] for result in results)
    # Once a prompt is improved, the record of its learning no longer describes it.
    record = not prompt.get("improved") and prompt.get("learned")
    return bool(record) and Record.model_validate(record).got_nothing_right


class Versions:
    """The versions and tags of one of the caller's prompts.

    Each is an item in the namespace ["prompts", name]. A version holds the prompt, and a tag holds
    its `version` and the `earlier` ones that it pointed at.
    """

    def __init__(self, name: object, runtime: Runtime[Any]) -> None:
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            raise InductLearnError("A prompt's `name` is 1 to 64 letters, digits, - or _.")
        assert runtime.store is not None, "every LangGraph server supplies a store"
        self._name = name
        self._store = runtime.store
        server = runtime.server_info
        self._put = partial(self._store.aput, index=False)
        # The same prefix that the /store API gets, from our auth hook or from Aegra itself.
        caller = ("users", server.user.identity) if server and server.user else ()
        self.namespace, self._key_order, self._claims = (
            (*caller, prefix, name) for prefix in ("prompts", KEY_ORDER, "saving")
        )

    async def resolve(self, key: str) -> str:
        """Give the version that a tag points at, or else the key itself."""
        # A version starts with a digit, and reading it would fetch the whole prompt.
        return str(key if str(key)[:1].isdigit() else (await self._get(key)).get("version", key))

    async def read(self, version: str) -> dict[str, Any]:
        if not (prompt := await self._get(version)):
            raise InductLearnError(
                f"You have no prompt named {self._name!r}. Learn it first, or publish one."
                if version == LATEST
                else f"The prompt {self._name!r} has no version {version!r}, and no such tag."
            )
        kept = await self._store.aget(self._key_order, version)
        # They differ if the prompt was edited through the Store API.
        if kept and (answer := json.loads(kept.value["answer"])) == prompt.get("answer"):
            return prompt | {"answer": answer}
        return prompt

    async def add(self, prompt: dict[str, Any]) -> str:
        version = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"
        answer = json.dumps(prompt.get("answer", {}))
        await self._put(self._key_order, version, {"answer": answer})
        await self._put(self.namespace, version, prompt)
        return version

    async def move(self, tag: str, version: str | None) -> str:
        """Point a tag at a version, or with None back at its last one. It needs the lock."""
        held = await self._get(tag)
        if held and "version" not in held:
            raise InductLearnError(f"{tag!r} is a version of {self._name!r}. Choose another tag.")
        history: list[str] = held.get("earlier", [])
        if not version:
            if not history:
                raise InductLearnError(f"The tag {tag!r} has no earlier version to go back to.")
            version, *history = history
        elif held and version != held["version"]:
            history = [held["version"], *history[: MOST_ROLLBACKS - 1]]
        await self.read(version)  # so that a tag never points at nothing
        await self._put(self.namespace, tag, {"version": version, "earlier": history})
        return version

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        """Keep out the name's other writers, in every server process.

        A Store has no compare-and-set. So each writer stores a claim and then looks for others:
        of two that overlap, at least one sees the other, and it withdraws for a random while.
        """
        own = secrets.token_hex()
        for attempt in itertools.count(1):
            try:
                await self._put(self._claims, own, {})
                claims = await self._store.asearch(self._claims, limit=1000)
                expired = max(claim.updated_at for claim in claims) - CLAIM_LASTS
                if all(claim.key == own or claim.updated_at < expired for claim in claims):
                    yield
                    return
            finally:
                await self._store.adelete(self._claims, own)
            await asyncio.sleep(random.random() * attempt * BACK_OFF_SECONDS)

    async def _get(self, key: str) -> dict[str, Any]:
        item = await self._store.aget(self.namespace, str(key))
        return item.value if item else {}
