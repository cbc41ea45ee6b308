"""The methods, one row each. docs/learning.md says where else a new one is listed."""

from dataclasses import dataclass, replace
from typing import get_args

from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.nodes.instruction_induction import instruction_induction
from induct_learn.nodes.node import Node
from induct_learn.nodes.read_input import Recipe
from induct_learn.nodes.self_discover import adapt_heuristics, plan_reasoning, select_heuristics
from induct_learn.nodes.state import Demonstrations
from induct_learn.nodes.strategy_generation import strategy_generation
from induct_learn.prompts.formats import Reasoning


@dataclass(frozen=True)
class Method:
    steps: tuple[Node, ...] = ()  # the nodes that write the instruction
    demonstrations: Demonstrations = "none"
    reasoning: Reasoning = "by_steps"  # what the answering model is asked to write first
    n: int = 9
    needs: tuple[str, ...] = ()


METHODS = {
    # `auto` stands for one of the next three, and adds the ladder and the check.
    "auto": Method((instruction_induction,), "learned"),
    "induct-learn": Method((instruction_induction,), "learned", needs=("answers",)),
    "audio-induct": Method(
        (instruction_induction,), reasoning="from_audio", n=3, needs=("clips", "answers")
    ),
    "strategy-induct": Method((strategy_generation, instruction_induction), n=3),
    "induct": Method((instruction_induction,), needs=("answers",)),
    "self-discover": Method((select_heuristics, adapt_heuristics, plan_reasoning)),
    "human": Method(needs=("instruction",)),
    "few-shot": Method(demonstrations="plain", reasoning="none"),
    "zero-shot": Method(reasoning="none"),
    "zero-shot-cot": Method(reasoning="freely"),
    "strategic-cot": Method(reasoning="by_strategy"),
}


def find_method(name: str, demonstrations: Demonstrations | None = None) -> tuple[str, Method]:
    name = name.replace("_", "-")
    if name not in METHODS:
        raise InductLearnError(f"There is no method {name!r}. Choose from: {', '.join(METHODS)}.")
    method = METHODS[name]
    if demonstrations is None:
        return name, method
    if demonstrations not in get_args(Demonstrations):
        raise InductLearnError("Demonstrations are none, plain or learned.")
    if name == "auto":
        raise InductLearnError("`auto` chooses its demonstrations. Name a --method to set them.")
    if demonstrations == "learned" and method.reasoning == "none":
        method = replace(method, reasoning="freely")
    return name, replace(method, demonstrations=demonstrations)


def method_meant(method: str, instruction: str) -> str:
    """An instruction of the user's own leaves `auto` nothing to induce."""
    return "human" if instruction and method == "auto" else method


def choose_recipe(name: str, method: Method, examples: list[Example], instruction: str) -> Recipe:
    """The recipe for this data, once the data is known to be what the method needs."""
    is_auto = name == "auto"
    has = {
        "answers": any(one.output is not None for one in examples),
        "clips": any(one.audio for one in examples),
        "instruction": bool(instruction),
    }
    if not examples and (method.steps or method.demonstrations != "none"):
        raise InductLearnError(f"{name} needs examples to learn from, and there are none.")
    if is_auto:
        by_kind = "audio-induct" if has["clips"] else "induct-learn"
        name, method = find_method(by_kind if has["answers"] else "strategy-induct")
    needs = (*method.needs, *(["answers"] if method.demonstrations != "none" else []))
    if missing := [need for need in needs if not has[need]]:
        raise InductLearnError(f"{name} needs {_HOW_TO_GIVE[missing[0]]}")
    if instruction and "instruction" not in needs:
        raise InductLearnError(f"{name} would ignore your instruction. Use --method human.")
    return Recipe(name, method.reasoning, method.demonstrations, method.n, is_auto)


_HOW_TO_GIVE = {
    "answers": "examples with answers. Add them (--output-column), or use strategy-induct.",
    "clips": "examples with audio. Add an `audio` column (--audio-column), or use induct-learn.",
    "instruction": "your instruction. Give it with --instruction FILE.",
}
