"""From a JSON Schema to a regular expression for its values, as json.dumps spaces them.

The engine's own schema compiler allows any white space, which costs tokens and lets a model loop.
"""

import json
import math
import re
from typing import Any, TypeGuard

from outlines_core.json_schema import build_regex_from_schema

GAP = "\0"  # marks where JSON allows white space
NOT_IN_A_STRING = r'"\\\x00-\x1F'
CHARACTER = f"[^{NOT_IN_A_STRING}]"
PATTERN_PIECE = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|.", re.DOTALL)
MAX_LISTED_INTEGERS = 1000
MAX_UNORDERED_FIELDS = 40
STAND_IN = "unorderedfields"
HOLD_SCHEMAS = ("items", "additionalProperties", "prefixItems", "anyOf", "oneOf", "allOf")
NAME_SCHEMAS = ("properties", "$defs", "definitions")


def regex_for(schema: dict[str, Any]) -> str:
    fields = schema.get("properties")
    if isinstance(fields, dict) and _is_all_optional(answer := fields.get("answer")):
        outer = _regex(schema | {"properties": fields | {"answer": {"const": STAND_IN}}})
        return outer.replace(f'"{STAND_IN}"', _in_any_order(answer["properties"]))
    return _regex(schema)


def _is_all_optional(schema: Any) -> TypeGuard[dict[str, Any]]:
    is_object = isinstance(schema, dict) and schema.get("type") == "object"
    has_few = is_object and 1 < len(schema.get("properties", ())) <= MAX_UNORDERED_FIELDS
    return has_few and not schema.get("required") and "$ref" not in json.dumps(schema)


def _in_any_order(fields: dict[str, Any]) -> str:
    """Held to one order, a model that has passed a field puts its value into a later one."""
    alone = (
        _regex({"type": "object", "properties": {name: one}, "required": [name]})
        for name, one in fields.items()
    )
    field = "|".join(regex.removeprefix(r"\{").removesuffix(r"\}") for regex in alone)
    return rf"\{{(?:(?:{field})(?:, (?:{field})){{0,{len(fields) - 1}}})?\}}"


def _regex(schema: dict[str, Any]) -> str:
    try:
        regex: str = build_regex_from_schema(json.dumps(_plain(schema)), GAP)
    except (ValueError, TypeError, AttributeError) as error:
        raise cannot_compile(str(error)) from None
    regex = re.sub(f"{GAP},|,{GAP}", ", ", regex.replace(f"{GAP},{GAP}", ", "))
    regex = regex.replace(f"{GAP}:{GAP}", ": ").replace(GAP, "")
    return regex.replace(r"\x7F-\x9F", "")  # the engine cannot exclude a character above 127


def cannot_compile(reason: str) -> ValueError:
    return ValueError(f"The local model cannot be held to this response_format: {reason}")


def _plain(schema: Any) -> Any:
    """The schema, with the forms that the library misreads written another way."""
    if isinstance(schema, list):
        return [_plain(part) for part in schema]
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
    if schema.get("type") == "integer" and (integers := _listed(schema)):
        return {"enum": integers}
    plain = schema | {key: _plain(schema[key]) for key in HOLD_SCHEMAS if key in schema}
    for key in NAME_SCHEMAS:
        if key in schema:
            plain[key] = {name: _plain(part) for name, part in schema[key].items()}
    if "pattern" in schema:
        plain["pattern"] = _inside_quotes(schema["pattern"])
        plain.pop("minLength", None)  # either would make the library ignore the pattern
        plain.pop("maxLength", None)
    return plain


def _listed(schema: dict[str, Any]) -> list[int]:
    low, high = schema.get("minimum", -math.inf), schema.get("maximum", math.inf)
    if high - low > MAX_LISTED_INTEGERS:
        return []
    return list(range(math.ceil(low), math.floor(high) + 1))


def _inside_quotes(pattern: str) -> str:
    """A pattern may match any part of a string, and must not match the closing quote."""
    pieces = PATTERN_PIECE.findall(pattern)
    before = "" if pieces[:1] == ["^"] else f"{CHARACTER}*"
    after = "" if pieces[-1:] == ["$"] else f"{CHARACTER}*"
    return f"^{before}(?:{''.join(map(_piece_inside_quotes, pieces))}){after}$"


def _piece_inside_quotes(piece: str) -> str:
    if piece.startswith("[^"):
        rest = piece[2:].replace(r"\s", " ")
        return f"[^{NOT_IN_A_STRING}" + ("\\" if rest.startswith("-") else "") + rest
    return {
        "^": "",
        "$": "",
        ".": CHARACTER,
        '"': r'\\"',
        "\\\\": r"\\\\",
        r"\s": " ",
        r"\S": f"[^ {NOT_IN_A_STRING}]",
        r"\D": f"[^0-9{NOT_IN_A_STRING}]",
        r"\W": f"[^0-9A-Za-z_{NOT_IN_A_STRING}]",
    }.get(piece, piece)
