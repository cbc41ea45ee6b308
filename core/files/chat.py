"""Chat-format rows, as fine-tuning and evaluation sets have them."""

from collections.abc import Mapping, Sequence
from typing import Any

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.values import as_text, quote

USER = ("user", "human")
ASSISTANT = ("assistant", "ai", "model")
OTHER = ("system", "developer", "tool")


def is_chat(value: Any) -> bool:
    return (
        isinstance(value, list | tuple)
        and all(isinstance(item, Mapping) and "role" in item for item in value)
        # A list of people also has roles.
        and any("content" in item and _role(item) in USER + ASSISTANT + OTHER for item in value)
    )


def question(messages: Sequence[Mapping[str, Any]], origin: str) -> str:
    asked = [message for message in messages if _role(message) in USER]
    return _content(asked[-1], origin) if asked else ""


def reply(messages: Sequence[Mapping[str, Any]], origin: str) -> str:
    """What the assistant said last, if that was after the last question."""
    for message in reversed(messages):
        if _role(message) in USER:
            break
        if _role(message) in ASSISTANT:
            return _content(message, origin)
    return ""


def _role(message: Mapping[str, Any]) -> str:
    return str(message["role"]).strip().lower()


def _content(message: Mapping[str, Any], origin: str) -> str:
    content = message.get("content")
    if not isinstance(content, list):
        return as_text(content, origin)
    parts = []
    for block in content:
        if isinstance(block, Mapping) and "text" not in block:
            raise InductLearnError(
                f"{origin} has a message part that is not text ({quote(str(block.get('type')))}). "
                'Remove it; a clip goes under "audio", as a path.'
            )
        parts.append(as_text(block["text"] if isinstance(block, Mapping) else block, origin))
    return "\n".join(parts)
