"""JSON values beside their schema: tidying one, and comparing two."""

import math
from collections.abc import Callable, Hashable, Iterator, Set
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import zip_longest
from operator import itemgetter
from typing import Any
from uuid import UUID

from pydantic import TypeAdapter

from induct_learn.core.answers.loose_json import decode
from induct_learn.core.answers.quantities import NUMERAL
from induct_learn.core.answers.reading import InvalidAnswer
from induct_learn.core.schemas import Schema, branches, kind_of, kinds

ABSENT = ()  # in place of an array's item: it is empty, yet equals no JSON value
MOST_PAIRS = 50_000  # of items, beyond which two arrays are compared place by place

# The formats that Pydantic writes for the types whose values have several spellings.
_TYPES = {
    "date": date,
    "date-time": datetime,
    "time": time,
    "duration": timedelta,
    "uuid": UUID,
}
adapter_of: Callable[[Any], TypeAdapter[Any]] = lru_cache(maxsize=64)(TypeAdapter)


def is_filled(value: Any) -> bool:
    return value not in (None, "", [], {}, ABSENT)


def branch_for(value: Any, schema: Any) -> Schema:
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
    if isinstance(value, Decimal) and _is_decimal(schema) and value != Decimal(str(float(value))):
        return str(value)  # A float would lose digits.
    schema = branch_for(value, schema)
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
        items = [tidy(item, schema.get("items")) for item in value]
        if schema.get("uniqueItems"):
            return list({_canonical(item, schema.get("items")): item for item in items}.values())
        return items
    if isinstance(value, str):
        if "string" in kinds(schema):
            listed = [one for one in schema.get("enum", ()) if str(one).lower() == value.lower()]
            return listed[0] if len(listed) == 1 else value
        if not (NUMERAL.fullmatch(value) or value.lower() in ("true", "false")):
            return value
        value = decode(value.lower())
    if isinstance(value, Decimal | float):
        if not math.isfinite(value := float(value)):
            raise InvalidAnswer("a number is out of range")
        return int(value) if value.is_integer() and "number" not in kinds(schema) else value
    return value


def _is_decimal(schema: Any) -> bool:
    """Pydantic's schema for a Decimal is a union of a number and a string."""
    return kinds(schema) >= {"number", "string"} and len(branches(schema)) > 1


def _canonical(value: Any, schema: Any) -> Hashable:
    """Return a form that equal values share, such as 12.5 and "12.50" for a Decimal."""
    if isinstance(value, dict):
        fields = paired_fields(value, {}, schema)
        return frozenset(
            (name, _canonical(own, field)) for name, own, default, field in fields if own != default
        )
    if isinstance(value, list):
        schema = branch_for(value, schema)
        items = (_canonical(item, schema.get("items")) for item in value)
        return "array", frozenset(items) if schema.get("uniqueItems") else tuple(items)
    for option in branches(schema):
        if python := Decimal if _is_decimal(schema) else _TYPES.get(option.get("format", "")):
            with suppress(ValueError):
                return "typed", adapter_of(python).validate_python(value)
    return isinstance(value, bool), value  # Python alone would take true for 1.


def paired_fields(given: Any, wanted: Any, schema: Any) -> Iterator[tuple[str, Any, Any, Any]]:
    """Yield the name, both values and the schema of each field that either object fills."""
    schema = branch_for(wanted or given, schema)
    for name in (given or {}) | (wanted or {}):
        field = schema.get("properties", {}).get(name, schema.get("additionalProperties"))
        default = field.get("default") if isinstance(field, dict) else None
        own, other = (
            side.get(name, default) if isinstance(side, dict) else None for side in (given, wanted)
        )
        if is_filled(own) or is_filled(other):
            yield name, own, other, field


def paired_items(given: list[Any], wanted: list[Any], schema: Any) -> list[tuple[Any, Any]]:
    """Align two arrays in order, so that one missing item does not shift all those after it.

    `schema` is that of an item. An item that has no counterpart is paired with ABSENT.
    """
    are_plain = len(given) == len(wanted) and not any(isinstance(item, dict) for item in wanted)
    if are_plain or len(given) * len(wanted) > MOST_PAIRS:
        return list(zip_longest(given, wanted, fillvalue=ABSENT))

    def parts(item: Any) -> frozenset[Hashable]:
        form = _canonical(item, schema)
        return form if isinstance(form, frozenset) else frozenset([form])

    # The longest common subsequence, weighted by shared fields: `best[n]` covers n wanted items.
    missed, wanted_parts = [(ABSENT, item) for item in wanted], list(map(parts, wanted))
    best: list[tuple[float, list[Any]]] = [(0, missed[:end]) for end in range(len(wanted) + 1)]
    for item in given:
        above, own = best, parts(item)
        best = [(score, [*pairs, (item, ABSENT)]) for score, pairs in above]
        for at, other in enumerate(wanted):
            (score, pairs), (left_score, left_pairs) = above[at], best[at]
            # Even items that share nothing are paired, as one mistake and not two.
            paired = score + len(own & wanted_parts[at]) + 1e-4, [*pairs, (item, other)]
            skipped = left_score, [*left_pairs, missed[at]]
            best[at + 1] = max(paired, skipped, best[at + 1], key=itemgetter(0))
    return best[-1][1]


def overlap(given: Set[object], wanted: Set[object]) -> float:
    """The F1 score of two sets."""
    return 1.0 if given == wanted else 2 * len(given & wanted) / (len(given) + len(wanted))


def agreement(given: Any, wanted: Any, schema: Any) -> float:
    """Return the share of the fields, among those that either side fills, that agree."""
    if isinstance(given, dict) and isinstance(wanted, dict):
        marks = [agreement(*field) for _, *field in paired_fields(given, wanted, schema)]
        return sum(marks) / len(marks) if marks else 1.0
    if isinstance(given, list) and isinstance(wanted, list) and given and wanted:
        schema = branch_for(wanted, schema)
        each = schema.get("items")
        if schema.get("uniqueItems"):
            return overlap(*({_canonical(item, each) for item in side} for side in (given, wanted)))
        pairs = paired_items(given, wanted, each)
        return sum(agreement(*pair, each) for pair in pairs) / len(pairs)
    return float(_canonical(given, schema) == _canonical(wanted, schema))
