"""What a call uses and costs, from the prices that genai-prices bundles."""

from typing import TYPE_CHECKING, Any

from induct_learn.core.media.kinds import TOKENS_PER_SECOND
from induct_learn.core.models.providers import traits
from induct_learn.core.usage import Usage

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage

# Anthropic's client gives the writes by how long they last, and then no total.
_WRITES = ("cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")


class Meter:
    def __init__(self, provider: str, name: str, unlisted: tuple[float, float] | None) -> None:
        """`unlisted` is US dollars per million tokens in and out, if no price is listed."""
        self._provider, self._name, self._unlisted = provider, name, unlisted

    def estimate(self, calls: int, input_tokens: int, output_tokens: int) -> Usage:
        cost = self._price(input_tokens=input_tokens, output_tokens=output_tokens)
        return Usage(
            calls=calls,
            input_tokens=calls * input_tokens,
            output_tokens=calls * output_tokens,
            cost=calls * (cost or 0),
            unpriced_calls=calls if cost is None else 0,
        )

    def read(self, message: "AIMessage", audio_seconds: float) -> Usage | None:
        """None if the provider gave no counts."""
        if (counts := message.usage_metadata) is None:
            return None
        taken, given = counts["input_tokens"], counts["output_tokens"]
        details: dict[str, Any] = dict(counts.get("input_token_details", {}))
        # Mistral's client passes this count on only as it came.
        raw = (message.response_metadata.get("token_usage") or {}).get("prompt_tokens_details")
        cached = min(details.get("cache_read") or (raw or {}).get("cached_tokens") or 0, taken)
        written = min(sum(details.get(name) or 0 for name in _WRITES), taken - cached)
        # Gemini's client drops the audio count, which has a fixed rate.
        audio = min(details.get("audio") or round(audio_seconds * TOKENS_PER_SECOND), taken)
        heard: dict[str, float] = (
            {"audio_seconds": audio_seconds, "input_audio_seconds": audio_seconds}
            if traits(self._provider).audio_billed_by_time
            else {"input_audio_tokens": min(audio, taken - cached - written)}
        )
        cost = self._price(
            input_tokens=taken,
            output_tokens=given,
            cache_read_tokens=cached,
            cache_write_tokens=written,
            **heard,
        )
        return Usage(1, taken, given, audio, cost or 0, int(cost is None), cached)

    def _price(self, **counts: float) -> float | None:
        if self._provider == "local":
            return 0.0
        import genai_prices

        listed_as = traits(self._provider).priced_as or self._provider
        try:
            found = genai_prices.calc_price(
                genai_prices.Usage(**counts), self._name, provider_id=listed_as
            )
        except LookupError:
            if not (given := self._unlisted):
                return None
            return (counts["input_tokens"] * given[0] + counts["output_tokens"] * given[1]) / 1e6
        return float(found.total_price)
