"""An answer type with the labels or fields that corrections bring."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from typing import Any

from induct_learn.core.answers.loose_json import container
from induct_learn.core.answers.shapes import schema_of
from induct_learn.core.answers.types import AnswerType, Json, Label, Labels
from induct_learn.core.answers.types.listed import MOST_LABELS, label_key
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.files.values import quote

ALIKE = 0.8
SHORTEST_STEM = 3
SPARE_WORDS = 2
MARK = re.compile(r"\W*(.?|ok|yes|no|right|wrong|correct)\W*", re.I)


class LikelyTypo(InductLearnError):
    def __init__(self, origin: str, written: str, seems: str) -> None:
        self.written, self.question = written, f"{origin}: is {quote(written)} {seems}?"
        super().__init__(
            f"{self.question} If so, correct it. If it is new, add `new_label={quote(written)}`."
        )


def widened(
    answer: AnswerType, corrections: Sequence[Example], confirmed: Collection[str]
) -> tuple[AnswerType, list[str]]:
    """Also gives the new names. One that is like a known name has to be `confirmed`."""
    if isinstance(answer, Label | Labels):
        return _with_labels(answer, corrections, confirmed)
    if isinstance(answer, Json):
        return _with_fields(answer, corrections, confirmed)
    return answer, []


def _with_labels(
    answer: Label | Labels, corrections: Sequence[Example], confirmed: Collection[str]
) -> tuple[AnswerType, list[str]]:
    as_sets, new = Labels(labels=answer.labels), dict[str, str]()
    for one in corrections:
        items = as_sets.items(one.answer)
        for name in [one.answer] if isinstance(answer, Label) else items:
            if not answer.lookup(name) and label_key(name) not in new:
                if name not in confirmed and name not in items and any(map(answer.lookup, items)):
                    raise LikelyTypo(one.origin, name, "several labels, where an answer is one")
                if name not in confirmed and (
                    MARK.fullmatch(name) or _is_prose(name, answer.labels)
                ):
                    raise LikelyTypo(one.origin, name, "a reviewer's note, and no label")
                _refuse_typo(name, [*answer.labels, *new.values()], one.origin, confirmed)
                new[label_key(name)] = name
                if len(answer.labels) + len(new) > MOST_LABELS:
                    raise InductLearnError(f"{one.origin}: that makes over {MOST_LABELS:,} labels.")
    wider = type(answer)(labels=[*answer.labels, *new.values()], descriptions=answer.descriptions)
    return wider, list(new.values())


def _is_prose(name: str, labels: Sequence[str]) -> bool:
    """Unlike every label: far longer, or with a sentence's punctuation where none has it."""
    is_long = len(name.split()) > max(len(one.split()) for one in labels) + SPARE_WORDS
    return is_long or any(mark in name and mark not in "".join(labels) for mark in ",;?!")


def _with_fields(
    answer: Json, corrections: Sequence[Example], confirmed: Collection[str]
) -> tuple[AnswerType, list[str]]:
    schema = answer.json_schema("")
    known, new = schema.get("properties"), defaultdict[str, list[Any]](list)
    if not known or isinstance(schema.get("additionalProperties"), dict):  # any key fits already
        return answer, []
    for one in corrections:
        fields = container(one.answer)
        for name, value in fields.items() if isinstance(fields, dict) else ():
            if name not in known:
                if name not in new:
                    _refuse_typo(name, [*known, *new], one.origin, confirmed)
                new[name].append(value)
    added = {name: schema_of(values) for name, values in new.items()}
    return Json(schema=schema | {"properties": known | added}) if new else answer, list(new)


def _refuse_typo(name: str, known: list[str], origin: str, confirmed: Collection[str]) -> None:
    key, spelt = label_key(name), {label_key(one): one for one in known}
    if key in map(label_key, confirmed):
        return
    # Two swapped letters are much of a short word, and a stem is how people save typing.
    alike = get_close_matches(key, spelt, 1, ALIKE) or [
        one
        for one in spelt
        if sorted(one) == sorted(key) or (len(key) >= SHORTEST_STEM and one.startswith(key))
    ]
    if alike:
        raise LikelyTypo(origin, name, f"a typo of {quote(spelt[alike[0]])}")
