"""An induced instruction's sections: reading them from a reply and judging whether they will do."""

import re
from collections.abc import Sequence

from induct_learn.core.answers.markup import strip_thinking
from induct_learn.core.answers.reading import REFUSAL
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
_ABOUT_OUR_REQUEST = re.compile(
    r"\b(?:write|create|provide) an? (?:\w+,? ){0,3}(instruction|new example|new task)\b", re.I
)
_AFTERWORD = re.compile(
    r"\n[ #*_]{0,8}(?:(?:worked )?examples?(?: \d+)?[ *_]{0,4}(?::|$)"
    r"|would you like|let me know|I hope th|feel free to)",
    re.I | re.M,
)
_STEP_WITH_EXAMPLE = re.compile(
    r"(?P<step>^[ *]{0,8}(?P<number>\d\d?)[.)] .*(?:\n(?![ *]{0,8}\d\d?[.)] ).*){0,8}?)"
    r"\n[ #*_]{0,8}examples?[ *_]{0,4}:.*(?:\n(?![ *]{0,8}\d\d?[.)] ).*){0,8}"
    r"(?=\n[ *]{0,8}(?P<next>\d\d?)[.)] )",
    re.I | re.M,
)
_SAMPLES = re.compile(
    r""",? \(?(?:such as|e\.g\.,?|for example,?|like) (?:"[^"\n]*"(?:,? (?:or |and )?(?="))?)+\)?"""
)
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_LONG_NUMBER = re.compile(r"\d(?:[ -]?\d){5,}")
_ROUND_NUMBER = re.compile(r"[1-9]\d{0,2}0{4,}")  # a rule's threshold, not anyone's account


def read_sections(reply: str, names: Sequence[str]) -> dict[str, str]:
    text = strip_thinking(reply)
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


def without_afterword(text: str) -> str:
    """Drops the worked examples and the offers of more help that models like to add."""
    kept = _AFTERWORD.split(_without_asides_between_steps(text.strip()))[0].strip()
    return kept.removesuffix("```").strip() if kept.count("```") % 2 else kept


def _without_asides_between_steps(text: str) -> str:
    """An example under step 1 is no afterword if step 2 follows it."""

    def step_alone(found: re.Match[str]) -> str:
        return found["step"] if int(found["next"]) == int(found["number"]) + 1 else found[0]

    return _STEP_WITH_EXAMPLE.sub(step_alone, text)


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


def echoes(text: str, inputs: list[str]) -> bool:
    # An input that several examples share, such as one question about many clips, is the task.
    own = [one for one in inputs if len(one) >= SHORTEST_QUOTE and inputs.count(one) == 1]
    return sum(quotes(text, one) for one in own) >= max(2, len(own) / 3)


def quotes(text: str, example: str) -> bool:
    if len(example) < SHORTEST_QUOTE or len(example) > len(text):
        return False
    return bool(re.search(rf"(?<!\w){re.escape(example)}(?!\w)", text, re.I))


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
    source = _squeezed("\n".join(inputs))

    def is_private(text: str) -> bool:
        return _squeezed(text) in source and not _ROUND_NUMBER.fullmatch(_squeezed(text))

    def mask(pattern: re.Pattern[str], name: str, text: str) -> str:
        return pattern.sub(lambda found: name if is_private(found[0]) else found[0], text)

    return mask(_LONG_NUMBER, "[number]", mask(_EMAIL, "[email address]", instruction))


def _squeezed(text: str) -> str:
    return re.sub("[ -]", "", text).casefold()
