"""LangSmith tracing. LangChain decides whether to trace and where to; this decides what is sent.

Nothing here turns tracing on, and LangSmith is imported only once something runs.
"""

import base64
import copy
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any, TypeVar, cast

import filetype
from pydantic import BaseModel

from induct_learn.core.errors import InductLearnError, describe_error, known_secrets
from induct_learn.core.media.kinds import FORMATS

In = TypeVar("In")
Out = TypeVar("Out")

FLUSH_SECONDS = 10
_PAYLOADS = ("inputs", "outputs", "error", "extra", "serialized")


class _Redacting:
    """Stands in front of a client, whose endpoint, key and own hiding all still apply."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_client"), name)

    def create_run(self, *args: Any, **run: Any) -> Any:
        return self._client.create_run(*args, **_without_private(run))

    def update_run(self, *args: Any, **run: Any) -> Any:
        return self._client.update_run(*args, **_without_private(run))


def _without_private(run: dict[str, Any]) -> dict[str, Any]:

    return run | {name: redact(run[name]) for name in _PAYLOADS if name in run}


def _redacting(client: Any) -> Any:
    return client if isinstance(client, _Redacting) else _Redacting(client)


def redact_traces() -> None:
    """Keep media and keys out of all that this process traces with its default client.

    For a server or a parent graph, whose runs start outside our code. Call it once at start-up,
    after any `langsmith.configure`. It does nothing while tracing is off.
    """
    import langsmith
    from langsmith.run_trees import get_cached_client
    from langsmith.utils import tracing_is_enabled

    if tracing_is_enabled():  # merely making a client contacts LangSmith
        langsmith.configure(client=_redacting(get_cached_client()))


@contextmanager
def redacted() -> Iterator[None]:
    """Keep media and keys out of the runs that start in this block, whichever client has them."""
    from langchain_core.callbacks import CallbackManager
    from langchain_core.runnables.config import var_child_runnable_config as inherited
    from langchain_core.tracers import LangChainTracer

    config = inherited.get() or {}
    manager = CallbackManager.configure(config.get("callbacks"))
    for tracer in [one for one in manager.handlers if isinstance(one, LangChainTracer)]:
        # The copy shares the tracer's open runs, so ours stay in the caller's trace.
        ours = copy.copy(tracer)
        ours.client = _redacting(tracer.client)
        manager.remove_handler(tracer)
        manager.add_handler(ours)
        config = {**config, "callbacks": manager}
    token = inherited.set(config or None)
    try:
        yield
    finally:
        inherited.reset(token)


@contextmanager
def each_call_traced(name: str, metadata: dict[str, Any]) -> Iterator[None]:
    """Name each model call of a batch, which may have more of them than one trace can hold."""
    from langchain_core.runnables.config import var_child_runnable_config as inherited

    config = inherited.get() or {}
    metadata = {**config.get("metadata", {}), **metadata}
    token = inherited.set({**config, "run_name": name, "metadata": metadata})
    try:
        yield
    finally:
        inherited.reset(token)


def describe_graph_run(metadata: dict[str, Any]) -> None:
    """From inside a node, add metadata to its graph's run, which is sent when the graph ends."""
    from langchain_core.runnables import ensure_config
    from langchain_core.tracers import LangChainTracer

    manager = cast(Any, ensure_config().get("callbacks"))
    for tracer in getattr(manager, "handlers", ()):
        if isinstance(tracer, LangChainTracer):
            node = tracer.run_map.get(str(manager.parent_run_id))
            if graph := node and tracer.run_map.get(str(node.parent_run_id)):
                graph.add_metadata(metadata)


def flush() -> None:
    """Wait for the uploads, which run in the background, but not for ever."""
    # Asking LangSmith for its client would import it, and make one.
    if client := getattr(sys.modules.get("langsmith.run_trees"), "_CLIENT", None):
        client.flush(timeout=FLUSH_SECONDS)


_BASE64 = re.compile(r"[A-Za-z0-9+/]{64,}={0,2}")
_HEADER_CHARACTERS = 64
# Under these names it is media even if its first bytes are damaged.
_KIND_UNDER = {
    **dict.fromkeys(("audio", "input_audio"), "audio"),
    **dict.fromkeys(("image", "image_url"), "image"),
    **dict.fromkeys(("document", "document_url", "file_data"), "document"),
}


def redact(payload: Any) -> Any:
    """A copy without media or keys. The payload is live state, so it is never changed."""
    secrets = known_secrets()

    def clean(value: Any, kind: str | None = None) -> Any:
        if isinstance(value, str):
            for secret, name in secrets.items():
                value = value.replace(secret, f"[{name}]")
            return _BASE64.sub(lambda found: _describe_text(found[0], kind), value)
        if isinstance(value, bytes):
            return _describe(value, len(value), kind) or value
        if isinstance(value, Mapping):
            kind = kind or _KIND_UNDER.get(str(value.get("type")))
            return {k: clean(v, kind or _KIND_UNDER.get(k)) for k, v in value.items()}
        if isinstance(value, list | tuple):
            return [clean(item, kind) for item in value]
        # Any other object keeps its type unless it has something to hide.
        contents = _contents(value)
        cleaned = clean(contents, kind)
        return value if cleaned == contents else cleaned

    return clean(payload)


def _contents(value: object) -> object:
    if isinstance(value, BaseModel):
        return dict(value)
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return repr(value)


def _describe_text(text: str, kind: str | None) -> str:
    header = base64.b64decode(text[:_HEADER_CHARACTERS])
    return _describe(header, len(text) * 3 // 4, kind) or text


def _describe(header: bytes, size: int, kind: str | None) -> str | None:
    format = filetype.guess_extension(header)
    if format in FORMATS:
        format, kind = FORMATS[format], "audio"
    elif format == "pdf":
        kind = "document"
    elif filetype.is_image(header):
        kind = "image"
    return kind and f"[{size / 1000:,.1f} kB of {format or 'unknown'} {kind}]"


if TYPE_CHECKING:
    from langsmith import Client


@contextmanager
def connected(purpose: str, client: "Client | None" = None) -> Iterator["Client"]:
    """Gives a client, from the variables or the login profile, and puts its errors plainly."""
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
