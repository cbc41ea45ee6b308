"""The rules loop: write rules from mistakes, and keep each only if it helps on a trial.

Learning and `improve` both add this sub-graph, and differ only in the input that they give it.
"""

import re
from typing import Literal, NotRequired

from langgraph.runtime import Runtime
from typing_extensions import TypedDict

from induct_learn.core.example import Example, kinds_in
from induct_learn.core.message import Part, Request, system, user
from induct_learn.nodes.context import Context
from induct_learn.nodes.induce.induction import around_examples, as_data, masked
from induct_learn.nodes.induce.privacy import quotes, without_samples
from induct_learn.nodes.induce.sections import list_schema, read_list
from induct_learn.nodes.state import Candidate, Result, numbers_of, right, wrong
from induct_learn.prompts.templates import fill

MOST_RULES = 3
MOST_MISTAKES = 8
FEW_MISTAKES = 3  # among more, some rule would fix one by chance
ITEMS_AT_ONCE = 8
MARKER = re.compile(r"^\s*(?:\d+\.|-) ")  # starts a line of a list
TAG = re.compile(r"\[L\d+\]")  # names a line to the rule writer


class Rule(TypedDict):
    rule: str
    replaces: str | None  # the line that it amends


class TriedRule(Rule):
    fixed: int  # by all the new rules together, where that was too few to try each
    broken: int | None  # None where it fixed too few to be worth the calls that would tell
    kept: bool


class Trial(TypedDict):
    """What rules are written from, and how they are tried."""

    mistakes: list[Result]  # each may have the reviewer's `reason` too
    items: list[int]
    to_fix: list[int]  # those of the items that a rule is meant to get right
    least_gain: int  # in right answers
    together_first: bool  # try all the rules at once, before any alone
    amendable: NotRequired[list[str]]  # the candidate's lines that a rule may replace


class RulesOutput(TypedDict, total=False):
    candidate: Candidate
    results: list[Result]  # the candidate's answers, with the rules that it has now
    tried: list[TriedRule]


class RulesInput(RulesOutput, total=False):
    trial: Trial


class RulesState(RulesInput, total=False):
    proposed: list[Rule]  # not yet tried


def has_mistakes(state: RulesState) -> Literal["mistakes", "none"]:
    return "mistakes" if state["trial"]["mistakes"] else "none"


def induce_rules(state: RulesState, runtime: Runtime[Context]) -> RulesState:
    """Have the model propose rules. If together they fix too few, none is tried alone."""
    context, trial = runtime.context, state["trial"]
    rules = _write_rules(state, context)
    if len(rules) > 1 and trial["together_first"]:
        fixed = len(right(context.ask(_with(state, *rules), _to_fix(state), "try_rules")))
        if fixed < _least_fixed(state):
            tried = [TriedRule(**rule, fixed=fixed, broken=None, kept=False) for rule in rules]
            return {"proposed": [], "tried": tried}
    return {"proposed": rules}


def has_rule(state: RulesState, runtime: Runtime[Context]) -> Literal["try one", "done"]:
    may_gain = len(_to_fix(state)) >= state["trial"]["least_gain"]
    is_affordable = runtime.context.calls_left >= len(state["trial"]["items"])
    return "try one" if state["proposed"] and may_gain and is_affordable else "done"


def try_rule(state: RulesState, runtime: Runtime[Context]) -> RulesState:
    """Try the next rule on the mistakes first, which show at few calls if it is worth more."""
    context = runtime.context
    trial = state["trial"]
    (rule, *proposed) = state["proposed"]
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
    tried = [*state.get("tried", []), TriedRule(**rule, fixed=fixed, broken=broken, kept=kept)]
    if not kept:
        return {"proposed": proposed, "tried": tried}
    after += context.ask(candidate, sorted({*trial["items"]} - {*numbers_of(after)}), "try_rule")
    return {"proposed": proposed, "tried": tried, "candidate": candidate, "results": after}


def ask_about(
    mistakes: list[Result], context: Context, key: str, most: int, **values: str
) -> list[str]:
    """Ask for the list `key`, by the wording of that name. Each mistake is one line of JSON."""
    before, after = around_examples(key.lower(), context.task, **values)
    parts: list[Part] = []
    examples = context.numbered(numbers_of(mistakes))
    # Mistakes of one kind stand together.
    for example, result in sorted(zip(examples, mistakes, strict=True), key=lambda p: p[0].answer):
        line = as_data(
            case=str(result["number"]),
            input=example.input,
            failed_reasoning=result["reasoning"],
            answer_given=result["answer"],
            right_answer=example.answer,
            reviewer_reason=result.get("reason"),
        )
        parts += [*example.media, line]
    asked = user(before, *parts, after)
    messages = [system(fill("analyst")), asked if kinds_in(examples) else user(asked.text)]
    request = Request(messages, list_schema(key, most))
    [reply] = context.learner.batch([request], f"induce_{key.lower()}", context.needs)
    return [] if reply.problem else read_list(reply.text, key)[:most]


def _write_rules(state: RulesState, context: Context) -> list[Rule]:
    """Ask the model for new rules and amended ones. One that quotes an example is dropped."""
    mistakes = state["trial"]["mistakes"][:MOST_MISTAKES]
    amendable = state["trial"].get("amendable", ())
    lines = {f"[L{at}]": line for at, line in enumerate(amendable, 1)}
    tags = [Rule(rule=f"{tag} {_unmarked(line)}", replaces=line) for tag, line in lines.items()]
    failed = context.prompt(_with(state, *tags)).messages()[0].text
    amending = fill("rules_amending") if lines else ""
    reply = ask_about(mistakes, context, "Rules", MOST_RULES, prompt=failed, amending=amending)

    examples = context.numbered(numbers_of(mistakes))
    inputs = [example.input.rstrip(".?!") for example in examples]
    private, rules = examples + [Example(str(result.get("reason"))) for result in mistakes], {}
    known = ["", *map(_unmarked, context.prompt(state["candidate"]).lines)]
    for written in reply:
        replaces = lines.get(tag[0]) if (tag := TAG.search(written)) else None
        rule = without_samples(_unmarked(TAG.sub("", written)), inputs)
        if rule not in known and not any(quotes(rule, text) for text in inputs):
            rule = masked(rule, context.answer, private)
            rules[replaces or rule] = Rule(rule=rule, replaces=replaces)
    return list(rules.values())


def _unmarked(line: str) -> str:
    return MARKER.sub("", line).strip()


def _with(state: RulesState, *rules: Rule) -> Candidate:
    """Add the new rules, and put each amended one in its line's place, under the same number."""
    candidate, amended = state["candidate"], {rule["replaces"]: rule["rule"] for rule in rules}

    def amend(line: str) -> str:
        return line.replace(_unmarked(line), amended[line]) if line in amended else line

    added = [rule["rule"] for rule in rules if not rule["replaces"]]
    return candidate | {
        "instruction": "\n".join(map(amend, candidate.get("instruction", "").split("\n"))),
        "rules": [*map(amend, candidate["rules"]), *added],
    }


def _to_fix(state: RulesState) -> list[int]:
    still_wrong = numbers_of(wrong(state["results"]))
    return [number for number in still_wrong if number in state["trial"]["to_fix"]][:MOST_MISTAKES]


def _least_fixed(state: RulesState) -> int:
    return max(state["trial"]["least_gain"], 1 if len(_to_fix(state)) <= FEW_MISTAKES else 2)
