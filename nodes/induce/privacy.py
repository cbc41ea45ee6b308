"""Keeping the examples' own words and private details out of an instruction."""

import re

SHORTEST_QUOTE = 5  # characters; shorter inputs turn up in any text by chance

_SAMPLES = re.compile(
    r""",? \(?(?:such as|e\.g\.,?|for example,?|like) (?:"[^"\n]*"(?:,? (?:or |and )?(?="))?)+\)?"""
)
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_LONG_NUMBER = re.compile(r"(?:\+|\((?=\d{2,5}\)))?\d(?:(?:[ ./-]|\) ?| ?\()?\d){5,}")
# A round number, an amount or a date is a rule's threshold, and not anyone's account.
_THRESHOLD = re.compile(
    r"[1-9]\d{0,2}(?:0{4,}|(?:[ .]000)+)|\d+\.\d\d?"
    r"|\d{4}([./-])\d\d?\1\d\d?|\d\d?([./-])\d\d?\2\d{4}"
)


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


def masked(instruction: str, examples: list[str]) -> tuple[str, list[str]]:
    """The instruction without the examples' email addresses and long numbers, and those."""
    source, hidden = _squeezed("\n".join(examples)), []

    def mask(pattern: re.Pattern[str], name: str, text: str) -> str:
        def if_private(found: re.Match[str]) -> str:
            if _squeezed(found[0]) not in source or _THRESHOLD.fullmatch(found[0]):
                return found[0]
            hidden.append(found[0])
            return name

        return pattern.sub(if_private, text)

    return mask(_LONG_NUMBER, "[number]", mask(_EMAIL, "[email address]", instruction)), hidden


def _squeezed(text: str) -> str:
    return re.sub(r"[ ./()+-]", "", text).casefold()
