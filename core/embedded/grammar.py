"""From a JSON Schema to a regular expression for its values, as json.dumps spaces them.

The engine's own schema compiler allows any white space, which costs tokens and lets a model loop.
"""

import json
import math
import re
from typing import Any

from outlines_core.json_schema import build_regex_from_schema

GAP = "\0"  # marks where JSON allows white space
NOT_IN_A_STRING = r'"\\\x00-\x1F'
CHARACTER = f"[^{NOT_IN_A_STRING}]"
PATTERN_PIECE = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|.", re.DOTALL)
# What each piece of a pattern becomes inside a JSON string.
INSIDE_QUOTES = {
    "^": "",
    "$": "",
    ".": CHARACTER,
    '"': r'\\"',
    "\\\\": r"\\\\",
    r"\s": " ",
    r"\S": f"[^ {NOT_IN_A_STRING}]",
    r"\D": f"[^0-9{NOT_IN_A_STRING}]",
    r"\W": f"[^0-9A-Za-z_{NOT_IN_A_STRING}]",
}
MAX_LISTED_INTEGERS = 1000
MAX_UNORDERED_FIELDS = 40
STAND_IN = "unorderedfields"
HOLD_SCHEMAS = ("items", "additionalProperties", "prefixItems", "anyOf", "oneOf", "allOf")
NAME_SCHEMAS = ("properties", "$defs", "definitions")


def regex_for(schema: dict[str, Any]) -> str:
    """Give a regular expression for the schema's values, or raise a ValueError."""
    match schema:
        case {
            "properties": {"answer": {"type": "object", "properties": dict(fields)} as answer}
        } if (
            1 < len(fields) <= MAX_UNORDERED_FIELDS
            and not answer.get("required")
            and "$ref" not in json.dumps(answer)
        ):
            outer = schema | {"properties": schema["properties"] | {"answer": {"const": STAND_IN}}}
            return _regex(outer).replace(f'"{STAND_IN}"', _in_any_order(fields))
    return _regex(schema)


def _in_any_order(fields: dict[str, Any]) -> str:
    """Allow optional fields in any order.

    Held to one order, a model that has passed a field puts its value into a later one.
    """
    field = "|".join(
        # The slice takes off the object's escaped braces.
        _regex({"type": "object", "properties": {name: schema}, "required": [name]})[2:-2]
        for name, schema in fields.items()
    )
    return rf"\{{(?:(?:{field})(?:, (?:{field})){{0,{len(fields) - 1}}})?\}}"


def _regex(schema: dict[str, Any]) -> str:
    try:
        regex: str = build_regex_from_schema(json.dumps(_plain(schema)), GAP)
    except (ValueError, TypeError, AttributeError) as error:
        raise cannot_compile(str(error)) from None
    regex = (
        re.sub(f"{GAP},{GAP}?|,{GAP}", ", ", regex).replace(f"{GAP}:{GAP}", ": ").replace(GAP, "")
    )
    return regex.replace(r"\x7F-\x9F", "")  # the engine cannot exclude a character above 127


def cannot_compile(reason: str) -> ValueError:
    return ValueError(f"The local model cannot be held to this response_format: {reason}")


def _plain(schema: Any) -> Any:
    """Rewrite the parts of a schema that the library would misread."""
    if isinstance(schema, list):
        return list(map(_plain, schema))
    if not isinstance(schema, dict) or "enum" in schema or "const" in schema:
        return schema
    if isinstance(kinds := schema.get("type"), list):
        # References are resolved from the root, so the definitions stay there.
        named = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
        rest = {key: value for key, value in schema.items() if key not in named}
        each = [{"type": kind} if kind == "null" else rest | {"type": kind} for kind in kinds]
        return _plain(named | {"anyOf": each})
    if len(schema.get("allOf", ())) > 1:
        raise ValueError("allOf joins several schemas")
    if kinds == "integer":
        low = schema.get("minimum", -math.inf)
        high = schema.get("maximum", math.inf)
        if 0 <= high - low <= MAX_LISTED_INTEGERS:
            return {"enum": list(range(math.ceil(low), math.floor(high) + 1))}
    plain = schema | {key: _plain(schema[key]) for key in HOLD_SCHEMAS if key in schema}
    for key in NAME_SCHEMAS:
        if key in schema:
            plain[key] = {name: _plain(part) for name, part in schema[key].items()}
    if "pattern" in schema:
        plain["pattern"] = _inside_quotes(schema["pattern"])
        plain.pop("minLength", None)  # either would make the library ignore the pattern
        plain.pop("maxLength", None)
    return plain


def _inside_quotes(pattern: str) -> str:
    """Rewrite a pattern so that it matches any part of a string, but never its closing quote."""
    pieces = PATTERN_PIECE.findall(pattern)
    before = "" if pieces[:1] == ["^"] else f"{CHARACTER}*"
    after = "" if pieces[-1:] == ["$"] else f"{CHARACTER}*"
    return f"^{before}(?:{''.join(map(_piece_inside_quotes, pieces))}){after}$"


def _piece_inside_quotes(piece: str) -> str:
    if piece.startswith("[^"):
        rest = piece[2:].replace(r"\s", " ")
        return f"[^{NOT_IN_A_STRING}" + ("\\" if rest.startswith("-") else "") + rest
    return INSIDE_QUOTES.get(piece, piece)
