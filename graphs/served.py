"""The graphs that `langgraph.json` lists: each method's and `improve`, kept to a policy."""

from induct_learn.core.methods import METHODS
from induct_learn.core.tracing import redact_traces
from induct_learn.graphs.server.builder import served_graph, served_improve

redact_traces()

globals().update({method.graph_id: served_graph(method) for method in METHODS.values()})
improve = served_improve()
