"""Reading chats and their tool calls, in OpenAI's form and in each of LangChain's."""

import json
import logging
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from induct_learn.core.errors import InductLearnError, describe_error, quote
from induct_learn.core.files.columns import FieldRow
from induct_learn.core.files.values import as_json, as_text
from induct_learn.core.schemas import Schema, inlined

SPEAKERS = ("user", "assistant", "system")
ROLE_ALIASES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system"}
# Data has pairs and dicts with a `type` too, so only LangChain's own words and keys make a message.
KINDS = re.compile("(human|user|ai|assistant|system|developer|tool|function)(message.*)?", re.I)
KEYS = re.compile(
    "type|content|id|name|additional_kwargs|.*_metadata|.*tool_call.*|artifact|status|example"
    "|chunk_position"
)
CALL_KEYS = ("tool_calls", "invalid_tool_calls", "function_call")
CALL_BLOCKS = ("tool_call", "tool_use", "function_call")
NO_TEXT = (*CALL_BLOCKS, "reasoning", "thinking", "redacted_thinking")

# A chat message's role and text.
Turn = tuple[str, str]

logger = logging.getLogger(__name__)


class ChatMessage(NamedTuple):
    role: str
    blocks: list[Any]  # of its content
    calls: list[Any]  # of tools

    def text(self, origin: str) -> str:
        """Join the parts that are text."""
        parts = (part.get("text") if isinstance(part, Mapping) else part for part in self.blocks)
        return "\n".join(text for part in parts if (text := as_text(part, origin)))

    def turn(self, origin: str) -> Turn:
        """Write the message as a prompt is shown it, with its tool calls after its text."""
        calls = as_json(self.calls, origin) if self.calls else ""
        return self.role, "\n".join(filter(None, (self.text(origin), calls)))


def read_message(given: Any) -> ChatMessage | None:
    """Read a message in any of its forms. Give None for anything else."""
    match given:
        case _ if is_message_object(given):
            given = {"role": given.type} | vars(given)
        case {"id": [*_, kind], "kwargs": dict(fields)} | {"type": kind, "data": dict(fields)}:
            given = {"role": kind} | fields
        case {"role": _}:
            pass
        case {"type": str(kind)} if KINDS.fullmatch(kind) and all(map(KEYS.fullmatch, given)):
            given = {"role": kind, **given}
        case tuple([str(kind), content]) if KINDS.fullmatch(kind):
            given = {"role": kind, "content": content}
        case _:
            return None
    role = str(given["role"]).strip().lower().partition("message")[0]  # as in AIMessageChunk
    blocks = _as_list(given.get("content"))
    # LangChain lists every call. A provider's own form may have them only in its other places.
    calls = (
        _calls_in(given)
        or _calls_in(given.get("additional_kwargs"))
        or [block for block in blocks if _get(block, "type") in CALL_BLOCKS]
    )
    return ChatMessage(ROLE_ALIASES.get(role, role), blocks, list(map(_plain_call, calls)))


def is_message_object(value: Any) -> bool:
    return hasattr(type(value), "content_blocks")  # importing LangChain's class would be slow


def is_chat(value: Any) -> bool:
    """Tell a list of messages, or one message object, from any other value."""
    if not isinstance(value, list | tuple):
        return is_message_object(value)
    # A list of people also has roles.
    return all(map(read_message, value)) and any(
        role in SPEAKERS and (blocks or calls) for role, blocks, calls in _read_all(value)
    )


def read_chat(chat: Any, origin: str) -> list[ChatMessage]:
    """Read a chat that is an example or a row, in which all must be text or a tool call."""
    messages = _read_all([chat] if is_message_object(chat) else chat)
    for block in (block for message in messages for block in message.blocks):
        if isinstance(block, Mapping) and "text" not in block and block.get("type") not in NO_TEXT:
            raise InductLearnError(
                f"{origin} has a message part that is not text ({quote(str(block.get('type')))}). "
                'Remove it; media goes under "audio", "image" or "document", as a path.'
            )
    return messages


def chat_in(row: FieldRow, column: str) -> list[ChatMessage]:
    # Some formats keep the system message beside the others.
    return [ChatMessage("system", [row.get("system")], []), *read_chat(row.get(column), row.origin)]


def turns_in(row: FieldRow, column: str) -> list[Turn]:
    return turns_of(split_reply(chat_in(row, column))[0], row.origin)


def turns_of(messages: Iterable[ChatMessage], origin: str) -> list[Turn]:
    return [turn for message in messages if (turn := message.turn(origin))[1]]


def split_reply(messages: list[ChatMessage]) -> tuple[list[ChatMessage], ChatMessage | None]:
    """Split a chat into the conversation and the assistant's closing reply, if it has one."""
    for at, message in reversed(list(enumerate(messages))):
        if message.role == "assistant":
            return messages[:at], message
        if message.role != "system":
            break
    return messages, None


def closing_reply(chat: Any, origin: str) -> str:
    """Give the answer that a chat ends with, or "" if it ends with a question."""
    messages = read_chat(chat, origin)
    reply = split_reply(messages)[1]
    if messages[-1].role == "tool" or (reply and reply.calls and reply.text(origin)):
        raise InductLearnError(
            f"{origin} ends with a tool's result, or with both text and a tool call, so its answer "
            "is unclear. To learn the calls, list the tools under the key `tools` in each row (in "
            "Python, `learn` takes them too). To learn the reply, end the chat with its text alone."
        )
    return reply.turn(origin)[1] if reply else ""


def as_question(turns: Sequence[Turn]) -> str:
    """Write a conversation as a question's text. A lone message needs no speaker."""
    return turns[0][1] if len(turns) == 1 else "\n\n".join(map(": ".join, turns))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _get(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, Mapping) else None


def _read_all(messages: Any) -> list[ChatMessage]:
    return list(filter(None, map(read_message, messages)))


def _calls_in(fields: Any) -> list[Any]:
    return [call for key in CALL_KEYS for call in _as_list(_get(fields, key))]


def _plain_call(call: Any) -> Any:
    """Keep a tool call's name and arguments. Its id is random, so no model could learn it."""
    if not isinstance(call := _get(call, "function") or call, Mapping):
        return call
    args = call.get("args") or call.get("arguments") or call.get("input")
    if isinstance(args, str):
        with suppress(ValueError, RecursionError):
            args = json.loads(args)
    return {"name": call.get("name")} | ({"args": args} if args else {})


# An agent's conversations, in which each choice of tool is an example


def carried_tools(rows: list[FieldRow], inputs: list[str], name: str) -> list[Any]:
    """List the tools that chat rows carry, as OpenAI's fine-tuning files do, if any is called."""
    carrying = [row for row in rows if isinstance(row.get("tools"), list)]
    chats = (chat_in(row, key) for row in carrying for key in inputs if is_chat(row.get(key)))
    if not any(message.calls for chat in chats for message in chat):
        return []
    logger.warning(
        "%s lists `tools`, so its answers are each choice of tool, not the replies.", name
    )
    return [tool for row in carrying for tool in row.get("tools")]


def call_schemas(tools: Iterable[Any]) -> dict[str, Schema]:
    """Give the JSON Schema of a call to each tool, by the tool's name."""
    from langchain_core.utils.function_calling import convert_to_openai_function

    schemas = {}
    for number, tool in enumerate(tools, 1):
        try:
            function = convert_to_openai_function(
                tool.get("function", tool) if isinstance(tool, dict) else tool
            )
            args = inlined(function.get("parameters") or {})
        except ValueError as error:
            raise InductLearnError(
                f"Tool {number} cannot be read. Give a LangChain tool, a function or OpenAI's "
                f"dict for one. ({describe_error(error)})"
            ) from None
        name = function["name"]
        fields = {"name": {"const": name, "description": function.get("description", "")}}
        schemas[name] = {
            "type": "object",
            # A provider takes no schema that has an object with no fields.
            "properties": fields | ({"args": args} if args.get("properties") else {}),
            "required": ["name", "args"] if args.get("required") else ["name"],
        }
    return schemas


def decisions(
    row: FieldRow,
    inputs: list[str],
    outputs: list[str],
    shared: Container[Turn],
    tools: Container[str],
) -> Iterator[FieldRow]:
    """Make a row of each of the assistant's messages: the turns before it, and its calls."""
    if len(inputs) != 1 or not all(map(is_chat, map(row.get, inputs + outputs))):
        raise InductLearnError(
            f"{row.origin} is not just a conversation, as `tools` needs. Give a list of messages."
        )
    system, *messages = chat_in(row, inputs[0])
    for column in outputs:
        added = read_chat(row.get(column), row.origin)
        # An agent's traced output repeats its input.
        messages = added if added[: len(messages)] == messages else messages + added
    turns: list[Turn] = []
    for number, message in enumerate([system, *messages]):
        if message.role == "assistant" and turns:
            origin = f"{row.origin} (message {number})"
            for call in message.calls:
                if (tool := str(call["name"] if isinstance(call, dict) else call)) not in tools:
                    raise InductLearnError(f"{origin} calls {quote(tool)}. Add it to `tools`.")
            fields = {"input": as_question(turns), "ideal": [as_json(message.calls, origin)]}
            yield FieldRow(origin, fields, laid_out=True)
        if (turn := message.turn(row.origin))[1] and turn not in shared:
            turns.append(turn)
