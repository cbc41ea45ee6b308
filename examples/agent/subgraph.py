"""A method's graph inside a parent. It learns on the thread's first run, and not again."""

import csv
from pathlib import Path
from typing import Any, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

from induct_learn.graphs import build_graph, with_settings


class Desk(TypedDict, total=False):
    task: str
    examples: list[dict[str, str]]
    questions: list[str]
    prompt: dict[str, Any]  # kept by the thread, which is what saves learning again
    predictions: list[dict[str, Any]]


def load_examples(state: Desk) -> Desk:
    with Path("examples/tickets.csv").open(newline="") as file:
        return {"task": "support ticket routing", "examples": list(csv.DictReader(file))}


builder = StateGraph(Desk)
builder.add_node(load_examples)
builder.add_node("route", with_settings(build_graph("induct-learn"), k=2))
builder.add_edge(START, "load_examples")
builder.add_edge("load_examples", "route")
desk = builder.compile(InMemorySaver())

for ticket in ("I was charged twice for March.", "My parcel has not arrived yet."):
    result = desk.invoke({"questions": [ticket]}, {"configurable": {"thread_id": "desk"}})
    print(result["predictions"][0]["answer"])
