"""One state graph for each method, and the adapters that put a prompt into an agent."""

from induct_learn.graphs.builder import build_graph
from induct_learn.graphs.methods import METHODS

__all__ = ["METHODS", "build_graph"]
