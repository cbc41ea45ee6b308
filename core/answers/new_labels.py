"""Widen an answer type with the labels or fields that corrections bring."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from difflib import get_close_matches

from induct_learn.core.answers.matching import label_key
from induct_learn.core.answers.parsing import parse_loose_json
from induct_learn.core.answers.types import MOST_LABELS, AnswerType, Json, Label, Labels
from induct_learn.core.errors import InductLearnError, quote
from induct_learn.core.example import Example
from induct_learn.core.schemas import named_fields, schema_of

ALIKE = 0.8
SHORTEST_STEM = 3
_TICK = r"(?i)\W*([a-z]?|ok|yes|no|right|wrong|correct|skip|n/a|not sure)\W*"


class LikelyTypo(InductLearnError):
    """A correction has a new name that the user must confirm."""

    def __init__(self, origin: str, written: str, seems: str) -> None:
        self.written, self.question = written, f"{origin}: is {quote(written)} {seems}?"
        super().__init__(
            f"{self.question} If so, correct it. If it is new, add `new_label={quote(written)}`."
        )


def widened(
    answer: AnswerType, corrections: Sequence[Example], confirmed: Collection[str], in_sheet: bool
) -> tuple[AnswerType, list[str]]:
    """Return the type with the corrections' new labels or fields, and their names.

    A name that may be a typo or a reviewer's note has to be `confirmed`. Reviewers write anything
    `in_sheet`, so there a label that only one row has may be a note, whatever its words.
    """
    keys = set(map(label_key, confirmed))
    if isinstance(answer, Label | Labels):
        new = _new_labels(answer, corrections, keys, in_sheet)
        return type(answer)(labels=answer.labels + new, descriptions=answer.descriptions), new
    schema = answer.json_schema("")
    known, values = named_fields(schema), defaultdict[str, list[object]](list)
    for example in corrections:
        if known and isinstance(fields := parse_loose_json(example.answer), dict):
            for name in fields:
                if name not in known:
                    if name not in values and label_key(name) not in keys:
                        _refuse_typo(name, [*known, *values], example.origin)
                    values[name].append(fields[name])
    added = {name: schema_of(values[name]) for name in values}
    return Json(schema=schema | {"properties": known | added}) if added else answer, list(added)


def _new_labels(
    answer: Label | Labels, corrections: Sequence[Example], confirmed: set[str], in_sheet: bool
) -> list[str]:
    split, new = Labels(labels=answer.labels).items, dict[str, str]()

    def names_in(text: str) -> list[str]:
        return split(text) if answer.type == "labels" and label_key(text) != "n/a" else [text]

    rows = {example.identity: example.answer for example in corrections}.values()
    seen = Counter(label_key(name) for text in rows for name in names_in(text))
    for example in corrections:
        for name in names_in(example.answer):
            if answer.lookup(name) or (key := label_key(name)) in new:
                continue
            if key not in confirmed:
                if any(map(answer.lookup, split(name))):
                    raise LikelyTypo(example.origin, name, "several labels, where an answer is one")
                _refuse_typo(name, [*answer.labels, *new.values()], example.origin)
                is_lone = seen[key] < 2 and (in_sheet or re.search(r"[^\w-]", name))
                if is_lone or re.fullmatch(_TICK, name):
                    raise LikelyTypo(example.origin, name, "a reviewer's note, and no label")
            new[key] = name
            if len(answer.labels) + len(new) > MOST_LABELS:
                raise InductLearnError(f"{example.origin}: that makes over {MOST_LABELS:,} labels.")
    return list(new.values())


def _refuse_typo(name: str, known: list[str], origin: str) -> None:
    key, spelt = label_key(name), {label_key(text): text for text in known}
    # Two swapped letters are much of a short word, and a stem is how people save typing.
    alike = get_close_matches(key, spelt, 1, ALIKE) or [
        other
        for other in spelt
        if sorted(other) == sorted(key) or (len(key) >= SHORTEST_STEM and other.startswith(key))
    ]
    if alike:
        raise LikelyTypo(origin, name, f"a typo of {quote(spelt[alike[0]])}")
