"""Rules from the winner's mistakes, each kept only if it helps on other items."""

from typing import Literal

from langgraph.runtime import Runtime

from induct_learn.core.message import system, user
from induct_learn.core.request import Request
from induct_learn.nodes.candidates import candidates
from induct_learn.nodes.context import Context
from induct_learn.nodes.inducer import masked
from induct_learn.nodes.race import as_result, calls_left
from induct_learn.nodes.state import Result, Selecting
from induct_learn.prompts.privacy import quotes
from induct_learn.prompts.sections import list_schema, read_list
from induct_learn.prompts.templates import fill

MOST_RULES = 3
MISTAKES_SHOWN = 8
MOST_ITEMS = 12
LEAST_GAIN = 2  # one example's lead is noise


def wants_rules(state: Selecting, runtime: Runtime[Context]) -> Literal["mistakes", "too few"]:
    sources, others = _halves(state["results"][state["winner"]])
    enough = sources and len(_wrong(others)) >= LEAST_GAIN and not state["reviewed"]
    return "mistakes" if enough and calls_left(runtime.context) > len(others) else "too few"


def induce_rules(state: Selecting, runtime: Runtime[Context]) -> Selecting:
    context, (sources, others) = runtime.context, _halves(state["results"][state["winner"]])
    examples = context.examples(one["number"] for one in sources)
    # Mistakes of one kind stand together.
    mistakes = sorted(zip(examples, sources, strict=True), key=lambda pair: pair[0].answer)
    listed = "\n\n".join(
        fill("mistake", input=one.input, given=result["answer"] or "(none)", right=one.answer)
        for one, result in mistakes
    )
    text = fill("rules", task=context.lesson["task"], mistakes=listed)
    request = Request([system(fill("analyst")), user(text)], list_schema("Rules", MOST_RULES))
    [reply] = context.learner.batch([request], "induce_rules", "optional")
    rules = [] if reply.problem else read_list(reply.text, "Rules")[:MOST_RULES]
    general = [rule for rule in rules if not any(quotes(rule, one.input) for one in examples)]
    return {"proposed": [masked(rule, context, examples) for rule in general], "to_beat": others}


def has_rule(state: Selecting, runtime: Runtime[Context]) -> Literal["try one", "done"]:
    may_gain = len(_wrong(state["to_beat"])) >= LEAST_GAIN
    affordable = calls_left(runtime.context) >= len(state["to_beat"])
    return "try one" if state["proposed"] and may_gain and affordable else "done"


def try_rule(state: Selecting, runtime: Runtime[Context]) -> Selecting:
    context, before = runtime.context, state["to_beat"]
    rule, *proposed = state["proposed"]
    prompt = candidates(state, context)[state["winner"]].but(rules=[*state["rules"], rule])

    def again(results: list[Result]) -> list[Result]:
        numbers = [one["number"] for one in results]
        items, caller = context.examples(numbers), context.answerer
        marks = context.scorer.score({"": prompt}, items, caller, "try_rule", to_choose=True)
        return list(map(as_result, numbers, marks[""]))

    # Most rules mend too little, which the wrong items alone show.
    after = again(_wrong(before))
    if len(after) - len(_wrong(after)) >= LEAST_GAIN:
        after += again([one for one in before if one["credit"] == 1])
        if len(_wrong(before)) - len(_wrong(after)) >= LEAST_GAIN:
            return {"proposed": proposed, "rules": prompt.rules, "to_beat": after}
    return {"proposed": proposed}


def _halves(results: list[Result]) -> tuple[list[Result], list[Result]]:
    """The mistakes to write rules from, and the items to try them on."""
    kept = min(MOST_ITEMS, len(results) // 2)
    return _wrong(results[: len(results) - kept])[:MISTAKES_SHOWN], results[len(results) - kept :]


def _wrong(results: list[Result]) -> list[Result]:
    return [one for one in results if one["credit"] < 1]
