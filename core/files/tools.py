"""Learning an agent's choice of tool: each decision in a conversation is an example."""

import logging
from collections.abc import Container, Iterable, Iterator
from typing import Any

from induct_learn.core.errors import InductLearnError, describe_error
from induct_learn.core.files.chat import Turn, as_question, chat_in, is_chat, read_chat
from induct_learn.core.files.columns import FieldRow
from induct_learn.core.files.layout import Layout
from induct_learn.core.files.values import as_json, quote
from induct_learn.core.schemas import Schema, inlined

logger = logging.getLogger(__name__)


def carried_tools(rows: list[FieldRow], layout: Layout, name: str) -> list[Any]:
    """List the tools that chat rows carry, as OpenAI's fine-tuning files do, if any is called."""
    carrying = [row for row in rows if isinstance(row.get("tools"), list)]
    chats = (chat_in(row, key) for row in carrying for key in layout.input if is_chat(row.get(key)))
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
    row: FieldRow, layout: Layout, shared: Container[Turn], tools: Container[str]
) -> Iterator[FieldRow]:
    """Make a row of each of the assistant's messages: the turns before it, and its calls."""
    if len(layout.input) != 1 or not all(map(is_chat, map(row.get, layout.input + layout.output))):
        raise InductLearnError(
            f"{row.origin} is not just a conversation, as `tools` needs. Give a list of messages."
        )
    system, *messages = chat_in(row, layout.input[0])
    for column in layout.output:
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
