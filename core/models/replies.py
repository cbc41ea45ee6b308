"""Reading how a call ended: a reply's finish reason, or the error that a client raised."""

import math
import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from induct_learn.core.message import (
    Fault,
    Message,
    Reply,
    Request,
    estimate_tokens,
    whole_characters,
)
from induct_learn.core.models.providers import Provider
from induct_learn.core.usage import Usage

FINISH_KEYS = (
    "finish_reason",
    "stop_reason",
    "stopReason",
    "done_reason",
    "normalized_finish_reason",
)
CUT_OFF = {"length", "max_tokens", "max_output_tokens", "model_length"}
BLOCKED = {"refusal", "content_filter", "content_filtered", "safety", "guardrail_intervened"}
# Providers keep adding ways to break off, so it is the ordinary endings that are listed.
ORDINARY = re.compile(
    r"stop(_sequence|_word)?|end(_turn|_of_text|oftext)?|eos(_token)?|eot|completed?|finish(ed)?"
)
OLLAMA_CONTEXT = 4096  # tokens, by default
FEWEST_KEPT = 1000  # tokens that a server keeps of any input that it cuts

# Failures that every further call would repeat: their statuses, the words or LangChain's class of
# error that show them under another status, and the advice. A gateway passes on the words of
# whoever is behind it, so all are looked for everywhere. The first that fits is taken.
NO_QUOTA = "the account has no quota left. Add credit, raise its limit or wait for it to reset"
LASTING_FAILURES: list[tuple[list[int], str, str]] = [
    (
        [402],
        r"(?-i:insufficient_quota|billing_hard_limit|credit_balance_exhausted|spend_limit"
        r"|no credits remain|PerDay|limit: 0\b|spending cap|credits are depleted"
        r"|credit balance is too low|specified API usage limits)",
        NO_QUOTA,
    ),
    (
        [401, 403],
        r"API.KEY.(not valid|invalid|expired)|Unable to locate credentials"
        r"|ModelAuthenticationError|ModelPermissionDeniedError",
        "the provider refused the key. Check the API key and what it may use",
    ),
    (
        [],  # OpenRouter sends it as a 404
        r"image input is not (supported|enabled)|image_url is only supported"
        r"|that support image input|is not a multimodal model|does not support (multimodal|vision)"
        r"|required for image input",
        "the model cannot see images or PDFs. Name one that can",
    ),
    (
        [404],
        r"invalid.model|model_not_found|not a valid model|model identifier|ModelNotFoundError",
        "the provider has no such model. Check its name",
    ),
    (
        [],  # llama.cpp sends it as a 500
        r"audio input is not supported",
        "the model cannot hear audio. Name one that can, or a `transcriber=`",
    ),
]
FLAGGED = r"flagged|moderation|content (policy|filter)|guardrail"
TOO_LONG = (
    r"maximum (context|model) length|exceeds? the (available )?context|max_model_len"
    r"|(prompt|input) is too long|ContextOverflowError"
)
# Classes of error, by name, because the clients use three unrelated HTTP libraries.
# The `Client` ones are aiohttp's, which Gemini uses where it is installed.
IN_TRANSPORT = {
    "ClientConnectionError",
    "ClientPayloadError",
    "TransportError",
    "HTTPClientError",
    "ConnectionError",
    "TimeoutError",
}
UNREACHABLE = {
    "ClientConnectorError",
    "ConnectError",
    "ConnectTimeout",
    "ConnectionError",
    "EndpointConnectionError",
}


def read_reply(message: Any, usage: Usage, cap: int) -> Reply:
    """Make a Reply of an AIMessage. Cut-off, blocked and broken ones all arrive with no error."""
    metadata, text = message.response_metadata, whole_characters(str(message.text))
    reasons = [str(metadata[key]).lower() for key in FINISH_KEYS if metadata.get(key)] or ["stop"]
    if CUT_OFF.intersection(reasons):
        problem = "the reply was cut off at the token limit (`max_tokens=`)"
        return Reply(text, usage, problem, cut_at=cap)
    if (metadata.get("stop_details") or {}).get("category") == "reasoning_extraction":
        return Reply(
            text,
            usage,
            "the model refused, taking this for an attempt to extract its hidden reasoning. Ask "
            "only for a short explanation, or use a prompt that asks for none, as "
            '`method="few-shot"` makes',
        )
    if (
        BLOCKED.intersection(reasons)
        or message.additional_kwargs.get("refusal")
        or (metadata.get("prompt_feedback") or {}).get("block_reason")
    ):
        return Reply(text, usage, "the model refused, or the provider blocked the reply")
    if not any(map(ORDINARY.fullmatch, reasons)):
        problem = f"the provider broke off its reply ({reasons[0]})"
        # OpenRouter's client drops the error of a host that failed after the 200 was sent.
        passes = reasons[0] == "error" and metadata.get("model_provider") == "openrouter"
        return Reply("", usage, problem, True, "broken" if passes else None)
    if not text.strip():
        return Reply("", usage, "the reply was empty", failed=True)
    return Reply(text, usage, logprob=_logprob(metadata.get("logprobs")))


def truncation(message: Any, request: Request) -> str | None:
    """Say why a reply from a server in OpenAI's format may be to only a part of the request."""
    read = (message.usage_metadata or {}).get("input_tokens", 0)
    words = sum(len(sent.text.split()) for sent in request.messages)
    if FEWEST_KEPT <= read < words:  # no word is less than a token
        return (
            f"the server read only {read:,} tokens of the input, and cut the rest. Give it a "
            "larger context; for Ollama, name the model as ollama:NAME, which does that"
        )
    declared = os.getenv("OLLAMA_CONTEXT_LENGTH", "")
    context = int(declared) if declared.isdecimal() else OLLAMA_CONTEXT
    is_ollama = message.response_metadata.get("system_fingerprint") == "fp_ollama"
    if is_ollama and estimate_tokens(request.messages, generous=True) > context:
        return (
            f"Ollama may have cut the input to its context of {context:,} tokens. Name the model "
            "as ollama:NAME, which is given a context that fits, or raise OLLAMA_CONTEXT_LENGTH "
            "both for Ollama and here"
        )
    return None


def _logprob(given: Any) -> float | None:
    """Add up a list of tokens, which OpenAI puts under `content`. A gateway may give none."""
    with suppress(KeyError, TypeError, ValueError):
        tokens = given["content"] if isinstance(given, dict) else given
        if tokens and math.isfinite(total := math.fsum(token["logprob"] for token in tokens)):
            return round(total, 4)
    return None


class Failure:
    """Reads an error of any client, to tell whether to retry, give up the call or stop them all."""

    def __init__(self, error: BaseException, messages: Iterable[Message] = ()) -> None:
        self._error, self._classes = error, [type(error), type(error.__cause__)]
        self.status, self._headers = _status_and_headers(error)
        # OpenAI's SDK leaves the error's type and code out of its message.
        self._text = f"{error} {getattr(error, 'body', '')}"
        for message in messages:  # what a server quotes of the input is no evidence
            if " " in message.text:
                self._text = self._text.replace(message.text, "")
        self._bases = {base.__name__ for kind in self._classes for base in kind.__mro__}
        self._text += f" {self._bases}"  # LangChain names some causes by the error's class
        # A gateway that has already sent its 200 gives the real status in the body.
        if self.status in (0, 200) and (late := self.says(r"\bcode\W+(\d{3})\b")):
            self.status = int(late[1])
        # OpenRouter's limit on the cost of the calls in flight lifts as they end.
        if self.status == 402 and (self.says("in_flight_budget") or self.asked_wait):
            self.status = 429
        self.is_bad_request = self.status in (400, 404, 422)
        self.is_too_long = self.says(TOO_LONG)

    def says(self, pattern: str) -> re.Match[str] | None:
        return re.search(pattern, self._text, re.I)

    def lasting_cause(self, provider: Provider) -> str | None:
        """Say what to fix, if every further call would fail in the same way."""
        if self.status == 403 and self.says(FLAGGED):  # a gateway objects to this one input
            return None
        if provider.no_credit and self.says(provider.no_credit):
            return NO_QUOTA
        for statuses, pattern, advice in LASTING_FAILURES:
            if self.status in statuses or self.says(pattern):
                return advice
        return None

    @property
    def fault(self) -> Fault | None:
        """Name the passing fault, if it is one."""
        if self.status == 429:  # no wait helps a request that alone is over the rate limit
            return None if self.says("request too large") else "busy"
        if not (
            self._bases & IN_TRANSPORT
            or getattr(self._error, "is_retryable", False)
            or self.says("^Event loop is closed")  # a connection from an earlier loop
            or self.status == 408
            or self.status >= 500
        ):
            return None
        names = {kind.__name__ for kind in self._classes}
        if names & UNREACHABLE:
            return "unreachable"
        return "silent" if "Timeout" in str(names) else "broken"

    @property
    def asked_wait(self) -> float:
        """Give the seconds that the provider asks to be left alone for."""
        header = str(self._headers.get("retry-after", ""))
        with suppress(ValueError):
            return float(header)
        with suppress(ValueError):
            return parsedate_to_datetime(header).timestamp() - time.time()
        in_body = self.says(r"retryDelay\W+([\d.]+)s")  # Gemini's way
        return float(in_body[1]) if in_body else 0


def _status_and_headers(error: BaseException) -> tuple[int, Any]:
    for source in (error, error.__cause__):
        response = getattr(source, "response", None)
        if isinstance(response, dict):  # Bedrock's
            facts = response.get("ResponseMetadata", {})
            return facts.get("HTTPStatusCode", 0), facts.get("HTTPHeaders", {})
        for holder in (response, source):
            if status := getattr(holder, "status_code", None):
                return status, getattr(holder, "headers", {})
    return 0, {}
