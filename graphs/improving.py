"""The graph `improve`, and the functions that run it.

read_corrections -> answer_before -> check_corrections -> (induce_rules -> try_rule ...)
-> measure_confidence -> compare -> (review_changes) -> assemble_prompt
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any, Unpack

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer

from induct_learn.core.calls.threads import in_own_thread
from induct_learn.core.files.columns import AUTOMATIC, Columns
from induct_learn.core.files.examples import Examples
from induct_learn.core.runs.corrections import Correction, read_corrections
from induct_learn.core.settings import ImproveOptions, Settings
from induct_learn.core.tracing import redacted
from induct_learn.graphs.builder import Builder
from induct_learn.nodes import review
from induct_learn.nodes.improving import check, compare, mend
from induct_learn.nodes.improving import read_corrections as reading
from induct_learn.nodes.improving.state import Changes, ImproveInput, ImproveOutput, ImproveState
from induct_learn.prompts.prompt import Prompt

NODES: dict[str, Any] = {
    node.__name__: node
    for node in (
        reading.read_corrections,
        check.answer_before,
        check.check_corrections,
        mend.induce_rules,
        mend.try_rule,
        check.measure_confidence,
        compare.compare,
        review.review_changes,
        compare.assemble_prompt,
    )
}


def build_improve_graph(
    checkpointer: Checkpointer = None,
) -> CompiledStateGraph[ImproveState, Settings, ImproveInput, ImproveOutput]:
    """It takes a `prompt` and `corrections`, and gives the better `prompt` and its `changes`."""
    graph = StateGraph(
        ImproveState, Settings, input_schema=ImproveInput, output_schema=ImproveOutput
    )
    return wire(graph, NODES).compile(checkpointer, name="improve")


def wire(graph: Builder, nodes: dict[str, Any]) -> Builder:
    for name, node in nodes.items():
        graph.add_node(name, node)
    graph.add_edge(START, "read_corrections").add_edge("answer_before", "check_corrections")
    graph.add_conditional_edges(
        "read_corrections",
        reading.has_corrections,
        {"some are new": "answer_before", "all known": END},
    )
    graph.add_conditional_edges(
        "check_corrections",
        mend.wants_rules,
        {"mistakes": "induce_rules", "none left": "measure_confidence"},
    )
    for source in ("induce_rules", "try_rule"):
        graph.add_conditional_edges(
            source, mend.has_rule, {"try one": "try_rule", "done": "measure_confidence"}
        )
    graph.add_edge("measure_confidence", "compare").add_conditional_edges(
        "compare",
        review.wants_changes_reviewed,
        {"review": "review_changes", "go on": "assemble_prompt"},
    )
    return graph.add_conditional_edges(
        "review_changes",
        review.after_review,
        {"approved": "assemble_prompt", "edited": "check_corrections"},
    )


_graph = cache(build_improve_graph)


def improve(
    prompt: Prompt,
    corrections: Examples,
    *,
    columns: Columns = AUTOMATIC,
    new_label: str | Iterable[str] = (),
    **options: Unpack[ImproveOptions],
) -> Prompt:
    """The prompt with these corrections: a run's output, or examples as `learn` takes them.

    Its `improved` says which rows were fixed and broken. `new_label` names any new labels or
    fields that only look like typos of known ones.
    """
    given = read_corrections(
        corrections,
        replace(columns, remembered=prompt.input_columns, remembered_output=prompt.output_column),
    )
    confirmed = [new_label] if isinstance(new_label, str) else list(new_label)
    return run_improve(prompt, given, confirmed, Settings.of(**options))[0]


async def aimprove(
    prompt: Prompt,
    corrections: Examples,
    *,
    columns: Columns = AUTOMATIC,
    new_label: str | Iterable[str] = (),
    **options: Unpack[ImproveOptions],
) -> Prompt:
    """The async twin of `improve`."""
    budget = options["budget"] = Settings.of(**options).open_budget()
    return await in_own_thread(
        lambda: improve(prompt, corrections, columns=columns, new_label=new_label, **options),
        budget,
    )


def run_improve(
    prompt: Prompt, corrections: list[Correction], confirmed: list[str], settings: Settings
) -> tuple[Prompt, Changes | None]:
    given: Any = [
        {**one.to_json(), "given": answered, "row": one.origin} for one, answered in corrections
    ]
    with redacted():
        result = _graph().invoke(
            {"prompt": prompt.to_dict(), "corrections": given, "new_label": confirmed},
            context=settings.but(budget=settings.open_budget()),
        )
    better = Prompt.from_dict(result["prompt"])
    # A Python type, such as a Pydantic model, still gives the values unless the type has grown.
    keeps_type = better.answer == prompt.answer
    return better.but(answer=prompt.answer) if keeps_type else better, result["changes"]
