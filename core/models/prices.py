"""The prices that genai-prices lists."""

import time
from decimal import Decimal
from functools import lru_cache

BELOW_EVERY_TIER = 10_000  # input tokens
QUARTER_HOUR = 900  # seconds. Some prices go by the time of day


def listed_price(
    provider: str, model: str, input_tokens: float, output_tokens: float, **others: float
) -> float:
    """Give a call's US dollars, or raise LookupError.

    The library takes half a millisecond a call, so a short one of plain text is priced from rates.
    """
    if input_tokens > BELOW_EVERY_TIER or any(others.values()):
        return float(_calculate(provider, model, input_tokens, output_tokens, **others))
    empty, one_in, one_out = _smallest_calls(provider, model, time.time() // QUARTER_HOUR)
    return float(
        empty
        + Decimal(input_tokens) * (one_in - empty)
        + Decimal(output_tokens) * (one_out - empty)
    )


@lru_cache
def _smallest_calls(provider: str, model: str, quarter_hour: float) -> list[Decimal]:
    return [_calculate(provider, model, *size) for size in ((0, 0), (1, 0), (0, 1))]


def _calculate(provider: str, model: str, taken: float, given: float, **others: float) -> Decimal:
    from genai_prices import Usage, calc_price  # slow to import

    usage = Usage(input_tokens=taken, output_tokens=given, **others)
    return calc_price(usage, model, provider_id=provider).total_price
