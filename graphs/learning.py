"""`learn` and `improve`, with their async twins: read a file, run a graph, return its prompt."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Unpack, cast

from induct_learn.answering.prompt import Answer, Declared, Prompt
from induct_learn.core.calls.caller import async_twin
from induct_learn.core.errors import BudgetSpent
from induct_learn.core.example import Example, ExampleJson
from induct_learn.core.files.columns import AUTOMATIC, Columns
from induct_learn.core.files.examples import Examples, ExampleSet, read_example_set
from induct_learn.core.methods import Demonstrations
from induct_learn.core.prediction import Value
from induct_learn.core.settings import ImproveOptions, LearnOptions, Settings
from induct_learn.graphs.builder import build_graph, build_improve_graph
from induct_learn.graphs.estimate import estimate_learning
from induct_learn.nodes.improve.corrections import Changes
from induct_learn.runs.corrections import Correction, read_corrections

_graph, _improve_graph = cache(build_graph), cache(build_improve_graph)


def learn(
    examples: Examples | ExampleSet = (),
    task: str = "",
    *,
    method: str = "",
    demonstrations: Demonstrations | None = None,
    instruction: str = "",
    columns: Columns | None = None,
    answer: Answer[Declared] = None,
    tools: Sequence[Any] | None = None,
    **options: Unpack[LearnOptions],
) -> "Prompt[Declared]":  # unquoted, Pydantic would build a class at import
    """Learn a prompt from a file, from `langsmith:DATASET`, or from dicts, pairs or `Example`s.

    With `tools`, the examples are conversations, and each choice of tool in them is learned.
    With a `journal` file, a repeat after a stop pays only for the calls that are missing.
    """
    given = read_given(examples, columns, tools)
    settings = Settings.of(answer=given.schema if answer is None else answer, **options)
    method = method_meant(method, instruction)
    # A limit that would stop learning part-way is refused before anything is paid for.
    if settings.max_calls is not None and not (
        settings.journal and Path(settings.journal).exists()
    ):
        forecast = estimate_learning(given.examples, settings, method, demonstrations, instruction)
        if settings.max_calls < forecast.fewest_calls:
            raise BudgetSpent(
                f"{method} needs at least {forecast.fewest_calls} calls for these examples. "
                "Raise `max_calls=`, or lower `n=`."
            )
    settings = settings.but(budget=settings.open_budget())
    return run_method(given, task, method, demonstrations, instruction, settings)


def run_method(
    given: ExampleSet,
    task: str,
    method: str,
    demonstrations: Demonstrations | None,
    instruction: str,
    settings: Settings,
) -> Prompt:
    examples = list(map(_as_input, given.examples))
    result = _graph(method, demonstrations=demonstrations).invoke(
        {"task": task, "examples": examples, "instruction": instruction}, context=settings
    )
    prompt = Prompt.from_dict(result["prompt"]).with_answer(settings.answer)
    if given.schema:  # or it would not see a tool's result, and would choose that tool again
        prompt = prompt.but(conversation=True)
    return prompt.but(input_columns=given.input_columns, output_column=given.output_column)


def improve(
    prompt: Prompt[Value],
    corrections: Examples,
    *,
    columns: Columns = AUTOMATIC,
    new_label: str | Iterable[str] = (),
    **options: Unpack[ImproveOptions],
) -> Prompt[Value]:
    """Take corrections into a prompt: a run's output, or examples as `learn` takes them.

    Its `improved` says which rows were fixed and broken. `new_label` names any new labels or
    fields that only look like typos of known ones.
    """
    settings = Settings.of(**options)
    given = read_corrections(
        corrections,
        replace(columns, remembered=prompt.input_columns, remembered_output=prompt.output_column),
        prompt,
        settings.all_checked,
    )
    confirmed = [new_label] if isinstance(new_label, str) else list(new_label)
    return run_improve(prompt, given, confirmed, settings)[0]


alearn, aimprove = async_twin(learn), async_twin(improve)


def run_improve(
    prompt: Prompt, corrections: list[Correction], confirmed: list[str], settings: Settings
) -> tuple[Prompt, Changes | None]:
    given: Any = [
        {**_as_input(example), "given": answered, "reason": reason}
        for example, answered, reason in corrections
    ]
    result = _improve_graph().invoke(
        {"prompt": prompt.to_dict(), "corrections": given, "new_label": confirmed},
        context=settings.but(budget=settings.open_budget()),
    )
    better = Prompt.from_dict(result["prompt"])
    # A Python type, such as a Pydantic model, still gives the values unless the type has grown.
    keeps_type = better.answer == prompt.answer
    return better.but(answer=prompt.answer) if keeps_type else better, result["changes"]


def _as_input(example: Example) -> ExampleJson:
    return example.to_json() | {"row": example.origin}


def read_given(
    examples: Examples | ExampleSet | None,
    columns: Columns | None,
    tools: Sequence[Any] | None = None,
) -> ExampleSet:
    if isinstance(examples, ExampleSet):
        return examples
    # Several baselines need no examples at all. A data frame has no truth value to ask for.
    if examples is None or (isinstance(examples, Sequence) and not examples):
        return ExampleSet([], ())
    return read_example_set(cast(Examples, examples), columns or Columns(), tools=tools)


def method_meant(method: str, instruction: str) -> str:
    """Name the method to run. With none named, the user's instruction is used as it is."""
    return method or ("human" if instruction else "auto")
