"""The stages, each a sub-graph with a state of its own. The papers' steps are their nodes.

induce    (strategy generation), instruction induction, or for `auto` a guideline
practise  CoT rewriting, answer verification, and for `auto` what to do when too few pass
select    for `auto`, the check against plainer prompts, or with many examples the race
revise    for `improve`, checking the corrections, and what they fix and break
rules     the rules loop, which is a node of `select`, and of `revise`
"""

from itertools import pairwise
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from induct_learn.core.methods import Method
from induct_learn.nodes import practise, rules
from induct_learn.nodes.context import Context, LearnContext
from induct_learn.nodes.improve import revise
from induct_learn.nodes.induce import guideline, induction
from induct_learn.nodes.select import amend, compare

Stage = CompiledStateGraph[Any, Any, Any, Any]


def induce_stage(method: Method) -> Stage:
    graph = StateGraph(
        induction.InduceState,
        LearnContext,
        input_schema=induction.InduceOutput,
        output_schema=induction.InduceOutput,
    )
    if method.adapts:
        graph.add_node(guideline.write_guideline)
        graph.add_sequence([induction.strategy_generation, induction.instruction_induction])
        graph.add_conditional_edges(
            START,
            guideline.how_to_induce,
            {
                "many examples": "write_guideline",
                "few examples": "instruction_induction",
                "no answers": "strategy_generation",
                "only a policy": END,
            },
        )
        graph.add_conditional_edges(
            "write_guideline",
            guideline.after_guideline,
            {"written": END, "none": "instruction_induction"},
        )
    else:
        graph.add_edge(START, method.step_names[0])
        for step in method.steps:
            graph.add_node(induction.step_named(step) if isinstance(step, str) else step)

    for name, following in pairwise([*method.step_names, END]):
        if name != "instruction_induction":
            graph.add_edge(name, following)
            continue
        # An invalid instruction is asked for once more, then one section at a time.
        graph.add_node(induction.induction_by_section).add_edge("induction_by_section", following)
        graph.add_conditional_edges(
            name,
            induction.after_induction,
            {"valid": following, "invalid": name, "invalid twice": "induction_by_section"},
        )
    return graph.compile(name="induce")


def practise_stage(method: Method) -> Stage:
    graph = StateGraph(
        practise.PractiseState,
        LearnContext,
        input_schema=practise.PractiseInput,
        output_schema=practise.PractiseOutput,
    )
    if method.demonstrations == "plain":
        graph.add_node(practise.pick_examples).add_edge(START, "pick_examples")
        return graph.compile(name="practise")

    graph.add_sequence([practise.cot_rewriting, practise.answer_verification])
    graph.add_node(practise.pick_chains)
    if not method.selects:
        graph.add_edge(START, "cot_rewriting").add_edge("answer_verification", "pick_chains")
        return graph.compile(name="practise")

    graph.add_node(practise.use_spares).add_node(practise.instruction_repair)
    graph.add_node(practise.fill_with_examples)
    graph.add_conditional_edges(
        START, practise.wants_practice, {"practise": "cot_rewriting", "skip": END}
    )
    graph.add_conditional_edges(
        "answer_verification",
        practise.enough_chains,
        {
            "k passed": "pick_chains",
            "try spares": "use_spares",
            "repair": "instruction_repair",
            "nothing left": "pick_chains",
        },
    )
    graph.add_edge("use_spares", "cot_rewriting")
    graph.add_conditional_edges(
        "instruction_repair",
        practise.was_repaired,
        {"repaired": "cot_rewriting", "unchanged": "pick_chains"},
    )
    graph.add_conditional_edges(
        "pick_chains", practise.enough_shown, {"k shown": END, "too few": "fill_with_examples"}
    )
    return graph.compile(name="practise")


def select_stage() -> Stage:
    graph = StateGraph(
        compare.SelectState,
        LearnContext,
        input_schema=compare.SelectInput,
        output_schema=compare.SelectOutput,
    )
    graph.add_conditional_edges(
        START,
        compare.wants_race,
        {"few": "pick_items", "many": "start_race", "many, for another model": "clarify_guideline"},
    )

    graph.add_node(compare.pick_items).add_node(compare.score_candidates)
    graph.add_conditional_edges(
        "pick_items",
        compare.can_check,
        {"check": "score_candidates", "measure": "measure_winner", "too few": END},
    )
    graph.add_conditional_edges(
        "score_candidates", compare.wants_confidence, {"measure": "measure_winner", "too few": END}
    )

    graph.add_sequence([amend.clarify_guideline, compare.start_race, compare.try_first])
    graph.add_node(compare.race_round)
    for node in ("try_first", "race_round"):
        graph.add_conditional_edges(
            node, compare.keeps_racing, {"race on": "race_round", "decided": "pick_winner"}
        )
    graph.add_node(compare.pick_winner).add_node(compare.pick_mistakes)
    graph.add_conditional_edges(
        "pick_winner",
        compare.how_to_amend,
        {"guideline": "read_held_out", "rules": "pick_mistakes"},
    )
    graph.add_node(amend.read_held_out).add_edge("read_held_out", "try_all_examples")
    # This sub-graph shares its parent's keys and context, so it is simply added as a node.
    graph.add_node("rules", rules_loop())
    graph.add_edge("pick_mistakes", "rules").add_edge("rules", "measure_winner")
    graph.add_sequence([compare.measure_winner, compare.try_all_examples, compare.calibrate])
    return graph.compile(name="select")


def revise_stage() -> Stage:
    graph = StateGraph(
        revise.ReviseState,
        revise.ImproveContext,
        input_schema=revise.Revision,
        output_schema=revise.Revision,
    )
    graph.add_edge(START, "answer_before")
    graph.add_sequence([revise.answer_before, revise.check_policy, revise.check_corrections])
    graph.add_node("rules", rules_loop())
    graph.add_edge("check_corrections", "rules").add_edge("rules", "measure_confidence")
    graph.add_sequence([revise.measure_confidence, revise.compare])
    return graph.compile(name="revise")


def rules_loop() -> Stage:
    graph = StateGraph(
        rules.RulesState, Context, input_schema=rules.RulesInput, output_schema=rules.RulesOutput
    )
    graph.add_node(rules.induce_rules).add_node(rules.try_rule)
    graph.add_conditional_edges(
        START, rules.has_mistakes, {"mistakes": "induce_rules", "none": END}
    )
    for node in ("induce_rules", "try_rule"):
        graph.add_conditional_edges(node, rules.has_rule, {"try one": "try_rule", "done": END})
    return graph.compile(name="rules")
