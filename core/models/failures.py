"""Sorting a provider's errors: try again, give up on this call, or stop everything."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

from induct_learn.core.request import Fault

# These arrive as 400 or 429, the same codes as faults of a single call.
_BAD_KEY = re.compile(r"API.KEY.(not valid|invalid|expired)", re.I)
_BAD_MODEL = re.compile(r"invalid.model|model_not_found", re.I)
_NO_QUOTA = re.compile(r"insufficient_quota|billing_hard_limit|PerDay|limit: 0\b")
_FLAGGED = re.compile(r"flagged|moderation|content (?:policy|filter)|guardrail", re.I)
_TOO_LONG = re.compile(r"maximum context length|exceeds? the (available )?context", re.I)


def lasting_cause(error: BaseException) -> str | None:
    """What to fix, if every further call would fail in the same way."""
    from langchain_core import exceptions as kinds

    text = f"{error} {getattr(error, 'body', '')}"
    if _status(error) == 403 and _FLAGGED.search(text):  # a gateway objects to this one input
        return None
    refused = kinds.ModelAuthenticationError, kinds.ModelPermissionDeniedError
    if isinstance(error, refused) or _status(error) in (401, 403) or _BAD_KEY.search(text):
        return "the provider refused the key. Check the API key and what it may use"
    if _status(error) == 404 or _BAD_MODEL.search(text):
        return "the provider has no such model. Check its name"
    if _NO_QUOTA.search(text) or _status(error) == 402:
        return "the account has no quota left. Add credit or wait for it to reset"
    return None


def is_too_long(error: BaseException) -> bool:
    from langchain_core.exceptions import ContextOverflowError

    # vLLM and llama.cpp word it in ways that the client does not recognise.
    return isinstance(error, ContextOverflowError) or bool(_TOO_LONG.search(str(error)))


def _is_passing(error: BaseException) -> bool:
    if lasting_cause(error):
        return False
    # By name, because the clients use two unrelated HTTP libraries.
    in_transport = any(kind.__name__ == "TransportError" for kind in type(error).__mro__)
    status = _status(error) or 0
    return (
        in_transport
        or isinstance(error, TimeoutError | ConnectionError)
        or getattr(error, "is_retryable", False)
        or str(error) == "Event loop is closed"  # a chat model's connection from an earlier loop
        or status in (408, 429)
        or status >= 500
    )


def fault(error: BaseException) -> Fault | None:
    if not _is_passing(error):
        return None
    if _status(error) == 429:  # no wait helps a request that alone is over the rate limit
        return None if "request too large" in str(error).lower() else "busy"
    kinds = {type(one).__name__ for one in (error, error.__cause__)}
    if kinds & {"ConnectError", "ConnectTimeout"}:
        return "unreachable"
    return "silent" if any("Timeout" in kind for kind in kinds) else "broken"


def _response(error: BaseException) -> object:
    response = getattr(error, "response", None)
    return getattr(error.__cause__, "response", None) if response is None else response


def _status(error: BaseException) -> int | None:
    return getattr(error, "status_code", None) or getattr(_response(error), "status_code", None)


def asked_wait(error: BaseException) -> float:
    if header := getattr(_response(error), "headers", {}).get("retry-after"):
        with suppress(ValueError):
            return float(header)
        with suppress(ValueError):
            return parsedate_to_datetime(str(header)).timestamp() - time.time()
    in_body = re.search(r"retryDelay\W+([\d.]+)s", str(error))  # Gemini's way
    return float(in_body[1]) if in_body else 0
