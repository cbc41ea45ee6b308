"""What a task's known answers say about the answers to come."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import TypeVar

T = TypeVar("T")

MAX_LABELS = 30
MAX_LABEL_CHARACTERS = 60
FREE_TEXT_WORDS = 6

_NUMBER = re.compile(r"[-+]?\d[\d,]*(\.\d+)?")
_OPTION = re.compile(r"\([A-Z]\)|[A-F]")  # Y and N, or S, M and L, are labels


def labels(answers: Sequence[str]) -> list[str]:
    """The answers as a closed set, or nothing if unseen answers are likely."""
    counts = Counter(_spelt_alike(answers))
    # The share of answers seen only once estimates the chance that the next one is new.
    seen_once = sum(count == 1 for count in counts.values())
    closed = 2 <= len(counts) <= MAX_LABELS and seen_once * 3 <= len(answers)
    open_ended = are_numbers(answers) or are_options(answers) or json_keys(answers)
    if not closed or open_ended or max(map(len, counts)) > MAX_LABEL_CHARACTERS:
        return []
    return sorted(counts)


def _spelt_alike(answers: Sequence[str]) -> list[str]:
    """A stray `Billing.` is no label beside `billing`: each answer takes its commonest spelling."""

    def plain(answer: str) -> str:
        return unicodedata.normalize("NFKC", answer).casefold().rstrip(".") or answer

    usual = {plain(one): one for one, _ in reversed(Counter(answers).most_common())}
    return [usual[plain(one)] for one in answers]


def samples(answers: Sequence[str]) -> list[str]:
    """All the answers that are a word or three, since a model given a few keeps to those."""
    wordlike = [one for one in answers if one.replace(" ", "").isalpha() and one.count(" ") < 3]
    return list(dict.fromkeys(wordlike))[:MAX_LABELS]


def are_numbers(answers: Sequence[str]) -> bool:
    return bool(answers) and all(map(_NUMBER.fullmatch, answers))


def are_options(answers: Sequence[str]) -> bool:
    return bool(answers) and all(map(_OPTION.fullmatch, answers))


def json_keys(answers: Sequence[str]) -> list[str]:
    """The keys in use, if every answer is a JSON object."""
    try:
        objects = [json.loads(answer) for answer in answers]
    except (ValueError, RecursionError):
        return []
    if not all(isinstance(one, dict) for one in objects):
        return []
    return list(dict.fromkeys(key for one in objects for key in one))


def is_free_text(answer: str) -> bool:
    sentence = answer.endswith((".", "。", "!", "?"))
    return "\n" in answer or sentence or len(answer.split()) >= FREE_TEXT_WORDS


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
