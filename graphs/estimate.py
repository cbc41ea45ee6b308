"""What learning or improving would use, worked out with nothing sent."""

from math import ceil
from typing import NamedTuple

from induct_learn.answering.exchange import TYPICAL_ANSWER_TOKENS, TYPICAL_REASONING_TOKENS
from induct_learn.answering.prompt import Prompt, answerer
from induct_learn.core.example import Example
from induct_learn.core.message import estimate_tokens, user
from induct_learn.core.methods import Demonstrations, find_method, method_for
from induct_learn.core.models.model import Model
from induct_learn.core.settings import Settings
from induct_learn.core.usage import NO_USAGE, Usage
from induct_learn.nodes.context import MANY_EXAMPLES, MOST_CALLS
from induct_learn.nodes.improve.corrections import plan_changes
from induct_learn.nodes.improve.revise import (
    MOST_CALLS_TO_RELEARN,
    MOST_CORRECTIONS,
    SAMPLE,
    SAMPLE_TO_CALIBRATE,
)
from induct_learn.nodes.induce.guideline import MOST_CALLS_TO_READ, TOKENS_IN_A_CALL
from induct_learn.nodes.induce.sections import TEXT_SECTIONS
from induct_learn.nodes.practise import SPARES_PER_DEMONSTRATION
from induct_learn.nodes.read_input import are_many, wants_guideline
from induct_learn.nodes.rules import MOST_MISTAKES, MOST_RULES
from induct_learn.nodes.select import compare
from induct_learn.nodes.select.candidates import MANY_TOKENS
from induct_learn.prompts.fields import NEAREST
from induct_learn.runs.corrections import Correction

WORDING_TOKENS = 180
INSTRUCTION_TOKENS = 250
GUIDELINE_TOKENS = 1800
INDUCTION_RETRIES = 1 + len(TEXT_SECTIONS)


class Forecast(NamedTuple):
    method: str  # what `auto` would choose, or the method asked for
    usual: Usage  # when the first instruction is valid and fills k
    fewest_calls: int  # without the check, which a tight limit leaves out
    most_calls: int  # if every answer fits its type


def estimate_learning(
    examples: list[Example],
    settings: Settings,
    method: str = "auto",
    demonstrations: Demonstrations | None = None,
    instruction: str = "",
) -> Forecast:
    """Add up the calls of each stage that the method has."""
    row = method_for(find_method(method, demonstrations), examples, instruction, settings.policy)
    count = len(examples)
    n, k = min(settings.n or row.n, count), min(settings.k, count)
    size, spares = example_tokens(examples[:n]), count - n
    each = size // max(n, 1)
    learning = Model(settings.model, settings).estimate
    answering = Model(settings.answering_model, settings).estimate

    # induce
    usual = NO_USAGE
    for step in row.steps:
        if step == "strategy_generation":
            usual += learning(n, each + WORDING_TOKENS, TYPICAL_REASONING_TOKENS)
        elif wants_guideline(row, examples, settings):
            calls = min(ceil(count * each / TOKENS_IN_A_CALL), MOST_CALLS_TO_READ)
            usual += learning(calls, min(count * each, TOKENS_IN_A_CALL), GUIDELINE_TOKENS)
        else:
            usual += learning(1, size + WORDING_TOKENS, INSTRUCTION_TOKENS)
    most_written = usual.calls + INDUCTION_RETRIES * ("instruction_induction" in row.steps)
    most_written += MOST_CALLS_TO_READ * bool(settings.policy)

    # practise
    most_marked = practised = n if row.demonstrations == "learned" and k else 0
    if practised:
        usual += learning(practised, each + INSTRUCTION_TOKENS, TYPICAL_REASONING_TOKENS)

    # select
    fewest, compares = usual.calls, row.selects and examples[0].output is not None
    if compares and not row.is_for_media and are_many(count, n):
        shown = (3 * NEAREST * each + min(MANY_TOKENS, count * each)) // 4
        usual += answering(
            MOST_CALLS - fewest, INSTRUCTION_TOKENS + shown, TYPICAL_REASONING_TOKENS // 3
        )
        return Forecast(row.name, usual, fewest, MOST_CALLS)
    size = INSTRUCTION_TOKENS + (k + 1) * each
    if compares and k and (practised or spares):
        items = max(min(spares, compare.MOST_SPARES), min(compare.ENOUGH_ITEMS, count - k))
        calls = items * (3 if practised else 2)
        most_marked += calls
        if practised:  # on spares too, and then on all of them again after a repair
            most_written += 1
            most_marked += n + 2 * min(spares, SPARES_PER_DEMONSTRATION * k)
        if not spares and n <= compare.EXAMPLES_IN_STATED_BUDGET and not settings.is_judged:
            calls = min(calls, compare.CALLS_WITHOUT_FALLBACKS - fewest)
        usual += answering(
            calls, size + k * TYPICAL_REASONING_TOKENS // 2, TYPICAL_REASONING_TOKENS // 2
        )
    if compares and count >= MANY_EXAMPLES:
        most_marked += (calls := min(spares, compare.SPARES_TO_CALIBRATE))
        usual += answering(calls, size, TYPICAL_REASONING_TOKENS)
    return Forecast(row.name, usual, fewest, most_written + most_marked * (1 + settings.is_judged))


def estimate_improving(
    prompt: Prompt, corrections: list[Correction], confirmed: list[str], settings: Settings
) -> tuple[Usage, int]:
    """Estimate the usual usage, and the most calls if every answer fits its type."""
    plan, new = plan_changes(prompt, corrections, confirmed, settings)
    if not new:
        return NO_USAGE, 0
    checked = min(len(new), MOST_CORRECTIONS)
    others = len(prompt.all_examples + new) - checked
    unknown, mistakes = min(checked, plan.given.count(None)), min(checked, MOST_MISTAKES)
    each = example_tokens(new[:checked]) // checked
    size = estimate_tokens(prompt.messages()) + (1 + (prompt.bank.nearest or NEAREST)) * each
    reply = TYPICAL_REASONING_TOKENS if prompt.reasons else TYPICAL_ANSWER_TOKENS
    calls = unknown + checked + min(others, SAMPLE) + MOST_RULES * mistakes
    answering = answerer(prompt, settings).model.estimate
    usual = answering(calls, size, reply)
    learning = Model(settings.named_model or settings.answer_model, settings).estimate
    usual += learning(1, WORDING_TOKENS + size, INSTRUCTION_TOKENS)
    if plan.relearns:
        usual += estimate_learning(prompt.all_examples + new, settings).usual
        usual += answering(SAMPLE_TO_CALIBRATE, size, reply)
    # Each item before, after and with each rule, and the mistakes with all the rules together.
    most = (2 + MOST_RULES) * (checked + min(others, SAMPLE_TO_CALIBRATE)) + mistakes
    is_judged = settings.is_judged or prompt.judge_criteria
    most += plan.relearns * MOST_CALLS_TO_RELEARN + MOST_CORRECTIONS // MOST_MISTAKES
    return usual, 1 + most * (2 if is_judged else 1)


def example_tokens(examples: list[Example]) -> int:
    return estimate_tokens([user(*e.media, e.input, e.answer) for e in examples])
