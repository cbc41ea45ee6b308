"""Texts as vectors of their character n-grams, which suit any language and need no model."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

SIZES = (2, 3, 4, 5)
WIDTH = 2048  # n-grams share these places with random signs, so collisions mostly cancel
GRAM_BITS = 20
BYTES_AT_ONCE = 200_000
PASSAGE_WORDS = 60
SAMPLED = 50
# Chinese and Japanese have no spaces.
WORD = re.compile(r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+|\S")
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Spelling:
    """Makes TF-IDF vectors: an n-gram counts for more the rarer it is among the examples."""

    def __init__(self, examples: Sequence[str]) -> None:
        counts = np.zeros(1 << GRAM_BITS)
        for part in batches(examples, BYTES_AT_ONCE):
            counts += np.bincount(_grams(part)[1], minlength=len(counts))
        self._rarity = np.log((1 + len(examples)) / (1 + counts)) + 1

    def vectors(self, texts: Sequence[str]) -> Vectors:
        found, start = np.empty((len(texts), WIDTH), np.float32), 0
        for part in batches(texts, BYTES_AT_ONCE):
            rows, grams = _grams(part)
            signed = self._rarity[grams] * (1 - 2 * (grams >> (GRAM_BITS - 1)))
            sums = np.bincount(rows * WIDTH + grams % WIDTH, signed, len(part) * WIDTH)
            found[start : start + len(part)] = unit(sums.reshape(-1, WIDTH).astype(np.float32))
            start += len(part)
        return found


class Boilerplate:
    """The passages that nearly all examples share, such as a disclaimer.

    Left in, they would make every text look like every other.
    """

    def __init__(self, examples: Sequence[str]) -> None:
        sample = examples[:: len(examples) // SAMPLED or 1]
        counts = Counter(run for text in sample for run in set(_passages(WORD.findall(text))))
        self._shared = {run for run, count in counts.items() if count >= max(0.9 * len(sample), 5)}

    def removed(self, text: str) -> str:
        words = WORD.findall(text) if self._shared else []
        kept = words.copy()
        for start, run in enumerate(_passages(words)):
            if run in self._shared:
                kept[start : start + PASSAGE_WORDS] = [""] * PASSAGE_WORDS
        return text if kept == words else " ".join(filter(None, kept)) or text


def batches(texts: Sequence[str], size: int) -> Iterator[list[str]]:
    """Split texts into batches of about `size` bytes, and at most 1,000 texts."""
    totals = accumulate(max(len(text.encode(errors="replace")), size // 1000) for text in texts)
    return (list(batch) for _, batch in groupby(texts, lambda _: (next(totals) - 1) // size))


def _passages(words: list[str]) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(PASSAGE_WORDS)), strict=False)


def unit(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
    return scaled


def _grams(texts: Sequence[str]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Pair each text's place with the hash of each of its distinct n-grams."""
    plain = (unicodedata.normalize("NFKC", text).casefold() for text in texts)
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
