"""An induced instruction's sections: reading them from a reply and judging whether they will do."""

import re
from collections.abc import Sequence

from induct_learn.core.answers.markup import strip_thinking
from induct_learn.prompts.templates import wording

TEXT_SECTIONS = ("Task Content", "Input Format", "Output Format", "Operational Steps")
AUDIO_SECTIONS = ("Task Content", "Input Format", "Operational Steps")
SHORTEST_QUOTE = 5  # characters; shorter inputs turn up in any text by chance

_REQUESTS = " ".join(
    wording(name) for name in ("induction", "induction_from_audio", "induction_from_strategies")
).lower()
_HEADING = re.compile(
    rf"^[ \t#*_\d.)-]*({'|'.join(TEXT_SECTIONS)})[ \t*_]*(?:[:：][*_]*|$)", re.I | re.M
)
_TAGGED = re.compile(r"<instruction>(.*?)(?:</instruction>|\Z)", re.S)
_SAMPLES = re.compile(
    r""",? \(?(?:such as|e\.g\.,?|for example,?|like) (?:"[^"\n]*"(?:,? (?:or |and )?(?="))?)+\)?"""
)
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_LONG_NUMBER = re.compile(r"\d(?:[ -]?\d){5,}")


def read_sections(reply: str) -> dict[str, str]:
    text = strip_thinking(reply)
    if tagged := _TAGGED.findall(text):
        text = tagged[-1]
    _, *pieces = _HEADING.split(text)
    sections: dict[str, str] = {}
    for name, body in zip(pieces[::2], pieces[1::2], strict=True):
        sections.setdefault(name.title(), body.strip().removesuffix("```").strip())
    return sections


def write_sections(sections: dict[str, str], names: Sequence[str]) -> str:
    def section(name: str) -> str:
        body = "\n".join(line.rstrip() for line in sections[name].splitlines())
        return f"{name}:\n{body}" if "\n" in body else f"{name}: {body}"

    return "\n\n".join(map(section, names))


def problem_with(sections: dict[str, str], names: Sequence[str], inputs: list[str]) -> str | None:
    if any(body[:60].lower() in _REQUESTS for body in sections.values() if len(body) > 30):
        return "it repeats the request instead of answering it"
    if missing := [name for name in names if not sections.get(name)]:
        return f"it lacks the section {missing[0]}"
    if echoes(write_sections(sections, names), inputs):
        return "it repeats the examples instead of stating a rule"
    return None


def echoes(text: str, inputs: list[str]) -> bool:
    # An input that several examples share, such as one question about many clips, is the task.
    own = [one for one in inputs if len(one) >= SHORTEST_QUOTE and inputs.count(one) == 1]
    quoted = [one for one in own if re.search(rf"(?<!\w){re.escape(one)}(?!\w)", text, re.I)]
    return len(quoted) >= max(2, len(own) / 3)


def without_samples(text: str, examples: list[str]) -> str:
    """Drops asides such as `, e.g. "..."` that quote an example."""

    def unless_quoting(aside: re.Match[str]) -> str:
        quoted = {one.rstrip(".,") for one in aside[0].split('"')[1::2]}
        if quoted.isdisjoint(one.rstrip(".,") for one in examples):
            return aside[0]
        return "." if aside[0].endswith('."') else ""

    return _SAMPLES.sub(unless_quoting, text)


def without_private_details(instruction: str, inputs: list[str]) -> str:
    """Masks the email addresses and long numbers that were copied from the examples."""
    source = "\n".join(inputs)
    instruction = _EMAIL.sub(lambda m: "[email address]" if m[0] in source else m[0], instruction)
    return _LONG_NUMBER.sub(lambda m: "[number]" if m[0] in source else m[0], instruction)
