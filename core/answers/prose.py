"""Find the answer in a prose reply, without knowing the expected one.

Prompts ask for a JSON object, so this is the fallback: for a server that ignores the schema, for
a format-1 prompt, and for `grade`.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from induct_learn.core.answers.matching import is_option
from induct_learn.core.answers.parsing import (
    BLOCK,
    BRACED,
    MARKER,
    PLACEHOLDER,
    REFUSAL,
    RETRACTION,
    STOCK_REFUSAL,
    answer_key,
    json_end,
    json_text,
    parse_json,
    strip_thinking,
    unwrap,
)

MOST_MARKERS = 30  # so that a reply that loops is read quickly
RESULT_WORDS = 5

_HEDGE = r"(?i)\b(?:not|no|n?or|n?either|if|unclear|unknown|ambiguous|follows)\b|n't"
_THEREFORE = r"(?:so|thus|hence|therefore|in conclusion|donc|also|por lo tanto|所以|因此)"
_INTRODUCTION = (
    rf"(?i)(?:^|(?<=[\s.,。，]))[#>*$\\\[( \n]*(?:{_THEREFORE}[,，]? ?)?(?:the |my |our )?"
    r"(?:(?:final )?answer(?: is)?[:* \n]*)?[*$\\\[( \n]*\Z"
)
_EXPLANATION = r"\n\W{0,3}(?:Explanation|Reason|Note)"
_COMMENTARY_KEY = r"(?i)reason|expla|thought|think|step|rational|analys|deduct|justif"

# Around a marker
_SUPPOSING = (
    r"(?i)(?:\b(?:if|whether|unless|suppose|assume|what|not (?:sure|think|say)|doubt)\b"
    r"|n't (?:think|know|say|believe|mean))[^.,;:!?\n]*\Z"
)
_NEGATING = r"\b(?:or|not)[ $\\(]{1,4}\Z"
_SECOND_THOUGHTS = r"[.\n]\s?(?:Wait|(?:But|No,) wait|Actually|Correction)\b"
_STARTS_REASONING = r"(?i)let(?:'s| us| me) (?:think|solve|break|work)|step 1\b"
_SIGN_OFF = r"(?i)(?<=[.!]) (?:I )?hope (?:it|this|that) (?:helps|is \w+)[.!]?$|</\w{1,12}_answer>$"
_SHORT_THEN_A_SENTENCE = r"(?s)\A(\S+(?: \S+){0,2})\r?\n(?:\S+ ){4}[^\n]*\.(?:\r?\n.*)?\Z"
_PHRASE_END = (
    r"(?:(?<=[.!?])|(?<=[.!?]\*\*))"
    r"(?<!\b(?:Mr|Ms|Dr|St|Mt|Jr|vs)\.)(?<!Mrs\.)(?<!\.[\w.]\.)"  # not after an abbreviation
    r"(?<![a-z.](?<!ption) [A-Z]\.)"  # nor after an initial
    r" +(?![a-z]|Or\b|[A-Z]\.)|です。|です$|(?<=。)|,? (?=because |since )"
)

# With no marker
_STATEMENT = (
    rf"(?i)(?:{_THEREFORE}, |based on [^,]+, )?the [^,]{{1,120}}? (?:is|are):? (?:the )?"
    r"(\S+(?: \S+){0,2}?)(?:,? (?:as|because|since|which) .*|\.|(?<=\.\"))"
)
_CONCLUSION = rf"(?i)(?:{_THEREFORE}(?:[,，] ?| )|所以|因此)(?=.*(?:\b(?:is|are)\b|\d))(.+[.。]\**)"
_PLANNING = r"\b(?:I|need|let|must|should|cannot|first|next)\b"
_NUMBER_OR_BOLD = r"(?i)-?\d+(?:\.\d+)?|\*\*(?!.*step)[^\s:*]+(?: [^\s:*]+){0,2}\*\*\.?"
_UNFINISHED = (
    r"(?i)^(?:let(?:'s| us| me)|first,|first (?:we|I)|step \d|to (?:solve|find)|(?:we|I) need to)"
    r"|^I(?: don't| do not) know\.?$|^I(?:'m| am) not sure"
    r"|<deduction>|(?:\w[,:]| (?:the|and|of|is|are|to|to get|we|then|so)|\d ?[=+])$"
)

# Around a label
_SETS_ASIDE = (
    r"(?i)\b(?:than|instead|unlike|unlikely|but|never|cannot|maybe|perhaps|might|whether|wrong"
    r"|incorrect|except|beyond|outside|rules? out|ruled out|opposite)\b|\?"
)
_TAKES_BACK = (
    r"(?i)^\W*(?:or|and|but|not?|only|if|also|partly|partially|in|to|at|with|unless)\b|\?"
    r"|\b(?:maybe|perhaps|might|instead|unlikely|ruled? out|(?:is|be) (?:wrong|incorrect))\b"
    r"|(?:not|n't) (?:appl|fit|relevant|right|correct|sure|the (?:right|answer|case))"
)


class Reading(NamedTuple):
    """A reply's answer, or None if it gives none, and the reasoning that leads to it."""

    answer: str | None
    reasoning: str = ""


def read_reply(
    reply: str, question: str = "", *, bare: bool = False, finished: bool = False
) -> Reading:
    """Split a reply into answer and reasoning.

    `bare` says that only the answer was asked for. `finished` says that the model chose to stop,
    so its last sentence is a conclusion and not the place where it was cut off.
    """
    text = strip_thinking(reply)
    if bare and text.isalpha() and text.isascii():  # one word is the answer, even "answer"
        return Reading(text)
    answer, reasoning = (
        _read_json(text, bare)
        or _read_tagged(text)
        or _read_marked(text)
        or (finished and not bare and _read_statement(text))
        or _read_unmarked(text, question, bare)
    )
    return Reading(answer or None, re.sub(r"</?(?:deduction|think)>", "", reasoning).strip())


def without_working(worked: str) -> str:
    """Return the result that a worked answer marks at its end, as with `#### 5`, or all of it."""
    if not re.search(r"(?i)####|answer|\\boxed|réponse|respuesta|antwort|答", worked) or parse_json(
        worked
    ):
        return worked
    if found := re.search(r"\S\s+#### ?([^\n#]+)\Z", worked):
        return found[1].strip()
    result, working = _read_marked(worked) or Reading(None)
    if result and len(result.split()) <= RESULT_WORDS and (working or "\\boxed" in worked):
        return worked if re.search(r"\w", worked.rpartition(result)[2]) else result
    return worked


def without_explanation(said: str) -> str:
    """Cut an answer before its explanation, unless that raises a doubt."""
    starts = r"\n|[.:] | [-–—] | \(|,? (?=because |since )|, (?=as )"
    answer, *rest = re.split(starts, said.strip(), maxsplit=1)
    why = "".join(rest)
    doubted = re.search(_TAKES_BACK, why) or RETRACTION.search(why)
    return said if doubted or len(why.split()) < 2 else answer


def quoted_label(sentence: str, question: str, labels_in: Callable[[str], list[str]]) -> str | None:
    """Return the label in `It can be filed as "billing"`, if it is the only one and not doubted."""
    said = sentence.replace(question.rstrip(".?!"), "")
    said = re.split(r'(?<=["”]),? (?:since|because|as) ', said)[0]  # a reason may hedge freely
    labels = labels_in(said)
    if len(labels) != 1 or labels[0].casefold() in question.casefold():
        return None
    settles = (
        rf'(?i)(?:^|\b(?:is|are|be|as|under|to)(?: the)?:? )["“]{re.escape(labels[0])}[.,]?["”]'
    )
    rest, quoted = re.subn(settles, "", said)
    doubted = any(re.search(sign, rest) for sign in (_HEDGE, RETRACTION, REFUSAL, _SETS_ASIDE))
    return labels[0] if quoted and not doubted else None


def sentences(text: str) -> list[str]:
    """Split a text into its sentences and lines."""
    return re.split(r'(?<=[.!?])"? (?=[A-Z])|(?<=。)(?=.)|\n+', text)


def lead_up(text: str) -> str:
    """Return the text before an answer, without the words that only introduce it."""
    text = text.rstrip()
    found = re.compile(_INTRODUCTION).search(text, len(text) - 60)
    return text[: found.start()].rstrip(" ,，") if found else text


def _read_json(text: str, bare: bool) -> Reading | None:
    """Read `{"answer": ...}`. Any other JSON is itself the answer."""
    whole = unwrap(text)
    if (data := parse_json(whole)) is None:
        return None
    if key := answer_key(data):
        notes = [json_text(data[name]) for name in data if re.search(_COMMENTARY_KEY, name)]
        # Where a bare answer was asked for, other fields show that the object is that answer.
        if not bare or len(data) == len(notes) + 1:
            return Reading(None if data[key] is None else json_text(data[key]), "\n".join(notes))
    return Reading(whole)


def _read_tagged(text: str) -> Reading | None:
    """Read the last pair of `<final_answer>` tags. The answer may hold such tags itself."""
    opened, start, end = [], None, 0
    for tag in re.finditer(r"(?i)(</deduction>\s*)?<(/?)final_answer(?:>|\Z)", text):
        if not tag[2]:
            opened.append(tag)
        else:  # A closing tag too many shows that the one before it was part of the answer.
            start, end = opened.pop() if opened else start, tag.start()
    if not start or any(marker["final"] for marker in MARKER.finditer(text, end)):
        return None
    start = next((tag for tag in opened if tag[1] and tag.end() <= end), start)
    answer = text[start.end() : end].strip()
    before = lead_up(text[: start.start()])
    return Reading(None if PLACEHOLDER.fullmatch(answer) else answer, before)


def _read_marked(text: str) -> Reading | None:
    """Read what follows a marker, such as "Final answer:", "the answer is" or \\boxed."""
    markers = list(MARKER.finditer(text))[-MOST_MARKERS:]
    best, answer = None, ""
    for marker in markers:
        content = _after(marker, text)
        if not content or PLACEHOLDER.fullmatch(content):
            continue
        if best:
            between = text[best.end() : marker.start()]
            if re.search(r"\n(?:Q|Question|Input):", between):
                break  # The model went on to invent a question of its own.
            is_repeat = best["final"] and content == answer
            if is_repeat or not _overrides(marker, best, between, content):
                continue
        best, answer = marker, content
    if not best:
        return Reading(None, text) if any(m["final"] or m["heading"] for m in markers) else None
    taken_back = best["phrase"] and re.search(_SECOND_THOUGHTS, text[best.end() :])
    still_reasoning = not best["final"] and re.match(_STARTS_REASONING, answer)
    if taken_back or still_reasoning or STOCK_REFUSAL.fullmatch(answer):
        return Reading(None, text)
    return Reading(answer, lead_up(text[: best.start()]))


def _overrides(new: re.Match[str], old: re.Match[str], between: str, content: str) -> bool:
    """Tell whether a later marker counts. A looser one may only comment on the earlier answer."""
    is_doubled = between.isspace() and "\n" in between
    if new["final"] or is_doubled or RETRACTION.search(between):
        return True
    if new["box"] or (old["final"] and "final" in new[0].lower()):
        return "\n" in between and not re.match(r'\s*(?:```|"""|[{\[])', between)
    comments = old["heading"] and re.search(rf"\A[^.\n]*\Z|{_EXPLANATION}", between)
    return not (old["final"] or comments or re.match(r"(?:indeed )?(?:correct|based)\b", content))


def _after(marker: re.Match[str], text: str) -> str | None:
    """Return the box, block, paragraph, line or sentence that a marker introduces."""
    lead, rest = text[: marker.start()].rpartition("\n")[2][-60:], text[marker.end() :]
    if marker["box"]:
        box = not re.search(_NEGATING, lead) and re.match(BRACED, rest)
        return unwrap(box[1]) if box else None
    if marker["phrase"] and re.search(_SUPPOSING, lead):
        return None
    if (lead + marker[0]).count("**") % 2:  # The marker opened bold type.
        rest = rest.replace("**", "", 1)
    below = rest.lstrip()
    if below.startswith(("```", '"""')):
        block = BLOCK.match(below)
        return block and block[block.lastindex or 0].strip()
    if re.match(r'\{\s*"|\[\s*\n', below):
        value = below[: json_end(below)]
        if "\n" in value or value == below:
            return value if parse_json(value) else None
    line = rest.partition("\n")[0].strip()
    if lead.endswith('"'):  # The whole sentence is in quotes.
        line = line.removesuffix('"')
    if line in ("", "as follows:"):
        line = re.split(rf"\n\s*\n|{_EXPLANATION}", below.removeprefix(line).strip())[0]
        line = re.sub(_SHORT_THEN_A_SENTENCE, r"\1", line)
    elif marker["phrase"]:
        line = re.split(_PHRASE_END, line)[0]
    boxes = re.findall(rf"\\boxed{BRACED}", line)
    is_boxed = len(boxes) == 1 and not re.search(r"\b(?:or|not)\b", line)
    return unwrap(boxes[0] if is_boxed else re.sub(_SIGN_OFF, "", line))


def _read_statement(text: str) -> Reading | None:
    """Read a closing "The faster one is the jet, as ...", which small models prefer to a marker."""
    last = sentences(text)[-1]
    stated = re.fullmatch(_STATEMENT, last)
    if not stated or re.search(_HEDGE, last[: stated.end(1)]) or RETRACTION.search(last):
        return None
    return Reading(unwrap(stated[1]).rstrip(","), text)


def _read_unmarked(text: str, question: str, bare: bool) -> Reading:
    """Read a reply that is short, or that clearly ends or opens with its answer."""
    if not text or REFUSAL.match(text) or PLACEHOLDER.fullmatch(text):
        return Reading(None, text)
    if bare or BLOCK.fullmatch(text):
        return Reading(unwrap(text))
    if tagged := re.search(r"<answer>([^<]+)</answer>\Z", text):
        return Reading(tagged[1].strip(), text[: tagged.start()])
    before, _, ending = text.rpartition("```json" if text.endswith("```") else "\n")
    if closing := _read_json(ending.removesuffix("```"), bare):
        return Reading(closing.answer, before)
    ends_a_list = re.search(r"(?m)^\W{0,3}(?:\d+|[A-Z])[.)] ", before)
    if not ends_a_list and (re.fullmatch(_NUMBER_OR_BOLD, ending) or is_option(ending, question)):
        return Reading(unwrap(ending), before)
    parts = sentences(text)
    first, last = parts[0], parts[-1]
    concluded = len(last) <= 200 and re.fullmatch(_CONCLUSION, last.strip())
    if concluded and not re.search(_PLANNING, last):
        return Reading(unwrap(concluded[1]), text.removesuffix(last))
    # A long phrase with no full stop is a sentence cut short, unless it is a list.
    cut_short = text[0].isupper() and text[-1].isalnum() and text.count(" ") > 11
    is_short = first == text and len(text) <= (200 if text.isascii() else 80) and not cut_short
    opens_with_it = (
        is_option(first, question) and text[-1] in ".!。" and not RETRACTION.search(text)
    )
    if (is_short or opens_with_it) and not re.search(_UNFINISHED, text):
        return Reading(unwrap(first))
    return Reading(None, text)
