"""A prompt as the messages that are sent."""

import json
from collections.abc import Sequence
from typing import Any

from induct_learn.core.example import Example
from induct_learn.core.message import Message, assistant, system, user
from induct_learn.core.schemas import with_nulls
from induct_learn.prompts.describe import describe
from induct_learn.prompts.fields import PromptFields
from induct_learn.prompts.templates import fill


def prefix(prompt: PromptFields) -> list[Message]:
    sections = (f"Task: {prompt.task}", whole_instruction(prompt), formats(prompt))
    opening = system("\n\n".join(filter(None, map(str.strip, sections))))
    return [opening, *_turns(prompt, prompt.demonstrations)]


def whole_instruction(prompt: PromptFields) -> str:
    rules = "".join(f"\n- {rule}" for rule in prompt.rules)
    return f"{prompt.instruction.strip()}\n\nRules:{rules}".strip() if rules else prompt.instruction


def question(prompt: PromptFields, asked: Example, nearest: Sequence[Example]) -> list[Message]:
    if not (nearest and prompt.reasons):
        return [*_turns(prompt, nearest), user(*asked.media, asked.input)]
    # As turns, they would teach the model to leave its reasoning out.
    listed = "\n\n".join(f"Input: {one.input}\nAnswer: {one.answer}" for one in nearest)
    return [user(fill("similar", examples=listed), *asked.media, asked.input)]


def _turns(prompt: PromptFields, examples: Sequence[Example]) -> list[Message]:
    pairs = ((user(*one.media, one.input), assistant(as_reply(prompt, one))) for one in examples)
    return [message for pair in pairs for message in pair]


def formats(prompt: PromptFields) -> str:
    """What the answer looks like, and where in the reply it goes."""
    if not prompt.is_enveloped:
        return f"{prompt.answer_format} {prompt.reply_format}".strip()
    shape = fill("reply_reasoned" if prompt.reasons else "reply_direct")
    parts = (describe(prompt.answer), prompt.answer_format, prompt.reply_format, shape)
    return "\n".join(filter(None, map(str.strip, parts)))


def reply_schema(prompt: PromptFields, question: str) -> dict[str, Any] | None:
    if not prompt.is_enveloped:
        return None
    reasoning = {"reasoning": {"type": "string"}} if prompt.reasons else {}
    return object_schema(reasoning | {"answer": with_nulls(prompt.answer.json_schema(question))})


def object_schema(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }


def as_reply(prompt: PromptFields, one: Example) -> str:
    reasoning = one.reasoning.strip()
    if prompt.is_enveloped:
        reply = {"reasoning": reasoning} if prompt.reasons else {}
        answer = prompt.answer.shown(one.answer, one.input)
        return json.dumps(reply | {"answer": answer}, ensure_ascii=False)
    if prompt.answer_style == "tagged":
        deduction = reasoning and f"<deduction>{reasoning}</deduction>\n"
        return f"{deduction}<final_answer>{one.answer}</final_answer>"
    if prompt.answer_style == "line" or reasoning:
        return f"{reasoning}\nFinal answer: {one.answer}".lstrip()
    return one.answer
