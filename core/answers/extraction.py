"""Find the answer in a model's reply, without knowing the expected one."""

import re

from induct_learn.core.answers.markers import MARKER, read_marked
from induct_learn.core.answers.markup import (
    BLOCK,
    answer_key,
    json_text,
    parse_json,
    strip_thinking,
    unwrap,
)
from induct_learn.core.answers.options import list_options, split_label
from induct_learn.core.answers.reading import (
    CONNECTIVE,
    HEDGE,
    PLACEHOLDER,
    REFUSAL,
    RETRACTION,
    Reading,
    last_sentence,
    lead_up,
)

_UNSETTLED = re.compile(
    r"^(?:let(?:'s| us| me)|first,|first (?:we|I)|step \d|to (?:solve|find)|(?:we|I) need to)"
    r"|^I(?: don't| do not) know\.?$|^I(?:'m| am) not sure"
    r"|<deduction>|(?:\w[,:]| (?:the|and|of|is|are|to|to get|we|then|so)|\d ?[=+])$",
    re.I,
)
_STATEMENT = re.compile(
    rf"(?:{CONNECTIVE}, |based on [^,]+, )?the [^,]{{1,120}}? (?:is|are):? (?:the )?"
    r"(\S+(?: \S+){0,2}?)(?:,? (?:as|because|since|which) .*|\.|(?<=\.\"))",
    re.I,
)
_COMMENTARY = re.compile(r"reason|expla|thought|think|step|rational|analys|deduct|justif", re.I)


def read_reply(
    reply: str, question: str = "", *, bare: bool = False, finished: bool = False
) -> Reading:
    """Split a reply into answer and reasoning.

    `bare` says that only the answer was asked for. `finished` says that the model chose to stop,
    so its last sentence is a conclusion and not the place where it was cut off.
    """
    text = strip_thinking(reply)
    if bare and text.isalpha() and text.isascii():  # one word is the answer, even "answer"
        return Reading(text, "")
    reading = _read_json(text, bare) or _read_tagged(text) or read_marked(text)
    if reading is None and finished and not bare:
        reading = _read_statement(text)
    if reading is None:
        reading = _read_unmarked(text, question, bare)
    reasoning = re.sub(r"</?(?:deduction|think)>", "", reading.reasoning).strip()
    return Reading(reading.answer or None, reasoning)


def _read_json(text: str, bare: bool) -> Reading | None:
    whole = unwrap(text)
    if (data := parse_json(whole)) is None:
        return None
    if isinstance(data, list) or not (key := answer_key(data)):
        return Reading(whole, "")
    notes = [name for name in data if name != key and _COMMENTARY.search(name)]
    # Where a bare answer was asked for, other fields show that the object is that answer.
    if bare and len(notes) + 1 < len(data):
        return Reading(whole, "")
    answer = None if data[key] is None else json_text(data[key])
    return Reading(answer, "\n".join(json_text(data[name]) for name in notes))


def _read_tagged(text: str) -> Reading | None:
    opened: list[re.Match[str]] = []
    start, end = None, 0
    for tag in re.finditer(r"(</deduction>\s*)?<(/?)final_answer(?:>|\Z)", text, re.I):
        if not tag[2]:
            opened.append(tag)
        else:  # A closing tag too many shows that the one before it was part of the answer.
            start, end = opened.pop() if opened else start, tag.start()
    if start is None or any(found["final"] for found in MARKER.finditer(text, end)):
        return None
    start = next((tag for tag in opened if tag[1] and tag.end() <= end), start)
    answer = text[start.end() : end].strip()
    before = lead_up(text[: start.start()])
    return Reading(None if PLACEHOLDER.fullmatch(answer) else answer, before)


def _read_statement(text: str) -> Reading | None:
    """Read a closing "The faster one is the jet, as ...", which small models prefer to a marker."""
    last = last_sentence(text)
    stated = _STATEMENT.fullmatch(last)
    if not stated or HEDGE.search(last[: stated.end(1)]) or RETRACTION.search(last):
        return None
    answer = unwrap(stated[1]).rstrip(",")
    return Reading(answer, text)


def _read_unmarked(text: str, question: str, bare: bool) -> Reading:
    if not text or REFUSAL.match(text) or PLACEHOLDER.fullmatch(text):
        return Reading(None, text)
    if not bare and (tagged := re.search(r"<answer>([^<]+)</answer>\Z", text)):
        return Reading(tagged[1].strip(), text[: tagged.start()])
    if bare or BLOCK.fullmatch(text):
        return Reading(unwrap(text), "")
    opening, _, ending = text.rpartition("```json" if text.endswith("```") else "\n")
    if closing_json := _read_json(ending.removesuffix("```"), bare):
        return Reading(closing_json.answer, opening)
    sentences = [
        part for part in re.split(r"(?<=[.!?]) (?=[A-Z])|(?<=。)|\n", text) if part.strip()
    ]
    first, last = sentences[0].strip(), sentences[-1].strip()
    before = text[: text.rindex(last)]
    if conclusion := _conclusion(last, before, question):
        return Reading(conclusion, before)
    if _UNSETTLED.search(text):
        return Reading(None, text)
    if len(sentences) == 1 and len(text) <= (200 if text.isascii() else 80):
        # A long phrase with no full stop is a sentence cut short, unless it is a list.
        cut_short = text[0].isupper() and text[-1].isalnum() and text.count(" ") > 11
        return Reading(None, text) if cut_short else Reading(unwrap(text), "")
    if _is_choice(unwrap(first), question) and text[-1] in ".!。" and not RETRACTION.search(text):
        return Reading(unwrap(first), "")
    return Reading(None, text)


def _conclusion(last: str, before: str, question: str) -> str | None:
    """Return the answer in a reply's last sentence, if it clearly is one."""
    if len(last) > 200:
        return None
    answer = unwrap(last)
    if before.endswith("\n") and not re.search(r"^\W{0,3}(?:\d+|[A-Z])[.)] ", before, re.M):
        bold = last.startswith("**") and last.count("**") == 2 and answer.count(" ") < 3
        if re.fullmatch(r"-?\d+(?:\.\d+)?", last) or _is_choice(answer, question):
            return answer
        if bold and not re.search(r"step|[:*]", answer, re.I):
            return answer
    concluded = re.fullmatch(rf"(?:{CONNECTIVE}(?:[,，] ?| )|所以|因此)(.+[.。]\**)", last, re.I)
    if not concluded or re.search(r"\b(?:I|need|let|must|should|cannot|first|next)\b", last):
        return None
    return unwrap(concluded[1]) if re.search(r"\b(?:is|are)\b|\d", last) else None


def _is_choice(text: str, question: str) -> bool:
    if text.lower() in ("yes", "no", "true", "false"):
        return True
    options = list_options(question)
    label, rest = split_label(text)
    return label in options and rest in ("", unwrap(options[label]))
