"""JSON values beside their schema: tidying one, and comparing two."""

import json
import math
from decimal import Decimal
from typing import Any

from induct_learn.core.answers.loose_json import decode
from induct_learn.core.answers.matching import overlap
from induct_learn.core.answers.quantities import NUMERAL
from induct_learn.core.answers.reading import Misfit
from induct_learn.core.schemas import Schema, branches, kind_of, kinds


def is_filled(value: Any) -> bool:
    return value not in (None, "", [], {})


def _branch(value: Any, schema: Any) -> Schema:
    """The alternative of a union that the value is most likely meant as."""
    options = branches(schema)
    if len(options) == 1:
        return options[0]
    kind = {"number", "integer"} if kind_of(value) in ("number", "integer") else {kind_of(value)}

    def likeness(option: Schema) -> tuple[bool, int]:
        fields = option.get("properties", {}) if isinstance(value, dict) else {}
        known = [
            name in value and isinstance(one, dict) and one.get("const", value[name]) == value[name]
            for name, one in fields.items()
        ]
        return bool(kind & kinds(option)), 2 * sum(known) - len(known)

    return max(options, key=likeness)


def tidy(value: Any, schema: Any) -> Any:
    """The value as the schema would have it, wherever that cannot change its meaning."""
    schema = _branch(value, schema)
    if isinstance(value, dict):
        fields, required = schema.get("properties", {}), schema.get("required", ())
        others = schema.get("additionalProperties")
        return {
            name: tidy(value[name], fields.get(name, others))
            for name in fields | value
            if name in value
            # A provider that requires every key writes null for one that is left out.
            if value[name] is not None or name in required or "null" in kinds(fields.get(name))
        }
    if isinstance(value, list):
        items = [tidy(one, schema.get("items")) for one in value]
        unique = schema.get("uniqueItems")
        return list({_canonical(one): one for one in items}.values()) if unique else items
    if isinstance(value, str):
        if "string" in kinds(schema):
            listed = [one for one in schema.get("enum", ()) if str(one).lower() == value.lower()]
            return listed[0] if len(listed) == 1 else value
        if not (NUMERAL.fullmatch(value) or value.lower() in ("true", "false")):
            return value
        value = decode(value.lower())
    if isinstance(value, Decimal | float):
        if not math.isfinite(value := float(value)):
            raise Misfit("a number is out of range")
        return int(value) if value.is_integer() and "number" not in kinds(schema) else value
    return value


def _canonical(value: Any) -> str:
    if isinstance(value, dict):
        return str(sorted((name, _canonical(one)) for name, one in value.items() if is_filled(one)))
    if isinstance(value, list):
        return str(list(map(_canonical, value)))
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)


def agreement(given: Any, wanted: Any, schema: Any) -> float:
    """The share of the fields, among those that either side fills, that agree."""
    schema = _branch(wanted, schema)
    if isinstance(given, dict) and isinstance(wanted, dict):
        marks = []
        for name in given | wanted:
            field = schema.get("properties", {}).get(name, schema.get("additionalProperties"))
            default = field.get("default") if isinstance(field, dict) else None
            one, other = given.get(name, default), wanted.get(name, default)
            marks += [agreement(one, other, field)] if is_filled(one) or is_filled(other) else []
        return sum(marks) / len(marks) if marks else 1.0
    if isinstance(given, list) and isinstance(wanted, list) and given and wanted:
        if schema.get("uniqueItems"):
            return overlap(set(map(_canonical, given)), set(map(_canonical, wanted)))
        pairs = zip(given, wanted, strict=False)
        agreed = sum(agreement(one, other, schema.get("items")) for one, other in pairs)
        return agreed / max(len(given), len(wanted))
    return float(_canonical(given) == _canonical(wanted))
