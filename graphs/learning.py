"""`learn` and `alearn`: read the examples, run the method's graph, return its prompt."""

import asyncio
from collections.abc import Callable
from typing import Any, Unpack

from langgraph.types import StreamMode

from induct_learn.core.example import Example
from induct_learn.core.files.columns import Columns
from induct_learn.core.files.examples import Examples, read_examples
from induct_learn.core.settings import LearnOptions, Settings
from induct_learn.core.tracing import redacted
from induct_learn.graphs.builder import build_graph
from induct_learn.nodes.state import Demonstrations, ExampleData, Input
from induct_learn.prompts.prompt import Prompt

# Told {"step": node name, "done": calls finished, "total": calls in the step, if known}.
Progress = Callable[[dict[str, Any]], None]

_EVENTS: list[StreamMode] = ["custom", "updates"]


def learn(
    examples: Examples = (),
    task: str = "",
    *,
    method: str = "auto",
    demonstrations: Demonstrations | None = None,
    instruction: str = "",
    columns: Columns | None = None,
    on_progress: Progress | None = None,
    **options: Unpack[LearnOptions],
) -> Prompt:
    """Learn a prompt from a file, from `langsmith:DATASET`, or from dicts, pairs or `Example`s."""
    graph = build_graph(method, demonstrations=demonstrations)
    given = graph_input(_read(examples, columns), task, instruction)
    run = _Run(on_progress)
    with redacted():
        for event in graph.stream(given, context=Settings.of(**options), stream_mode=_EVENTS):
            run.see(event)
    return run.prompt


async def alearn(
    examples: Examples = (),
    task: str = "",
    *,
    method: str = "auto",
    demonstrations: Demonstrations | None = None,
    instruction: str = "",
    columns: Columns | None = None,
    on_progress: Progress | None = None,
    **options: Unpack[LearnOptions],
) -> Prompt:
    """The async twin of `learn`."""
    graph = build_graph(method, demonstrations=demonstrations)
    given = graph_input(await asyncio.to_thread(_read, examples, columns), task, instruction)
    run = _Run(on_progress)
    with redacted():
        events = graph.astream(given, context=Settings.of(**options), stream_mode=_EVENTS)
        async for event in events:
            run.see(event)
    return run.prompt


def graph_input(examples: list[Example], task: str, instruction: str = "") -> Input:
    def as_data(one: Example) -> ExampleData:
        return {
            "input": one.input,
            "output": one.output,
            "audio": one.audio.to_base64() if one.audio else None,
            "also_accepted": list(one.also_accepted),
        }

    return {"task": task, "examples": list(map(as_data, examples)), "instruction": instruction}


def _read(examples: Examples, columns: Columns | None) -> list[Example]:
    # Several baselines need no examples at all.
    return read_examples(examples, columns or Columns()) if examples else []


class _Run:
    prompt: Prompt

    def __init__(self, on_progress: Progress | None) -> None:
        self._on_progress = on_progress

    def see(self, event: Any) -> None:
        mode, data = event
        if mode == "custom" and self._on_progress:
            self._on_progress(data)
        elif mode == "updates" and "assemble_prompt" in data:
            self.prompt = Prompt.from_dict(data["assemble_prompt"]["prompt"])
