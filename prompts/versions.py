"""A prompt of any earlier format, as one of today's."""

import re
from collections.abc import Mapping
from typing import Any

from induct_learn.core.answers.markup import parse_json
from induct_learn.core.errors import InductLearnError, tell

FORMAT_VERSION = 3

_CODE = re.compile(r"^0\d|\.\d{3}$|\.\d*0$|,")  # a number whose spelling may be the point


def upgraded(data: Mapping[str, Any], origin: str) -> dict[str, Any]:
    version = str(data.get("format_version", ""))
    if not version.isdecimal():
        raise InductLearnError(
            f"{origin} is not a prompt: it needs the field `format_version: {FORMAT_VERSION}`."
        )
    if int(version) > FORMAT_VERSION:
        raise InductLearnError(
            f"{origin} has format version {version}, and this induct-learn reads up to "
            f"{FORMAT_VERSION}. Upgrade induct-learn to use it."
        )
    fields = {name: value for name, value in data.items() if name != "format_version"}
    if int(version) < 2:
        return _from_format_1(fields)
    return _from_format_2(fields) if int(version) == 2 else fields


def _from_format_2(fields: dict[str, Any]) -> dict[str, Any]:
    """Drop `without_call`, under which the examples answered easy-looking rows for any model."""
    for name in ("bank", "doubt"):
        if isinstance(block := fields.get(name), Mapping) and "without_call" in block:
            fields[name] = {key: value for key, value in block.items() if key != "without_call"}
            if name == "bank" and block["without_call"]:
                tell(
                    "This prompt's examples used to answer some rows with no call "
                    "(`without_call`). The model now answers every row, which takes more calls."
                )
    return fields


def _from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Give it an answer type. It sends the same messages, so a journal's replies still serve."""
    labels, wording = fields.pop("labels", None), str(fields.get("answer_format", "")).strip()
    answer: dict[str, Any] = {"type": "text"}
    if re.search(r"\banswer (?:is|as) (?:a|one) JSON object\b", wording):
        answer = {"type": "json", "schema": {"type": "object"}}
    elif _shows_json_lists(fields):
        answer = {"type": "json", "schema": {"type": "array"}}
    elif labels and not wording.startswith("Some possible answers are:"):
        answer = {"type": "label", "labels": _with_added_labels(labels, wording, fields)}
    elif wording == "The answer is a number." and not any(map(_CODE.search, _shown(fields))):
        answer = {"type": "number"}
    elif wording.startswith("The answer is the letter of one option"):
        answer = {"type": "choice"}
    return {"answer": answer, "answer_style": "bare"} | fields


def _shows_json_lists(fields: dict[str, Any]) -> bool:
    return bool(answers := _shown(fields)) and all(
        isinstance(parse_json(answer), list) for answer in answers
    )


def _shown(fields: dict[str, Any]) -> list[str]:
    """List the demonstrations' answers. A file that an edit has broken is refused later."""
    shown = fields.get("demonstrations")
    examples = (
        [example for example in shown if isinstance(example, dict)]
        if isinstance(shown, list)
        else []
    )
    return [str(example["answer"]) for example in examples if "answer" in example]


def _with_added_labels(labels: Any, wording: str, fields: dict[str, Any]) -> Any:
    """Add labels that a user wrote into the wording or demonstrations, which alone were sent."""
    if not isinstance(labels, list) or not all(isinstance(label, str) for label in labels):
        return labels
    added: list[str] = []
    if listed := re.match(r"The answer is exactly one of: (.+?)\.?$", wording, re.M):
        names = listed[1]
        if not any(". " in label for label in labels):
            names = names.partition(". ")[0]
        added += names.split(" | ") if " | " in names else re.split(r",\s*(?:or )?", names)
    added += _shown(fields)
    spelt = {label.casefold().rstrip("."): label for label in labels}
    fresh = {label.casefold().rstrip("."): label for label in map(str.strip, added) if label}
    return [*labels, *(label for plain, label in fresh.items() if plain not in spelt)]
