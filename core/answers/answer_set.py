"""What a task's known answers say about the answers to come."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import groupby
from typing import TypeVar

from induct_learn.core.answers.json_values import is_filled
from induct_learn.core.answers.markup import parse_json
from induct_learn.core.answers.types import AnswerType, InvalidAnswer, Json, Label, Labels

T = TypeVar("T")

MOST_SAMPLES = 30
FREE_TEXT_WORDS = 6


def classes(answer: AnswerType, text: str) -> list[str]:
    """What an example is a case of: its labels, the fields that it fills, or its whole answer."""
    with suppress(InvalidAnswer):
        if isinstance(answer, Label):
            return [answer.spelt(text, "")]
        if isinstance(answer, Labels):
            return answer.named(text)
    if isinstance(answer, Json) and isinstance(fields := parse_json(text), dict):
        return [name for name, value in fields.items() if is_filled(value)]
    return [text]


def have_classes(answer: AnswerType, answers: Sequence[str]) -> bool:
    """Tell whether like inputs share answers: labels, fields, or texts that mostly recur."""
    if answer.type == "text":
        return 2 * len(set(answers)) <= len(answers)
    return isinstance(answer, Label | Labels | Json)


def samples(answers: Sequence[str]) -> list[str]:
    """All the answers that are a word or three, since a model given a few keeps to those."""
    wordlike = [one for one in answers if one.replace(" ", "").isalpha() and one.count(" ") < 3]
    return list(dict.fromkeys(wordlike))[:MOST_SAMPLES]


def is_free_text(answers: Iterable[str]) -> bool:
    """Tell whether over a tenth of the answers are sentences that no other example has."""
    counts = Counter(answers)
    unique = (answer for answer, count in counts.items() if count == 1)
    return 10 * sum(map(_is_a_sentence, unique)) > counts.total()


def _is_a_sentence(answer: str) -> bool:
    ends_so = answer.endswith((".", "。", "!", "?"))
    return "\n" in answer or ends_so or len(answer.split()) >= FREE_TEXT_WORDS


def is_sorted_by_label(answers: Sequence[str | None]) -> bool:
    runs = sum(1 for _ in groupby(answers))
    return 1 < runs == len(set(answers)) < len(answers)


def covering(items: Sequence[T], answer: Callable[[T], str | None]) -> list[T]:
    """The items dealt in rounds, so that any prefix holds as many distinct answers as it can."""
    seen: Counter[str | None] = Counter()

    def round_of(item: T) -> int:
        seen[answer(item)] += 1
        return seen[answer(item)]

    return sorted(items, key=round_of)


def in_proportion(items: Sequence[T], answer: Callable[[T], str | None]) -> list[T]:
    """One of each answer first. After that, any prefix has the same mix as the rest."""
    totals, seen = Counter(map(answer, items)), Counter[str | None]()

    def share_before(item: T) -> float:
        seen[answer(item)] += 1
        return (seen[answer(item)] - 1) / totals[answer(item)]

    return sorted(items, key=share_before)


def rarest_labels(answer: AnswerType, answers: list[str]) -> list[str]:
    """Give each answer's label, or its rarest tag. It is empty for other types of answer."""
    if answer.type not in ("label", "labels"):
        return [""] * len(answers)
    named = {text: classes(answer, text) for text in set(answers)}
    counts = Counter(label for text in answers for label in named[text])
    return [min(named[text], key=counts.__getitem__, default="") for text in answers]
