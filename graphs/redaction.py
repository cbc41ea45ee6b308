"""A graph that keeps media and keys out of its own trace, whoever invokes it."""

from typing import Any, TypeVar

from langchain_core.runnables import ensure_config
from langgraph.graph.state import CompiledStateGraph

from induct_learn.core.tracing import redacting_callbacks

Graph = TypeVar("Graph", bound=CompiledStateGraph[Any, Any, Any, Any])


class RedactingGraph(CompiledStateGraph[Any, Any, Any, Any]):
    """A graph's run is sent before any node starts. Every way to start one leads through here."""

    def stream(self, input: Any, config: Any = None, **options: Any) -> Any:
        return super().stream(input, self._redacting(config or {}), **options)

    def astream(self, input: Any, config: Any = None, **options: Any) -> Any:
        return super().astream(input, self._redacting(config or {}), **options)

    def _redacting(self, config: Any) -> Any:
        callbacks = redacting_callbacks(ensure_config(), self.config or {}, config)
        return {**config, "callbacks": callbacks}


def redacting(graph: Graph) -> Graph:
    graph.__class__ = RedactingGraph  # type: ignore[assignment]  # `compile` takes no class
    return graph
