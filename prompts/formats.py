"""Telling a model what the answer looks like and where in its reply to put it."""

import json
from typing import Literal, TypedDict

from induct_learn.core.answers import answer_set
from induct_learn.prompts.prompt import AnswerStyle
from induct_learn.prompts.templates import fill

Reasoning = Literal["none", "by_steps", "freely", "by_strategy", "from_audio"]


class ReplyFormat(TypedDict):
    reply_format: str
    answer_style: AnswerStyle


def describe_answers(answers: list[str]) -> str:
    if labels := answer_set.labels(answers):
        separator = " | " if any("," in label for label in labels) else ", "
        return fill("format_labels", labels=separator.join(labels))
    if keys := answer_set.json_keys(answers):
        # Told only the keys, a small model repeats that sentence instead of writing the object.
        fields = ", ".join(f"{json.dumps(key, ensure_ascii=False)}: ..." for key in keys)
        return fill("format_json", shape=f"{{{fields}}}")
    if answer_set.are_numbers(answers):
        return fill("format_number")
    if answer_set.are_options(answers) and answers[0].startswith("("):
        return fill("format_option", sample="(A)")
    return ""


def describe_samples(samples: list[str]) -> str:
    """For a prompt that has neither demonstrations nor an Output Format to show the form."""
    return fill("format_like", samples=", ".join(samples)) if samples else ""


def reply_format(reasoning: Reasoning, answers: list[str]) -> ReplyFormat:
    # Only tags show exactly where a sentence or a paragraph starts and ends.
    prose = any(map(answer_set.is_free_text, answers)) and not answer_set.json_keys(answers)
    style: AnswerStyle = "bare" if reasoning == "none" else "line"
    if prose or reasoning == "from_audio":
        style = "tagged"
    request = "" if reasoning == "none" else fill(f"reason_{reasoning}")
    return {"reply_format": f"{request} {fill(f'answer_{style}')}".strip(), "answer_style": style}
