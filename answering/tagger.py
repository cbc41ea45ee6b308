"""The classifier for JSON whose values are copied from the input: it gives each word a field."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from induct_learn.answering.embeddings import Vectors, batches, unless_hosted
from induct_learn.answering.index import WORD, Index, built_once
from induct_learn.core.answers.json_values import is_filled
from induct_learn.core.answers.parsing import parse_json
from induct_learn.core.answers.types import AnswerType
from induct_learn.core.errors import InvalidAnswer
from induct_learn.core.example import Example
from induct_learn.core.schemas import kinds

LEAST_COPIED = 0.8  # of the examples, for the job to be one of copying
FEWEST_COPIED = 12
MOST_WORDS = 4000  # in all the examples that are learned from: a fit takes their cube
LONGEST_INPUT = 100  # words
BYTES_AT_ONCE = 1000  # of questions: each of their words is compared with every known word
RIDGE = 0.1
SEQUENCE_WEIGHT = 0.1  # of which field tends to follow which
WORD_SHARE = 0.3  # of a likeness, from the two words' nearness; the rest is from their traits
TRAIT_WEIGHTS = np.array([4, 9, 2, 2, 4, 4, 4, 1.5, 1.5, 1.5, 1.5, 2, 2, 1], np.float32)


class Guess(NamedTuple):
    """The classifier's answer to one question."""

    answer: str
    lead: float = 0  # of copied fields, over the next best reading


class Tagger:
    """Tags words: kernel ridge regression scores each, and the best sequence of fields wins.

    Each example is a text, with a field or "" for each of its words.
    """

    def __init__(self, examples: Sequence[tuple[str, list[str]]], embeddings: Any) -> None:
        texts, tags = zip(*examples, strict=True)
        words, self._traits = _words_and_traits(texts)
        self._known = {word: at for at, word in enumerate(dict.fromkeys(words))}
        self._places = [self._known[word] for word in words]
        # A host would be a second request for each question.
        self._index = Index(list(self._known), unless_hosted(embeddings))
        self._names, fields = np.unique(np.concatenate(tags), return_inverse=True)
        among = np.concatenate(list(self._likeness(texts)))
        among[np.diag_indices_from(among)] += RIDGE
        self._weights = np.linalg.solve(among, np.eye(len(self._names), dtype=np.float32)[fields])

        # How much more often than by chance each field follows each.
        counts = np.full((len(self._names),) * 2, 0.5, np.float32)
        for own in _by_text(fields, texts):
            np.add.at(counts, (own[:-1], own[1:]), 1)
        by_chance = np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
        self._sequence = SEQUENCE_WEIGHT * np.log(counts / by_chance)

    def guesses(self, answer: AnswerType, questions: Sequence[str]) -> Iterator[Guess | None]:
        """Fill in the answer for each question, giving None where the result would not fit."""
        schema = answer.json_schema("")
        scores = np.concatenate([part @ self._weights for part in self._likeness(questions)])
        for values, lead in map(self.read, questions, _by_text(scores, questions)):
            data = {}
            for name, field in schema["properties"].items():
                value: Any = values[name]
                if "array" not in kinds(field):
                    lead = lead if len(value) < 2 else 0
                    value = max(value, key=len, default=None)
                if value or name in schema.get("required", ()):
                    data[name] = value
            try:
                yield Guess(answer.text(answer.parse(data, "")), lead)
            except InvalidAnswer:
                yield None

    def read(self, question: str, scores: Vectors) -> tuple[dict[str, list[str]], float]:
        """Give each field its parts of the question, and the lead over the next best reading."""
        # For each word and field, the score of the best reading that gives the word that field.
        best, after = scores.copy(), np.zeros_like(scores)
        for at in range(1, len(scores)):
            best[at] += (best[at - 1] + self._sequence.T).max(1)
            after[-at - 1] = (self._sequence + scores[-at] + after[-at]).max(1)
        best += after
        values, words = defaultdict(list), WORD.finditer(question)
        for name, run in groupby(self._names[best.argmax(1)].tolist()):
            found = [next(words) for _ in run]
            values[name].append(question[found[0].start() : found[-1].end()])
        values.pop("", None)
        return values, float(np.ptp(np.sort(best)[:, -2:], 1).min())

    def _likeness(self, texts: Sequence[str]) -> Iterator[Vectors]:
        """Compare each word of the texts, in rows, with each of the examples', batch by batch."""
        weights = TRAIT_WEIGHTS * ((1 - WORD_SHARE) / TRAIT_WEIGHTS.sum())
        for part in batches(texts, BYTES_AT_ONCE):
            words, traits = _words_and_traits(part)
            found = self._nearness(words)[:, self._places] * WORD_SHARE
            for theirs, ours, weight in zip(traits, self._traits, weights, strict=True):
                np.add(found, weight, out=found, where=theirs[:, None] == ours)
            found *= 1 + found  # the square lets two traits count together
            yield found

    def _nearness(self, words: list[str]) -> Any:
        """Compare each word with each known one by its vector, computing each pair once."""
        new = list(dict.fromkeys(word for word in words if word not in self._known))
        places = self._known | {word: at for at, word in enumerate(new, len(self._known))}
        known = self._index.vectors
        vectors = np.concatenate([known, self._index.embedded(new)]) if new else known
        distinct, rows = np.unique([places[word] for word in words], return_inverse=True)
        return (vectors[distinct] @ known.T)[rows]


def fit(
    answer: AnswerType, examples: list[Example], embeddings: Any, hidden: Container[int]
) -> Any:
    """Fit a tagger on the examples that are not hidden, or give None if they do not copy."""
    fields = answer.json_schema("").get("properties", {})
    kept = [example for at, example in enumerate(examples) if at not in hidden]
    kept.sort(key=lambda example: not example.corrected)

    def build() -> Tagger | None:
        found, passed_over, room = [], 0, MOST_WORDS
        for example in kept:
            data = can_tag(example.input) and parse_json(example.answer)
            tags = isinstance(data, dict) and fields_of_words(example.input, data)
            if not tags or set(tags) - {"", *fields}:
                passed_over += 1
            elif (room := room - len(tags)) < 0:
                break
            else:
                found.append((example.input, tags))
        is_copying = len(found) >= max(FEWEST_COPIED, LEAST_COPIED * (len(found) + passed_over))
        return Tagger(found, embeddings) if is_copying else None

    source = *fields, *((example.input, example.answer) for example in kept)
    return built_once(source, embeddings, build)


def can_tag(text: str) -> bool:
    return 0 < len(WORD.findall(text)) <= LONGEST_INPUT


def fields_of_words(text: str, data: dict[str, Any]) -> list[str] | None:
    """Give each word its field, or None unless each value is a separate part of the text."""
    words = _plain(text)
    fields = [""] * len(words)
    wanted = [
        (name, _plain(str(part)))
        for name, value in data.items()
        if is_filled(value)
        for part in (value if isinstance(value, list) else [value])
    ]
    for name, part in sorted(wanted, key=lambda pair: -len(pair[1])):
        spans = (slice(at, at + len(part)) for at in range(len(words)))
        free = next((span for span in spans if words[span] == part and not any(fields[span])), None)
        if free is None:
            return None
        fields[free] = [name] * len(part)
    return fields


def _plain(text: str) -> list[str]:
    return [word.casefold() for word in WORD.findall(text)]


def _by_text(rows: Any, texts: Sequence[str]) -> list[Any]:
    """Split an array that has a row for each word of the texts into an array for each text."""
    return np.split(rows, np.cumsum([len(WORD.findall(text)) for text in texts])[:-1])


def _words_and_traits(texts: Sequence[str]) -> tuple[list[str], Any]:
    """List the texts' words, and hash their features: a row for each of TRAIT_WEIGHTS."""
    words, traits = [], []
    for own in map(WORD.findall, texts):
        words += own
        padded = ["", "", *own, "", ""]
        plain, shapes = list(map(str.casefold, padded)), list(map(_shape, padded))
        for at in range(len(own)):
            far_before, before, word, after, far_after = plain[at : at + 5]
            left, shape, right = shapes[at + 1 : at + 4]
            itself = None, word, word[:3], word[-3:], shape
            around = before, after, far_before, far_after, left, right
            joint = (before, shape), (shape, after), (left, shape, right)
            traits.append(list(map(hash, itself + around + joint)))
    return words, np.array(traits).T.copy()


def _shape(word: str) -> str:
    """Give a word's shape, such as Aaa for Paris and 00aa for 21st."""
    shape = "".join(
        "A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in word
    )
    return re.sub(r"(.)\1+", r"\1\1", shape)
