"""A prompt as the messages that are sent, with the description of its answer."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from induct_learn.core.answers.types import AnswerType, Listed
from induct_learn.core.example import Example
from induct_learn.core.message import Message, assistant, system, user
from induct_learn.core.schemas import Schema, branches, kinds, listed_values, null_last, with_nulls
from induct_learn.prompts.fields import PromptFields
from induct_learn.prompts.templates import fill

# A provider is not sent these, so the model learns of them here.
_RULES = (
    "format pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength "
    "maxLength minItems maxItems"
)

_dump = json.JSONEncoder(ensure_ascii=False).encode


def prefix(prompt: PromptFields) -> list[Message]:
    """Render what comes before every question: the system message and the demonstrations."""
    sections = (f"Task: {prompt.task}", policy(prompt), whole_instruction(prompt), formats(prompt))
    opening = system("\n\n".join(filter(None, map(str.strip, sections))))
    return [opening, *_turns(prompt, prompt.demonstrations)]


def policy(prompt: PromptFields) -> str:
    return prompt.policy.strip() and fill("policy", policy=prompt.policy.strip())


def whole_instruction(prompt: PromptFields) -> str:
    rules = "".join(f"\n- {rule}" for rule in prompt.rules)
    return f"{prompt.instruction.strip()}\n\nRules:{rules}".strip() if rules else prompt.instruction


def question(prompt: PromptFields, asked: Example, nearest: Sequence[Example]) -> list[Message]:
    if not (nearest and prompt.reasons):
        return [*_turns(prompt, nearest), user(*asked.media, asked.input)]
    # As turns, they would teach the model to leave its reasoning out.
    return [user(fill("similar", examples=_listed(nearest)), *asked.media, asked.input)]


def guidance(prompt: PromptFields, nearest: Sequence[Example]) -> str:
    """Write what was learned for another's model call, which keeps its own form of reply."""
    labels = getattr(prompt.answer, "descriptions", {})
    examples = [example for example in (*prompt.demonstrations, *nearest) if not example.media]
    parts = (
        fill("guidance", task=prompt.task),
        policy(prompt),
        whole_instruction(prompt),
        "\n".join(f"- {label}: {text}" for label, text in labels.items()),
        _listed(examples),
    )
    return "\n\n".join(filter(None, parts))


def _listed(examples: Sequence[Example]) -> str:
    return "\n\n".join(f"Input: {example.input}\nAnswer: {example.answer}" for example in examples)


def _turns(prompt: PromptFields, examples: Sequence[Example]) -> Iterator[Message]:
    for example in examples:
        yield user(*example.media, example.input)
        yield assistant(_as_reply(prompt, example))


def formats(prompt: PromptFields) -> str:
    """Say what the answer looks like, and where in the reply it goes."""
    if not prompt.is_enveloped:
        return f"{prompt.answer_format} {prompt.reply_format}".strip()
    shape = fill("reply_reasoned" if prompt.reasons else "reply_direct")
    parts = (describe(prompt.answer), prompt.answer_format, prompt.reply_format, shape)
    return "\n".join(filter(None, map(str.strip, parts)))


def reply_schema(prompt: PromptFields, question: str) -> Schema | None:
    if not prompt.is_enveloped:
        return None
    reasoning = {"reasoning": {"type": "string"}} if prompt.reasons else {}
    return object_schema(reasoning | {"answer": with_nulls(prompt.answer.json_schema(question))})


def object_schema(fields: Schema) -> Schema:
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }


def _as_reply(prompt: PromptFields, example: Example) -> str:
    reasoning = example.reasoning.strip()
    if prompt.is_enveloped:
        reply = {"reasoning": reasoning} if prompt.reasons else {}
        answer = prompt.answer.shown(example.answer, example.input)
        return _dump(reply | {"answer": answer})
    if prompt.answer_style == "tagged":
        deduction = reasoning and f"<deduction>{reasoning}</deduction>\n"
        return f"{deduction}<final_answer>{example.answer}</final_answer>"
    if prompt.answer_style == "line" or reasoning:
        return f"{reasoning}\nFinal answer: {example.answer}".lstrip()
    return example.answer


def describe(answer: AnswerType) -> str:
    """Describe the type to a model, with no example's value unless the list is closed."""
    match answer.type:
        case "label" | "labels":
            return _labels(answer)
        case "json":
            if fields := "\n".join(_fields(schema := answer.expanded, "")):
                return fill("format_json", shape=_shape(schema), fields=fields)
            return fill("format_json_value", kind=_summary(schema))
        case "number":
            return fill("format_whole_number" if answer.whole else "format_number")
        case "choice":
            if answer.form == "text":
                return fill("format_option_text")
            name = "number" if "1" in answer.form else "letter"
            return fill("format_option", name=name, sample=answer.form)
    return fill("format_exact") if answer.exact else ""


def _labels(answer: Listed) -> str:
    if answer.descriptions:
        listing = ""
        for label in answer.labels:
            text = answer.descriptions.get(label)
            listing += f"\n- {label}: {text}" if text else f"\n- {label}"
    else:
        separator = " | " if any("," in label for label in answer.labels) else ", "
        listing = f" {separator.join(answer.labels)}."
    return fill(f"format_{answer.type}", labels=listing)


def _shape(schema: Any) -> str:
    """Sketch the object. Told only the keys, a small model repeats that sentence instead."""
    for branch in branches(schema):
        if fields := branch.get("properties"):
            pairs = (f"{_dump(name)}: {_shape(inner)}" for name, inner in fields.items())
            return f"{{{', '.join(pairs)}}}"
        if "items" in branch:
            return f"[{_shape(branch['items'])}]"
    return "..."


def _fields(schema: Any, path: str) -> Iterator[str]:
    for branch in branches(schema):
        for name, field in branch.get("properties", {}).items():
            optional = "" if name in branch.get("required", ()) else f", {fill('format_optional')}"
            yield f"- {path}{name}: {_summary(field, optional)}"
            yield from _fields(field, f"{path}{name}.")
        if "items" in branch:
            yield from _fields(branch["items"], f"{path.removesuffix('.')}[].")


def _summary(schema: Any, optional: str = "") -> str:
    about = schema.get("description", "") if isinstance(schema, dict) else ""
    names = dict.fromkeys(map(_kind, branches(schema)))
    shown = [name for name in names if name != "null" or not optional]
    return " or ".join(shown) + optional + (f". {about}" if about else "")


def _kind(schema: Schema) -> str:
    if values := listed_values(schema):
        return " or ".join(map(_dump, values))
    inner = schema.get("items") or schema.get("additionalProperties")
    names = [
        f"{name} of {_summary(inner)}" if name in ("array", "object") and inner else name
        for name in null_last(kinds(schema))
    ]
    rules = ", ".join(f"{rule} {schema[rule]}" for rule in _RULES.split() if rule in schema)
    return (" or ".join(names) if "type" in schema else "any value") + (rules and f" ({rules})")
