"""One state graph for each method, and the adapters that put a prompt into an agent."""

from induct_learn.core.errors import NoAnswer
from induct_learn.core.methods import METHODS, Method
from induct_learn.core.tracing import redact_traces
from induct_learn.graphs.adapters import (
    as_middleware,
    as_node,
    as_router,
    as_runnable,
    as_template,
    as_tool,
)
from induct_learn.graphs.builder import build_graph, build_improve_graph, with_settings
from induct_learn.graphs.hub import pull_prompt, push_prompt

__all__ = [
    "METHODS",
    "Method",
    "NoAnswer",
    "as_middleware",
    "as_node",
    "as_router",
    "as_runnable",
    "as_template",
    "as_tool",
    "build_graph",
    "build_improve_graph",
    "pull_prompt",
    "push_prompt",
    "redact_traces",
    "with_settings",
]
