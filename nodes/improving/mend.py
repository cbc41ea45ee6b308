"""Rules for the corrections that are still wrong. One stays if it fixes more than it breaks."""

from typing import Any, Literal

from langgraph.runtime import Runtime

from induct_learn.nodes.improving.state import ImproveState, TriedRule
from induct_learn.nodes.improving.work import Work
from induct_learn.nodes.rules import LEAST_GAIN, MISTAKES_SHOWN, rules_from
from induct_learn.nodes.state import Result, is_right

FEW_MISTAKES = 3  # among more, some rule would fix one by chance
ITEMS_AT_ONCE = 8


def wants_rules(state: ImproveState, runtime: Runtime[Any]) -> Literal["mistakes", "none left"]:
    """No rule is written after a person's edit, or for the classifier, which cannot read one."""
    work = Work(state, runtime)
    is_of_use = not (state["edited"] or work.prompt.is_classified_for(work.answerer.model.name))
    return "mistakes" if is_of_use and _mistakes(state) else "none left"


def induce_rules(state: ImproveState, runtime: Runtime[Any]) -> ImproveState:
    """Where all the rules together fix too little, none is worth a trial of its own."""
    work, mistakes = Work(state, runtime), _mistakes(state)
    shown = [(work.items[one["number"]], one["answer"]) for one in mistakes]
    rules = rules_from(shown, work.prompt.task, work.prompt.answer, work.learner, "all")
    new = [rule for rule in dict.fromkeys(rules) if rule not in work.prompt.rules]
    if len(new) > 1:
        after = work.ask_model((one["number"] for one in mistakes), "try_rules", *new)
        if (fixed := sum(map(is_right, after))) < _least_gain(mistakes):
            tried = [TriedRule(rule=rule, fixed=fixed, broken=None, kept=False) for rule in new]
            return {"proposed": [], "tried": tried, "usage": work.usage}
    return {"proposed": new, "usage": work.usage}


def has_rule(state: ImproveState) -> Literal["try one", "done"]:
    return "try one" if state["proposed"] and _mistakes(state) else "done"


def try_rule(state: ImproveState, runtime: Runtime[Any]) -> ImproveState:
    """The mistakes go first, as they show at few calls whether the rest are worth asking."""
    work, (rule, *proposed) = Work(state, runtime), state["proposed"]
    mistakes, before = _mistakes(state), {one["number"]: one for one in state["results"]}
    after = work.ask_model((one["number"] for one in mistakes), "try_rule", rule)
    fixed, broken = sum(map(is_right, after)), None
    if fixed >= _least_gain(mistakes):
        right, broken = [at for at, one in before.items() if is_right(one)], 0
        while right and broken < fixed:
            some, right = right[:ITEMS_AT_ONCE], right[ITEMS_AT_ONCE:]
            after += (answered := work.ask_model(some, "try_rule", rule))
            broken += len(some) - sum(map(is_right, answered))
    kept = broken is not None and broken < fixed
    tried: TriedRule = {"rule": rule, "fixed": fixed, "broken": broken, "kept": kept}
    update: ImproveState = {"proposed": proposed, "tried": [*state["tried"], tried]}
    if kept:
        left = sorted(before.keys() - {one["number"] for one in after})
        update["results"] = after + work.ask_model(left, "try_rule", rule)
        update["wording"] = {**state["wording"], "rules": [*work.prompt.rules, rule]}
    return {**update, "usage": work.usage}


def _least_gain(mistakes: list[Result]) -> int:
    return 1 if len(mistakes) <= FEW_MISTAKES else LEAST_GAIN


def _mistakes(state: ImproveState) -> list[Result]:
    corrections = (one for one in state["results"] if one["number"] < len(state["pool"]))
    return [one for one in corrections if not is_right(one)][:MISTAKES_SHOWN]
