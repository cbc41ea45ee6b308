"""The words of a text, and how alike two words are where they stand."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from induct_learn.core.bank import meaning
from induct_learn.core.bank.index import Index
from induct_learn.core.bank.spelling import WORD, Vectors

WORD_SHARE = 0.3  # of a likeness, from the two words' nearness; the rest is from their traits
TRAIT_WEIGHTS = np.array([4, 9, 2, 2, 4, 4, 4, 1.5, 1.5, 1.5, 1.5, 2, 2, 1], np.float32)


class Words:
    """All the words of some texts, in order."""

    def __init__(self, texts: Sequence[str], embeddings: Any) -> None:
        words = [word for text in texts for word in WORD.findall(text)]
        self._known = {word: at for at, word in enumerate(dict.fromkeys(words))}
        self._places = [self._known[word] for word in words]
        # A host would be a second request for each question.
        self._index = Index(list(self._known), meaning.unless_hosted(embeddings))
        self._traits = np.concatenate([_traits(WORD.findall(text)) for text in texts]).T.copy()

    def likeness(self, texts: Sequence[str]) -> Vectors:
        """A row for each word of the texts, and a column for each of our own."""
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
    """Of each word and of those around it, in the order of TRAIT_WEIGHTS."""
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
    """Such as Aaa for Paris, and 00aa for 21st."""
    kinds = (
        "A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in word
    )
    return "".join(kind * min(len(list(run)), 2) for kind, run in groupby(kinds))
