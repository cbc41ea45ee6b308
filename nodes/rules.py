"""Rules from the winner's mistakes, each kept only if it helps on other items."""

from collections.abc import Sequence
from typing import Literal

from langgraph.runtime import Runtime

from induct_learn.core.answers.types import AnswerType
from induct_learn.core.calls.caller import Caller, Needs
from induct_learn.core.example import Example, kinds_in
from induct_learn.core.message import Part, system, user
from induct_learn.core.request import Request
from induct_learn.nodes.candidates import candidates
from induct_learn.nodes.context import Context
from induct_learn.nodes.inducer import EXAMPLES_GO_HERE, masked
from induct_learn.nodes.race import as_result, calls_left
from induct_learn.nodes.state import Result, Selecting, is_right
from induct_learn.prompts.privacy import quotes, without_samples
from induct_learn.prompts.sections import list_schema, read_list
from induct_learn.prompts.templates import fill

MOST_RULES = 3
MISTAKES_SHOWN = 8
MOST_ITEMS = 12
LEAST_GAIN = 2  # one example's lead is noise


def wants_rules(state: Selecting, runtime: Runtime[Context]) -> Literal["mistakes", "too few"]:
    sources, others = _halves(state["results"][state["winner"]])
    enough = sources and len(_wrong(others)) >= LEAST_GAIN
    wanted = enough and not (state["reviewed"] or state["classifier_won"])
    return "mistakes" if wanted and calls_left(runtime.context) > len(others) else "too few"


def induce_rules(state: Selecting, runtime: Runtime[Context]) -> Selecting:
    context, (sources, others) = runtime.context, _halves(state["results"][state["winner"]])
    examples = context.examples(one["number"] for one in sources)
    mistakes = list(zip(examples, (one["answer"] for one in sources), strict=True))
    rules = rules_from(
        mistakes, context.lesson["task"], context.answer, context.learner, "optional"
    )
    return {"proposed": rules, "to_beat": others}


def rules_from(
    mistakes: Sequence[tuple[Example, str | None]],
    task: str,
    answer: AnswerType,
    learner: Caller,
    needs: Needs,
) -> list[str]:
    """From examples with the wrong answer that each got. A rule that quotes one is dropped."""
    before, _, after = fill("rules", task=task, mistakes=EXAMPLES_GO_HERE).partition(
        EXAMPLES_GO_HERE
    )
    parts: list[Part] = [before.strip()]
    # Mistakes of one kind stand together.
    for one, given in sorted(mistakes, key=lambda pair: pair[0].answer):
        said = fill("mistake", input=one.input, given=given or "(none)", right=one.answer)
        parts += [*one.media, said]
    examples, asked = [one for one, _ in mistakes], user(*parts, after.strip())
    asked = asked if kinds_in(examples) else user(asked.text)
    request = Request([system(fill("analyst")), asked], list_schema("Rules", MOST_RULES))
    [reply] = learner.batch([request], "induce_rules", needs)
    rules = [] if reply.problem else read_list(reply.text, "Rules")[:MOST_RULES]
    inputs = [one.input.rstrip(".?!") for one in examples]
    general = [without_samples(rule, inputs) for rule in rules]
    return [
        masked(rule, answer, examples)
        for rule in general
        if not any(quotes(rule, text) for text in inputs)
    ]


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
        after += again([one for one in before if is_right(one)])
        if len(_wrong(before)) - len(_wrong(after)) >= LEAST_GAIN:
            # The answers given without this rule no longer say how far to trust the prompt.
            results = {state["winner"]: after}
            return {
                "proposed": proposed,
                "rules": prompt.rules,
                "to_beat": after,
                "results": results,
            }
    return {"proposed": proposed}


def _halves(results: list[Result]) -> tuple[list[Result], list[Result]]:
    """The mistakes to write rules from, and the items to try them on."""
    kept = min(MOST_ITEMS, len(results) // 2)
    return _wrong(results[: len(results) - kept])[:MISTAKES_SHOWN], results[len(results) - kept :]


def _wrong(results: list[Result]) -> list[Result]:
    return [one for one in results if not is_right(one)]
