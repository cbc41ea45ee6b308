"""Texts as vectors of their character n-grams, which suit any language and need no model."""

import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

SIZES = (2, 3, 4, 5)
WIDTH = 2048  # n-grams share these places with random signs, so collisions mostly cancel
GRAM_BITS = 20
MOST_CHARACTERS = 2000
TEXTS_AT_ONCE = 1000
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Spelling:
    """Each n-gram counts for more the rarer it is among the examples."""

    def __init__(self, examples: Sequence[str]) -> None:
        counts = np.zeros(1 << GRAM_BITS)
        for start in range(0, len(examples), TEXTS_AT_ONCE):
            _, grams = _grams(examples[start : start + TEXTS_AT_ONCE])
            counts += np.bincount(grams, minlength=len(counts))
        self._rarity = np.log((1 + len(examples)) / (1 + counts)) + 1

    def vectors(self, texts: Sequence[str]) -> Vectors:
        found = np.empty((len(texts), WIDTH), np.float32)
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            rows, grams = _grams(part := texts[start : start + TEXTS_AT_ONCE])
            signed = self._rarity[grams] * (1 - 2 * (grams >> (GRAM_BITS - 1)))
            sums = np.bincount(rows * WIDTH + grams % WIDTH, signed, len(part) * WIDTH)
            found[start : start + len(part)] = unit(sums.reshape(-1, WIDTH).astype(np.float32))
        return found


def unit(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
    return scaled


def _grams(texts: Sequence[str]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each text's place beside the hash of each of its distinct n-grams."""
    plain = (unicodedata.normalize("NFKC", text[:MOST_CHARACTERS]).casefold() for text in texts)
    padded = [f" {' '.join(text.split())} " for text in plain]
    codes = np.frombuffer("".join(padded).encode("utf-32-le", "replace"), np.uint32)
    rows = np.repeat(np.arange(len(padded)), list(map(len, padded)))
    hashes, pairs = np.zeros(len(codes) + 1, np.uint64), []
    for size in range(1, max(SIZES) + 1):
        hashes = (hashes[:-1] + codes[size - 1 :]) * _MIX
        if size in SIZES:
            inside = rows[: len(hashes)] == rows[size - 1 :]
            grams = (hashes[inside] >> np.uint64(64 - GRAM_BITS)).astype(np.int64)
            pairs.append(rows[size - 1 :][inside] << GRAM_BITS | grams)
    every = np.sort(np.concatenate(pairs))
    distinct = every[np.diff(every, prepend=-1) != 0]
    return distinct >> GRAM_BITS, distinct & ((1 << GRAM_BITS) - 1)
