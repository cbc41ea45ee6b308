"""`learn` and `alearn`: read the examples, run the method's graph, return its prompt."""

import asyncio
from collections.abc import Sequence
from typing import Unpack

from induct_learn.core.errors import BudgetSpent
from induct_learn.core.example import Example
from induct_learn.core.files.columns import Columns
from induct_learn.core.files.examples import Examples, read_examples
from induct_learn.core.settings import LearnOptions, Settings
from induct_learn.core.tracing import redacted
from induct_learn.graphs.builder import Graph, build_graph
from induct_learn.graphs.estimate import estimate_learning
from induct_learn.graphs.methods import method_meant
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
    settings, rows = Settings.of(**options), _read(examples, columns)
    graph = _graph_for(rows, settings, method, demonstrations, instruction)
    with redacted():
        result = graph.invoke(graph_input(rows, task, instruction), context=settings)
    return Prompt.from_dict(result["prompt"])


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
    settings, rows = Settings.of(**options), await asyncio.to_thread(_read, examples, columns)
    graph = await asyncio.to_thread(_graph_for, rows, settings, method, demonstrations, instruction)
    with redacted():
        result = await graph.ainvoke(graph_input(rows, task, instruction), context=settings)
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


def _graph_for(
    examples: list[Example],
    settings: Settings,
    method: str,
    demonstrations: Demonstrations | None,
    instruction: str,
) -> Graph:
    """Also refuses a limit that would stop learning after some of it was paid for."""
    method = method_meant(method, instruction)
    if settings.max_calls is not None:
        fewest = estimate_learning(
            examples, settings, method, demonstrations, instruction
        ).fewest_calls
        if settings.max_calls < fewest:
            raise BudgetSpent(
                f"{method} needs at least {fewest} calls for these examples. "
                "Raise --max-calls, or lower -n."
            )
    return build_graph(method, demonstrations=demonstrations)


def _read(examples: Examples, columns: Columns | None) -> list[Example]:
    # Several baselines need no examples at all. A data frame has no truth value to ask for.
    if examples is None or (isinstance(examples, Sequence) and not examples):
        return []
    return read_examples(examples, columns or Columns())
