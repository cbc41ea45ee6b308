"""How a reply ended. Cut-off, blocked and broken replies all arrive without an error."""

import math
from typing import TYPE_CHECKING, Any

from induct_learn.core.message import Reply, whole_characters
from induct_learn.core.usage import Usage

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage

CUT_OFF = "the reply was cut off at the token limit (`max_tokens=`)"
BLOCKED = "the model refused, or the provider blocked the reply"
NO_REASONING = (
    "the model refused, taking this for an attempt to extract its hidden reasoning. Ask only for "
    'a short explanation, or use a prompt that asks for none, as `method="few-shot"` makes'
)

_ORDINARY = {"stop", "end_turn", "stop_sequence", "eos", "eos_token", "end", "complete"}
_ORDINARY |= {"completed", "finish", "finished", "end_of_text", "endoftext", "eot", "stop_word"}
_CUT = {"length", "max_tokens", "max_output_tokens", "model_length"}
_BLOCKED = {"refusal", "content_filter", "safety", "content_filtered", "guardrail_intervened"}


def read_ending(message: "AIMessage", usage: Usage, cap: int) -> Reply:
    metadata = message.response_metadata
    names = (
        "finish_reason",
        "stop_reason",
        "stopReason",
        "done_reason",
        "normalized_finish_reason",
    )
    reason = next((str(metadata[name]).lower() for name in names if metadata.get(name)), "stop")
    reasons = {reason, metadata.get("normalized_finish_reason")}
    text = whole_characters(str(message.text))
    if reasons & _CUT:
        return Reply(text, usage, CUT_OFF, cut_at=cap)
    if (metadata.get("stop_details") or {}).get("category") == "reasoning_extraction":
        return Reply(text, usage, NO_REASONING)
    if (
        reasons & _BLOCKED
        or message.additional_kwargs.get("refusal")
        or (metadata.get("prompt_feedback") or {}).get("block_reason")
    ):
        return Reply(text, usage, BLOCKED)
    # Providers keep adding ways to break off, so it is the ordinary endings that are listed.
    if not reasons & _ORDINARY:
        problem = f"the provider broke off its reply ({reason})"
        # OpenRouter's client drops the error of a host that failed after the 200 was sent.
        passes = reason == "error" and metadata.get("model_provider") == "openrouter"
        return Reply("", usage, problem, True, "broken" if passes else None)
    if not text.strip():
        return Reply("", usage, "the reply was empty", failed=True)
    return Reply(text, usage, logprob=_logprob(metadata.get("logprobs")))


def _logprob(given: Any) -> float | None:
    """Ollama gives a list of tokens, and OpenAI one under `content`. A gateway may give none."""
    try:
        tokens = given["content"] if isinstance(given, dict) else given
        total = math.fsum(token["logprob"] for token in tokens)
    except (KeyError, TypeError, ValueError):
        return None
    return round(total, 4) if tokens and math.isfinite(total) else None
