"""`learn` and `alearn`: read the examples, run the method's graph, return its prompt."""

import asyncio
from typing import Unpack

from induct_learn.core.example import Example
from induct_learn.core.files.columns import Columns
from induct_learn.core.files.examples import Examples, read_examples
from induct_learn.core.settings import LearnOptions, Settings
from induct_learn.core.tracing import redacted
from induct_learn.graphs.builder import build_graph
from induct_learn.nodes.state import Demonstrations, ExampleData, Input
from induct_learn.prompts.prompt import Prompt


def learn(
    examples: Examples = (),
    task: str = "",
    *,
    method: str = "auto",
    demonstrations: Demonstrations | None = None,
    instruction: str = "",
    columns: Columns | None = None,
    **options: Unpack[LearnOptions],
) -> Prompt:
    """Learn a prompt from a file, from `langsmith:DATASET`, or from dicts, pairs or `Example`s."""
    graph = build_graph(method, demonstrations=demonstrations)
    given = graph_input(_read(examples, columns), task, instruction)
    with redacted():
        return Prompt.from_dict(graph.invoke(given, context=Settings.of(**options))["prompt"])


async def alearn(
    examples: Examples = (),
    task: str = "",
    *,
    method: str = "auto",
    demonstrations: Demonstrations | None = None,
    instruction: str = "",
    columns: Columns | None = None,
    **options: Unpack[LearnOptions],
) -> Prompt:
    """The async twin of `learn`."""
    graph = build_graph(method, demonstrations=demonstrations)
    given = graph_input(await asyncio.to_thread(_read, examples, columns), task, instruction)
    with redacted():
        result = await graph.ainvoke(given, context=Settings.of(**options))
    return Prompt.from_dict(result["prompt"])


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
