"""Many JSON answers, scored field by field."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from induct_learn.core.answers.json_values import (
    agreement,
    branch_for,
    is_filled,
    paired_fields,
    paired_items,
)
from induct_learn.core.answers.types import Json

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
    schema, tallies = answer.expanded, defaultdict[str, Counter[str]](Counter)
    for texts, count in Counter(pairs).items():
        given, wanted = (None if text is None else answer.shown(text, "") for text in texts)
        for field, outcome in _outcomes(given, wanted, schema, ""):
            tallies[field][outcome] += count
    scores = [FieldScore(name, own["right"] / own.total(), **own) for name, own in tallies.items()]
    return sorted(scores, key=lambda one: (one.right - one.total, one.field))


def _outcomes(given: Any, wanted: Any, schema: Any, path: str) -> Iterator[tuple[str, str]]:
    if not (filled := list(filter(is_filled, (given, wanted)))):
        return
    branch = branch_for(filled[-1], schema)
    if all(isinstance(side, dict) for side in filled):
        for name, own, other, field in paired_fields(given, wanted, schema):
            yield from _outcomes(own, other, field, f"{path}.{name}" if path else name)
    elif all(map(_holds_objects, filled)) and not branch.get("uniqueItems"):
        for own, other in paired_items(given or [], wanted or [], branch.get("items")):
            yield from _outcomes(own, other, branch.get("items"), f"{path}[]")
    elif len(filled) == 1:
        yield path or WHOLE, "added" if is_filled(given) else "missed"
    else:
        yield path or WHOLE, "right" if agreement(given, wanted, schema) == 1 else "wrong"


def _holds_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(one, dict) for one in value)
