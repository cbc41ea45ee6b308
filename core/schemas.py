"""JSON Schemas: without their references, and in the subset that every provider takes."""

from itertools import count
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

MOST_PARTS = 50_000  # of an inlined schema, since a few references can multiply without end
# The strictest provider's limits.
MOST_LEVELS = 10
MOST_KEYS = 5000
MOST_ENUM_VALUES = 1000
LONG_ENUM = 250
LONG_ENUM_CHARACTERS = 15_000

_ANY = frozenset({"object", "array", "string", "number", "integer", "boolean", "null"})
_KINDS = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer"}
_HOLD_DATA = ("const", "default", "enum", "examples", "dependentRequired")
_HOLD_NAMES = ("properties", "patternProperties", "dependentSchemas", "dependencies")
_ONLY_AT_THE_ROOT = ("$defs", "definitions", "$schema", "$id", "discriminator")


class _NotPortable(Exception):
    pass


def inlined(root: Schema) -> Schema:
    """The schema with each `$ref` replaced by its target, or by "anything" where it recurs."""
    parts = count()

    def walk(part: Any, within: tuple[str, ...]) -> Any:
        if next(parts) > MOST_PARTS:
            raise ValueError("the schema is too large once its references are filled in")
        if isinstance(part, list):
            return [walk(one, within) for one in part]
        if not isinstance(part, dict):
            return part
        result: Schema = {}
        for key, value in part.items():
            if key in ("$ref", "$dynamicRef", "$recursiveRef"):
                target = {} if value in within else walk(_target(root, value), (*within, value))
                result = (target if isinstance(target, dict) else {}) | result
            elif key in _HOLD_NAMES and isinstance(value, dict):
                result[key] = {name: walk(one, within) for name, one in value.items()}
            elif key not in _ONLY_AT_THE_ROOT:
                result[key] = value if key in _HOLD_DATA else walk(value, within)
        only = result.get("allOf", ())
        return result.pop("allOf")[0] | result if len(only) == 1 and only[0] is not True else result

    whole: Schema = walk(root, ("#",))
    return whole


def _target(root: Schema, reference: str) -> Any:
    if not reference.startswith("#/"):
        raise ValueError(f'"{reference}" is not fetched. Put what it refers to under "$defs"')
    target: Any = root
    try:
        for step in unquote(reference).split("/")[1:]:
            name = step.replace("~1", "/").replace("~0", "~")
            target = target[int(name) if isinstance(target, list) else name]
    except (LookupError, TypeError, ValueError):
        raise ValueError(f'the schema has nothing at "{reference}"') from None
    return target


def branches(schema: Any) -> list[Schema]:
    """The alternatives of a union, or the schema alone."""
    if not isinstance(schema, dict):
        return [{}]
    if not (options := schema.get("anyOf") or schema.get("oneOf")):
        return [schema]
    shared = {key: value for key, value in schema.items() if key not in ("anyOf", "oneOf")}
    return [shared | branch for option in options for branch in branches(option)]


def kind_of(value: Any) -> str:
    return "null" if value is None else _KINDS.get(type(value), "number")


def kinds(schema: Any) -> frozenset[str]:
    """The JSON types that a value may have."""
    found: set[str] = set()
    for branch in branches(schema):
        if (values := _listed(branch)) is not None:
            found |= set(map(kind_of, values))
        else:
            named = branch.get("type", _ANY)
            found |= {named} if isinstance(named, str) else set(named)
    return frozenset(found)


def _listed(schema: Schema) -> list[Any] | None:
    return [schema["const"]] if "const" in schema else schema.get("enum")


def with_nulls(schema: Any) -> Any:
    """Each optional field may be null too, or a model with nothing to say writes "null" as text."""
    if not isinstance(schema, dict):
        return schema
    changed = {key: with_nulls(schema[key]) for key in ("items",) if key in schema}
    changed |= {
        key: list(map(with_nulls, schema[key])) for key in ("anyOf", "oneOf") if key in schema
    }
    for name, field in schema.get("properties", {}).items():
        needs_null = name not in schema.get("required", ()) and "null" not in kinds(field)
        field = with_nulls(field)
        nullable = {"anyOf": [field, {"type": "null"}]} if needs_null else field
        changed.setdefault("properties", {})[name] = nullable
    return schema | changed


def portable(schema: Schema) -> Schema | None:
    """The schema in the subset that every provider takes, or None where it has no such form.

    Every key is required and an optional one may be null. Objects are closed. Bounds and
    patterns are left out, so a reply must still be validated against the schema itself.
    """
    sizes = {"keys": 0, "values": 0}
    try:
        result = _portable(inlined(schema), 1, sizes)
    except (_NotPortable, ValueError):
        return None
    return result if sizes["keys"] <= MOST_KEYS and sizes["values"] <= MOST_ENUM_VALUES else None


def _portable(schema: Any, level: int, sizes: dict[str, int], *, or_null: bool = False) -> Schema:
    options = [
        _of_kind(branch, kind, level, sizes)
        for branch in branches(schema)
        for kind in _kinds_of(branch)
    ]
    if or_null and {"type": "null"} not in options:
        options.append({"type": "null"})
    result = options[0] if len(options) == 1 else {"anyOf": options}
    if len(options) > 1 and all(option.keys() == {"type"} for option in options):
        result = {"type": list(dict.fromkeys(option["type"] for option in options))}
    return result | ({"description": schema["description"]} if "description" in schema else {})


def _kinds_of(branch: Schema) -> list[str]:
    named = kinds(branch)
    if named == _ANY and "properties" in branch:
        return ["object"]
    if not named or named == _ANY or branch.keys() & {"allOf", "prefixItems", "patternProperties"}:
        raise _NotPortable
    return sorted(named, key=lambda kind: (kind == "null", kind))


def _of_kind(schema: Schema, kind: str, level: int, sizes: dict[str, int]) -> Schema:
    if kind in ("object", "array") and level > MOST_LEVELS:
        raise _NotPortable
    if kind == "array":
        return {"type": kind, "items": _portable(schema.get("items"), level + 1, sizes)}
    if kind == "object":
        fields, required = schema.get("properties", {}), set(schema.get("required", ()))
        is_free = isinstance(schema.get("additionalProperties"), dict)
        if not fields or is_free or required - fields.keys():
            raise _NotPortable
        sizes["keys"] += len(fields)
        properties = {
            name: _portable(field, level + 1, sizes, or_null=name not in required)
            for name, field in fields.items()
        }
        closed = {"required": list(fields), "additionalProperties": False}
        return {"type": kind, "properties": properties, **closed}
    values = [one for one in _listed(schema) or () if kind_of(one) == kind]
    if not values or kind == "null":
        return {"type": kind}
    if len(values) > LONG_ENUM and sum(len(str(one)) for one in values) > LONG_ENUM_CHARACTERS:
        raise _NotPortable
    sizes["values"] += len(values)
    return {"type": kind, "enum": values}
