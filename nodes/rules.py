"""The rules loop: write rules from mistakes, and keep each only if it helps on a trial.

Learning and `improve` both add this sub-graph, and differ only in the input that they give it.
"""

from typing import Literal

from langgraph.runtime import Runtime
from typing_extensions import TypedDict

from induct_learn.core.example import kinds_in
from induct_learn.core.message import Part, Request, system, user
from induct_learn.nodes.context import Context
from induct_learn.nodes.induce.induction import around_examples, describe_mistake, masked
from induct_learn.nodes.induce.privacy import quotes, without_samples
from induct_learn.nodes.induce.sections import list_schema, read_list
from induct_learn.nodes.state import Candidate, Result, numbers_of, right, wrong
from induct_learn.prompts.templates import fill

MOST_RULES = 3
MOST_MISTAKES = 8
FEW_MISTAKES = 3  # among more, some rule would fix one by chance
ITEMS_AT_ONCE = 8


class TriedRule(TypedDict):
    rule: str
    fixed: int  # by all the new rules together, where that was too few to try each
    broken: int | None  # None where it fixed too few to be worth the calls that would tell
    kept: bool


class Trial(TypedDict):
    """What rules are written from, and how they are tried."""

    mistakes: list[Result]
    items: list[int]
    to_fix: list[int]  # those of the items that a rule is meant to get right
    least_gain: int  # in right answers
    together_first: bool  # try all the rules at once, before any alone


class RulesOutput(TypedDict, total=False):
    candidate: Candidate
    results: list[Result]  # the candidate's answers, with the rules that it has now
    tried: list[TriedRule]


class RulesInput(RulesOutput, total=False):
    trial: Trial


class RulesState(RulesInput, total=False):
    proposed: list[str]  # not yet tried


def has_mistakes(state: RulesState) -> Literal["mistakes", "none"]:
    return "mistakes" if state["trial"]["mistakes"] else "none"


def induce_rules(state: RulesState, runtime: Runtime[Context]) -> RulesState:
    """Have the model propose rules. If together they fix too few, none is tried alone."""
    context, trial = runtime.context, state["trial"]
    written = _write_rules(trial["mistakes"][:MOST_MISTAKES], context)
    rules = [rule for rule in dict.fromkeys(written) if rule not in state["candidate"]["rules"]]
    if len(rules) > 1 and trial["together_first"]:
        fixed = len(right(context.ask(_with(state, *rules), _to_fix(state), "try_rules")))
        if fixed < _least_fixed(state):
            tried = [TriedRule(rule=rule, fixed=fixed, broken=None, kept=False) for rule in rules]
            return {"proposed": [], "tried": tried}
    return {"proposed": rules}


def has_rule(state: RulesState, runtime: Runtime[Context]) -> Literal["try one", "done"]:
    may_gain = len(_to_fix(state)) >= state["trial"]["least_gain"]
    is_affordable = runtime.context.calls_left >= len(state["trial"]["items"])
    return "try one" if state["proposed"] and may_gain and is_affordable else "done"


def try_rule(state: RulesState, runtime: Runtime[Context]) -> RulesState:
    """Try the next rule on the mistakes first, which show at few calls if it is worth more."""
    context, trial, (rule, *proposed) = runtime.context, state["trial"], state["proposed"]
    candidate = _with(state, rule)
    after = context.ask(candidate, _to_fix(state), "try_rule")
    fixed, broken, kept = len(right(after)), None, False
    if fixed >= _least_fixed(state):
        to_check = [n for n in numbers_of(right(state["results"])) if n in trial["items"]]
        broken = 0
        while (kept := fixed - broken >= trial["least_gain"]) and to_check:
            some, to_check = to_check[:ITEMS_AT_ONCE], to_check[ITEMS_AT_ONCE:]
            after += (answered := context.ask(candidate, some, "try_rule"))
            broken += len(some) - len(right(answered))
    tried = [*state.get("tried", []), TriedRule(rule=rule, fixed=fixed, broken=broken, kept=kept)]
    if not kept:
        return {"proposed": proposed, "tried": tried}
    after += context.ask(candidate, sorted({*trial["items"]} - {*numbers_of(after)}), "try_rule")
    return {"proposed": proposed, "tried": tried, "candidate": candidate, "results": after}


def _write_rules(mistakes: list[Result], context: Context) -> list[str]:
    """Ask the model for rules. One that quotes an example is dropped."""
    before, after = around_examples("rules", context.task)
    parts: list[Part] = []
    examples = context.numbered(numbers_of(mistakes))
    # Mistakes of one kind stand together.
    for example, result in sorted(zip(examples, mistakes, strict=True), key=lambda p: p[0].answer):
        parts += [*example.media, describe_mistake(example, result["answer"])]
    asked = user(before, *parts, after)
    messages = [system(fill("analyst")), asked if kinds_in(examples) else user(asked.text)]
    request = Request(messages, list_schema("Rules", MOST_RULES))
    [reply] = context.learner.batch([request], "induce_rules", context.needs)
    rules = [] if reply.problem else read_list(reply.text, "Rules")[:MOST_RULES]
    inputs = [example.input.rstrip(".?!") for example in examples]
    return [
        masked(rule, context.answer, examples)
        for rule in (without_samples(rule, inputs) for rule in rules)
        if not any(quotes(rule, text) for text in inputs)
    ]


def _with(state: RulesState, *rules: str) -> Candidate:
    return {**state["candidate"], "rules": [*state["candidate"]["rules"], *rules]}


def _to_fix(state: RulesState) -> list[int]:
    still_wrong = numbers_of(wrong(state["results"]))
    return [number for number in still_wrong if number in state["trial"]["to_fix"]][:MOST_MISTAKES]


def _least_fixed(state: RulesState) -> int:
    return max(state["trial"]["least_gain"], 1 if len(_to_fix(state)) <= FEW_MISTAKES else 2)
