"""The graphs that `langgraph.json` lists: `answer`, `publish`, `improve` and each method's."""

from induct_learn.core.tracing import redact_traces
from induct_learn.graphs.server.builder import (
    answer_graph,
    publish_graph,
    served_graph,
    served_improve,
)

redact_traces()

answer = answer_graph
publish = publish_graph
auto = served_graph("auto")
induct_learn = served_graph("induct-learn")
audio_induct = served_graph("audio-induct")
strategy_induct = served_graph("strategy-induct")
induct = served_graph("induct")
self_discover = served_graph("self-discover")
human = served_graph("human")
few_shot = served_graph("few-shot")
zero_shot = served_graph("zero-shot")
zero_shot_cot = served_graph("zero-shot-cot")
strategic_cot = served_graph("strategic-cot")
improve = served_improve()
