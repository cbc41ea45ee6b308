"""The JSON Schema that some values have in common, no narrower than they show."""

from collections import Counter, defaultdict
from itertools import combinations
from typing import Any

from induct_learn.core.schemas import Schema, kind_of

MOST_FIELDS = 200


def schema_of(values: list[Any]) -> Schema:
    by_kind = defaultdict(list)
    for value in values:
        # Whole numbers so far do not rule out a fraction.
        by_kind[kind_of(value).replace("integer", "number")].append(value)
    kinds = sorted(by_kind, key=lambda kind: (kind == "null", kind))
    if kinds in ([], ["null"]):
        return {}
    schema: Schema = {"type": kinds[0] if len(kinds) == 1 else kinds}
    if "object" in by_kind:
        schema |= _fields(by_kind["object"])
    if items := [item for one in by_kind["array"] for item in one]:
        schema["items"] = schema_of(items)
    return schema


def _fields(objects: list[dict[str, Any]]) -> Schema:
    fields = defaultdict(list)
    for one in objects:
        for name, value in one.items():
            fields[name].append(value)
    if not fields:
        return {}
    required = [
        name
        for name, values in fields.items()
        if len(values) == len(objects) and all(value is not None for value in values)
    ]
    once = sum(len(values) == 1 for values in fields.values()) if len(objects) > 1 else 0
    keys_are_data = len(objects) > 2 and not required and 2 * once > sum(map(len, objects))
    if keys_are_data or len(fields) > MOST_FIELDS:
        return {"additionalProperties": schema_of([v for one in objects for v in one.values()])}
    schema: Schema = {
        "properties": {name: schema_of(fields[name]) for name in _usual_order(objects)}
    }
    if required:
        schema["required"] = required
    # A field that was seen only once suggests that others have not been seen at all.
    return schema if once else schema | {"additionalProperties": False}


def _usual_order(objects: list[dict[str, Any]]) -> list[str]:
    """A model that is held to the schema cannot go back for a field that it has passed."""
    orders = Counter(map(tuple, objects))
    before: Counter[tuple[str, str]] = Counter()
    for names, count in orders.most_common(1000):
        before.update(dict.fromkeys(combinations(names, 2), count))
    left, order = list(dict.fromkeys(name for names in orders for name in names)), []

    def lateness(name: str) -> float:
        after = sum(before[other, name] for other in left)
        return after / max(after + sum(before[name, other] for other in left), 1)

    while left:
        order.append(min(left, key=lateness))
        left.remove(order[-1])
    return order
