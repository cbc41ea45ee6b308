"""Holding a reply to a JSON Schema, and doing without where a server turns out not to."""

import json
import logging
import re
from functools import lru_cache
from typing import Any

from induct_learn.core.models.failures import Failure
from induct_learn.core.models.providers import traits
from induct_learn.core.schemas import Schema, portable

_ABOUT_THE_SCHEMA = re.compile(
    r"response.?format|schema|grammar|too many states|structured.output|output_config|json mode",
    re.I,
)
_ABOUT_THIS_ONE = re.compile(
    r"invalid (json )?schema|too many|too (large|complex)|compile|parse grammar", re.I
)

logger = logging.getLogger(__name__)


class SchemaSupport:
    """What one model at one endpoint has shown so far."""

    def __init__(self, provider: str, name: str) -> None:
        self._provider, self._name = provider, name
        self._works: bool | None = None
        self._refused: set[str] = set()

    def options(self, schema: Schema | None, chat: object) -> dict[str, Any]:
        """The client's keyword arguments for a reply of this schema."""
        if not schema or self._works is False or (text := json.dumps(schema)) in self._refused:
            return {}
        if self._provider == "local":
            return {"schema": schema}
        held = _portable(text)
        return traits(self._provider).schema(held, chat) if held else {}

    def note_reply(self, text: str) -> None:
        """Some servers accept a schema and ignore it."""
        if self._works is None:
            self._works = "{" in text

    def note_refusal(self, schema: Schema | None, failure: Failure) -> bool:
        """Whether the error was about the schema, which is then left out."""
        error = failure.text
        # Ollama and llama.cpp give a schema that they cannot compile the status 500.
        if failure.status == 500:
            is_refusal = bool(_ABOUT_THIS_ONE.search(error))
        else:
            is_refusal = failure.is_about_the_request or not (failure.status or failure.fault)
        if not is_refusal or failure.is_too_long or not _ABOUT_THE_SCHEMA.search(error):
            return False
        if self._works is not False and not self._refused:
            logger.warning("%s refuses the schema, so its replies are only checked.", self._name)
        if self._works or _ABOUT_THIS_ONE.search(error):
            self._refused.add(json.dumps(schema))
        else:
            self._works = False
        return True


@lru_cache(maxsize=64)
def _portable(schema: str) -> Schema | None:
    return portable(json.loads(schema))
