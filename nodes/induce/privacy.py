"""Keep the examples' own words and private details out of an instruction."""

import re

SHORTEST_QUOTE = 5  # characters; shorter inputs turn up in any text by chance

_SAMPLES = (
    r""",? \(?(?:such as|e\.g\.,?|for example,?|like) (?:"[^"\n]*"(?:,? (?:or |and )?(?="))?)+\)?"""
)
_EMAIL = r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
_LONG_NUMBER = r"(?:\+|\((?=\d{2,5}\)))?\d(?:(?:[ ./-]|\) ?| ?\()?\d){5,}"
# A round number, an amount or a date is a rule's threshold, and not anyone's account.
_THRESHOLD = (
    r"[1-9]\d{0,2}(?:0{4,}|(?:[ .]000)+)|\d+\.\d\d?"
    r"|\d{4}([./-])\d\d?\1\d\d?|\d\d?([./-])\d\d?\2\d{4}"
)


def echoes(text: str, inputs: list[str]) -> bool:
    """Tell whether the text quotes several inputs, and at least a third of them."""
    # An input that several examples share, such as one question about many clips, is the task.
    own = [given for given in inputs if len(given) >= SHORTEST_QUOTE and inputs.count(given) == 1]
    return sum(quotes(text, given) for given in own) >= max(2, len(own) / 3)


def quotes(text: str, example: str) -> bool:
    """Tell whether the text holds the whole example, in any letter case."""
    may_fit = SHORTEST_QUOTE <= len(example) <= len(text) and example.lower() in text.lower()
    return may_fit and bool(re.search(rf"(?i)(?<!\w){re.escape(example)}(?!\w)", text))


def without_samples(text: str, examples: list[str]) -> str:
    """Drop asides such as `, e.g. "..."` that quote an example."""
    for aside in re.findall(_SAMPLES, text):
        quoted = {sample.rstrip(".,") for sample in aside.split('"')[1::2]}
        if any(example.rstrip(".,") in quoted for example in examples):
            text = text.replace(aside, "." if aside.endswith('."') else "", 1)
    return text


def masked(instruction: str, examples: list[str]) -> tuple[str, list[str]]:
    """Mask the examples' email addresses and long numbers. Return the text and what was masked."""
    source, hidden = _squeezed("\n".join(examples)), []

    def if_private(found: re.Match[str]) -> str:
        if _squeezed(found[0]) not in source or re.fullmatch(_THRESHOLD, found[0]):
            return found[0]
        hidden.append(found[0])
        return "[email address]" if "@" in found[0] else "[number]"

    return re.sub(_LONG_NUMBER, if_private, re.sub(_EMAIL, if_private, instruction)), hidden


def _squeezed(text: str) -> str:
    return re.sub(r"[ ./()+-]", "", text).casefold()
