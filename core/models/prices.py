"""What a call costs, from the prices that genai-prices bundles."""

PRICED_AS = {"google_genai": "google", "google_vertexai": "google", "mistralai": "mistral"}


def price(
    provider: str,
    name: str,
    input_tokens: int,
    output_tokens: int,
    unlisted: tuple[float, float] | None,
    *,
    cached_tokens: int = 0,
    audio_tokens: int = 0,
    audio_seconds: float = 0,
) -> float | None:
    """US dollars, or None for a model whose price is not known."""
    if provider == "local":
        return 0.0
    from genai_prices import Usage, calc_price

    # Voxtral bills audio by time; the others bill it by token.
    audio: dict[str, float] = (
        {"audio_seconds": audio_seconds, "input_audio_seconds": audio_seconds}
        if provider == "mistralai"
        else {"input_audio_tokens": min(audio_tokens, input_tokens - cached_tokens)}
    )
    usage = Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=cached_tokens,
        **audio,
    )
    try:
        return float(
            calc_price(usage, name, provider_id=PRICED_AS.get(provider, provider)).total_price
        )
    except LookupError:
        return unlisted and (input_tokens * unlisted[0] + output_tokens * unlisted[1]) / 1e6
