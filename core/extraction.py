"""Find the answer in a model's reply, without knowing the expected one."""

import json
import re
from collections import deque
from decimal import Decimal
from typing import NamedTuple

from induct_learn.core.options import list_options, split_label

_FINAL = (
    r"final[ _]answer|réponse finale|respuesta final|(?:endgültige|finale) antwort|endantwort"
    r"|最[终終]答案|最終的?な?(?:回答|解答|答え)"
)
_PLAIN = r"(?:correct )?answer|réponse|respuesta|antwort|(?:正确)?答案|答え?|回答|解答"
_LINE_START = r"^[ \t>#*_-]{0,12}"
_COLON = r"[*_ \xa0]{0,4}[:：]"
_ALONE = r"[*_ \r]{0,4}$"
# Every repeat is bounded, so a reply that loops is still read in linear time.
_MARKER = re.compile(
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
_RETRACTION = re.compile(
    r"\b(?:wait|correction|mistake|oops|actually|that(?:'s| is) wrong)\b", re.I
)
_SECOND_THOUGHTS = re.compile(r"[.\n]\s?(?:Wait|(?:But|No,) wait|Actually|Correction)\b")
_REASONING_STARTS = re.compile(r"let(?:'s| us| me) (?:think|solve|break|work)|step 1\b", re.I)
_NEXT_QUESTION = re.compile(r"^(?:Q|Question|Input):", re.M)
_PLACEHOLDER = re.compile(
    r"[<\[{](?:(?:your|the|final|insert)[ _]){0,3}answer(?:[ _]\w+){0,3}[>\]}]|your answer here",
    re.I,
)
_REFUSAL = re.compile(
    r"(?:(?:I[’']m |I am )?sorry|I apologi[sz]e|unfortunately|as an AI[\w ]{0,20})?[,. ]{0,2}"
    r"(?:but )?I(?: can[’']?t| cannot| can not| won[’']t|(?: am|[’']m) (?:unable|not able) to)"
    r" (?:help(?! but| it)|assist|answer|provide|comply|do that|fulfil|determine|solve|process)"
    r"|as an AI\b|(?:抱歉|对不起)，我(?:无法|不能)"
    r"|(?:je suis )?désolé, (?:mais )?je ne peux pas|lo siento, (?:pero )?no puedo",
    re.I,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?:\*\*)? +(?![a-z]|Or\b)|(?<=。)|,? (?=because |since )")
_ABBREVIATION = re.compile(r"(?:\b(?:Mrs?|Ms|Dr|St|Mt|Jr|Inc|Ltd|etc|vs)|\b[A-Za-z]\.\w|\.)\.$")
_CONNECTIVE = r"(?:so|thus|hence|therefore|in conclusion|donc|also|por lo tanto|所以|因此)"
_DANGLING = re.compile(
    rf"(?:^|(?<=[\s.,。，]))[#>*$\\\[( \n]*(?:{_CONNECTIVE}[,，]? ?)?(?:the |my |our )?"
    r"(?:(?:final )?answer(?: is)?[:* \n]*)?[*$\\\[( \n]*\Z",
    re.I,
)
_UNSETTLED = re.compile(
    r"^(?:let(?:'s| us| me)|first,|first (?:we|I)|step \d|to (?:solve|find)|(?:we|I) need to)"
    r"|^I(?: don't| do not) know\.?$|^I(?:'m| am) not sure"
    r"|<deduction>|(?:\w[,:]| (?:the|and|of|is|are|to|to get|we|then|so)|\d ?[=+])$",
    re.I,
)
_BLOCK = re.compile(r"(?:```(?:[\w+-]{0,12}[ \r]{0,3}\n)?(.*?)```|\"\"\"(.*?)\"\"\")", re.S)
_WRAPPED = re.compile(
    r"(\*\*|\*|`|\$\$|\$|\"|')((?:(?!\1).)+)\1|“([^”]+)”|「([^」]+)」|«([^»]+)»|\\[(\[](.+)\\[)\]]",
    re.S,
)
_LATEX_GROUP = re.compile(r"\\(?:boxed|text(?:bf)?|math(?:rm|bf))(?=\{)")
_COMMENTARY = re.compile(r"reason|expla|thought|think|step|rational|analys|deduct|justif", re.I)


class Reading(NamedTuple):
    """A reply's answer, or None if it gives none, and the reasoning that leads to it."""

    answer: str | None
    reasoning: str


def read_reply(reply: str, question: str = "", *, bare: bool = False) -> Reading:
    """Split a reply into answer and reasoning. `bare` says that only the answer was asked for."""
    text = strip_thinking(reply)
    reading = _read_json(text, bare) or _read_tagged(text) or _read_marked(text)
    if reading is None:
        reading = _read_unmarked(text, question, bare)
    reasoning = re.sub(r"</?(?:deduction|think)>", "", reading.reasoning).strip()
    return Reading(reading.answer or None, reasoning)


def strip_thinking(text: str) -> str:
    """Return the text without its <think> blocks, or "" if one is left open."""
    kept: list[str] = []
    thinking = answering = False
    for part in re.split(r"(</?(?:think|thinking|final_answer)>)", text):
        if part in ("<think>", "<thinking>") and not answering:
            thinking = True
        elif part in ("</think>", "</thinking>") and not answering:
            if not thinking:  # Some chat templates open the block themselves.
                kept.clear()
            thinking = False
        elif not thinking:
            answering = part == "<final_answer>" or (answering and part != "</final_answer>")
            kept.append(part)
    return "" if thinking else "".join(kept).strip()


def unwrap(text: str) -> str:
    """Remove the markdown, quotes or LaTeX around an answer, and a sentence's full stop."""
    text = text.strip()
    for _ in range(6):
        before, text = text, _without_full_stop(text)
        if found := _BLOCK.fullmatch(text) or _WRAPPED.fullmatch(text):
            text = found[found.lastindex or 0].strip() or text
        elif (group := _LATEX_GROUP.match(text)) and text.endswith("}"):
            inner = _braced(text, group.end())
            text = inner.strip() if group.end() + len(inner) + 2 == len(text) else text
        if text == before:
            break
    return text


def parse_json(text: str) -> dict[str, object] | list[object] | None:
    """Return the JSON object or array that the text is, if it is one."""
    try:
        value = json.loads(text, parse_float=Decimal)
    except (ValueError, ArithmeticError, RecursionError):
        return None
    return value if isinstance(value, dict | list) else None


def answer_key(data: dict[str, object]) -> str | None:
    """Return the key under which a JSON object holds an answer."""
    keys = {re.sub(r"[ _-]", "", key).lower(): key for key in data}
    names = ("finalanswer", "answer", "correctanswer", "réponse", "respuesta", "antwort", "答案")
    return next((keys[name] for name in names if name in keys), None)


def json_text(value: object) -> str:
    """Write a JSON value as an answer: strings unquoted, numbers as they were typed."""
    if isinstance(value, str | Decimal):
        return str(value).strip()
    return json.dumps(value, ensure_ascii=False, default=float)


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
    for tag in re.finditer(r"(</deduction>\s*)?<(/?)final_answer>", text, re.I):
        if not tag[2]:
            opened.append(tag)
        else:  # A closing tag too many shows that the one before it was part of the answer.
            start, end = opened.pop() if opened else start, tag.start()
    if start is None or any(found["final"] for found in _MARKER.finditer(text, end)):
        return None
    start = next((tag for tag in opened if tag[1] and tag.end() <= end), start)
    answer = text[start.end() : end].strip()
    before = _lead_up(text[: start.start()])
    return Reading(None if _PLACEHOLDER.fullmatch(answer) else answer, before)


def _read_marked(text: str) -> Reading | None:
    markers = deque(_MARKER.finditer(text), maxlen=20)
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
    if taken_back or still_reasoning or _REFUSAL.match(answer):
        return Reading(None, text)
    # A model that repeats its last line had finished reasoning the first time.
    first = next((marker for marker in _MARKER.finditer(text) if marker["final"]), best)
    if first.start() < best.start() and _content(text, first) == answer:
        best = first
    return Reading(answer, _lead_up(text[: best.start()]))


def _replaces(text: str, old: re.Match[str], new: re.Match[str], content: str) -> bool:
    """The last marker counts, unless it is a looser one that only comments on an earlier one."""
    between = text[old.end() : new.start()].lstrip("* \r\n")
    if new["final"] or _RETRACTION.search(between):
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
        return _boxed_alternatives(text, marker) or unwrap(_braced(text, marker.end()))
    lead = text[max(0, marker.start() - 60) : marker.start()]
    if marker["phrase"] and _UNASSERTED.search(lead):
        return ""
    rest = text[marker.end() :]
    in_bold = (lead.rpartition("\n")[2] + marker[0]).count("**") % 2
    if in_bold and not rest.startswith("**"):
        rest = rest.replace("**", "", 1)
    rest = rest.removeprefix("**") if in_bold else re.sub(r"^_{1,2}(?=\s)|^\*(?=\s)", "", rest)
    if (block := _leading_block(rest.lstrip())) is not None:
        return "" if _PLACEHOLDER.fullmatch(block) else block
    line = rest.partition("\n")[0].strip()
    if not line or line == "as follows:":
        line = _paragraph(rest.partition("\n")[2])
    elif marker["phrase"]:
        line = _first_sentence(line)
    line = re.sub(
        r"(?<=[.!]) (?:I )?hope .{0,40}$|</\w{1,12}_answer>$|です。?$", "", line, flags=re.I
    )
    if line.count("\\boxed{") == 1 and not re.search(r"\b(?:or|not)\b", line):
        line = _braced(line, line.index("\\boxed{") + len("\\boxed"))
    answer = unwrap(line)
    if lead.endswith('"') and answer.endswith('"'):  # The whole sentence was in quotes.
        answer = unwrap(answer[:-1])
    return "" if _PLACEHOLDER.fullmatch(answer) or _MARKER.fullmatch(answer) else answer


def _boxed_alternatives(text: str, box: re.Match[str]) -> str:
    """Return the whole line of a box that is hedged or negated, which then matches nothing."""
    before = text[max(0, box.start() - 200) : box.start()].rpartition("\n")[2]
    after = text[box.start() : box.start() + 200].partition("\n")[0]
    hedged = re.search(r"\b(?:or|not)[ $\\(]{1,4}$", before) or re.search(r"\}[ $\\)]+or ", after)
    return (before + after).strip() if hedged else ""


def _leading_block(text: str) -> str | None:
    """Return the fenced or JSON block that starts the text: "" if it is never closed."""
    if text.startswith(("```", '"""')):
        block = _BLOCK.match(text)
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
        if not (initial or initials or _ABBREVIATION.search(tail)):
            return line[: end.end()].rstrip(", ")
    return line


def _braced(text: str, start: int) -> str:
    """Return what the brace at `start` encloses, or "" if it is not closed soon."""
    depth = 0
    for position in range(start, min(len(text), start + 2000)):
        depth += {"{": 1, "}": -1}.get(text[position], 0)
        if depth == 0:
            return text[start + 1 : position]
    return ""


def _without_full_stop(text: str) -> str:
    if len(text) < 2 or text[-1] not in ".。" or text[-2].isspace():
        return text
    several_sentences = re.search(r"[a-z]{3}[.!?]\s|。.", text)
    return text if several_sentences or _ABBREVIATION.search(text[-6:]) else text[:-1]


def _lead_up(text: str) -> str:
    """Return the text before a marker, without the words that only introduce it."""
    text = text.rstrip()
    dangling = _DANGLING.search(text, max(0, len(text) - 60))
    return text[: dangling.start()].rstrip(" ,，") if dangling else text


def _read_unmarked(text: str, question: str, bare: bool) -> Reading:
    if not text or _REFUSAL.match(text) or _PLACEHOLDER.fullmatch(text):
        return Reading(None, text)
    if not bare and (tagged := re.search(r"<answer>([^<]+)</answer>\Z", text)):
        return Reading(tagged[1].strip(), text[: tagged.start()])
    if bare or _BLOCK.fullmatch(text):
        return Reading(unwrap(text), "")
    lead_up, _, ending = text.rpartition("```json" if text.endswith("```") else "\n")
    if closing_json := _read_json(ending.removesuffix("```"), bare):
        return Reading(closing_json.answer, lead_up)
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
    if _is_choice(unwrap(first), question) and text[-1] in ".!。" and not _RETRACTION.search(text):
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
    concluded = re.fullmatch(rf"(?:{_CONNECTIVE}(?:[,，] ?| )|所以|因此)(.+[.。]\**)", last, re.I)
    if not concluded or re.search(r"\b(?:I|need|let|must|should|cannot|first|next)\b", last):
        return None
    return unwrap(concluded[1]) if re.search(r"\b(?:is|are)\b|\d", last) else None


def _is_choice(text: str, question: str) -> bool:
    if text.lower() in ("yes", "no", "true", "false"):
        return True
    options = list_options(question)
    label, rest = split_label(text)
    return label in options and rest in ("", unwrap(options[label]))
