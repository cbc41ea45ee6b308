"""LangSmith tracing. LangChain decides whether to trace and where to; this decides what is sent.

Nothing here turns tracing on, and LangSmith is imported only once something runs.
"""

import copy
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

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
    from induct_learn.core.redaction import redact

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


def traced(name: str, work: Callable[[In], Out], given: In, metadata: dict[str, Any]) -> Out:
    """Run `work(given)` as one named span, with its model calls beneath it."""
    from langchain_core.runnables import RunnableLambda

    with redacted():
        return RunnableLambda(work, name=name).invoke(given, {"metadata": metadata})


async def atraced(
    name: str, work: Callable[[In], Awaitable[Out]], given: In, metadata: dict[str, Any]
) -> Out:
    from langchain_core.runnables import RunnableLambda

    with redacted():
        return await RunnableLambda[In, Out](work, name=name).ainvoke(given, {"metadata": metadata})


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
