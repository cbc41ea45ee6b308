"""LangSmith tracing. LangChain decides whether to trace and where to; this decides what is sent.

Nothing here turns tracing on, and LangSmith is imported only once something runs.
"""

import base64
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any

import filetype
from pydantic import BaseModel

from induct_learn.core.errors import (
    InductLearnError,
    describe_error,
    known_secrets,
    without_secrets,
)
from induct_learn.core.media.kinds import FORMATS, KINDS

if TYPE_CHECKING:
    from langsmith import Client

FLUSH_SECONDS = 10
PAYLOADS = {"inputs", "outputs", "error", "extra", "serialized"}  # of a run
BASE64 = re.compile(r"([A-Za-z0-9+/]{64})[A-Za-z0-9+/]*={0,2}")  # the group holds a file's header
DESCRIPTION = re.compile(r"\[[\d,.]+ kB of \w+ \w+\]")
# Under these keys it is media even if its first bytes are damaged.
KIND_UNDER = {
    "audio": "audio",
    "input_audio": "audio",
    "image": "image",
    "image_url": "image",
    "document": "document",
    "document_url": "document",
    "file_data": "document",
}


class RedactingClient:
    """Redacts runs in front of a client, whose endpoint, key and own hiding all still apply."""

    _client = None

    def __init__(self, client: Any) -> None:
        self._client = client._client if isinstance(client, RedactingClient) else client

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._client, name)

        def redacting(*args: Any, **run: Any) -> Any:
            return attribute(*args, **run | {key: redact(run[key]) for key in PAYLOADS & {*run}})

        return redacting if name in ("create_run", "update_run") else attribute


def redact_traces() -> None:
    """Keep media and keys out of all that this process traces with its default client.

    For a server or a parent graph, whose runs start outside our code. Call it once at start-up,
    after any `langsmith.configure`. It does nothing while tracing is off.
    """
    from langsmith import configure, run_trees, utils

    if utils.tracing_is_enabled():  # merely making a client contacts LangSmith
        client: Any = RedactingClient(run_trees.get_cached_client())
        configure(client=client)


def redacting_callbacks(*configs: Any) -> Any:
    """Give the last config's callbacks, once the tracer that will see its runs redacts them.

    That is a tracer in any of the configs, or else the one that LangChain would add by itself.
    """
    from langchain_core.callbacks import CallbackManager
    from langchain_core.runnables.config import merge_configs

    callbacks = configs[-1].get("callbacks")
    tracers = [tracer for config in configs for tracer in _tracers(config.get("callbacks"))]
    if not tracers and (tracers := _tracers(CallbackManager.configure().handlers)):
        callbacks = merge_configs({"callbacks": callbacks or []}, {"callbacks": tracers})[
            "callbacks"
        ]
    for tracer in tracers:
        tracer.client = RedactingClient(tracer.client)
    return callbacks


@contextmanager
def redacted() -> Iterator[None]:
    """Keep media and keys out of the runs that start in this block, whichever client has them."""
    from langchain_core.runnables.config import var_child_runnable_config as inherited

    config = inherited.get() or {}
    token = inherited.set(config | {"callbacks": redacting_callbacks(config)})
    try:
        yield
    finally:
        inherited.reset(token)


def describe_graph_run(metadata: dict[str, Any]) -> None:
    """From inside a node, add metadata to its graph's run, which is sent when the graph ends."""
    from langchain_core.runnables import ensure_config

    manager: Any = ensure_config()["callbacks"]
    for tracer in _tracers(manager):
        if node := tracer.run_map.get(str(manager.parent_run_id)):
            add_metadata(manager, node.parent_run_id, metadata)


def add_metadata(manager: object, run_id: object, metadata: dict[str, Any]) -> None:
    """Add metadata to a run that has started, which LangChain's callbacks have no way to do."""
    for tracer in _tracers(manager):
        if run := tracer.run_map.get(str(run_id)):
            run.add_metadata(metadata)


def _tracers(callbacks: Any) -> list[Any]:
    from langchain_core.tracers import LangChainTracer

    # A manager may hand its children another copy of a tracer than it uses itself.
    is_list = isinstance(callbacks, list | None)
    handlers = callbacks or [] if is_list else callbacks.handlers + callbacks.inheritable_handlers
    return [handler for handler in handlers if isinstance(handler, LangChainTracer)]


def flush() -> None:
    """Wait for the uploads, which run in the background, but not for ever."""
    # Asking LangSmith for its client would import it, and make one.
    if client := getattr(sys.modules.get("langsmith.run_trees"), "_CLIENT", None):
        client.flush(timeout=FLUSH_SECONDS)


def redact(payload: Any) -> Any:
    """Give a copy without media or keys. The payload is live state, so it is never changed."""
    secrets = known_secrets()

    def clean(value: Any, kind: str | None) -> Any:
        def describe_base64(found: re.Match[str]) -> str:
            return _describe(base64.b64decode(found[1]), len(found[0]) * 3 // 4, kind) or found[0]

        if isinstance(value, str):
            return BASE64.sub(describe_base64, without_secrets(value, secrets))
        if isinstance(value, bytes):
            return _describe(value, len(value), kind) or value
        if isinstance(value, Mapping):
            kind = kind or KIND_UNDER.get(str(value.get("type")))
            return {key: clean(value[key], kind or KIND_UNDER.get(key)) for key in value}
        if isinstance(value, list | tuple):
            return [clean(item, kind) for item in value]
        # Any other object keeps its type unless it has something to hide.
        cleaned = clean(contents := _contents(value), kind)
        return value if cleaned == contents else cleaned

    return clean(payload, None)


def lacks_media(inputs: Mapping[str, Any]) -> bool:
    """Tell whether a run's inputs have a description in the place of their media."""
    return any(DESCRIPTION.fullmatch(str(inputs.get(kind))) for kind in KINDS)


def _contents(value: object) -> object:
    if isinstance(value, BaseModel):
        return dict(value)
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return repr(value)


def _describe(header: bytes, size: int, kind: str | None) -> str | None:
    """Describe media by its size and format, or give None for other data."""
    format = filetype.guess_extension(header)
    if format in FORMATS:
        format, kind = FORMATS[format], "audio"
    elif format == "pdf":
        kind = "document"
    elif filetype.is_image(header):
        kind = "image"
    return kind and f"[{size / 1000:,.1f} kB of {format or 'unknown'} {kind}]"


@contextmanager
def connected(purpose: str, client: "Client | None" = None) -> Iterator["Client"]:
    """Give a client, from the variables or the login profile, and put its errors plainly."""
    from langsmith import Client, utils

    try:
        if client is None:
            client = Client(auto_batch_tracing=False)
            if not (client.api_key or client._profile_auth):
                raise InductLearnError(f"Cannot {purpose} without a key. Set LANGSMITH_API_KEY.")
        yield client
    except utils.LangSmithError as error:
        fix = {
            utils.LangSmithAuthError: "LangSmith refused the key. Check LANGSMITH_API_KEY.",
            utils.LangSmithNotFoundError: "LangSmith has none of that name in this workspace.",
            utils.LangSmithConnectionError: "LangSmith did not answer. Check LANGSMITH_ENDPOINT.",
        }.get(type(error), describe_error(error))
        raise InductLearnError(f"Cannot {purpose}: {fix}") from None
