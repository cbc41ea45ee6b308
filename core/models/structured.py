"""Holding a reply to a JSON Schema, and doing without where a server turns out not to."""

import json
import logging
import re
from functools import cache, lru_cache
from typing import Any

from induct_learn.core.schemas import portable

Schema = dict[str, Any]

_ABOUT_THE_SCHEMA = re.compile(
    r"response.?format|schema|grammar|too many states|structured.output|output_config|json mode",
    re.I,
)
_ABOUT_THIS_ONE = re.compile(r"invalid schema|too many states|too large|compile", re.I)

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
        if not (held := _portable(text)):
            return {}
        named = {"name": "reply", "strict": True, "schema": held}
        as_openai = {"response_format": {"type": "json_schema", "json_schema": named}}
        # As a plain argument, OpenAI's client would raise on a reply that is cut off.
        in_body = {"extra_body": (getattr(chat, "extra_body", None) or {}) | as_openai}
        by_provider: dict[str, dict[str, Any]] = {
            "openai": in_body,
            "azure_openai": in_body,
            "mistralai": as_openai,
            "google_genai": {
                "response_mime_type": "application/json",
                "response_json_schema": held,
            },
            "anthropic": {"output_config": {"format": {"type": "json_schema", "schema": held}}},
            "ollama": {"format": held},
        }
        return by_provider.get(self._provider, {})

    def note_reply(self, text: str) -> None:
        """Some servers accept a schema and ignore it."""
        if self._works is None:
            self._works = text.lstrip().startswith("{")

    def note_refusal(self, schema: Schema | None, error: str) -> bool:
        """Whether the error was about the schema, which is then left out."""
        if not _ABOUT_THE_SCHEMA.search(error):
            return False
        if self._works is not False and not self._refused:
            logger.info("%s refuses the schema, so its replies are only checked.", self._name)
        if self._works or _ABOUT_THIS_ONE.search(error):
            self._refused.add(json.dumps(schema))
        else:
            self._works = False
        return True


@cache
def schema_support(provider: str, name: str, identity: str) -> SchemaSupport:
    """One for the process, so that the next node or question need not find out again."""
    return SchemaSupport(provider, name)


@lru_cache(maxsize=64)
def _portable(schema: str) -> Schema | None:
    return portable(json.loads(schema))
