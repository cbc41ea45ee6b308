"""What learning or improving would use, worked out with nothing sent."""

from typing import NamedTuple

from induct_learn.answering.ask import answerer
from induct_learn.answering.exchange import TYPICAL_ANSWER_TOKENS, TYPICAL_REASONING_TOKENS
from induct_learn.answering.prompt import Prompt
from induct_learn.core.example import Example
from induct_learn.core.message import estimate_tokens, user
from induct_learn.core.methods import Demonstrations, find_method, method_for
from induct_learn.core.models.model import Model
from induct_learn.core.settings import Settings
from induct_learn.core.usage import NO_USAGE, Usage
from induct_learn.nodes.context import MANY_EXAMPLES, MOST_CALLS
from induct_learn.nodes.improve.corrections import plan_changes
from induct_learn.nodes.improve.revise import MOST_CORRECTIONS, SAMPLE, SAMPLE_TO_CALIBRATE
from induct_learn.nodes.induce.sections import TEXT_SECTIONS
from induct_learn.nodes.practise import SPARES_PER_DEMONSTRATION
from induct_learn.nodes.read_input import are_many
from induct_learn.nodes.rules import MOST_MISTAKES, MOST_RULES
from induct_learn.nodes.select import compare
from induct_learn.nodes.select.calibrate import SPARES_TO_CALIBRATE
from induct_learn.nodes.select.candidates import MANY_TOKENS
from induct_learn.prompts.fields import NEAREST
from induct_learn.runs.corrections import Correction

WORDING_TOKENS = 180
INSTRUCTION_TOKENS = 250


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
    row = method_for(find_method(method, demonstrations), examples, instruction)
    n = min(settings.n or row.n, len(examples))
    k, spares = min(settings.k, len(examples)), len(examples) - n
    size = estimate_tokens([user(*e.media, e.input, e.output) for e in examples[:n]])
    each = size // max(n, 1)
    learner = Model(settings.model, settings)
    answering = Model(settings.answering_model, settings)

    usual, retries, verified = NO_USAGE, 0, 0
    for step in row.steps:
        if step == "strategy_generation":
            usual += learner.estimate(n, each + WORDING_TOKENS, TYPICAL_REASONING_TOKENS)
        else:
            usual += learner.estimate(1, size + WORDING_TOKENS, INSTRUCTION_TOKENS)
    if "instruction_induction" in row.steps:
        retries += 1 + len(TEXT_SECTIONS)
    practises = row.demonstrations == "learned" and k > 0
    if practises:
        usual += learner.estimate(n, each + INSTRUCTION_TOKENS, TYPICAL_REASONING_TOKENS)
        verified += n
    fewest, compares = usual.calls, row.selects and examples[0].output is not None
    if compares and not row.is_for_media and are_many(len(examples), n):
        calls = MOST_CALLS - fewest
        shown = (3 * NEAREST * each + min(MANY_TOKENS, len(examples) * each)) // 4
        usual += answering.estimate(
            calls, INSTRUCTION_TOKENS + shown, TYPICAL_REASONING_TOKENS // 3
        )
        return Forecast(row.name, usual, fewest, MOST_CALLS)
    if compares and k and (practises or spares):
        candidates = 3 if practises else 2
        items = max(min(spares, compare.MOST_SPARES), min(compare.ENOUGH_ITEMS, len(examples) - k))
        calls = verified_in_check = candidates * items
        if not spares and n <= compare.EXAMPLES_IN_STATED_BUDGET and not settings.is_judged:
            calls = min(calls, compare.CALLS_WITHOUT_FALLBACKS - usual.calls)
        prompt = INSTRUCTION_TOKENS + (k + 1) * each + k * TYPICAL_REASONING_TOKENS // 2
        usual += answering.estimate(calls, prompt, TYPICAL_REASONING_TOKENS // 2)
        retried = n + 2 * min(spares, SPARES_PER_DEMONSTRATION * k) if practises else 0
        retries += verified_in_check - calls + retried + int(practises)
        verified += verified_in_check + retried
    if compares and len(examples) >= MANY_EXAMPLES:
        calls = min(spares, SPARES_TO_CALIBRATE)
        size = INSTRUCTION_TOKENS + (k + 1) * each
        usual += answering.estimate(calls, size, TYPICAL_REASONING_TOKENS)
        verified += calls
    most = usual.calls + retries + (verified if settings.is_judged else 0)
    return Forecast(row.name, usual, fewest, most)


def estimate_improving(
    prompt: Prompt, corrections: list[Correction], confirmed: list[str], settings: Settings
) -> tuple[Usage, int]:
    """Estimate the usual usage, and the most calls if every answer fits its type."""
    plan, new = plan_changes(prompt, corrections, confirmed, settings)
    if not new:
        return NO_USAGE, 0
    share = min(1, MOST_CORRECTIONS / len(plan.given))
    checked, unknown = round(share * len(plan.given)), round(share * plan.given.count(None))
    earlier = len(prompt.all_examples)
    items, sample = checked + min(earlier, SAMPLE), SAMPLE_TO_CALIBRATE
    each = estimate_tokens([user(*e.media, e.input, e.answer) for e, _ in corrections[:50]])
    each //= len(corrections[:50])
    size = estimate_tokens(prompt.messages()) + (1 + (prompt.bank.nearest or NEAREST)) * each
    reply = TYPICAL_REASONING_TOKENS if prompt.reasons else TYPICAL_ANSWER_TOKENS
    calls = unknown + items + MOST_RULES * min(checked, MOST_MISTAKES)
    usual = answerer(prompt, settings).model.estimate(calls, size, reply)
    learner = Model(settings.named_model or settings.answer_model, settings)
    usual += learner.estimate(1, WORDING_TOKENS + MOST_MISTAKES * each, INSTRUCTION_TOKENS)
    most = checked + (1 + MOST_RULES) * (checked + min(earlier, sample)) + min(earlier, sample)
    most += min(checked, MOST_MISTAKES)  # with all the rules together
    is_judged = settings.is_judged or prompt.judge_criteria
    return usual, 1 + most * (2 if is_judged else 1)
