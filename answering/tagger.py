"""Which field each word of an input belongs to, learned from examples that copy their values."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from induct_learn.answering.embeddings import unless_hosted
from induct_learn.answering.index import Index
from induct_learn.answering.ngrams import WORD, Vectors, batches

MOST_WORDS = 4000  # in all the examples that are learned from: a fit takes their cube
LONGEST_INPUT = 100  # words
BYTES_AT_ONCE = 1000  # of questions: each of their words is compared with every known word
RIDGE = 0.1
SEQUENCE_WEIGHT = 0.1  # of which field tends to follow which
WORD_SHARE = 0.3  # of a likeness, from the two words' nearness; the rest is from their traits
TRAIT_WEIGHTS = np.array([4, 9, 2, 2, 4, 4, 4, 1.5, 1.5, 1.5, 1.5, 2, 2, 1], np.float32)


class Tagged(NamedTuple):
    text: str
    fields: list[str]  # for each word, or ""


class Spans(NamedTuple):
    values: dict[str, list[str]]  # the parts of the input that each field gets
    lead: float  # over the next best reading


def can_tag(text: str) -> bool:
    return 0 < len(WORD.findall(text)) <= LONGEST_INPUT


def fields_of_words(text: str, values: Mapping[str, Sequence[str]]) -> list[str] | None:
    """Give each word its field, or None unless each value is a separate part of the text."""
    words = _plain(text)
    fields = [""] * len(words)
    wanted = [(name, _plain(part)) for name, own in values.items() for part in own]
    for name, part in sorted(wanted, key=lambda pair: -len(pair[1])):
        spans = (slice(at, at + len(part)) for at in range(len(words)))
        free = next((span for span in spans if words[span] == part and not any(fields[span])), None)
        if free is None:
            return None
        fields[free] = [name] * len(part)
    return fields


def _plain(text: str) -> list[str]:
    return [word.casefold() for word in WORD.findall(text)]


class Tagger:
    """Tags words: kernel ridge regression scores each, and the best sequence of fields wins."""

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
    """Score, for each word and field, the best reading that gives the word that field."""
    up_to, after = scores.copy(), np.zeros_like(scores)
    for at in range(1, len(scores)):
        up_to[at] += (up_to[at - 1][:, np.newaxis] + sequence).max(axis=0)
        after[-at - 1] = (sequence + scores[-at] + after[-at]).max(axis=1)
    return up_to + after


class Words:
    """All the words of some texts, in order."""

    def __init__(self, texts: Sequence[str], embeddings: Any) -> None:
        words = [word for text in texts for word in WORD.findall(text)]
        self._known = {word: at for at, word in enumerate(dict.fromkeys(words))}
        self._places = [self._known[word] for word in words]
        # A host would be a second request for each question.
        self._index = Index(list(self._known), unless_hosted(embeddings))
        self._traits = np.concatenate([_traits(WORD.findall(text)) for text in texts]).T.copy()

    def likeness(self, texts: Sequence[str]) -> Vectors:
        """Compare each word of the texts, in rows, with each of our own, in columns."""
        split = [WORD.findall(text) for text in texts]
        words = [word for own in split for word in own]
        found = self._nearness(words)[:, self._places] * np.float32(WORD_SHARE)
        weights = TRAIT_WEIGHTS * ((1 - WORD_SHARE) / TRAIT_WEIGHTS.sum())
        traits = np.concatenate(list(map(_traits, split))).T
        for theirs, ours, weight in zip(traits, self._traits, weights, strict=True):
            np.add(found, weight, out=found, where=theirs[:, np.newaxis] == ours)
        found *= 1 + found  # the square lets two traits count together
        return found

    def _nearness(self, words: list[str]) -> Vectors:
        new = list(dict.fromkeys(word for word in words if word not in self._known))
        places = self._known | {word: at for at, word in enumerate(new, len(self._known))}
        known = self._index.vectors
        vectors = np.concatenate([known, self._index.embedded(new)]) if new else known
        distinct, rows = np.unique([places[word] for word in words], return_inverse=True)
        nearness: Vectors = vectors[distinct] @ known.T
        return nearness[rows]


def _traits(words: list[str]) -> Any:
    """Hash the features of each word and its neighbours, in the order of TRAIT_WEIGHTS."""
    padded = ["", "", *words, "", ""]
    plain, shapes, rows = [word.casefold() for word in padded], list(map(_shape, padded)), []
    for at in range(2, len(padded) - 2):
        before, word, after = plain[at - 1 : at + 2]
        left, shape, right = shapes[at - 1 : at + 2]
        own = None, word, word[:3], word[-3:], shape
        around = before, after, plain[at - 2], plain[at + 2], left, right
        joint = (before, shape), (shape, after), (left, shape, right)
        rows.append(list(map(hash, (*own, *around, *joint))))
    return np.array(rows, np.int64).reshape(-1, len(TRAIT_WEIGHTS))


def _shape(word: str) -> str:
    """Give a word's shape, such as Aaa for Paris and 00aa for 21st."""
    kinds = (
        "A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in word
    )
    return "".join(kind * min(len(list(run)), 2) for kind, run in groupby(kinds))
