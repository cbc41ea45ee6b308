"""Take a model's text apart: its thinking, markers and markdown, and the JSON among them."""

import json
import re
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from typing import Any, NamedTuple

from induct_learn.core.errors import InvalidAnswer

NOTHING = ("", "none", "null", "n/a")  # ways to say that there was nothing to find
_ASIDE = r"(?i)reason|expla|thought|rational|justif|confiden"  # a key that holds no answer
RETRACTION = re.compile(r"\b(?:wait|correction|mistake|oops|actually|that(?:'s| is) wrong)\b", re.I)
PLACEHOLDER = re.compile(
    r"[<\[{](?:(?:your|the|final|insert)[ _]){0,3}answer(?:[ _]\w+){0,3}[>\]}]|your answer here"
    r"|[\"”]? ?(?:and|followed by) the answer\.?|(?:final )?answer:",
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

_FINAL = (
    r"final[ _]answer|réponse finale|respuesta final|(?:endgültige|finale) antwort|endantwort"
    r"|最[终終]答案|最終的?な?(?:回答|解答|答え)"
)
_PLAIN = r"(?:correct )?answer|réponse|respuesta|antwort|(?:正确)?答案|答え?|回答|解答"
_LINE_START = r"^[ \t>#*_-]{0,12}"
_COLON = r"[*_ \xa0]{0,4}[:：](?:(?:__?|\*)(?=\s))?"
_ALONE = r"[*_ \r]{0,4}$"
# Every repeat is bounded, so a reply that loops is still read in linear time.
MARKER = re.compile(
    # Final answer:
    rf"(?P<final>(?:{_LINE_START}|(?<=[.!?。])[ *]{{0,4}})(?:my )?(?:{_FINAL}){_COLON}"
    rf"|{_LINE_START}(?:(?:{_FINAL})(?:{_ALONE}|\*\*(?! is)| [-–—=] )|\[(?:{_FINAL})\]:?)"
    r"|<final_answer>(?=[^<]{1,200}\Z)(?! tag))"
    # Answer:
    rf"|(?P<heading>(?:\*\*)?(?:{_FINAL}){_COLON}|(?:{_LINE_START}|(?<=[.!?。])[ *]{{0,4}})"
    rf"(?:(?:{_PLAIN}){_COLON}|\[answer\]:?|\*\*answer\*\*)|{_LINE_START}(?:{_PLAIN}){_ALONE})"
    # the answer is
    r"|(?P<phrase>(?:\b(?:(?:the|my|our) (?:\*\*)?(?:(?:final|correct|right|best) ){0,2}|final )"
    r"answer(?: to (?:the|this|your) \w{1,12})?(?:\*\*)? (?:is|would be|should be|must be)\b"
    r"|\bthe (?:correct|right|best) (?:option|choice) is\b|^answer is\b|\bthe answer(?=:)"
    r"|\bla (?:bonne )?réponse (?:finale |correcte )?est\b|\bla respuesta (?:final |correcta )?es\b"
    r"|\bdie (?:endgültige |richtige )?antwort (?:ist|lautet)\b|(?:最[终終]|正确)?答案[是为為]"
    rf"|(?:最終的な)?(?:答え|正解)は、?)(?:{_COLON})?)"
    # \boxed{...}, unless an alternative follows it
    r"|(?P<box>\\boxed(?=\{)(?!.{0,200}\}[ $\\)]{1,4}or ))",
    re.I | re.M,
)

BLOCK = re.compile(r"(?:```(?:[\w+-]{0,12}[ \r]{0,3}\n)?(.*?)```|\"\"\"(.*?)\"\"\")", re.S)
BRACED = r"\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}"  # with two more levels inside
_WRAPPED = re.compile(
    r"(\*\*|\*|`|\$\$|\$|\"|')((?:(?!\1).)+)\1|“([^”]+)”|「([^」]+)」|«([^»]+)»|\\[(\[](.+)\\[)\]]"
    rf"|\\(?:boxed|text(?:bf)?|math(?:rm|bf)){BRACED}",
    re.S,
)
# After an abbreviation, or in a text of several sentences, the last full stop is the answer's own.
_OWN_FULL_STOP = re.compile(
    r"(?:\b(?:Mrs?|Ms|Dr|St|Mt|Jr|Inc|Ltd|etc|vs)|\b[A-Za-z]\.\w|[.\s]|^)[.。]\Z"
    r"|[a-z]{3}[.!?]\s|。."
)

_THOUGHT = r"(?:\w{1,8}:)?(?:think(?:ing)?|thoughts?|reasoning|scratchpad)"
_TAG = re.compile(
    rf"(?P<opens><\|?(?:begin_of_|start_)?{_THOUGHT}\|?>|\[think(?:ing)?\]|◁think▷"
    r"|<\|channel\|?>(?:analysis|thought))"
    rf"|(?P<closes><(?:\|?/|\|end_(?:of_)?){_THOUGHT}\|?>|\[/think(?:ing)?\]|◁/think▷"
    r"|<channel\|>|<\|channel\|>final<\|message\|>)"
    r"|(?P<answer></?final_answer>)"
    r"|<\|(?:(?:begin_of|end_of|start|end)_(?:solution|response)|return)\|>",
    re.I,
)
_END_OF_TURN = re.compile(
    r"(?:\s?(?:[<\[][|｜][\w▁]+[|｜][>\]]|<(?:/s|eos|end_of_turn|turn\|)>))+\Z"
)


def strip_thinking(text: str) -> str:
    """Return the text without its thinking and end-of-turn tokens, or "" if it never ends."""
    kept, at = "", 0
    thinking = answering = False
    for count, tag in enumerate(_TAG.finditer(text)):
        if not thinking:
            if count <= 2 and not kept.strip() and parse_json(text[at:]):
                break  # Tags inside a JSON value are part of it.
            kept += text[at : tag.start()]
        at = tag.end()
        if answering or (tag["answer"] and not thinking):
            kept += tag[0]
            answering = tag[0].lower() != "</final_answer>"
        elif tag["opens"] or tag["closes"]:
            if tag["closes"] and not thinking:  # Some chat templates open the block themselves.
                kept = ""
            thinking = bool(tag["opens"])
    text = "" if thinking else (kept + text[at:]).strip()
    # A server with the wrong chat template leaves these in. After <s>, </s> is HTML.
    return text if "<s>" in text else (text[:-100] + _END_OF_TURN.sub("", text[-100:])).rstrip()


def unwrap(text: str) -> str:
    """Remove the markdown, quotes or LaTeX around an answer, and a sentence's full stop."""
    text = text.strip()
    for _ in range(6):
        before = text
        if text.endswith((".", "。")) and not _OWN_FULL_STOP.search(text):
            text = text[:-1]
        if found := BLOCK.fullmatch(text) or _WRAPPED.fullmatch(text):
            text = found[found.lastindex or 0].strip() or text
        if text == before:
            break
    return text


def unboxed(given: Any) -> Any:
    """Return the value inside `{"label": ...}`, `<answer>...</answer>` or a JSON text."""
    if isinstance(given, str):
        given = re.sub(r"\A\s*<(\w+)>([^<]*)</\1>\s*\Z", r"\2", given)
        if (data := parse_loose_json(unwrap(given))) is not None:
            given = data
    if isinstance(given, dict):
        values = [given[name] for name in given if not re.search(_ASIDE, name)]
        return values[0] if len(values) == 1 else given
    return given


# JSON as models write it: with prose around it, and with harmless slips

MOST_VALUES = 1000  # so that a reply that loops is read quickly
ANSWER_KEYS = ("finalanswer", "answer", "correctanswer", "réponse", "respuesta", "antwort", "答案")

FINAL = re.compile(r"final answer\**:|<final_answer>", re.I)
_FINALLY_NOTHING = re.compile(rf"(?:{FINAL.pattern})[\s*]{{0,8}}(?:null|none|n/a)\b", re.I)
_STRING = r"""(?:"(?:[^"\\]|\\.)*+"?|(?<!\w)'(?:[^'\\]|\\.)*+'?)"""
_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_SLIP = re.compile(rf"{_STRING}|{_COMMENT}|,(?=\s*+[\]}}])|\b(?:True|False|None)\b", re.S)
_TOKEN = re.compile(rf"{_STRING}|{_COMMENT}|[\[\]{{}}]|(?P<final>{FINAL.pattern})", re.S | re.I)
_OPENS_OBJECT = r"""\{\s*+(?:["'“}/#]|[\w-]++\s*+:)|\[\s*+\{"""
_OPENS_EITHER = rf"""{_OPENS_OBJECT}|\[\s*+(?:["'“\[\]/\d-]|true|false|null)"""
_JSON_BEFORE = r"""[,"'\]}]\s*+["'][^"'\n]*+["']\s*+:\s*+\Z|(?:\}|[}"'\d]\])(?:[\s,;]|and|or)*+\Z"""
_JSON_AFTER = r"""\s*+[\]}]|[\s,;]*+(?:and |or )?[{\[]\s*+["'{]|\s*+,\s*+["'\d]"""
_SURROGATES = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.I)


class JsonSpan(NamedTuple):
    """A stretch of JSON in a reply, and the text on either side of it."""

    before: str
    text: str
    after: str

    def value(self) -> Any:
        """Decode it. Raises if it is broken, one of several, or a part of a broken value."""
        value = decode(self.text)
        if re.search(_JSON_BEFORE, self.before[-120:]) or re.match(_JSON_AFTER, self.after):
            raise InvalidAnswer("the answer is not one whole JSON value")
        return value


def find_json(text: str, *, arrays: bool = False) -> JsonSpan | None:
    """Find the object (or array) that is marked as final, or else the last one."""
    found, end, marked = None, 0, False
    opening = re.compile(_OPENS_EITHER if arrays else _OPENS_OBJECT)
    for _ in range(MOST_VALUES):
        if not (opened := opening.search(text, end)):
            break
        start = opened.start()
        follows_marker = bool(FINAL.search(text, end, start))
        end = json_end(text, start)
        if follows_marker or not marked:
            found, marked = JsonSpan(text[:start], text[start:end], text[end:]), follows_marker
    return None if found and _FINALLY_NOTHING.search(found.after) else found


def json_end(text: str, start: int = 0) -> int:
    """Return where the bracket at `start` closes, or where the model gave up on it."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        if token["final"]:
            return token.start()
        depth += (token[0] in "{[") - (token[0] in "}]")
        if depth == 0:
            return token.end()
    return len(text)


def parse_json(text: str) -> Any:
    """Return the object or array that the text is in valid JSON, or None."""
    try:
        value = json.loads(_whole_characters(text), parse_float=Decimal)
    except (ValueError, ArithmeticError, RecursionError):
        return None
    return value if isinstance(value, dict | list) else None


def parse_loose_json(text: str) -> Any:
    """Return the object or array that the text is once its slips are mended, or None."""
    with suppress(InvalidAnswer):
        if text.lstrip().startswith(("{", "[")):
            return decode(text)
    return None


def decode(text: str) -> Any:
    """Decode any value, mending slips. Fractions come as Decimal, which keeps their spelling."""
    text = _whole_characters(text)
    try:
        with suppress(json.JSONDecodeError):
            return _DECODER.decode(text)
        return _DECODER.decode(_SLIP.sub(_mend, text))
    except json.JSONDecodeError as error:
        near = error.doc[max(0, error.pos - 20) : error.pos + 20]
        raise InvalidAnswer(f"the JSON is broken near {near!r}") from None
    except (ValueError, ArithmeticError, RecursionError):
        raise InvalidAnswer("the JSON is too deep, or has a number out of range") from None


def json_text(value: object) -> str:
    """Write a JSON value as an answer: strings unquoted, numbers as they were typed."""
    if isinstance(value, str | Decimal):
        return str(value).strip()
    return json.dumps(value, ensure_ascii=False, default=float)


def label_text(value: Any) -> str:
    """Write a JSON value or an Enum's member as text, leaving a string exactly as it is."""
    value = value.value if isinstance(value, Enum) else value
    return value if isinstance(value, str) else json_text(value)


def answer_key(data: Any) -> str | None:
    """Return the key under which a JSON object holds an answer."""
    names = data if isinstance(data, dict) else ()
    keys = {re.sub(r"[ _-]", "", name).lower(): name for name in names}
    return next(filter(None, map(keys.get, ANSWER_KEYS)), None)


def _whole_characters(source: str) -> str:
    """Replace the escape for half an emoji, which could never be saved or sent."""
    return _SURROGATES.sub(lambda escape: r"\ufffd" if escape[1] else escape[0], source)


def _mend(slip: re.Match[str]) -> str:
    """Rewrite single quotes and Python's constants, and drop comments and trailing commas."""
    text = slip[0]
    if text[0] == "'" and text[1:].endswith("'"):
        swaps = {'"': r"\"", r"\'": "'"}
        inner = re.sub(r'\\.|"', lambda part: swaps.get(part[0], part[0]), text[1:-1])
        return f'"{inner}"'
    if text[0] in "\"'":
        return text
    return {"True": "true", "False": "false", "None": "null"}.get(text, " ")


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    for name, value in pairs if len(fields) < len(pairs) else ():
        if fields[name] != value:
            raise InvalidAnswer(f'the field "{name}" is given twice')
    return fields


def _refuse_constant(name: str) -> None:
    raise InvalidAnswer(f"{name} is not a JSON value")


_DECODER = json.JSONDecoder(
    strict=False,
    parse_float=Decimal,
    parse_constant=_refuse_constant,
    object_pairs_hook=_refuse_repeats,
)
