"""Many JSON answers, scored field by field."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from induct_learn.core.answers.json_values import agreement, is_filled
from induct_learn.core.answers.types import Json
from induct_learn.core.schemas import branches

WHOLE = "(the whole answer)"


@dataclass(frozen=True)
class FieldScore:
    """Where either side fills the field. Counting the rest would flatter a rare one."""

    field: str  # such as `address.city`, or `lines[].price` for the objects of an array
    accuracy: float
    right: int = 0
    wrong: int = 0
    missed: int = 0  # expected, and left empty
    added: int = 0  # filled, and not expected

    @property
    def total(self) -> int:
        return self.right + self.wrong + self.missed + self.added


def score_fields(answer: Json, pairs: Sequence[tuple[str | None, str]]) -> list[FieldScore]:
    """Each pair is the answer given, if any, and the one expected. Most mistakes come first."""
    schema, tallies = answer.json_schema(""), defaultdict[str, Counter[str]](Counter)
    for texts, count in Counter(pairs).items():
        given, wanted = (None if text is None else answer.shown(text, "") for text in texts)
        for field, outcome in _outcomes(given, wanted, schema, ""):
            tallies[field][outcome] += count
    scores = [FieldScore(name, own["right"] / own.total(), **own) for name, own in tallies.items()]
    return sorted(scores, key=lambda one: (one.right - one.total, one.field))


def _outcomes(given: Any, wanted: Any, schema: Any, path: str) -> Iterator[tuple[str, str]]:
    if not (filled := [one for one in (given, wanted) if is_filled(one)]):
        return
    if all(isinstance(one, dict) for one in filled):
        for name in (given or {}) | (wanted or {}):
            field = _keyword(schema, "properties", name) or _keyword(schema, "additionalProperties")
            default = _keyword(field, "default")
            one, other = (
                side.get(name, default) if isinstance(side, dict) else None
                for side in (given, wanted)
            )
            yield from _outcomes(one, other, field, f"{path}.{name}" if path else name)
    elif all(map(_holds_objects, filled)) and not _keyword(schema, "uniqueItems"):
        for one, other in zip_longest(given or (), wanted or ()):
            yield from _outcomes(one, other, _keyword(schema, "items"), f"{path}[]")
    elif len(filled) == 1:
        yield path or WHOLE, "added" if is_filled(given) else "missed"
    else:
        yield path or WHOLE, "right" if agreement(given, wanted, schema) == 1 else "wrong"


def _holds_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(one, dict) for one in value)


def _keyword(schema: Any, keyword: str, name: str | None = None) -> Any:
    """From the first alternative of a union that has it."""
    for option in branches(schema):
        found = option.get(keyword) if name is None else option.get(keyword, {}).get(name)
        if found is not None:
            return found
    return None
