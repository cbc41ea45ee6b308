"""Finding the examples nearest to a question, by their spelling and their meaning."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from induct_learn.answering.embeddings import NONE, embed_examples, embed_questions
from induct_learn.answering.ngrams import Boilerplate, Spelling, Vectors

MEANING_SHARE = 0.65  # of a similarity; the rest is spelling
CONSIDERED = 48
NAMES_CONSIDERED = 16
SAMENESS_PENALTY = 0.3
MOST_KEPT = 6

Hidden = Sequence[Sequence[int]]
T = TypeVar("T")
_lock, _limits, _limit = threading.Lock(), list[None](), ExitStack()
_thread_pools = cache(ThreadpoolController)


@dataclass(frozen=True)
class Neighbours:
    """The examples nearest to one question, the nearest first, and then the nearest names."""

    places: NDArray[np.intp]
    similarity: Vectors  # to the question
    vectors: Vectors
    examples: int  # how many are examples

    def varied(self, count: int) -> list[int]:
        """Pick by maximal marginal relevance: near the question and unlike each other."""
        picked, sameness = [], np.zeros(len(self.places))
        sameness[self.examples :] = np.inf
        for _ in range(min(count, self.examples)):
            picked.append(best := int((self.similarity - SAMENESS_PENALTY * sameness).argmax()))
            sameness = np.maximum(sameness, self.among[best])
            sameness[best] = np.inf
        return [int(self.places[at]) for at in sorted(picked, reverse=True)]

    @property
    def nearness(self) -> float:
        return float(self.similarity[: self.examples].max(initial=0))

    @cached_property
    def among(self) -> Vectors:
        """Their similarities to each other."""
        return self.vectors @ self.vectors.T


class Index:
    """Searches texts by spelling and meaning. The `names` of labels come after the texts."""

    def __init__(self, texts: Sequence[str], embeddings: Any, names: Sequence[str] = ()) -> None:
        self._embeddings, self._count = embeddings, len(texts)
        self._boilerplate = Boilerplate(texts)
        self._spelling = Spelling(list(map(self._boilerplate.removed, texts)))
        self.vectors = self._joined([*texts, *names], embed_examples)

    def search(self, questions: Sequence[str], hidden: Hidden = ()) -> list[Neighbours]:
        """Find each question's neighbours, less the examples at its `hidden` places."""
        return self._search(self.embedded(questions), hidden)

    def embedded(self, questions: Sequence[str]) -> Vectors:
        return self._joined(questions, embed_questions)

    def search_own(self, places: Sequence[int]) -> list[Neighbours]:
        """Find the neighbours of examples in the index, leaving each itself out."""
        return self._search(self.vectors[places], [[place] for place in places])

    def _search(self, vectors: Vectors, hidden: Hidden) -> list[Neighbours]:
        # Rounded, so that the order does not hang on how a sum was split among threads.
        similarity = (vectors @ self.vectors.T).round(4)
        for row, places in enumerate(hidden):
            similarity[row, list(places)] = -np.inf
        return list(map(self._nearest, similarity))

    def _nearest(self, similarity: Vectors) -> Neighbours:
        examples = _highest(similarity[: self._count], CONSIDERED)
        names = self._count + _highest(similarity[self._count :], NAMES_CONSIDERED)
        places = np.concatenate([examples, names])
        return Neighbours(places, similarity[places], self.vectors[places], len(examples))

    def _joined(self, texts: Sequence[str], embed: Any) -> Vectors:
        texts = list(map(self._boilerplate.removed, texts))
        spelt = self._spelling.vectors(texts)
        if self._embeddings == NONE:
            return spelt
        spelt *= (1 - MEANING_SHARE) ** 0.5
        return np.hstack([spelt, embed(self._embeddings, texts) * np.float32(MEANING_SHARE**0.5)])


def _highest(values: Vectors, most: int) -> NDArray[np.intp]:
    count = min(most, int(np.isfinite(values).sum()))
    near = np.flatnonzero(values >= (np.partition(values, -count)[-count] if count else np.inf))
    return near[np.argsort(-values[near], kind="stable")[:count]]


def index_of(texts: Sequence[str], embeddings: Any, names: Sequence[str] = ()) -> Index:
    source = tuple(texts), tuple(names)
    return built_once(source, embeddings, lambda: Index(texts, embeddings, names))


def built_once(source: Hashable, embeddings: Any, build: Callable[[], T]) -> T:
    """Keep the last few builds, as an agent or a server asks one question at a time."""
    with _lock:
        building, built = _slot(
            source, embeddings if isinstance(embeddings, str) else id(embeddings)
        )
    with building:  # a lock of its own, so that other prompts' runs go on meanwhile
        if not built:
            built.append(build())
    found: T = built[0]
    return found


@lru_cache(MOST_KEPT)
def _slot(*key: Hashable) -> tuple[threading.Lock, list[Any]]:
    return threading.Lock(), []


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep small products on one thread: on a busy machine, several wait for each other.

    The limit is the whole process's, so the last thread to leave lifts it.
    """
    with _lock:
        if not _limits:
            _limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _limits.append(None)
    try:
        yield
    finally:
        with _lock:
            _limits.pop()
            if not _limits:
                _limit.close()
