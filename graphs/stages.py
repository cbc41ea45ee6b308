"""The three stages of learning, each a sub-graph. The papers' steps are their nodes.

induce    (strategy generation), instruction induction
practise  CoT rewriting, answer verification, and for `auto` the insufficient-k ladder
select    for `auto`, the check against plainer prompts, or with many examples the race
"""

from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from induct_learn.core.methods import Method
from induct_learn.nodes import check, ladder, race, rules, self_discover
from induct_learn.nodes.answer_verification import answer_verification
from induct_learn.nodes.calibrate import calibrate, measure_winner, wants_confidence
from induct_learn.nodes.context import Context
from induct_learn.nodes.cot_rewriting import cot_rewriting
from induct_learn.nodes.induction_by_section import after_sections, induction_by_section
from induct_learn.nodes.instruction_induction import (
    after_induction,
    has_answers,
    instruction_induction,
    no_instruction,
)
from induct_learn.nodes.label_notes import describe_labels
from induct_learn.nodes.pick_demonstrations import pick_chains, pick_examples
from induct_learn.nodes.state import Draft, Inducing, Practising, Selecting
from induct_learn.nodes.strategy_generation import strategy_generation

Stage = CompiledStateGraph[Any, Context, Draft, Draft]

STEPS: dict[str, Any] = {
    step.__name__: step
    for step in (
        strategy_generation,
        instruction_induction,
        self_discover.select_heuristics,
        self_discover.adapt_heuristics,
        self_discover.plan_reasoning,
    )
}


def stages_of(method: Method) -> list[Stage]:
    wanted = {
        induce: bool(method.steps),
        practise: method.demonstrations != "none",
        select: method.name == "auto",
    }
    return [build(method) for build, is_wanted in wanted.items() if is_wanted]


def induce(method: Method) -> Stage:
    graph = StateGraph(Inducing, Context, input_schema=Draft, output_schema=Draft)
    if method.name == "auto":
        graph.add_sequence([strategy_generation, instruction_induction])
        first: dict[Any, str] = {
            "answers": "instruction_induction",
            "no answers": "strategy_generation",
        }
        graph.add_conditional_edges(START, has_answers, first)
    else:
        graph.add_sequence([STEPS[name] for name in method.steps])
        graph.add_edge(START, method.steps[0])

    if "instruction_induction" in method.steps:
        # An invalid instruction is asked for once more, then one section at a time.
        graph.add_node(induction_by_section).add_node(no_instruction)
        graph.add_conditional_edges(
            "instruction_induction",
            after_induction,
            {
                "valid": END,
                "invalid": "instruction_induction",
                "invalid twice": "induction_by_section",
            },
        )
        graph.add_conditional_edges(
            "induction_by_section", after_sections, {"valid": END, "unusable": "no_instruction"}
        )
    return graph.compile(name="induce")


def practise(method: Method) -> Stage:
    graph = StateGraph(Practising, Context, input_schema=Draft, output_schema=Draft)
    if method.name == "auto":
        return _with_ladder(graph).compile(name="practise")
    steps: list[Any] = [cot_rewriting, answer_verification, pick_chains]
    if method.demonstrations == "plain":
        steps = [pick_examples]
    return graph.add_sequence(steps).add_edge(START, steps[0].__name__).compile(name="practise")


def _with_ladder(
    graph: StateGraph[Practising, Context, Draft, Draft],
) -> StateGraph[Practising, Context, Draft, Draft]:
    """When fewer than k chains pass: spares, then a repair, then plain examples."""
    graph.add_sequence([ladder.use_spares, cot_rewriting, answer_verification])
    graph.add_node(ladder.instruction_repair).add_node(pick_chains)
    graph.add_node(ladder.fill_with_examples)
    graph.add_conditional_edges(
        START, ladder.wants_practice, {"practise": "cot_rewriting", "skip": END}
    )
    graph.add_conditional_edges(
        "answer_verification",
        ladder.enough_chains,
        {
            "k passed": "pick_chains",
            "try spares": "use_spares",
            "repair": "instruction_repair",
            "nothing left": "pick_chains",
        },
    )
    graph.add_conditional_edges(
        "instruction_repair",
        ladder.was_repaired,
        {"repaired": "cot_rewriting", "unchanged": "pick_chains"},
    )
    return graph.add_conditional_edges(
        "pick_chains", ladder.enough_shown, {"k shown": END, "too few": "fill_with_examples"}
    )


def select(method: Method) -> Stage:
    graph = StateGraph(Selecting, Context, input_schema=Draft, output_schema=Draft)
    graph.add_conditional_edges(
        START, race.wants_race, {"few": "pick_items", "many": "describe_labels"}
    )

    graph.add_node(check.pick_items).add_node(check.score_candidates)
    graph.add_conditional_edges(
        "pick_items", check.can_check, {"check": "score_candidates", "too few to check on": END}
    )
    graph.add_conditional_edges(
        "score_candidates", wants_confidence, {"measure": "measure_winner", "too few": END}
    )

    graph.add_sequence([describe_labels, race.race_round]).add_node(race.pick_winner)
    graph.add_node(rules.induce_rules).add_node(rules.try_rule)
    graph.add_sequence([measure_winner, race.try_all_examples, calibrate])
    graph.add_conditional_edges(
        "race_round", race.keeps_racing, {"race on": "race_round", "decided": "pick_winner"}
    )
    graph.add_conditional_edges(
        "pick_winner",
        rules.wants_rules,
        {"mistakes": "induce_rules", "too few": "measure_winner"},
    )
    for source in ("induce_rules", "try_rule"):
        graph.add_conditional_edges(
            source, rules.has_rule, {"try one": "try_rule", "done": "measure_winner"}
        )
    return graph.compile(name="select")
