"""What learning would use, worked out from the method's row with nothing sent."""

from typing import NamedTuple

from induct_learn.core.example import Example
from induct_learn.core.message import estimate_tokens, user
from induct_learn.core.methods import Demonstrations, find_method, method_for
from induct_learn.core.models.model import Model
from induct_learn.core.settings import Settings
from induct_learn.core.usage import NO_USAGE, Usage
from induct_learn.nodes import check, race
from induct_learn.nodes.candidates import MANY_TOKENS
from induct_learn.nodes.hold_out import are_many
from induct_learn.nodes.ladder import SPARES_PER_DEMONSTRATION
from induct_learn.prompts.exchange import TYPICAL_REASONING_TOKENS
from induct_learn.prompts.fields import NEAREST
from induct_learn.prompts.sections import TEXT_SECTIONS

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
    size = estimate_tokens([user(*one.media, one.input, one.output) for one in examples[:n]])
    each = size // max(n, 1)
    learner = Model(settings.model, settings)
    answerer = Model(settings.answer_model or settings.model, settings)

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
    fewest = usual.calls
    if method == "auto" and row.name == "induct-learn" and are_many(len(examples), n):
        calls = race.MOST_CALLS - fewest
        shown = (3 * NEAREST * each + min(MANY_TOKENS, len(examples) * each)) // 4
        usual += answerer.estimate(calls, INSTRUCTION_TOKENS + shown, TYPICAL_REASONING_TOKENS // 3)
        return Forecast(row.name, usual, fewest, race.MOST_CALLS)
    if method == "auto" and row.name != "strategy-induct" and k and (practises or spares):
        candidates = 3 if practises else 2
        items = max(min(spares, check.MOST_SPARES), min(check.ENOUGH_ITEMS, len(examples) - k))
        calls = verified_in_check = candidates * items
        if not spares and n <= check.EXAMPLES_IN_STATED_BUDGET and not settings.judge:
            calls = min(calls, check.CALLS_WITHOUT_FALLBACKS - usual.calls)
        prompt = INSTRUCTION_TOKENS + (k + 1) * each + k * TYPICAL_REASONING_TOKENS // 2
        usual += answerer.estimate(calls, prompt, TYPICAL_REASONING_TOKENS // 2)
        retried = n + 2 * min(spares, SPARES_PER_DEMONSTRATION * k) if practises else 0
        retries += verified_in_check - calls + retried + int(practises)
        verified += verified_in_check + retried
    most = usual.calls + retries + (verified if settings.judge else 0)
    return Forecast(row.name, usual, fewest, most)
