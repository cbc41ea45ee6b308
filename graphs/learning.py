"""`learn` and `alearn`: read the examples, run the method's graph, return its prompt."""

import asyncio
from collections.abc import Callable
from typing import Any, Unpack

from induct_learn.core.example import Example
from induct_learn.core.files.columns import Columns
from induct_learn.core.files.examples import Examples, read_examples
from induct_learn.core.settings import LearnOptions, Settings
from induct_learn.graphs.builder import build_graph
from induct_learn.nodes.state import Demonstrations, ExampleData, Input
from induct_learn.prompts.prompt import Prompt

# Told {"step": node name, "done": calls finished, "total": calls in the step, if known}.
Progress = Callable[[dict[str, Any]], None]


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
    """Learn a prompt from a file of examples, or from dicts, pairs or `Example`s."""
    graph = build_graph(method, demonstrations=demonstrations)
    given = graph_input(_read(examples, columns), task, instruction)
    run = _Run(on_progress)
    for event in graph.stream(
        given, context=Settings.of(**options), stream_mode=["custom", "updates"]
    ):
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
    read = await asyncio.to_thread(_read, examples, columns)
    run = _Run(on_progress)
    async for event in graph.astream(
        graph_input(read, task, instruction),
        context=Settings.of(**options),
        stream_mode=["custom", "updates"],
    ):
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
