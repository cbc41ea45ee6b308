"""Finding the examples nearest to a question, by their spelling and their meaning.

Spelling is TF-IDF of character n-grams, which suits any language and needs no model.
"""

import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from induct_learn.answering.embeddings import (
    NONE,
    Vectors,
    batches,
    embed_examples,
    embed_questions,
    unit,
)

MEANING_SHARE = 0.65  # of a similarity; the rest is spelling
CONSIDERED = 48
NAMES_CONSIDERED = 16
SAMENESS_PENALTY = 0.3
MOST_KEPT = 6  # indexes and taggers
LONGEST_GRAM = 5
WIDTH = 2048  # n-grams share these places with random signs, so collisions mostly cancel
GRAM_BITS = 20
BYTES_AT_ONCE = 200_000
ROWS_AT_ONCE = 100
PASSAGE_WORDS = 60
SAMPLED = 50
# Chinese and Japanese have no spaces.
WORD = re.compile(r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+|\S")
_MIX = np.uint64(0x9E3779B97F4A7C15)

_lock = threading.Lock()
_searches = list[None]()
_blas_limit = ExitStack()
_thread_pools = cache(ThreadpoolController)


class Neighbours(NamedTuple):
    """The examples nearest to one question, the nearest first, and then the nearest names."""

    places: list[int]
    similarity: Vectors  # to the question
    among: Vectors  # their similarities to each other
    examples: int  # how many are examples

    def varied(self, count: int) -> list[int]:
        """Pick by maximal marginal relevance: near the question and unlike each other."""
        picked, sameness = [], np.zeros(len(self.places))
        sameness[self.examples :] = np.inf
        for _ in range(min(count, self.examples)):
            picked.append(best := (self.similarity - SAMENESS_PENALTY * sameness).argmax())
            sameness = np.maximum(sameness, self.among[best])
            sameness[best] = np.inf
        return [self.places[at] for at in sorted(picked, reverse=True)]

    @property
    def nearness(self) -> float:
        return float(self.similarity[: self.examples].max(initial=0))


class Index:
    """Searches texts by spelling and meaning. The `names` of labels come after the texts."""

    def __init__(self, texts: Sequence[str], embeddings: Any, names: Sequence[str] = ()) -> None:
        self._embeddings, self._count = embeddings, len(texts)
        # A passage that nearly all share, such as a disclaimer, would make them all look alike.
        sample = texts[:: len(texts) // SAMPLED or 1]
        passages = Counter(run for text in sample for run in set(_passages(WORD.findall(text))))
        self._boilerplate = {run for run in passages if passages[run] >= max(0.9 * len(sample), 5)}
        # An n-gram counts for more the rarer it is.
        counts = np.zeros(1 << GRAM_BITS)
        for part in batches(list(map(self._without_boilerplate, texts)), BYTES_AT_ONCE):
            counts += np.bincount(_grams(part)[1], minlength=len(counts))
        self._rarity = np.log((1 + len(texts)) / (1 + counts)) + 1
        self.vectors = self.embedded([*texts, *names], embed_examples)

    def search(self, questions: Sequence[str], hidden: Sequence[Any] = ()) -> list[Neighbours]:
        """Find each question's neighbours, less the examples at its list of `hidden` places."""
        return list(map(self._nearest, self._similarities(self.embedded(questions), hidden)))

    def nearness_to_others(self, places: list[int]) -> list[float]:
        """Give the similarity of each of these examples to the nearest other one."""
        rows = self._similarities(self.vectors[places], places)
        return [float(row[: self._count].max(initial=0)) for row in rows]

    def embedded(self, texts: Sequence[str], embed: Any = embed_questions) -> Vectors:
        """Give each text a vector of its spelling, followed by that of its meaning."""
        texts = list(map(self._without_boilerplate, texts))
        spelling, start = np.empty((len(texts), WIDTH), np.float32), 0
        for part in batches(texts, BYTES_AT_ONCE):
            rows, grams = _grams(part)
            signed = self._rarity[grams] * (1 - 2 * (grams >> (GRAM_BITS - 1)))
            sums = np.bincount(rows * WIDTH + grams % WIDTH, signed, len(part) * WIDTH)
            spelling[start : start + len(part)] = unit(sums.reshape(-1, WIDTH).astype(np.float32))
            start += len(part)
        if self._embeddings == NONE:
            return spelling
        spelling *= (1 - MEANING_SHARE) ** 0.5
        return np.hstack([spelling, embed(self._embeddings, texts) * MEANING_SHARE**0.5])

    def _similarities(self, vectors: Vectors, hidden: Sequence[Any]) -> Iterator[Vectors]:
        """Give each vector's similarity to every text, a block at a time to save memory."""
        for start in range(0, len(vectors), ROWS_AT_ONCE):
            block = slice(start, start + ROWS_AT_ONCE)
            # Rounded, so that the order does not hang on how a sum was split among threads.
            similarity = (vectors[block] @ self.vectors.T).round(4)
            for row, places in enumerate(hidden[block]):
                similarity[row, places] = -np.inf
            yield from similarity

    def _nearest(self, similarity: Vectors) -> Neighbours:
        examples = _highest(similarity[: self._count], CONSIDERED)
        names = self._count + _highest(similarity[self._count :], NAMES_CONSIDERED)
        places = examples.tolist() + names.tolist()
        vectors = self.vectors[places]
        return Neighbours(places, similarity[places], vectors @ vectors.T, len(examples))

    def _without_boilerplate(self, text: str) -> str:
        words = WORD.findall(text) if self._boilerplate else []
        kept = words.copy()
        for start, run in enumerate(_passages(words)):
            if run in self._boilerplate:
                kept[start : start + PASSAGE_WORDS] = [""] * PASSAGE_WORDS
        return text if kept == words else " ".join(filter(None, kept)) or text


def _highest(values: Vectors, most: int) -> Any:
    """Find the places of the highest finite values, in order, without sorting them all."""
    count = min(most, int(np.isfinite(values).sum()))
    near = np.flatnonzero(values >= (np.partition(values, -count)[-count] if count else np.inf))
    return near[np.argsort(-values[near], kind="stable")[:count]]


def _passages(words: list[str]) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(PASSAGE_WORDS)), strict=False)


def _grams(texts: Sequence[str]) -> tuple[Any, Any]:
    """Pair each text's place with the hash of each of its distinct n-grams."""
    plain = (unicodedata.normalize("NFKC", text).casefold() for text in texts)
    padded = [f" {' '.join(text.split())} " for text in plain]
    codes = np.frombuffer("".join(padded).encode("utf-32-le", "replace"), np.uint32)
    rows = np.repeat(np.arange(len(padded)), list(map(len, padded)))
    hashes, pairs = np.zeros(len(codes) + 1, np.uint64), []
    for size in range(1, LONGEST_GRAM + 1):
        hashes = (hashes[:-1] + codes[size - 1 :]) * _MIX
        if size > 1:
            inside = rows[: len(hashes)] == rows[size - 1 :]
            grams = (hashes[inside] >> np.uint64(64 - GRAM_BITS)).astype(np.int64)
            pairs.append(rows[size - 1 :][inside] << GRAM_BITS | grams)
    every = np.sort(np.concatenate(pairs))
    distinct = every[np.diff(every, prepend=-1) != 0]
    return np.divmod(distinct, 1 << GRAM_BITS)


def index_of(texts: Sequence[str], embeddings: Any, names: Sequence[str] = ()) -> Index:
    index: Index = built_once(
        (len(texts), *texts, *names), embeddings, lambda: Index(texts, embeddings, names)
    )
    return index


def built_once(source: Hashable, embeddings: Any, build: Callable[[], Any]) -> Any:
    """Keep the last few builds, as an agent or a server asks one question at a time."""
    with _lock:
        building, built = _slot(
            source, embeddings if isinstance(embeddings, str) else id(embeddings)
        )
    with building:  # a lock of its own, so that other prompts' runs go on meanwhile
        if not built:
            built.append(build())
    return built[0]


@lru_cache(MOST_KEPT)
def _slot(*key: Hashable) -> tuple[threading.Lock, list[Any]]:
    return threading.Lock(), []


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep small products on one thread: on a busy machine, several wait for each other.

    The limit is the whole process's, so the last thread to leave lifts it.
    """
    with _lock:
        if not _searches:
            _blas_limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _searches.append(None)
    try:
        yield
    finally:
        with _lock:
            _searches.pop()
            if not _searches:
                _blas_limit.close()
