"""Answers that follow a marker, such as "Final answer:", "the answer is" or \\boxed."""

import json
import re
from collections import deque

from induct_learn.core.answers.markup import ABBREVIATION, BLOCK, braced, unwrap
from induct_learn.core.answers.reading import (
    PLACEHOLDER,
    RETRACTION,
    STOCK_REFUSAL,
    Reading,
    lead_up,
)

_FINAL = (
    r"final[ _]answer|réponse finale|respuesta final|(?:endgültige|finale) antwort|endantwort"
    r"|最[终終]答案|最終的?な?(?:回答|解答|答え)"
)
_PLAIN = r"(?:correct )?answer|réponse|respuesta|antwort|(?:正确)?答案|答え?|回答|解答"
_LINE_START = r"^[ \t>#*_-]{0,12}"
_COLON = r"[*_ \xa0]{0,4}[:：]"
_ALONE = r"[*_ \r]{0,4}$"
# Every repeat is bounded, so a reply that loops is still read in linear time.
MARKER = re.compile(
    rf"(?P<final>(?:{_LINE_START}|(?<=[.!?。])[ *]{{0,4}})(?:my )?(?:{_FINAL}){_COLON}"
    rf"|{_LINE_START}(?:(?:{_FINAL})(?:{_ALONE}|\*\*(?! is)| [-–—=] )|\[(?:{_FINAL})\]:?)"
    r"|<final_answer>(?=[^<]{1,200}\Z)(?! tag))"
    rf"|(?P<label>(?:\*\*)?(?:{_FINAL}){_COLON}|(?:{_LINE_START}|(?<=[.!?。])[ *]{{0,4}})"
    rf"(?:(?:{_PLAIN}){_COLON}|\[answer\]:?|\*\*answer\*\*)|{_LINE_START}(?:{_PLAIN}){_ALONE})"
    r"|(?P<phrase>(?:\b(?:(?:the|my|our) (?:\*\*)?(?:(?:final|correct|right|best) ){0,2}|final )"
    r"answer(?: to (?:the|this|your) \w{1,12})?(?:\*\*)? (?:is|would be|should be|must be)\b"
    r"|\bthe (?:correct|right|best) (?:option|choice) is\b|^answer is\b|\bthe answer(?=:)"
    r"|\bla (?:bonne )?réponse (?:finale |correcte )?est\b|\bla respuesta (?:final |correcta )?es\b"
    r"|\bdie (?:endgültige |richtige )?antwort (?:ist|lautet)\b|(?:最[终終]|正确)?答案[是为為]"
    rf"|(?:最終的な)?(?:答え|正解)は、?)(?:{_COLON})?)"
    r"|(?P<box>\\boxed(?=\{))",
    re.I | re.M,
)
_UNASSERTED = re.compile(
    r"(?:\b(?:if|whether|unless|suppose|assume|what|not (?:sure|think|say)|doubt)\b"
    r"|n't (?:think|know|say|believe|mean))[^.,;:!?\n]*\Z",
    re.I,
)
_SECOND_THOUGHTS = re.compile(r"[.\n]\s?(?:Wait|(?:But|No,) wait|Actually|Correction)\b")
_REASONING_STARTS = re.compile(r"let(?:'s| us| me) (?:think|solve|break|work)|step 1\b", re.I)
_SIGN_OFF = re.compile(
    r"(?<=[.!]) (?:I )?hope (?:it|this|that) (?:helps|is \w+)[.!]?$|</\w{1,12}_answer>$", re.I
)
_NEXT_QUESTION = re.compile(r"^(?:Q|Question|Input):", re.M)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?:\*\*)? +(?![a-z]|Or\b)|(?<=。)|,? (?=because |since )")


def read_marked(text: str) -> Reading | None:
    markers = deque(MARKER.finditer(text), maxlen=20)
    best, answer = None, ""
    for marker in markers:
        content = _content(text, marker)
        if best and _NEXT_QUESTION.search(text, best.end(), marker.start()):
            break  # The model went on to invent a question of its own.
        if content and (best is None or _replaces(text, best, marker, content)):
            best, answer = marker, content
    if best is None:
        return Reading(None, text) if any(m["final"] or m["label"] for m in markers) else None
    taken_back = best["phrase"] and _SECOND_THOUGHTS.search(text, best.end())
    still_reasoning = not best["final"] and _REASONING_STARTS.match(answer)
    if taken_back or still_reasoning or STOCK_REFUSAL.fullmatch(answer):
        return Reading(None, text)
    # A model that repeats its last line had finished reasoning the first time.
    first = next((marker for marker in MARKER.finditer(text) if marker["final"]), best)
    if first.start() < best.start() and _content(text, first) == answer:
        best = first
    return Reading(answer, lead_up(text[: best.start()]))


def _replaces(text: str, old: re.Match[str], new: re.Match[str], content: str) -> bool:
    """The last marker counts, unless it is a looser one that only comments on an earlier one."""
    between = text[old.end() : new.start()].lstrip("* \r\n")
    is_doubled = not between and "\n" in text[old.end() : new.start()]
    if new["final"] or is_doubled or RETRACTION.search(between):
        return True
    if new["box"] and "\n" not in between:
        return False  # The earlier marker's content already holds it.
    restated = "final" in new[0].lower()
    if old["final"]:
        if "\n" not in between:
            return restated and not between
        inside = between.startswith(("```", '"""', "{", "["))
        return not inside and (restated or bool(new["box"]))
    if old["label"] and not restated:
        explaining = re.search(r"\n\W{0,3}(?:Explanation|Reason|Note)", between)
        if explaining or not re.search(r"[.\n]", between):
            return False
    return not re.match(r"(?:indeed |therefore )?(?:correct|right|based|supported)\b", content)


def _content(text: str, marker: re.Match[str]) -> str:
    """Return the answer that follows a marker, or "" if none does."""
    if marker["box"]:
        return _boxed_alternatives(text, marker) or unwrap(braced(text, marker.end()))
    lead = text[max(0, marker.start() - 60) : marker.start()]
    if marker["phrase"] and _UNASSERTED.search(lead):
        return ""
    rest = text[marker.end() :]
    in_bold = (lead.rpartition("\n")[2] + marker[0]).count("**") % 2
    if in_bold and not rest.startswith("**"):
        rest = rest.replace("**", "", 1)
    rest = rest.removeprefix("**") if in_bold else re.sub(r"^_{1,2}(?=\s)|^\*(?=\s)", "", rest)
    if (block := _leading_block(rest.lstrip())) is not None:
        return "" if PLACEHOLDER.fullmatch(block) else block
    line = rest.partition("\n")[0].strip()
    if not line or line == "as follows:":
        line = _paragraph(rest.partition("\n")[2])
    elif marker["phrase"]:
        line = re.sub(r"です。?$", "", _first_sentence(line))  # it ends the marker's sentence
    line = _SIGN_OFF.sub("", line)
    if line.count("\\boxed{") == 1 and not re.search(r"\b(?:or|not)\b", line):
        line = braced(line, line.index("\\boxed{") + len("\\boxed"))
    answer = unwrap(line)
    if lead.endswith('"') and answer.endswith('"'):  # The whole sentence was in quotes.
        answer = unwrap(answer[:-1])
    # The word "Answer" is a marker only on a line of its own. Here it may be a label.
    is_marker = MARKER.fullmatch(answer) and MARKER.match(f"{answer} .")
    return "" if is_marker or PLACEHOLDER.fullmatch(answer) else answer


def _boxed_alternatives(text: str, box: re.Match[str]) -> str:
    """Return the whole line of a box that is hedged or negated, which then matches nothing."""
    before = text[max(0, box.start() - 200) : box.start()].rpartition("\n")[2]
    after = text[box.start() : box.start() + 200].partition("\n")[0]
    hedged = re.search(r"\b(?:or|not)[ $\\(]{1,4}$", before) or re.search(r"\}[ $\\)]+or ", after)
    return (before + after).strip() if hedged else ""


def _leading_block(text: str) -> str | None:
    """Return the fenced or JSON block that starts the text: "" if it is never closed."""
    if text.startswith(("```", '"""')):
        block = BLOCK.match(text)
        return block[block.lastindex or 0].strip() if block else ""
    if not text.startswith(("{", "[")):
        return None
    try:
        end = json.JSONDecoder().raw_decode(text)[1]
    except (ValueError, RecursionError):
        return "" if re.match(r'\{\s*"', text) and text.count("{") > text.count("}") else None
    return None if text[end:].partition("\n")[0].strip(". \r") else text[:end]


def _paragraph(text: str) -> str:
    """Return the lines up to the first blank one, without an explanation below the answer."""
    lines = text.strip().splitlines()
    for number, line in enumerate(lines[1:], 1):
        explains = line.endswith(".") and line.count(" ") > 3 > lines[0].count(" ")
        if not line.strip() or explains or re.match(r"\W{0,3}(?:Explanation|Reason|Note)", line):
            return "\n".join(lines[:number])
    return "\n".join(lines)


def _first_sentence(line: str) -> str:
    for end in _SENTENCE_END.finditer(line):
        tail = line[max(0, end.start() - 20) : end.start()]
        initial = re.search(r"(?<!Option)(?<=[a-z.]) [A-Z]\.$", tail) and "option" not in tail
        initials = re.fullmatch(r"[A-Z]\.", tail) and re.match(r"[A-Z]\.", line[end.end() :])
        if not (initial or initials or ABBREVIATION.search(tail)):
            return line[: end.end()].rstrip(", ")
    return line
