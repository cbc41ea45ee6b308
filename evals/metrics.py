"""Many answers scored label by label or field by field, and how such figures are written."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, TypeVar

from induct_learn.core.answers.json_values import (
    agreement,
    branch_for,
    is_filled,
    overlap,
    paired_fields,
    paired_items,
)
from induct_learn.core.answers.types import Json, Labels, Listed
from induct_learn.evals.stats import share

WHOLE = "(the whole answer)"

T = TypeVar("T")
Answers = Sequence[tuple[str | None, str]]  # each as it was given, if it was, and as expected
FieldOutcome = tuple[str, str, Any, Any]


@dataclass
class LabelScore:
    label: str
    expected: int
    given: int
    right: int
    precision: float | None  # None if it was never given
    recall: float | None  # None if it was never expected
    f1: float


@dataclass
class Confusion:
    expected: str | None  # None: the label was added to a set
    given: str | None  # None: there was no answer, or the label was left out of a set
    count: int


@dataclass
class LabelScores:
    are_sets: bool
    mean_f1: float  # over the items
    micro_f1: float  # with every decision on a label pooled
    macro_f1: float  # over the labels that occur
    labels: list[LabelScore]  # those with the most mistakes first
    confusions: list[Confusion]  # the commonest first

    @property
    def over_labels(self) -> float:
        """The mean of the labels' recalls, or for sets of their F1."""
        recalls = (score.recall for score in self.labels if score.recall is not None)
        return self.macro_f1 if self.are_sets else fmean(recalls)


@dataclass
class FieldScore:
    """Counts where either side fills the field. Counting the rest would flatter a rare one."""

    field: str  # such as `address.city`, or `lines[].price` for the objects of an array
    accuracy: float
    right: int = 0
    wrong: int = 0
    missed: int = 0  # expected, and left empty
    added: int = 0  # filled, and not expected

    @property
    def total(self) -> int:
        return self.right + self.wrong + self.missed + self.added


def first_listed(types: Iterable[object]) -> Listed | None:
    """Find the first answer type that has a list of labels."""
    return next((answer for answer in types if isinstance(answer, Listed)), None)


def labels_in(answer: Listed, text: str | None) -> set[str]:
    """Read the labels in an answer. One that the type lacks is kept as it is written."""
    if text is None:
        return set()
    names = answer.items(text) if isinstance(answer, Labels) else [text]
    return {answer.lookup(name) or name for name in names}


def score_labels(answer: Listed, answers: Answers) -> LabelScores:
    expected = Counter[str]()
    given = Counter[str]()
    right = Counter[str]()
    confused = Counter[Any]()
    credit = 0.0
    for given_text, expected_text in answers:
        said = labels_in(answer, given_text)
        wanted = labels_in(answer, expected_text)
        expected.update(wanted)
        given.update(said)
        right.update(said & wanted)
        missed = wanted - said
        added = said - wanted
        if len(missed) == len(added) == 1:
            confused[*missed, *added] += 1
        else:  # nothing says which was taken for which
            for label in missed | added:
                confused[(label, None) if label in missed else (None, label)] += 1
        if given_text is not None:
            credit += overlap(said, wanted)

    decisions = expected + given
    mean_f1 = credit / len(answers)
    scores = [
        LabelScore(
            label,
            expected[label],
            given[label],
            right[label],
            precision=share(right[label], given[label]),
            recall=share(right[label], expected[label]),
            f1=2 * right[label] / decisions[label],
        )
        for label in sorted(
            decisions, key=lambda label: (2 * right[label] - decisions[label], label)
        )
    ]
    confusions = [Confusion(wanted, said, count) for (wanted, said), count in confused.items()]
    confusions.sort(key=lambda pair: (-pair.count, pair.expected or "", pair.given or ""))
    micro_f1 = 2 * right.total() / decisions.total() if scores else mean_f1
    macro_f1 = fmean(score.f1 for score in scores) if scores else mean_f1
    return LabelScores(isinstance(answer, Labels), mean_f1, micro_f1, macro_f1, scores, confusions)


def compare_fields(answer: Json, given: str | None, expected: str) -> Iterator[FieldOutcome]:
    """Yield each filled field's name, its outcome, and its given and expected values."""
    values = given and answer.shown(given, ""), answer.shown(expected, "")
    return _outcomes(*values, answer.expanded, "")


def score_fields(answer: Json, answers: Answers) -> list[FieldScore]:
    """Score each field of JSON answers. Those with the most mistakes come first."""
    tallies = defaultdict[str, Counter[str]](Counter)
    for texts in answers:
        for field, outcome, *_ in compare_fields(answer, *texts):
            tallies[field][outcome] += 1
    scores = [
        FieldScore(field, tally["right"] / tally.total(), **tally)
        for field, tally in tallies.items()
    ]
    return sorted(scores, key=lambda score: (score.right - score.total, score.field))


def _outcomes(given: Any, wanted: Any, schema: Any, path: str) -> Iterator[FieldOutcome]:
    """Walk two JSON values, and say of each field if it is right, wrong, missed or added."""
    if not (filled := list(filter(is_filled, (given, wanted)))):
        return
    branch = branch_for(filled[-1], schema)
    if _are_objects(filled):
        for name, ours, theirs, field in paired_fields(given, wanted, schema):
            yield from _outcomes(ours, theirs, field, f"{path}.{name}" if path else name)
    elif all(map(_are_objects, filled)) and not branch.get("uniqueItems"):
        for ours, theirs in paired_items(given or [], wanted or [], branch.get("items")):
            yield from _outcomes(ours, theirs, branch.get("items"), f"{path}[]")
    else:
        if len(filled) == 1:
            outcome = "added" if is_filled(given) else "missed"
        else:
            outcome = "right" if agreement(given, wanted, schema) == 1 else "wrong"
        yield path or WHOLE, outcome, given, wanted


def _are_objects(values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, dict) for value in values)


def group_by(items: Iterable[T], key: Callable[[T], Any]) -> dict[Any, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def percent(part: float | None, sign: str = "") -> str:
    return "–" if part is None else f"{100 * part:.1f}{sign}"


def points(difference: float) -> str:
    return f"{100 * difference:+.1f}" if round(100 * difference, 1) else "0.0"


def p_value(p: float | None) -> str:
    return "–" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"
