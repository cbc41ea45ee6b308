"""Find and parse JSON as models write it: with prose around it, and with harmless slips."""

import json
import re
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from typing import Any, NamedTuple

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


class InvalidAnswer(Exception):
    """A reply or a value is no answer of the type. The reason suits the model and the user."""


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
