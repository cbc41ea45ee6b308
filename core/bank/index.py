"""Finding the examples nearest to a question, and what they say of its answer."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from induct_learn.core.bank import meaning
from induct_learn.core.bank.spelling import Spelling, Vectors

MEANING_SHARE = 0.65  # of a similarity; the rest is spelling
CONSIDERED = 48
SAMENESS_PENALTY = 0.3
RIDGE = 0.3
LOGISTIC_RIDGE = 0.1
LOGISTIC_STEPS = 30
MOST_KEPT = 6

Hidden = Sequence[Sequence[int]]
T = TypeVar("T")


@dataclass(frozen=True)
class Neighbours:
    """Of one question, the nearest first."""

    places: NDArray[np.intp]
    similarity: Vectors  # to the question
    vectors: Vectors

    def varied(self, count: int) -> list[int]:
        """The places of some that are near the question and unlike each other, nearest last."""
        picked, sameness = [], np.zeros(len(self.places))
        for _ in range(min(count, len(self.places))):
            picked.append(best := int((self.similarity - SAMENESS_PENALTY * sameness).argmax()))
            sameness = np.maximum(sameness, self._among[best])
            sameness[best] = np.inf
        return [int(self.places[at]) for at in sorted(picked, reverse=True)]

    @property
    def nearness(self) -> float:
        return float(self.similarity.max(initial=0))

    @cached_property
    def weights(self) -> list[float]:
        """Each one's say in the answer, by kernel ridge regression on these alone.

        Fitting for each question needs no training, so an edit to the examples counts at once.
        """
        among = self._among + RIDGE * np.eye(len(self.places))
        weights: list[float] = np.linalg.solve(among, self.similarity).tolist()
        return weights

    def chances(self, labels: Sequence[str]) -> dict[str, float]:
        """Of each neighbour's label being the question's, by kernel logistic regression."""
        names = list(dict.fromkeys(labels))
        wanted = np.eye(len(names))[list(map(names.index, labels))]
        # Böhning's bound on the curvature, with which every step is an improvement.
        step = np.linalg.inv(self._among / 2 + LOGISTIC_RIDGE * np.eye(len(labels)))
        weights, among = np.zeros_like(wanted), self._among.astype(float)
        for _ in range(LOGISTIC_STEPS):
            weights += step @ (wanted - _softmax(among @ weights) - LOGISTIC_RIDGE * weights)
        return dict(zip(names, _softmax(self.similarity @ weights).tolist(), strict=True))

    @cached_property
    def _among(self) -> Vectors:
        return self.vectors @ self.vectors.T


def _softmax(scores: Any) -> Any:
    raised = np.exp(scores)
    return raised / raised.sum(axis=-1, keepdims=True)


class Index:
    def __init__(self, texts: Sequence[str], embeddings: Any) -> None:
        self._embeddings, self._spelling = embeddings, Spelling(texts)
        self.vectors = self._joined(texts, meaning.embed_examples)

    def search(self, questions: Sequence[str], hidden: Hidden = ()) -> list[Neighbours]:
        """`hidden` has, for each question, the places of examples that it must not find."""
        return self._search(self.embedded(questions), hidden)

    def embedded(self, questions: Sequence[str]) -> Vectors:
        return self._joined(questions, meaning.embed_questions)

    def search_own(self, places: Sequence[int]) -> list[Neighbours]:
        """For examples in the index, none of which is its own neighbour."""
        return self._search(self.vectors[places], [[place] for place in places])

    def _search(self, vectors: Vectors, hidden: Hidden) -> list[Neighbours]:
        similarity = vectors @ self.vectors.T
        for row, places in enumerate(hidden):
            similarity[row, list(places)] = -np.inf
        return [self._nearest(row) for row in similarity]

    def _nearest(self, similarity: Vectors) -> Neighbours:
        # Rounded, so that the order does not hang on how a sum was split among threads.
        rounded, count = similarity.round(4), min(CONSIDERED, int(np.isfinite(similarity).sum()))
        near = np.flatnonzero(rounded >= np.partition(rounded, -count)[-count])
        places = near[np.argsort(-rounded[near], kind="stable")[:count]]
        return Neighbours(places, rounded[places], self.vectors[places])

    def _joined(self, texts: Sequence[str], embed: Any) -> Vectors:
        spelt = self._spelling.vectors(texts)
        if self._embeddings == meaning.NONE:
            return spelt
        spelt *= (1 - MEANING_SHARE) ** 0.5
        return np.hstack([spelt, embed(self._embeddings, texts) * np.float32(MEANING_SHARE**0.5)])


_kept: OrderedDict[Hashable, Any] = OrderedDict()
_building = threading.Lock()


def index_of(texts: Sequence[str], embeddings: Any) -> Index:
    return built_once(tuple(texts), embeddings, lambda: Index(texts, embeddings))


def built_once(source: Hashable, embeddings: Any, build: Callable[[], T]) -> T:
    """The last few are kept, as an agent or a server asks one question at a time."""
    key = source, embeddings if isinstance(embeddings, str) else id(embeddings)
    with _building:
        built: T = _kept.pop(key) if key in _kept else build()
        _kept[key] = built
        while len(_kept) > MOST_KEPT:
            _kept.popitem(last=False)
        return built
