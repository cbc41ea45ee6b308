"""Learning from a refusal: leave the parameter out, send again, and remember."""

import logging
import math
import re
from typing import Any

from induct_learn.core.message import Request, estimate_tokens
from induct_learn.core.models.providers import Options

NO_CACHE, NO_CAP = "with nothing about caching", "with no cap on tokens"
_NO_TEMPERATURE, _RESPONSES = "with no temperature", "through the Responses API"
_NEWER_CAP, NO_LOGPROBS = "with max_completion_tokens", "without asking for log-probabilities"

# Each way to ask differently, and the refusal that calls for it. The first that fits is taken.
_REFUSALS = {
    NO_LOGPROBS: r"log.?prob",
    _RESPONSES: r"v1/responses",
    _NO_TEMPERATURE: r"temperature",
    NO_CACHE: r"prompt_cache|cache_control",
    _NEWER_CAP: r"use \W?max_completion_tokens",
    NO_CAP: r"max_(completion_|new_)?tokens|\d (in|for) the completion|\d output tokens",
}
# The most that any reply could be. Nothing is lost without a cap that is above it.
_CEILING = re.compile(r"(?:context length is|max_model_len\W*(?:\w+=)?|at most) ?(\d+)")

logger = logging.getLogger(__name__)


class Lessons:
    """What one model at one endpoint has refused so far, under one cap on tokens."""

    def __init__(self, name: str, cap: int) -> None:
        self.name, self._cap = name, cap
        self._ways: frozenset[str] = frozenset()
        self._uncapped_from = math.inf  # a request of this many tokens leaves less than the cap

    def ways(self, request: Request) -> frozenset[str]:
        if estimate_tokens(request.messages) >= self._uncapped_from:
            return self._ways | {NO_CAP}
        return self._ways

    def fields(self, ways: frozenset[str]) -> Options:
        """Of the client, to ask in these ways."""
        changes: dict[str, Options] = {
            _RESPONSES: {"use_responses_api": True},
            _NO_TEMPERATURE: {"temperature": None},
            _NEWER_CAP: {"max_tokens": self._cap, "extra_body": None},
            NO_CAP: {"max_tokens": None, "extra_body": None},
        }
        if _RESPONSES in ways:  # which has no parameter of the older name
            ways |= {_NEWER_CAP}
        return {key: value for way in changes if way in ways for key, value in changes[way].items()}

    def note_refusal(self, error: str, request: Request, tried: frozenset[str], chat: Any) -> bool:
        """Whether there is now another way to ask."""
        untried = _possible(chat) - tried
        way = next(
            (way for way in _REFUSALS if way in untried and re.search(_REFUSALS[way], error, re.I)),
            None,
        )
        if way is None:
            return False
        if way not in self.ways(request):
            logger.warning("%s refused a request, which is now sent %s.", self.name, way)
        ceiling = _CEILING.search(error)
        if way == NO_CAP and not (ceiling and int(ceiling[1]) <= self._cap):
            self._uncapped_from = min(self._uncapped_from, estimate_tokens(request.messages))
        else:
            self._ways |= {way}
        return True


def _possible(chat: Any) -> set[str]:
    ways = {NO_CACHE, NO_LOGPROBS}
    if getattr(chat, "temperature", None) is not None:
        ways.add(_NO_TEMPERATURE)
    if hasattr(chat, "use_responses_api"):  # the other clients have neither, or need a cap
        ways |= {_RESPONSES, _NEWER_CAP, NO_CAP}
    return ways
