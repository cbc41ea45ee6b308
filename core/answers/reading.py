"""A reading of a reply, and the signs that every way of reading one watches for."""

import re
from typing import NamedTuple

NOTHING = ("", "none", "null", "n/a")  # ways to say that there was nothing to find
RETRACTION = re.compile(r"\b(?:wait|correction|mistake|oops|actually|that(?:'s| is) wrong)\b", re.I)
PLACEHOLDER = re.compile(
    r"[<\[{](?:(?:your|the|final|insert)[ _]){0,3}answer(?:[ _]\w+){0,3}[>\]}]|your answer here"
    r"|[\"”]? ?(?:and|followed by) the answer\.?",
    re.I,
)
REFUSAL = re.compile(
    r"(?:(?:I[’']m |I am )?sorry|I apologi[sz]e|unfortunately|as an AI[\w ]{0,20})?[,. ]{0,2}"
    r"(?:but )?I(?: can[’']?t| cannot| can not| won[’']t|(?: am|[’']m) (?:unable|not able) to)"
    r" (?:help(?! but| it)|assist|answer|provide|comply|do that|fulfil|determine|solve|process)"
    r"|as an AI\b|(?:抱歉|对不起)，我(?:无法|不能)"
    r"|(?:je suis )?désolé, (?:mais )?je ne peux pas|lo siento, (?:pero )?no puedo",
    re.I,
)
# An answer can read like a refusal, as a translation may. Where the model gives it as its
# answer, only the stock phrase about the request itself is one.
STOCK_REFUSAL = re.compile(
    rf"(?:{REFUSAL.pattern})(?: with)? (?:th(?:at|is)|(?:that|this|your) (?:request|question))\.?",
    re.I,
)
HEDGE = re.compile(r"\b(?:not|no|n?or|n?either|if|unclear|unknown|ambiguous|follows)\b|n't", re.I)
DOUBT = re.compile(
    r"\b(?:not|no|never|none|n?either|n?or|maybe|perhaps|possibly|might|may|could|if|unless|but"
    r"|than|least|most|at best|more|less|fewer|over|under|unlikely|false|wrong|incorrect"
    r"|cannot|depends|roughly|approx\w*|probably"
    r"|ou|pas|oder|nicht|kein\w*)\b|n't|[?不没非或]|至少|最多|以上|以下|零下|分之|超过|[多少大小]于|ない|ません|または"
)
CONNECTIVE = r"(?:so|thus|hence|therefore|in conclusion|donc|also|por lo tanto|所以|因此)"
_DANGLING = re.compile(
    rf"(?:^|(?<=[\s.,。，]))[#>*$\\\[( \n]*(?:{CONNECTIVE}[,，]? ?)?(?:the |my |our )?"
    r"(?:(?:final )?answer(?: is)?[:* \n]*)?[*$\\\[( \n]*\Z",
    re.I,
)


class InvalidAnswer(Exception):
    """A reply or a value is no answer of the type. The reason suits the model and the user."""


class Reading(NamedTuple):
    """A reply's answer, or None if it gives none, and the reasoning that leads to it."""

    answer: str | None
    reasoning: str


def last_sentence(text: str) -> str:
    return re.split(r'(?<=[.!?])"? (?=[A-Z])|\n', text[-600:])[-1]


def lead_up(text: str) -> str:
    """Return the text before a marker, without the words that only introduce it."""
    text = text.rstrip()
    dangling = _DANGLING.search(text, max(0, len(text) - 60))
    return text[: dangling.start()].rstrip(" ,，") if dangling else text
