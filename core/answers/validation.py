"""Validate JSON against a user's schema, whose patterns run in linear time.

Python's `re` backtracks, so one value could stall a whole server. Pydantic's Rust engine does
not, and it gives a pattern the meaning that it has in a Pydantic model.
"""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, core_schema

from induct_learn.core.errors import InductLearnError
from induct_learn.core.schemas import Schema

_FORMATS = ("date", "email", "ipv4", "ipv6", "uuid")  # those that need no further package


class UnsafePattern(InductLearnError):
    """A schema has a pattern that only a backtracking engine could run."""


@lru_cache(maxsize=1024)
def _matcher(pattern: str) -> Callable[[str], bool]:
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python
    except SchemaError as error:
        reason = str(error).splitlines()[-1].rpartition("rror: ")[2].rstrip(".")
        raise UnsafePattern(
            f"The schema's pattern {pattern:.80} cannot be run: {reason}. Write it in the syntax "
            "of Rust's regex crate, or leave the check to a validator of a Pydantic model."
        ) from None


def _pattern(validator: Any, pattern: str, value: Any, schema: Schema) -> Any:
    from jsonschema import ValidationError

    if isinstance(value, str) and not _matcher(pattern)(value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, patterns: Schema, value: Any, schema: Schema) -> Any:
    for pattern, field in patterns.items():
        for name in filter(_matcher(pattern), value if isinstance(value, dict) else ()):
            yield from validator.descend(value[name], field, path=name)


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

    def additional_properties(validator: Any, rule: Any, value: Any, part: Schema) -> Any:
        known = set(part.get("properties", ()))
        for pattern in part.get("patternProperties", ()) if isinstance(value, dict) else ():
            known.update(filter(_matcher(pattern), value))
        check = draft.VALIDATORS["additionalProperties"]
        return check(validator, rule, value, {"properties": known})

    keywords = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": additional_properties,
    }
    # With a registry of its own it never fetches a $ref.
    return jsonschema.validators.extend(draft, keywords)(  # type: ignore[no-untyped-call]
        json.loads(source, object_hook=_made_safe),
        registry=Registry(),
        format_checker=jsonschema.FormatChecker(_FORMATS),
    )


def _made_safe(part: Schema) -> Schema:
    for pattern in (part.get("pattern"), *(part.get("patternProperties") or ())):
        if isinstance(pattern, str):
            _matcher(pattern)
    # At any part that names its draft, the library would go back to its own keywords and `re`.
    if isinstance(part.get("$schema"), str):
        del part["$schema"]
    return part
