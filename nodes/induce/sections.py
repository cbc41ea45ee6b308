"""Read an instruction's sections from a reply, and check that they are usable."""

import re
from collections.abc import Sequence
from string import Template

from induct_learn.core.answers.parsing import (
    NOTHING,
    REFUSAL,
    find_json,
    json_text,
    parse_loose_json,
    strip_thinking,
)
from induct_learn.core.media.kinds import KINDS
from induct_learn.core.schemas import Schema
from induct_learn.nodes.induce.privacy import echoes
from induct_learn.prompts.rendering import object_schema
from induct_learn.prompts.templates import WORDING

STEPS = "Operational Steps"
TEXT_SECTIONS = ("Task Content", "Input Format", "Output Format", STEPS)
AUDIO_SECTIONS = ("Task Content", "Input Format", STEPS)
MOST_STEPS = 6

_REQUESTS = " ".join(
    Template(WORDING[name]).safe_substitute(kind=kind, noun=media.noun)
    for name in ("induction", "induction_from_audio", "induction_from_strategies")
    for kind, media in KINDS.items()
).lower()
_HEADING = rf"(?im)^[ \t#*_\d.)-]*({'|'.join(TEXT_SECTIONS)})[ \t*_]*(?:[:：][*_]*|$)"
_ABOUT_OUR_REQUEST = (
    r"\b(?:write|create|provide) an? (?:\w+,? ){0,3}(instruction|(?<=new )(?:example|task))\b"
)
_OFFER = r"(?i)\n[ #*_]{0,8}(?:would you like|let me know|I hope th|feel free to)"
_EXAMPLE = re.compile(r"(?i)[ #*_-]{0,8}(?:worked )?examples?(?: \d+)?[ *_]{0,4}(?::|$)")
_IN_AN_EXAMPLE = (
    r"(?i)^[ *_-]{0,8}(?:input|output|answer|question|reasoning)\W{0,3}:"
    r"|^\s*[\W\d]|^\s*$|→|->|: \S+$"
)
_STEP = r"(?i)^[ *]{0,8}(?:step )?(\d\d?)[.):] "


def sections_schema(names: Sequence[str]) -> Schema:
    sentence = {"type": "string"}
    steps = {"type": "array", "items": sentence, "minItems": 1, "maxItems": MOST_STEPS}
    return object_schema({name: steps if name in (STEPS, "Ways") else sentence for name in names})


def list_schema(key: str, most: int) -> Schema:
    return object_schema({key: {"type": "array", "items": {"type": "string"}, "maxItems": most}})


def json_within(text: str) -> object:
    """Return the JSON object in a reply, or None."""
    span = find_json(text)
    return span and parse_loose_json(span.text)


def read_list(reply: str, key: str) -> list[str]:
    """Return the items of the list under `key`, which a model may also write as one string."""
    given = _fields_within(reply).get(key) or []
    items = given if isinstance(given, list) else re.split(r"\n(?=\d\d?[.)] |[-*•] )", str(given))
    return [" ".join(text.split()) for text in _unnumbered(items)]


def read_sections(reply: str, names: Sequence[str]) -> dict[str, str]:
    """Read the sections from the JSON that was asked for, or else from their headings."""
    given = _fields_within(reply)
    if given.keys().isdisjoint(names):
        given = _under_headings(strip_thinking(reply), names)
    return {name: without_afterword(_as_text(given[name])) for name in names if name in given}


def _fields_within(reply: str) -> dict[str, object]:
    data = json_within(strip_thinking(reply))
    fields = data.items() if isinstance(data, dict) else ()
    return {key.replace("_", " ").title(): value for key, value in fields}


def _under_headings(text: str, names: Sequence[str]) -> dict[str, object]:
    text = text.rpartition("<instruction>")[2].partition("</instruction>")[0]
    # Only a name's first heading counts: "3. Output format: ..." may also be one of the steps.
    headings: dict[str, re.Match[str]] = {}
    for heading in re.finditer(_HEADING, text):
        name = heading[1].title()
        if name == names[0] and name in headings:  # the model has started over
            text = text[: heading.start()]
            break
        if name in names:
            headings.setdefault(name, heading)
    sections: dict[str, object] = {}
    for name, heading in reversed(headings.items()):
        sections[name], text = text[heading.end() :], text[: heading.start()]
    return sections


def _as_text(value: object) -> str:
    if not isinstance(value, list):
        return json_text(value or "")
    return "\n".join(f"{number}. {step}" for number, step in enumerate(_unnumbered(value), 1))


def _unnumbered(items: Sequence[object]) -> list[str]:
    """Return the distinct items without their numbers or bullets, less blanks and examples."""
    texts = dict.fromkeys(re.sub(rf"{_STEP}|^[-*•] ", "", _as_text(item)) for item in items)
    return [text for text in texts if text.lower() not in NOTHING and not _EXAMPLE.match(text)]


def without_afterword(text: str) -> str:
    """Drop the worked examples and offers of help that models add, but no rule among them."""
    kept, in_example, last_step = [], False, 0
    for line in re.split(_OFFER, text.strip())[0].splitlines():
        step = re.match(_STEP, line)
        is_next_step = bool(step and int(step[1]) == last_step + 1)
        if _EXAMPLE.match(line):
            in_example = True
        elif not in_example or is_next_step or not re.search(_IN_AN_EXAMPLE, line):
            kept.append(line)
            in_example, last_step = False, last_step + is_next_step
    whole = "\n".join(kept).strip()
    return whole.removesuffix("```").strip() if whole.count("```") % 2 else whole


def write_sections(sections: dict[str, str], names: Sequence[str]) -> str:
    """Join the sections into an instruction. A body of several lines starts below its name."""
    text = "\n\n".join(
        name + (":\n" if "\n" in sections[name] else ": ") + sections[name] for name in names
    )
    return "\n".join(map(str.rstrip, text.splitlines()))


def problem_with(
    sections: dict[str, str], names: Sequence[str], task: str, inputs: list[str]
) -> str | None:
    """Return why the sections are no usable instruction, or None if they are one."""
    asks_for = re.search(_ABOUT_OUR_REQUEST, sections.get(names[0], "").lower())
    if asks_for and asks_for[1] not in task.lower():
        return "it describes writing an instruction instead of the task"
    if any(body[:60].lower() in _REQUESTS for body in sections.values() if len(body) > 30):
        return "it repeats the request instead of answering it"
    if any(map(REFUSAL.match, sections.values())):
        return "the model refused"
    if missing := [name for name in names if not sections.get(name)]:
        return f"it lacks the section {missing[0]}"
    if echoes(write_sections(sections, names), inputs):
        return "it repeats the examples instead of stating a rule"
    return None
