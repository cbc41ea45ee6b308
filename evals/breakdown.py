"""Many answers, scored label by label or field by field."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from induct_learn.core.answers.json_values import (
    agreement,
    branch_for,
    is_filled,
    overlap,
    paired_fields,
    paired_items,
)
from induct_learn.core.answers.types import Json, Labels
from induct_learn.core.answers.types.listed import Listed


@dataclass(frozen=True)
class LabelScore:
    label: str
    expected: int
    given: int
    right: int
    precision: float | None  # None if it was never given
    recall: float | None  # None if it was never expected
    f1: float


@dataclass(frozen=True)
class Confusion:
    expected: str | None  # None: the label was added to a set
    given: str | None  # None: there was no answer, or the label was left out of a set
    count: int


@dataclass(frozen=True)
class LabelScores:
    are_sets: bool
    mean_f1: float  # over the items
    micro_f1: float  # with every decision on a label pooled
    macro_f1: float  # over the labels that occur
    labels: list[LabelScore]  # those with the most mistakes first
    confusions: list[Confusion]  # the commonest first


def score_labels(answer: Listed, pairs: Sequence[tuple[str | None, str]]) -> LabelScores:
    """Each pair is the answer given, if there was one, and the one expected."""
    expected, given, right = Counter[str](), Counter[str](), Counter[str]()
    confused, credit = Counter[tuple[str | None, str | None]](), 0.0
    for (given_text, expected_text), count in Counter(pairs).items():
        said = set() if given_text is None else labels_in(answer, given_text)
        wanted = labels_in(answer, expected_text)
        for tally, labels in (expected, wanted), (given, said), (right, said & wanted):
            tally.update(dict.fromkeys(labels, count))
        confused.update(dict.fromkeys(_mix_ups(wanted - said, said - wanted), count))
        credit += 0 if given_text is None else count * overlap(said, wanted)

    scores = [_score(one, expected[one], given[one], right[one]) for one in expected | given]
    scores.sort(key=lambda one: (2 * one.right - one.expected - one.given, one.label))
    confusions = [Confusion(*pair, count) for pair, count in confused.items()]
    confusions.sort(key=lambda one: (-one.count, one.expected or "", one.given or ""))
    decisions = expected.total() + given.total()
    return LabelScores(
        are_sets=isinstance(answer, Labels),
        mean_f1=credit / len(pairs),
        micro_f1=2 * right.total() / decisions if decisions else credit / len(pairs),
        macro_f1=fmean(one.f1 for one in scores) if scores else credit / len(pairs),
        labels=scores,
        confusions=confusions,
    )


def labels_in(answer: Listed, text: str) -> set[str]:
    """A test set may hold a label that the prompt lacks, which is then kept as it is written."""
    if not isinstance(answer, Labels):
        return {answer.lookup(text) or text}
    return {answer.lookup(name) or name for name in answer.items(text)}


def _mix_ups(missed: set[str], added: set[str]) -> list[tuple[str | None, str | None]]:
    """With several of either, nothing says which was taken for which."""
    if len(missed) == len(added) == 1:
        return [(min(missed), min(added))]
    return [*((label, None) for label in missed), *((None, label) for label in added)]


def _score(label: str, expected: int, given: int, right: int) -> LabelScore:
    precision, recall = (right / count if count else None for count in (given, expected))
    f1 = 2 * right / (expected + given)
    return LabelScore(label, expected, given, right, precision, recall, f1)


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
