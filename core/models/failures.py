"""Sorting a provider's errors: try again, give up on this call, or stop everything."""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from induct_learn.core.message import Fault, Message
from induct_learn.core.models.providers import Provider

# These arrive as 400 or 429, the same codes as faults of a single call. A gateway passes on the
# words of whoever is behind it, so all are looked for everywhere.
_BAD_KEY = re.compile(r"API.KEY.(not valid|invalid|expired)|Unable to locate credentials", re.I)
_BAD_MODEL = re.compile(r"invalid.model|model_not_found|not a valid model|model identifier", re.I)
_NO_CREDIT = re.compile(
    r"insufficient_quota|billing_hard_limit|credit_balance_exhausted|spend_limit|no credits remain"
    r"|PerDay|limit: 0\b|spending cap|credits are depleted"
    r"|credit balance is too low|specified API usage limits"
)
_DEAF = re.compile(r"audio input is not supported")  # llama.cpp sends it as a 500
_BLIND = re.compile(
    r"image input is not (supported|enabled)|image_url is only supported|that support image input"
    r"|is not a multimodal model|does not support (multimodal|vision)|required for image input",
    re.I,
)
_FLAGGED = re.compile(r"flagged|moderation|content (?:policy|filter)|guardrail", re.I)
_TOO_LONG = re.compile(
    r"maximum (context|model) length|exceeds? the (available )?context|max_model_len"
    r"|(prompt|input) is too long",
    re.I,
)
# By name, because the clients use three unrelated HTTP libraries.
_IN_TRANSPORT = {"TransportError", "HTTPClientError", "ConnectionError", "TimeoutError"}
_UNREACHABLE = {"ConnectError", "ConnectTimeout", "ConnectionError", "EndpointConnectionError"}


class Failure:
    """An error of any client, read in one way."""

    def __init__(self, error: BaseException, messages: Iterable[Message] = ()) -> None:
        self._error = error
        self.status, self._headers = _status_and_headers(error)
        # OpenAI's SDK leaves the error's type and code out of its message.
        self.text = f"{error} {getattr(error, 'body', None) or ''}"
        for message in messages:  # what a server quotes of the input is no evidence
            if " " in message.text:
                self.text = self.text.replace(message.text, "")
        # A gateway that has already sent its 200 gives the real status in the body.
        if self.status in (None, 200) and (late := re.search(r"\bcode\W+(\d{3})\b", self.text)):
            self.status = int(late[1])
        # OpenRouter's limit on the cost of the calls in flight lifts as they end.
        if self.status == 402 and ("in_flight_budget" in self.text or self.asked_wait):
            self.status = 429

    def lasting_cause(self, provider: Provider) -> str | None:
        """What to fix, if every further call would fail in the same way."""
        from langchain_core import exceptions as kinds

        text, status = self.text, self.status
        if status == 403 and _FLAGGED.search(text):  # a gateway objects to this one input
            return None
        in_own_words = provider.no_credit and re.search(provider.no_credit, text)
        if status == 402 or _NO_CREDIT.search(text) or in_own_words:
            return (
                "the account has no quota left. Add credit, raise its limit or wait for it to reset"
            )
        refused = kinds.ModelAuthenticationError, kinds.ModelPermissionDeniedError
        if status in (401, 403) or isinstance(self._error, refused) or _BAD_KEY.search(text):
            return "the provider refused the key. Check the API key and what it may use"
        if _BLIND.search(text):  # OpenRouter sends it as a 404
            return "the model cannot see images or PDFs. Name one that can"
        unknown = isinstance(self._error, kinds.ModelNotFoundError)
        if status == 404 or unknown or _BAD_MODEL.search(text):
            return "the provider has no such model. Check its name"
        if _DEAF.search(text):
            return "the model cannot hear audio. Name one that can, or a `transcriber=`"
        return None

    @property
    def is_about_the_request(self) -> bool:
        return self.status in (400, 404, 422)

    @property
    def is_too_long(self) -> bool:
        from langchain_core.exceptions import ContextOverflowError

        # vLLM and llama.cpp word it in ways that the client does not recognise.
        return isinstance(self._error, ContextOverflowError) or bool(_TOO_LONG.search(self.text))

    @property
    def fault(self) -> Fault | None:
        if self.status == 429:  # no wait helps a request that alone is over the rate limit
            return None if "request too large" in self.text.lower() else "busy"
        errors, status = (self._error, self._error.__cause__), self.status or 0
        if not (
            any(kind.__name__ in _IN_TRANSPORT for one in errors for kind in type(one).__mro__)
            or getattr(self._error, "is_retryable", False)
            or str(self._error) == "Event loop is closed"  # a connection from an earlier loop
            or status == 408
            or status >= 500
        ):
            return None
        kinds = {type(one).__name__ for one in errors}
        if kinds & _UNREACHABLE:
            return "unreachable"
        return "silent" if any("Timeout" in kind for kind in kinds) else "broken"

    @property
    def asked_wait(self) -> float:
        if header := self._headers.get("retry-after"):
            with suppress(ValueError):
                return float(header)
            with suppress(ValueError):
                return parsedate_to_datetime(str(header)).timestamp() - time.time()
        in_body = re.search(r"retryDelay\W+([\d.]+)s", self.text)  # Gemini's way
        return float(in_body[1]) if in_body else 0


def _status_and_headers(error: BaseException) -> tuple[int | None, Any]:
    for one in (error, error.__cause__):
        response = getattr(one, "response", None)
        if isinstance(response, dict):  # Bedrock's
            facts = response.get("ResponseMetadata", {})
            return facts.get("HTTPStatusCode"), facts.get("HTTPHeaders", {})
        for holder in (response, one):
            if status := getattr(holder, "status_code", None):
                return status, getattr(holder, "headers", {})
    return None, {}
