"""Chat-format rows, as fine-tuning and evaluation sets have them."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.values import as_text, quote

ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    "tool": "tool",
}


class Turn(NamedTuple):
    role: str
    text: str


class Chat(NamedTuple):
    turns: list[Turn]
    # What the assistant said last, if that was after the last question.
    reply: str

    def question(self, without: Collection[Turn]) -> str:
        """The conversation before the reply. A lone message needs no speaker."""
        turns = [turn for turn in self.turns if turn.text and turn not in without]
        return turns[0].text if len(turns) == 1 else "\n\n".join(map(": ".join, turns))


def is_chat(value: Any) -> bool:
    return (
        isinstance(value, list | tuple)
        and all(isinstance(item, Mapping) and "role" in item for item in value)
        # A list of people also has roles.
        and any("content" in item and _role(item) in ROLES for item in value)
    )


def read_chat(messages: Sequence[Mapping[str, Any]], origin: str) -> Chat:
    turns = [Turn(ROLES.get(_role(one), _role(one)), _content(one, origin)) for one in messages]
    for at in reversed(range(len(turns))):
        if turns[at].role == "user":
            break
        if turns[at].role == "assistant":
            return Chat(turns[:at], turns[at].text)
    return Chat(turns, "")


def _role(message: Mapping[str, Any]) -> str:
    return str(message["role"]).strip().lower()


def _content(message: Mapping[str, Any], origin: str) -> str:
    content = message.get("content")
    if not isinstance(content, list):
        return as_text(content, origin) or as_text(message.get("tool_calls") or None, origin)
    parts = []
    for block in content:
        if isinstance(block, Mapping) and "text" not in block:
            raise InductLearnError(
                f"{origin} has a message part that is not text ({quote(str(block.get('type')))}). "
                'Remove it; media goes under "audio", "image" or "document", as a path.'
            )
        parts.append(as_text(block["text"] if isinstance(block, Mapping) else block, origin))
    return "\n".join(parts)
