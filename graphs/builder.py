"""One builder turns a row of the method table into that method's state graph."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer

from induct_learn.core.settings import Settings
from induct_learn.graphs.methods import Method, choose_recipe, find_method
from induct_learn.nodes import routers
from induct_learn.nodes.answer_verification import answer_verification
from induct_learn.nodes.assemble_prompt import assemble_prompt, no_instruction
from induct_learn.nodes.check import check_against_few_shot, use_plainer_prompt
from induct_learn.nodes.cot_rewriting import cot_rewriting
from induct_learn.nodes.induction_by_section import induction_by_section
from induct_learn.nodes.inference import inference
from induct_learn.nodes.inline import Inline
from induct_learn.nodes.instruction_induction import instruction_induction
from induct_learn.nodes.ladder import fill_with_examples, instruction_repair, use_spares
from induct_learn.nodes.node import Node, as_runnable
from induct_learn.nodes.pick_demonstrations import pick_chains, pick_examples
from induct_learn.nodes.read_input import read_input
from induct_learn.nodes.review import review_instruction
from induct_learn.nodes.state import Demonstrations, Input, Output, State
from induct_learn.nodes.strategy_generation import strategy_generation

Router = Callable[[State], str]
Graph = CompiledStateGraph[State, Settings, Input, Output]

DEMONSTRATION_STEPS: dict[Demonstrations, tuple[Node, ...]] = {
    "none": (),
    "plain": (pick_examples,),
    "learned": (cot_rewriting, answer_verification, pick_chains),
}


class Builder(StateGraph[State, Settings, Input, Output]):
    """How nodes and routers join a graph. The server's builder puts its guard round each."""

    def add_step(self, name: str, node: Node) -> None:
        self.add_node(name, as_runnable(node, name))

    def add_router(self, source: str, router: Router, paths: dict[Any, str]) -> None:
        self.add_conditional_edges(source, Inline(router), paths)

    def add_start(self, read: Node) -> None:
        self.add_step("read_input", read)
        self.add_edge(START, "read_input")

    def add_finish(self) -> str:
        """Adds the end of learning, and returns its last node."""
        self.add_step("assemble_prompt", assemble_prompt)
        return "assemble_prompt"


def build_graph(
    method: str = "auto",
    checkpointer: Checkpointer = None,
    *,
    demonstrations: Demonstrations | None = None,
) -> Graph:
    """A method's compiled graph. `demonstrations` replaces the kind that the method uses."""
    name, row = find_method(method, demonstrations)
    graph = Builder(State, Settings, input_schema=Input, output_schema=Output)
    return lay_out(graph, name, row).compile(checkpointer, name=name)


def lay_out(graph: Builder, name: str, row: Method) -> Builder:
    graph.add_start(partial(read_input, partial(choose_recipe, name, row)))
    answering: dict[Any, str] = {"questions": "inference", "done": END}
    if name == "auto":
        _add_auto(graph)
        learning = {"learn": "instruction_induction", "no answers": "strategy_generation"}
        graph.add_router("read_input", routers.learn_by_data, learning | answering)
    else:
        learning = {"learn": _add_method(graph, row)}
        graph.add_router("read_input", routers.learn_or_answer, learning | answering)
    graph.add_router(graph.add_finish(), routers.any_questions, answering)
    _chain(graph, [*_add(graph, inference), END])
    return graph


def _add_method(graph: Builder, method: Method) -> str:
    """The instruction's steps, then the demonstrations'. Returns the first node."""
    later = [*_add(graph, *DEMONSTRATION_STEPS[method.demonstrations]), "assemble_prompt"]
    _chain(graph, later)
    if not method.steps:
        return later[0]
    steps = _add(graph, *method.steps)
    _chain(graph, steps)
    if method.steps[-1] is instruction_induction:
        _add_validation(graph, then=later[0], otherwise="no_instruction")
    else:
        graph.add_router(steps[-1], routers.wants_review, _add_review(graph, later[0]))
    return steps[0]


def _add_auto(graph: Builder) -> None:
    _chain(graph, _add(graph, strategy_generation, instruction_induction))
    _add_validation(graph, then="instruction_ready", otherwise="instruction_failed")
    graph.add_node("instruction_ready", lambda state: {})
    graph.add_node("instruction_failed", lambda state: {})
    checking: dict[Any, str] = {
        "check": "check_against_few_shot",
        "nothing to check on": "assemble_prompt",
    }
    graph.add_router(
        "instruction_ready", routers.wants_practice, {"practise": "cot_rewriting"} | checking
    )
    graph.add_router(
        "instruction_failed",
        routers.can_fall_back,
        {"answers": "use_plainer_prompt", "no answers": "no_instruction"},
    )

    # The insufficient-k ladder: spares, then a repair, then plain examples.
    _chain(graph, _add(graph, use_spares, cot_rewriting, answer_verification))
    _add(graph, instruction_repair, pick_chains, fill_with_examples)
    graph.add_router(
        "answer_verification",
        routers.enough_chains,
        {
            "enough": "pick_chains",
            "try spares": "use_spares",
            "repair": "instruction_repair",
            "nothing left": "pick_chains",
        },
    )
    graph.add_router(
        "instruction_repair",
        routers.was_repaired,
        {"repaired": "cot_rewriting", "unchanged": "pick_chains"},
    )
    graph.add_router(
        "pick_chains", routers.enough_demonstrations, {"too few": "fill_with_examples"} | checking
    )
    graph.add_router("fill_with_examples", routers.can_check, checking)

    _add(graph, check_against_few_shot, use_plainer_prompt)
    graph.add_router(
        "check_against_few_shot",
        routers.check_winner,
        {"learned holds": "assemble_prompt", "plainer wins": "use_plainer_prompt"},
    )
    graph.add_edge("use_plainer_prompt", "assemble_prompt")


def _add_validation(graph: Builder, then: str, otherwise: str) -> None:
    """An invalid instruction is asked for once more, then one section at a time."""
    _add(graph, induction_by_section, no_instruction)
    valid = _add_review(graph, then)
    graph.add_router(
        "instruction_induction",
        routers.is_instruction_valid,
        valid | {"invalid": "instruction_induction", "invalid twice": "induction_by_section"},
    )
    graph.add_router(
        "induction_by_section", routers.are_sections_valid, valid | {"unusable": otherwise}
    )


def _add_review(graph: Builder, then: str) -> dict[Any, str]:
    _chain(graph, [*_add(graph, review_instruction), then])
    return {"valid": then, "to review": "review_instruction"}


def _add(graph: Builder, *nodes: Node) -> list[str]:
    for node in nodes:
        graph.add_step(node.__name__, node)
    return [node.__name__ for node in nodes]


def _chain(graph: Builder, names: list[str]) -> None:
    for source, target in pairwise(names):
        graph.add_edge(source, target)
