"""Tidy and validate a JSON value by its schema, and compare two values."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Set
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from heapq import heappop, heappush
from itertools import islice
from typing import Any
from uuid import UUID

from pydantic import TypeAdapter, ValidationError

from induct_learn.core.answers.parsing import decode, json_text
from induct_learn.core.errors import InvalidAnswer, quote
from induct_learn.core.schemas import Schema, branches, broad_kind, kinds, validator_of

ABSENT = ()  # in place of an array's item: it is empty, yet equals no JSON value
MOST_REASONS = 3
LONGEST_SHIFT = 50  # places by which arrays of one length can be out of step, and still be aligned
UNPAIRED = 0.51  # the cost of an item with no counterpart: two cost more than the worst pair
NUMERAL = re.compile(r"-?(?:0|[1-9][0-9]{0,308})(?:\.[0-9]{1,340})?(?:[eE][-+]?[0-9]{1,3})?")

# The formats that Pydantic writes for the types whose values have several spellings.
_TYPES = {"date": date, "date-time": datetime, "time": time, "duration": timedelta, "uuid": UUID}

adapter_of: Callable[[Any], TypeAdapter[Any]] = lru_cache(maxsize=64)(TypeAdapter)


def is_filled(value: Any) -> bool:
    return value not in (None, "", [], {}, ABSENT)


def branch_for(value: Any, schema: Any) -> Schema:
    """Return the alternative of a union that the value is most likely meant as."""

    def likeness(option: Schema) -> tuple[bool, int]:
        fields = option.get("properties", {}) if isinstance(value, dict) else {}
        known = sum(
            name in value and branches(field)[0].get("const", value[name]) == value[name]
            for name, field in fields.items()
        )
        allowed = {kind.replace("integer", "number") for kind in kinds(option)}
        return broad_kind(value) in allowed, 2 * known - len(fields)

    options = branches(schema)
    return max(options, key=likeness) if options[1:] else options[0]


def tidy(value: Any, schema: Any) -> Any:
    """Return the value as the schema would have it, wherever that cannot change its meaning."""
    if isinstance(value, Decimal) and _is_decimal(schema) and value != Decimal(str(float(value))):
        return str(value)  # A float would lose digits.
    schema = branch_for(value, schema)
    if isinstance(value, dict):
        fields, required = schema.get("properties", {}), schema.get("required", ())
        return {
            name: tidy(value[name], fields.get(name, schema.get("additionalProperties")))
            for name in fields | value
            if name in value
            # A provider that requires every key writes null for one that is left out.
            if value[name] is not None or name in required or "null" in kinds(fields.get(name))
        }
    if isinstance(value, list):
        each = schema.get("items")
        items = [tidy(item, each) for item in value]
        if schema.get("uniqueItems"):
            return list({_canonical(item, each): item for item in items}.values())
        return items
    if isinstance(value, str):
        lower = value.lower()
        if "string" in kinds(schema):
            listed = [member for member in schema.get("enum", ()) if str(member).lower() == lower]
            return listed[0] if len(listed) == 1 else value
        if NUMERAL.fullmatch(value) or lower in ("true", "false"):
            value = decode(lower)
    if isinstance(value, Decimal | float):
        if not math.isfinite(value := float(value)):
            raise InvalidAnswer("a number is out of range")
        return int(value) if value.is_integer() and "number" not in kinds(schema) else value
    return value


def validate(data: Any, schema_text: str) -> None:
    """Raise InvalidAnswer, with reasons that the model can act on, unless the data fits."""
    from jsonschema.exceptions import best_match

    reasons = []
    for error in islice(validator_of(schema_text).iter_errors(data), MOST_REASONS):
        fault = best_match([error])
        path = list(fault.absolute_path)
        message = fault.message.replace(repr(fault.instance), quote(json_text(fault.instance)), 1)
        if fault.validator == "required":
            path.append(fault.message.removesuffix(" is a required property").strip("'\""))
            message = "it is missing"
        reasons.append(_at(path, message[:200]))
    if reasons:
        raise InvalidAnswer("; ".join(reasons))


def to_python(data: Any, python: Any) -> Any:
    """Turn JSON data into a value of a Python type, running its validators."""
    try:
        return adapter_of(python).validate_json(json.dumps(data), by_name=True)
    except ValidationError as error:
        reasons = [_at(fault["loc"], fault["msg"]) for fault in error.errors()]
        raise InvalidAnswer("; ".join(reasons[:MOST_REASONS])) from None
    except Exception as error:  # A validator that trips on one reply must not end a batch.
        raise InvalidAnswer(f"a validator failed with {error!r}") from error


def _at(path: Any, fault: str) -> str:
    field = ".".join(map(str, path))
    return f'field "{field}": {fault}' if field else fault


def agreement(given: Any, wanted: Any, schema: Any) -> float:
    """Return the share of the fields, among those that either side fills, that agree."""
    if isinstance(given, dict) and isinstance(wanted, dict):
        marks = [agreement(*field) for _, *field in paired_fields(given, wanted, schema)]
    elif isinstance(given, list) and isinstance(wanted, list):
        schema = branch_for(wanted, schema)
        each = schema.get("items")
        if schema.get("uniqueItems"):
            return overlap(*({_canonical(item, each) for item in side} for side in (given, wanted)))
        marks = [agreement(*pair, each) for pair in paired_items(given, wanted, each)]
    else:
        return float(_canonical(given, schema) == _canonical(wanted, schema))
    return sum(marks) / len(marks) if marks else 1.0


def overlap(given: Set[object], wanted: Set[object]) -> float:
    """Return the F1 score of two sets."""
    return 1.0 if given == wanted else 2 * len(given & wanted) / (len(given) + len(wanted))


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
    """Align two arrays in order, so that a missed or an added item does not shift the others.

    `schema` is that of an item. An item that has no counterpart is paired with ABSENT. This is
    edit distance by Dijkstra's search, which takes linear time where the arrays are alike.
    """
    ours, theirs = ([_parts(item, schema) for item in side] for side in (given, wanted))
    # An item that both have has only moved. It costs twice as much, or a swap would be half right.
    costs = defaultdict(lambda: UNPAIRED, dict.fromkeys({*ours} & {*theirs}, 2 * UNPAIRED))
    widest = LONGEST_SHIFT + abs(len(given) - len(wanted))
    # The search runs from the arrays' ends. A step says from which of them it took an item.
    queue, steps = [(0.0, len(given), len(wanted), (0, 0))], {}
    while (0, 0) not in steps:
        cost, left, right, step = heappop(queue)
        if (left, right) in steps or abs(left - right) > widest:
            continue
        steps[left, right] = step
        if left:
            heappush(queue, (cost + costs[ours[left - 1]], left - 1, right, (1, 0)))
        if right:
            heappush(queue, (cost + costs[theirs[right - 1]], left, right - 1, (0, 1)))
        if left and right:
            alike = overlap(ours[left - 1], theirs[right - 1])
            heappush(
                queue, (cost + (0 if alike == 1 else 1 - alike / 2), left - 1, right - 1, (1, 1))
            )
    pairs, left, right = [], 0, 0
    while any(step := steps[left, right]):
        pairs.append((given[left] if step[0] else ABSENT, wanted[right] if step[1] else ABSENT))
        left, right = left + step[0], right + step[1]
    return pairs


def _parts(item: Any, schema: Any) -> Any:
    """Return the set by which an item is compared for alignment: its fields, or else its value."""
    form: Any = _canonical(item, schema)
    return form if isinstance(item, dict) else frozenset([form])


def _is_decimal(schema: Any) -> bool:
    """Recognise Pydantic's schema for a Decimal: a union of a number and a string."""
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
