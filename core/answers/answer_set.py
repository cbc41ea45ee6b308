"""Describe a task's known answers, and order examples so that a few of them cover the rest."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import count, groupby
from typing import Any, TypeVar

from induct_learn.core.answers.types import AnswerType, Listed

MOST_SAMPLES = 30
FREE_TEXT_WORDS = 6

T = TypeVar("T")


def have_classes(answer: AnswerType, answers: Sequence[str]) -> bool:
    """Tell whether like inputs share answers: labels, fields, or texts that mostly recur."""
    if answer.type == "text":
        return 2 * len(set(answers)) <= len(answers)
    return answer.type in ("label", "labels", "json")


def rarest_labels(answer: AnswerType, answers: list[str]) -> list[str]:
    """Return each answer's label, or the rarest of its labels. It is empty for other types."""
    named = {
        text: answer.classes(text) if isinstance(answer, Listed) else [] for text in {*answers}
    }
    counts = Counter(label for text in answers for label in named[text])
    return [min(named[text], key=counts.__getitem__, default="") for text in answers]


def samples(answers: Sequence[str]) -> list[str]:
    """List all the answers that are a word or three, since a model given a few keeps to those."""
    words = [text for text in answers if text.replace(" ", "").isalpha() and text.count(" ") < 3]
    return list(dict.fromkeys(words))[:MOST_SAMPLES]


def is_free_text(answers: Iterable[str]) -> bool:
    """Tell whether over a tenth of the answers are sentences that no other example has."""
    counts = Counter(answers)
    sentences = sum(
        "\n" in text or text.endswith((".", "。", "!", "?")) or len(text.split()) >= FREE_TEXT_WORDS
        for text in counts
        if counts[text] == 1
    )
    return 10 * sentences > counts.total()


def is_sorted_by_label(answers: Sequence[str | None]) -> bool:
    return 1 < len(list(groupby(answers))) == len(set(answers)) < len(answers)


def covering(items: Sequence[T], answer: Callable[[T], object]) -> list[T]:
    """Deal the items in rounds, so that any prefix holds as many distinct answers as it can."""
    seen = defaultdict[object, Any](count)
    return sorted(items, key=lambda item: next(seen[answer(item)]))


def in_proportion(items: Sequence[T], answer: Callable[[T], object]) -> list[T]:
    """Put one of each answer first. After that, any prefix has the same mix as the rest."""
    totals, seen = Counter(map(answer, items)), defaultdict[object, Any](count)
    return sorted(items, key=lambda item: next(seen[answer(item)]) / totals[answer(item)])
