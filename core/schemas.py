"""Work with JSON Schemas: inline, infer and validate them, and make them fit every provider."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import lru_cache
from itertools import combinations, count
from typing import Any
from urllib.parse import unquote

from pydantic_core import SchemaError, SchemaValidator

from induct_learn.core.errors import InductLearnError

Schema = dict[str, Any]

MOST_PARTS = 50_000  # of an inlined schema, since a few references can multiply without end
MOST_FIELDS = 200  # of an inferred object, beyond which its keys are data
# The strictest provider's limits.
MOST_LEVELS = 10
MOST_KEYS = 5000
MOST_ENUM_VALUES = 1000
LONG_ENUM = 250
LONG_ENUM_CHARACTERS = 15_000

_ANY = {"object", "array", "string", "number", "integer", "boolean", "null"}
_KINDS = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer"}
_HOLD_DATA = ("const", "default", "enum", "examples", "dependentRequired")
_HOLD_NAMES = ("properties", "patternProperties", "dependentSchemas", "dependencies")
_ONLY_AT_THE_ROOT = ("$defs", "definitions", "$schema", "$id", "discriminator")
_FORMATS = ("date", "email", "ipv4", "ipv6", "uuid")  # those that need no further package


class UnsafePattern(InductLearnError):
    """A schema has a pattern that only a backtracking engine could run."""


# Reading a schema


def inlined(root: Schema) -> Schema:
    """Replace each `$ref` by its target, or by "anything" where it recurs."""
    parts = count()

    def walk(part: Any, within: list[str]) -> Any:
        if next(parts) > MOST_PARTS:
            raise ValueError("the schema is too large once its references are filled in")
        if isinstance(part, list):
            return [walk(item, within) for item in part]
        if not isinstance(part, dict):
            return part
        result: Schema = {}
        for key, value in part.items():
            if key in ("$ref", "$dynamicRef", "$recursiveRef"):
                if value not in within and isinstance(target := _target(root, value), dict):
                    result = walk(target, [*within, value]) | result
            elif key in _HOLD_NAMES and isinstance(value, dict):
                result[key] = {name: walk(value[name], within) for name in value}
            elif key not in _ONLY_AT_THE_ROOT:
                result[key] = value if key in _HOLD_DATA else walk(value, within)
        only = result.get("allOf", ())
        return result.pop("allOf")[0] | result if len(only) == 1 and only[0] is not True else result

    return dict(walk(root, ["#"]))


def _target(part: Any, reference: str) -> Any:
    if not reference.startswith("#/"):
        raise ValueError(f'"{reference}" is not fetched. Put what it refers to under "$defs"')
    try:
        for step in unquote(reference).split("/")[1:]:
            name = step.replace("~1", "/").replace("~0", "~")
            part = part[int(name) if isinstance(part, list) else name]
    except (LookupError, TypeError, ValueError):
        raise ValueError(f'the schema has nothing at "{reference}"') from None
    return part


def branches(schema: Any) -> list[Schema]:
    """List the alternatives of a union, or the schema alone."""
    if not isinstance(schema, dict):
        return [{}]
    if not (options := schema.get("anyOf") or schema.get("oneOf")):
        return [schema]
    shared = {key: schema[key] for key in schema if key not in ("anyOf", "oneOf")}
    return [shared | branch for option in options for branch in branches(option)]


def kinds(schema: Any) -> set[str]:
    """Return the JSON types that a value may have."""
    found: set[str] = set()
    for branch in branches(schema):
        values = listed_values(branch)
        named = map(_kind_of, values) if values else branch.get("type", _ANY)
        found.update([named] if isinstance(named, str) else named)
    return found


def named_fields(schema: Schema) -> Any:
    """Return an object's fields by name, or none if its keys are free."""
    is_free = isinstance(schema.get("additionalProperties"), dict)
    return {} if is_free else schema.get("properties", {})


def broad_kind(value: Any) -> str:
    """Return a value's JSON type, where a whole number is a number like any other."""
    return _kind_of(value).replace("integer", "number")


def _kind_of(value: Any) -> str:
    return "null" if value is None else _KINDS.get(type(value), "number")


def listed_values(schema: Schema) -> Any:
    """Return the only values that the schema allows, if it lists them."""
    return [schema["const"]] if "const" in schema else schema.get("enum", ())


def null_last(names: Any) -> list[str]:
    return sorted(names, key=lambda kind: (kind == "null", kind))


# Inferring one


def schema_of(values: list[Any]) -> Schema:
    """Return the schema that some values have in common, no narrower than they show."""
    named = null_last(set(map(broad_kind, values)))
    if named in ([], ["null"]):
        return {}
    schema = {"type": named if named[1:] else named[0]}
    schema |= _schema_of_objects([value for value in values if isinstance(value, dict)])
    items = [item for value in values if isinstance(value, list) for item in value]
    return schema | {"items": schema_of(items)} if items else schema


def _schema_of_objects(objects: list[Schema]) -> Schema:
    fields = defaultdict(list)
    for data in objects:
        for name in data:
            fields[name].append(data[name])
    if not fields:
        return {}
    required = [name for name in fields if all(data.get(name) is not None for data in objects)]
    once = list(map(len, fields.values())).count(1) if objects[1:] else 0
    keys_are_data = len(objects) > 2 and not required and 2 * once > sum(map(len, objects))
    if keys_are_data or len(fields) > MOST_FIELDS:
        return {"additionalProperties": schema_of([v for data in objects for v in data.values()])}
    # A model that is held to the schema cannot go back for a field, so they keep their usual order.
    before: Counter[tuple[str, str]] = Counter()
    for names, times in Counter(map(tuple, objects)).most_common(1000):
        before.update(dict.fromkeys(combinations(names, 2), times))

    def lateness(name: str) -> float:
        after = sum(before[other, name] for other in fields)
        return after / max(after + sum(before[name, other] for other in fields), 1)

    schema: Schema = {"properties": {}}
    while fields:
        name = min(fields, key=lateness)
        schema["properties"][name] = schema_of(fields.pop(name))
    if required:
        schema["required"] = required
    # A field that was seen only once suggests that others have not been seen at all.
    return schema if once else schema | {"additionalProperties": False}


# Sending one to a provider


def with_nulls(schema: Any) -> Any:
    """Let each optional field be null, or a model with nothing to say writes "null" as text."""
    if isinstance(schema, list):
        return list(map(with_nulls, schema))
    if not isinstance(schema, dict):
        return schema
    changed = {key: with_nulls(schema[key]) for key in ("items", "anyOf", "oneOf") if key in schema}
    for name, field in schema.get("properties", {}).items():
        field = with_nulls(field)
        if name not in schema.get("required", ()) and "null" not in kinds(field):
            field = {"anyOf": [field, {"type": "null"}]}
        changed.setdefault("properties", {})[name] = field
    return schema | changed


def portable(schema: Schema) -> Schema | None:
    """Rewrite the schema in the subset that every provider takes, or return None.

    Every key is required and an optional one may be null. Objects are closed. Bounds and
    patterns are left out, so a reply must still be validated against the schema itself.
    """
    keys, enum_values = [], []

    def rewrite(part: Any, level: int, nullable: bool = False) -> Schema:
        options = []
        for branch in branches(part):
            named = kinds(branch)
            if named == _ANY and "properties" in branch:
                named = {"object"}
            elif named == _ANY or branch.keys() & {"allOf", "prefixItems", "patternProperties"}:
                raise ValueError("a part has no plain type")
            options += [{"type": kind} | details(branch, kind, level) for kind in null_last(named)]
        if nullable and {"type": "null"} not in options:
            options.append({"type": "null"})
        result: Schema = {"anyOf": options} if len(options) != 1 else options[0]
        if options[1:] and max(map(len, options)) == 1:
            result = {"type": list(dict.fromkeys(option["type"] for option in options))}
        return result | {"description": part["description"]} if "description" in part else result

    def details(part: Schema, kind: str, level: int) -> Schema:
        if kind in ("object", "array") and level > MOST_LEVELS:
            raise ValueError("it is nested too deeply")
        if kind == "array":
            return {"items": rewrite(part.get("items"), level + 1)}
        if kind == "object":
            fields, required = named_fields(part), part.get("required", ())
            if not fields or required - fields.keys():
                raise ValueError("an object has free keys")
            keys.extend(fields)
            inner = {
                name: rewrite(fields[name], level + 1, name not in required) for name in fields
            }
            return {"properties": inner, "required": list(fields), "additionalProperties": False}
        values = [value for value in listed_values(part) if _kind_of(value) == kind != "null"]
        if len(values) > LONG_ENUM and len("".join(map(str, values))) > LONG_ENUM_CHARACTERS:
            raise ValueError("an enum is too long")
        enum_values.extend(values)
        return {"enum": values} if values else {}

    try:
        result = rewrite(inlined(schema), 1)
    except ValueError:
        return None
    return result if len(keys) <= MOST_KEYS and len(enum_values) <= MOST_ENUM_VALUES else None


# Validating against one


@lru_cache(maxsize=64)
def validator_of(source: str) -> Any:
    """Build the validator for a schema's JSON text.

    Raises ValueError if it is no schema, and UnsafePattern if a pattern cannot be run.
    """
    # Imported here, as it takes a tenth of a second and most prompts never need it.
    import jsonschema
    from referencing import Registry

    schema = json.loads(source)
    draft: Any = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        draft.check_schema(schema, format_checker=None)
    except jsonschema.SchemaError as error:
        where = ".".join(map(str, error.path))
        raise ValueError(f"this is not a JSON Schema: at {where}, {error.message}") from None
    if '"unevaluatedProperties"' in source and '"patternProperties"' in source:
        raise UnsafePattern(  # The library runs that pair by itself, with `re`.
            "A schema cannot have both patternProperties and unevaluatedProperties. "
            "Use additionalProperties."
        )

    # These replace the library's three keywords that run a pattern with `re`.

    def pattern(validator: Any, rule: str, value: Any, part: Schema) -> Any:
        if isinstance(value, str) and not _compile(rule)(value):
            yield jsonschema.ValidationError(f"{value!r} does not match {rule!r}")

    def pattern_properties(validator: Any, rules: Schema, value: Any, part: Schema) -> Any:
        for name, rule in _matching_names(rules, value):
            yield from validator.descend(value[name], rules[rule], path=name)

    def additional_properties(validator: Any, rule: Any, value: Any, part: Schema) -> Any:
        matched = dict(_matching_names(part.get("patternProperties", {}), value))
        known = {"properties": part.get("properties", {}) | matched}
        return draft.VALIDATORS["additionalProperties"](validator, rule, value, known)

    keywords = {
        "pattern": pattern,
        "patternProperties": pattern_properties,
        "additionalProperties": additional_properties,
    }
    # With a registry of its own it never fetches a $ref.
    return jsonschema.validators.extend(draft, keywords)(  # type: ignore[no-untyped-call]
        json.loads(source, object_hook=_made_safe),
        registry=Registry(),
        format_checker=jsonschema.FormatChecker(_FORMATS),
    )


@lru_cache(maxsize=1024)
def _compile(pattern: str) -> Callable[[str], bool]:
    """Compile a pattern for Pydantic's Rust engine. Python's `re` backtracks, and could stall."""
    try:
        return SchemaValidator({"type": "str", "pattern": pattern}).isinstance_python
    except SchemaError as error:
        reason = str(error).splitlines()[-1].rpartition("rror: ")[2].rstrip(".")
        raise UnsafePattern(
            f"The schema's pattern {pattern:.80} cannot be run: {reason}. Write it in the syntax "
            "of Rust's regex crate, or leave the check to a validator of a Pydantic model."
        ) from None


def _matching_names(patterns: Schema, value: Any) -> list[tuple[str, str]]:
    names = value if isinstance(value, dict) else ()
    return [(name, pattern) for pattern in patterns for name in filter(_compile(pattern), names)]


def _made_safe(part: Schema) -> Schema:
    for pattern in (part.get("pattern"), *(part.get("patternProperties") or ())):
        if isinstance(pattern, str):
            _compile(pattern)
    # At any part that names its draft, the library would go back to its own keywords and `re`.
    if isinstance(part.get("$schema"), str):
        del part["$schema"]
    return part
