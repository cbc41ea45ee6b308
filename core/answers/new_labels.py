"""An answer type with the labels or fields that corrections bring."""

import re
from collections import Counter, defaultdict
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
WORD = re.compile(r"[\w-]+")
TICK = re.compile(r"(?i)\W*([a-z]?|ok|yes|no|right|wrong|correct|skip|n/a|not sure)\W*")


class LikelyTypo(InductLearnError):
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
    if isinstance(answer, Label | Labels):
        return _with_labels(answer, corrections, confirmed, in_sheet)
    if isinstance(answer, Json):
        return _with_fields(answer, corrections, confirmed)
    return answer, []


def _with_labels(
    answer: Label | Labels,
    corrections: Sequence[Example],
    confirmed: Collection[str],
    in_sheet: bool,
) -> tuple[AnswerType, list[str]]:
    as_sets, new = Labels(labels=answer.labels), dict[str, str]()

    def names_in(text: str) -> list[str]:
        is_a_set = isinstance(answer, Labels) and label_key(text) != "n/a"
        return as_sets.items(text) if is_a_set else [text]

    rows = {example.identity: example.answer for example in corrections}.values()
    seen = Counter(label_key(name) for text in rows for name in names_in(text))
    for example in corrections:
        for name in names_in(example.answer):
            if answer.lookup(name) or (key := label_key(name)) in new:
                continue
            if key not in map(label_key, confirmed):
                if any(map(answer.lookup, as_sets.items(name))):
                    raise LikelyTypo(example.origin, name, "several labels, where an answer is one")
                _refuse_typo(name, [*answer.labels, *new.values()], example.origin)
                if TICK.fullmatch(name) or (
                    seen[key] < 2 and (in_sheet or not WORD.fullmatch(name))
                ):
                    raise LikelyTypo(example.origin, name, "a reviewer's note, and no label")
            new[key] = name
            if len(answer.labels) + len(new) > MOST_LABELS:
                raise InductLearnError(f"{example.origin}: that makes over {MOST_LABELS:,} labels.")
    wider = type(answer)(labels=[*answer.labels, *new.values()], descriptions=answer.descriptions)
    return wider, list(new.values())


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
                if name not in new and label_key(name) not in map(label_key, confirmed):
                    _refuse_typo(name, [*known, *new], one.origin)
                new[name].append(value)
    added = {name: schema_of(values) for name, values in new.items()}
    return Json(schema=schema | {"properties": known | added}) if new else answer, list(new)


def _refuse_typo(name: str, known: list[str], origin: str) -> None:
    key, spelt = label_key(name), {label_key(one): one for one in known}
    # Two swapped letters are much of a short word, and a stem is how people save typing.
    alike = get_close_matches(key, spelt, 1, ALIKE) or [
        one
        for one in spelt
        if sorted(one) == sorted(key) or (len(key) >= SHORTEST_STEM and one.startswith(key))
    ]
    if alike:
        raise LikelyTypo(origin, name, f"a typo of {quote(spelt[alike[0]])}")
