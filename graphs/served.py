"""The graphs that `langgraph.json` lists."""

from induct_learn.graphs.builder import build_graph

auto = build_graph("auto")
induct_learn = build_graph("induct-learn")
audio_induct = build_graph("audio-induct")
strategy_induct = build_graph("strategy-induct")
induct = build_graph("induct")
self_discover = build_graph("self-discover")
human = build_graph("human")
few_shot = build_graph("few-shot")
zero_shot = build_graph("zero-shot")
zero_shot_cot = build_graph("zero-shot-cot")
strategic_cot = build_graph("strategic-cot")
