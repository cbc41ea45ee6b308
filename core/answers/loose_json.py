"""JSON as models write it: with slips that cannot change a value, and with prose around it."""

import json
import re
from decimal import Decimal
from typing import Any, NamedTuple

from induct_learn.core.answers.markup import without_half_characters
from induct_learn.core.answers.reading import InvalidAnswer

MOST_VALUES = 1000  # so that a reply that loops is read quickly

FINAL = re.compile(r"final answer\**:|<final_answer>", re.I)
_NOTHING = re.compile(rf"(?:{FINAL.pattern})[\s*]{{0,8}}(?:null|none|n/a)\b", re.I)
_STRING = r"""(?:"(?:[^"\\]|\\.)*+"?|(?<!\w)'(?:[^'\\]|\\.)*+'?)"""
_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_SLIP = re.compile(rf"{_STRING}|{_COMMENT}|,(?=\s*+[\]}}])|\b(?:True|False|None)\b", re.S)
_TOKEN = re.compile(rf"{_STRING}|{_COMMENT}|[\[\]{{}}]|(?P<final>{FINAL.pattern})", re.S | re.I)
_OBJECT = r"""\{\s*+(?:["'“}/#]|[\w-]++\s*+:)|\[\s*+\{"""
_ARRAY = r"""|\[\s*+(?:["'“\[\]/\d-]|true|false|null)"""
_INSIDE_BEFORE = re.compile(
    r"""[,"'\]}]\s*+["'][^"'\n]*+["']\s*+:\s*+\Z|(?:\}|[}"'\d]\])(?:[\s,;]|and|or)*+\Z"""
)
_INSIDE_AFTER = re.compile(r"""\s*+[\]}]|[\s,;]*+(?:and |or )?[{\[]\s*+["'{]|\s*+,\s*+["'\d]""")


class Found(NamedTuple):
    before: str
    text: str
    after: str

    def value(self) -> Any:
        """Raises if it is broken, one of several, or what is left of a broken value."""
        value = decode(self.text)
        if _INSIDE_BEFORE.search(self.before[-120:]) or _INSIDE_AFTER.match(self.after):
            raise InvalidAnswer("the answer is not one whole JSON value")
        return value


def decode(text: str) -> Any:
    """The value that the whole text is. Fractions come as Decimal, which keeps their spelling."""
    text = without_half_characters(text)
    try:
        try:
            return _DECODER.decode(text)
        except json.JSONDecodeError:
            return _DECODER.decode(_SLIP.sub(_mended, text))
    except json.JSONDecodeError as error:
        near = error.doc[max(0, error.pos - 20) : error.pos + 20]
        raise InvalidAnswer(f"the JSON is broken near {near!r}") from None
    except (ValueError, ArithmeticError, RecursionError):
        raise InvalidAnswer("the JSON is too deep, or has a number out of range") from None


def container(text: str) -> dict[str, Any] | list[Any] | None:
    """The object or array that the whole text is, if it is one."""
    try:
        value = decode(text) if text.lstrip().startswith(("{", "[")) else None
    except InvalidAnswer:
        return None
    return value if isinstance(value, dict | list) else None


def find(text: str, *, arrays: bool = False) -> Found | None:
    """The object that is marked as final, or else the last one."""
    found, end, marked = None, 0, False
    opening = re.compile(_OBJECT + _ARRAY if arrays else _OBJECT)
    for _ in range(MOST_VALUES):
        if not (opened := opening.search(text, end)):
            break
        start, follows_marker = opened.start(), bool(FINAL.search(text, end, opened.start()))
        end = _end(text, start)
        if follows_marker or not marked:
            found, marked = (start, end), follows_marker
    if found is None or _NOTHING.search(text, found[1]):
        return None
    return Found(text[: found[0]], text[found[0] : found[1]], text[found[1] :])


def _end(text: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        if token["final"]:
            return token.start()
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
        if depth == 0:
            return token.end()
    return len(text)


def _mended(slip: re.Match[str]) -> str:
    text = slip[0]
    if text[0] == "'" and text[1:].endswith("'"):
        swaps = {'"': r"\"", r"\'": "'"}
        inner = re.sub(r'\\.|"', lambda part: swaps.get(part[0], part[0]), text[1:-1])
        return f'"{inner}"'
    if text[0] in "\"'":
        return text
    return {"True": "true", "False": "false", "None": "null"}.get(text, " ")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs) and (twice := [key for key, one in pairs if fields[key] != one]):
        raise InvalidAnswer(f'the field "{twice[0]}" is given twice')
    return fields


def _no_number(name: str) -> None:
    raise InvalidAnswer(f"{name} is not a JSON value")


_DECODER = json.JSONDecoder(
    strict=False, parse_float=Decimal, parse_constant=_no_number, object_pairs_hook=_object
)
