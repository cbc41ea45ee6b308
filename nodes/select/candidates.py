"""The stage's state, and the candidates that it chooses among."""

import random
from itertools import accumulate
from statistics import mean
from typing import Any, Literal

from langgraph.runtime import Runtime

from induct_learn.answering.prompt import Prompt
from induct_learn.core.answers.answer_set import covering
from induct_learn.core.example import Example
from induct_learn.core.message import CHARACTERS_PER_TOKEN, estimate_tokens, user
from induct_learn.nodes.context import LearnContext
from induct_learn.nodes.practise import plain_examples
from induct_learn.nodes.rules import RulesInput
from induct_learn.nodes.select.descriptions import describe_labels
from induct_learn.nodes.state import Candidate, Notes, Result, Shown, numbers_of, right
from induct_learn.prompts.record import Check

MANY_TOKENS = 10_000
SHORTEST_CACHED = 1024
CACHED_PRICE = 0.1
OUTPUT_PRICE = 5


class SelectInput(Notes, total=False):
    instruction: str
    reviewed: bool
    shown: list[Shown]


class SelectOutput(Notes, total=False):
    candidate: Candidate  # the winner
    check: dict[str, Any]
    doubt: dict[str, Any] | None
    cut_short: bool  # a limit or failed calls ended the comparison early


class SelectState(SelectInput, SelectOutput, RulesInput, total=False):
    candidates: dict[str, Candidate]
    costs: dict[str, float]  # of an answer, by candidate
    items: list[int]  # those not yet asked
    scores: dict[str, list[Result]]  # by candidate
    running: list[str]


def build_candidates(state: SelectState, runtime: Runtime[LearnContext]) -> SelectState:
    """List the ways of using the examples. Until they are compared, the likeliest stands."""
    context, instruction, shown = runtime.context, state["instruction"], state["shown"]
    learned = Candidate(instruction=instruction, reasoning=context.method.reasoning, shown=shown)
    found = {"learned": learned}
    if context.plan.held_out:
        found = _for_a_race(learned, context)
    elif context.answers:
        # The same examples for every candidate leave the most to check on.
        plain = _plainly(numbers_of(shown))
        plain += plain_examples(context, beside=plain)
        if any(item["reasoning"] for item in shown):
            found["instruction-with-examples"] = Candidate(instruction=instruction, shown=plain)
        found["few-shot"] = Candidate(method="few-shot", shown=plain)
    likeliest = found.get("nearest") or next(iter(found.values()))
    return {
        "candidates": found,
        "candidate": likeliest if instruction else found.get("few-shot", likeliest),
    }


def wants_race(state: SelectState, runtime: Runtime[LearnContext]) -> Literal["many", "few"]:
    return "many" if runtime.context.plan.held_out else "few"


def _for_a_race(learned: Candidate, context: LearnContext) -> dict[str, Candidate]:
    """These differ in kind: reasoning, the nearest examples, or many that never vary."""
    instruction, bare = learned["instruction"], Candidate(method="auto")
    descriptions = describe_labels(context) if instruction else {}
    told = bare | {"instruction": instruction, "descriptions": descriptions}
    found = {"learned": learned | {"descriptions": descriptions}} if learned["shown"] else {}
    if context.settings.bank == "no":
        plain = plain_examples(context)
        if instruction:
            found["instruction-with-examples"] = told | {"shown": plain}
        return found | {"few-shot": Candidate(method="few-shot", shown=plain)}
    found["nearest"] = told | {"nearest": True}
    if instruction:
        found["nearest-alone"] = bare | {"nearest": True}
    # An instruction that got nothing right in practice would only argue with the examples.
    return found | {
        "many": (told if learned["shown"] else bare) | {"shown": many_examples(context)}
    }


def many_examples(context: LearnContext, saved: bool = False) -> list[Shown]:
    """Pick as many as fit, covering the answers. For the `saved` prompt, held-out ones follow."""
    mixed = random.Random(0).sample(context.visible, len(context.visible))
    numbers = covering(mixed, lambda number: context.examples[number].output)
    numbers += context.plan.held_out if saved else []
    sizes = (estimate_tokens([user(e.input), user(e.answer)]) for e in context.numbered(numbers))
    return _plainly(numbers[: max(1, sum(total <= MANY_TOKENS for total in accumulate(sizes)))])


def tokens_to_pay(prompt: Prompt) -> float:
    """Price one answer in input tokens. A cached prefix costs a tenth, and output several times."""
    fixed, sample = estimate_tokens(prompt.messages()), prompt.examples[:200]
    varying = estimate_tokens([user(e.input, e.answer) for e in sample]) / max(len(sample), 1)
    reasoning = mean(len(e.reasoning) for e in prompt.demonstrations or [Example()])
    cached = CACHED_PRICE if fixed >= SHORTEST_CACHED else 1
    output = OUTPUT_PRICE * reasoning / CHARACTERS_PER_TOKEN
    return fixed * cached + prompt.bank.nearest * varying + output


def check_record(scores: dict[str, list[Result]], chosen: str, **details: Any) -> dict[str, Any]:
    """Sum up a comparison for the prompt's record."""
    counts = {name: len(right(results)) for name, results in scores.items()}
    credit = {name: round(sum(r["credit"] for r in results), 2) for name, results in scores.items()}
    details["credit"] = None if credit == counts else credit
    return Check(items=len(scores[chosen]), scores=counts, chosen=chosen, **details).model_dump()


def _plainly(numbers: list[int]) -> list[Shown]:
    return [Shown(number=number, reasoning="") for number in numbers]
