"""Which field each word of an input belongs to, learned from examples that copy their values."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from induct_learn.core.bank.spelling import WORD, Vectors, batches
from induct_learn.core.bank.words import Words

MOST_WORDS = 4000  # in all the examples that are learned from: a fit takes their cube
LONGEST_INPUT = 100  # words
BYTES_AT_ONCE = 1000  # of questions: each of their words is compared with every known word
RIDGE = 0.1
SEQUENCE_WEIGHT = 0.1  # of which field tends to follow which


class Tagged(NamedTuple):
    text: str
    fields: list[str]  # for each word, or ""


class Spans(NamedTuple):
    values: dict[str, list[str]]  # the parts of the input that each field gets
    lead: float  # over the next best reading


def can_tag(text: str) -> bool:
    return 0 < len(WORD.findall(text)) <= LONGEST_INPUT


def fields_of_words(text: str, values: Mapping[str, Sequence[str]]) -> list[str] | None:
    """None unless each value is a part of the text of its own."""
    words = _plain(text)
    fields = [""] * len(words)
    wanted = [(name, _plain(one)) for name, own in values.items() for one in own]
    for name, part in sorted(wanted, key=lambda pair: -len(pair[1])):
        spans = (slice(at, at + len(part)) for at in range(len(words)))
        free = next((one for one in spans if words[one] == part and not any(fields[one])), None)
        if free is None:
            return None
        fields[free] = [name] * len(part)
    return fields


def _plain(text: str) -> list[str]:
    return [word.casefold() for word in WORD.findall(text)]


class Tagger:
    """Kernel ridge regression scores each word, and the best sequence of fields is taken."""

    def __init__(self, examples: Sequence[Tagged], embeddings: Any) -> None:
        texts = [example.text for example in examples]
        self._words = Words(texts, embeddings)
        names = [name for example in examples for name in example.fields]
        self._names, fields = np.unique(names, return_inverse=True)
        among = np.concatenate(list(map(self._words.likeness, batches(texts, BYTES_AT_ONCE))))
        among[np.diag_indices_from(among)] += RIDGE
        self._weights = np.linalg.solve(among, np.eye(len(self._names), dtype=np.float32)[fields])

        # How much more often than by chance each field follows each.
        owners = np.array([at for at, example in enumerate(examples) for _ in example.fields])
        within = owners[:-1] == owners[1:]
        counts = np.full((len(self._names),) * 2, 0.5, np.float32)
        np.add.at(counts, (fields[:-1][within], fields[1:][within]), 1)
        by_chance = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        self._sequence = SEQUENCE_WEIGHT * np.log(counts / by_chance)

    def read(self, questions: Sequence[str]) -> list[Spans]:
        parts = batches(questions, BYTES_AT_ONCE)
        scores = np.concatenate([self._words.likeness(part) @ self._weights for part in parts])
        ends = np.cumsum([len(WORD.findall(question)) for question in questions])
        return list(map(self._read, questions, np.split(scores, ends[:-1])))

    def _read(self, question: str, scores: Vectors) -> Spans:
        best = _best_through(scores, self._sequence)
        values, words = defaultdict(list), WORD.finditer(question)
        for name, run in groupby(self._names[best.argmax(axis=1)].tolist()):
            found = [next(words) for _ in run]
            values[name].append(question[found[0].start() : found[-1].end()])
        values.pop("", None)
        two_best = np.sort(best, axis=1)[:, -2:]
        return Spans(values, float(np.ptp(two_best, axis=1).min()))


def _best_through(scores: Vectors, sequence: Vectors) -> Vectors:
    """For each word and field, the score of the best reading that gives the word that field."""
    up_to, after = scores.copy(), np.zeros_like(scores)
    for at in range(1, len(scores)):
        up_to[at] += (up_to[at - 1][:, np.newaxis] + sequence).max(axis=0)
        after[-at - 1] = (sequence + scores[-at] + after[-at]).max(axis=1)
    return up_to + after
