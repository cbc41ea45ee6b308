"""An induced instruction's sections: reading them from a reply and judging whether they will do."""

import re
from collections.abc import Sequence
from string import Template
from typing import Any

from induct_learn.core.answers.markup import json_text, parse_json, strip_thinking
from induct_learn.core.answers.reading import NOTHING, REFUSAL
from induct_learn.core.media.kinds import KINDS
from induct_learn.core.message import whole_characters
from induct_learn.nodes.induce.privacy import echoes
from induct_learn.prompts.rendering import object_schema
from induct_learn.prompts.templates import wording

STEPS = "Operational Steps"
TEXT_SECTIONS = ("Task Content", "Input Format", "Output Format", STEPS)
AUDIO_SECTIONS = ("Task Content", "Input Format", STEPS)
MOST_STEPS = 6

_REQUESTS = " ".join(
    Template(wording(name)).safe_substitute(kind=kind, noun=media.noun)
    for name in ("induction", "induction_from_audio", "induction_from_strategies")
    for kind, media in KINDS.items()
).lower()
_HEADING = re.compile(
    rf"^[ \t#*_\d.)-]*({'|'.join(TEXT_SECTIONS)})[ \t*_]*(?:[:：][*_]*|$)", re.I | re.M
)
_TAGGED = re.compile(r"<instruction>(.*?)(?:</instruction>|\Z)", re.S)
_ABOUT_OUR_REQUEST = re.compile(
    r"\b(?:write|create|provide) an? (?:\w+,? ){0,3}(instruction|new example|new task)\b", re.I
)
_OFFER = re.compile(r"\n[ #*_]{0,8}(?:would you like|let me know|I hope th|feel free to)", re.I)
_EXAMPLE = re.compile(r"[ #*_-]{0,8}(?:worked )?examples?(?: \d+)?[ *_]{0,4}(?::|$)", re.I)
_PART_OF_ONE = re.compile(r"[ *_-]{0,8}(?:input|output|answer|question|reasoning)\W{0,3}:", re.I)
_NUMBERING = re.compile(r"^(?:\d\d?[.)]|[-*•]) ")
_STEP = re.compile(r"[ *]{0,8}(?:step )?(\d\d?)[.):] ", re.I)


def sections_schema(names: Sequence[str]) -> dict[str, Any]:
    sentence = {"type": "string"}
    steps = {"type": "array", "items": sentence, "minItems": 1, "maxItems": MOST_STEPS}
    return object_schema({name: steps if name in (STEPS, "Ways") else sentence for name in names})


def list_schema(key: str, most: int) -> dict[str, Any]:
    return object_schema({key: {"type": "array", "items": {"type": "string"}, "maxItems": most}})


def json_within(text: str) -> object:
    """What lies between the outermost braces, if that is JSON."""
    return parse_json(text[text.find("{") : text.rfind("}") + 1])


def read_list(reply: str, key: str) -> list[str]:
    """Return the items of the list under `key`, which a model may also write as one string."""
    given = _fields_within(strip_thinking(reply)).get(key) or []
    items = given if isinstance(given, list) else re.split(r"\n(?=\d\d?[.)] |[-*•] )", str(given))
    texts = (" ".join(_NUMBERING.sub("", _as_text(item)).split()) for item in items)
    kept = (text for text in texts if text.lower() not in NOTHING and not _EXAMPLE.match(text))
    return list(dict.fromkeys(kept))


def _fields_within(text: str) -> dict[str, object]:
    fields = data.items() if isinstance(data := json_within(text), dict) else ()
    return {key.replace("_", " ").title(): value for key, value in fields}


def read_sections(reply: str, names: Sequence[str]) -> dict[str, str]:
    """From the JSON that was asked for, or from headings where a model wrote those instead."""
    text = strip_thinking(reply)
    given = _fields_within(text)
    if found := {name: without_afterword(_as_text(given[name])) for name in names if name in given}:
        return found
    if tagged := _TAGGED.findall(text):
        text = tagged[-1]
    # Only a name's first heading counts: "3. Output format: ..." may also be one of the steps.
    headings: dict[str, re.Match[str]] = {}
    for heading in _HEADING.finditer(text):
        name = heading[1].title()
        if name == names[0] and name in headings:  # the model has started over
            text = text[: heading.start()]
            break
        if name in names:
            headings.setdefault(name, heading)
    ends = [*(heading.start() for heading in headings.values()), len(text)][1:]
    return {
        name: without_afterword(text[heading.end() : end])
        for (name, heading), end in zip(headings.items(), ends, strict=True)
    }


def _as_text(value: object) -> str:
    if not isinstance(value, list):
        return whole_characters(json_text(value or ""))
    steps = (_as_text(step) for step in value)
    bare = (step[found.end() :] if (found := _STEP.match(step)) else step for step in steps)
    kept = dict.fromkeys(step for step in bare if step and not _EXAMPLE.match(step))
    return "\n".join(f"{number}. {step}" for number, step in enumerate(kept, 1))


def without_afterword(text: str) -> str:
    """Drops the worked examples and offers of help that models add, but no rule among them."""
    kept, in_example, last_step = [], False, 0
    for line in _OFFER.split(text.strip())[0].splitlines():
        step = _STEP.match(line)
        is_next_step = bool(step and int(step[1]) == last_step + 1)
        is_material = _PART_OF_ONE.match(line) or re.search(r"^\s*[\W\d]|^\s*$|→|->|: \S+$", line)
        if _EXAMPLE.match(line):
            in_example = True
        elif not in_example or is_next_step or not is_material:
            kept.append(line)
            in_example, last_step = False, last_step + is_next_step
    whole = "\n".join(kept).strip()
    return whole.removesuffix("```").strip() if whole.count("```") % 2 else whole


def write_sections(sections: dict[str, str], names: Sequence[str]) -> str:
    def section(name: str) -> str:
        body = "\n".join(line.rstrip() for line in sections[name].splitlines())
        return f"{name}:\n{body}" if "\n" in body else f"{name}: {body}"

    return "\n\n".join(map(section, names))


def problem_with(
    sections: dict[str, str], names: Sequence[str], task: str, inputs: list[str]
) -> str | None:
    asks_for = _ABOUT_OUR_REQUEST.search(sections.get(names[0], ""))
    if asks_for and asks_for[1].lower().removeprefix("new ") not in task.lower():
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
