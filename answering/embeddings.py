"""Texts as vectors of their meaning. No text leaves the machine unless the user names a host."""

import hashlib
import io
import json
import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from itertools import accumulate, chain, groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from induct_learn.core.atomic import write_atomically
from induct_learn.core.errors import InductLearnError, ModelUnusable, describe_error, require

NONE = "none"
ENGLISH = "local:sentence-transformers/all-MiniLM-L6-v2"
ANY_LANGUAGE = "local:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MOST_BROKEN_WORDS = 0.15  # by the English model's tokeniser, in English text
# OpenAI takes 8,192 tokens a text and 300,000 a request, and a token has at least one byte.
PIECE_CHARACTERS = 2000
REQUEST_BYTES = 250_000
MANY = 1000  # texts, whose embedding is worth announcing

Vectors = NDArray[np.float32]
logger = logging.getLogger(__name__)


def choose(named: Any, texts: Sequence[str]) -> Any:
    """Pick the embeddings for these examples, where the user may have named none."""
    if (named := _or_from_environment(named)) or not find_spec("openvino"):
        return named or NONE
    is_english = _model(ENGLISH).broken_words(texts[:200]) < MOST_BROKEN_WORDS
    return ENGLISH if is_english else ANY_LANGUAGE


def for_prompt(named: Any, learned_with: str) -> Any:
    """Pick the embeddings for a learned prompt. Its file never chooses where data goes."""
    if named := _or_from_environment(named):
        return named
    if learned_with not in (NONE, ENGLISH, ANY_LANGUAGE):
        raise InductLearnError(
            f"This prompt finds its examples with {learned_with}, and no embeddings are named. "
            f'Add `embeddings="{learned_with}"`, or `embeddings="none"` to go by spelling alone.'
        )
    if learned_with != NONE and not find_spec("openvino"):
        logger.warning("Without the local extra, examples are found by their spelling alone.")
        return NONE
    return learned_with


def unless_hosted(named: Any) -> Any:
    """Drop hosted embeddings, for where nothing may be sent, as in a dry run."""
    named = _or_from_environment(named)
    return named if named is None or str(named).startswith("local:") else NONE


def _or_from_environment(named: Any) -> Any:
    return named or os.environ.get("INDUCT_LEARN_EMBEDDINGS")


def name_of(choice: Any) -> str:
    """Name the embeddings for the prompt file, which holds no absolute path."""
    if not isinstance(choice, str):
        model = getattr(choice, "model", None) or getattr(choice, "model_name", "")
        return f"{type(choice).__name__}:{model}"
    provider, _, name = choice.partition(":")
    return f"{provider}:{Path(name).name}" if Path(name).is_absolute() else choice


def embed(choice: Any, texts: Sequence[str]) -> Vectors:
    """Embed the texts. A long one gets the mean of its pieces, weighted by their lengths."""
    model = _model(choice) if isinstance(choice, str) else choice
    split = [re.findall(f"(?s).{{1,{PIECE_CHARACTERS}}}", text) or [""] for text in texts]
    pieces = list(chain(*split))
    try:
        vectors = np.concatenate(
            [model.embed_documents(batch) for batch in batches(pieces, REQUEST_BYTES)],
            dtype=np.float32,
        )
    except Exception as error:
        raise ModelUnusable(
            f"{name_of(choice)} embedded nothing: {describe_error(error)}"
        ) from None
    weighted = unit(vectors) * np.array([[len(piece) or 1] for piece in pieces], np.float32)
    return unit(np.add.reduceat(weighted, np.cumsum([0, *map(len, split[:-1])])))


def embed_examples(choice: Any, texts: Sequence[str]) -> Vectors:
    """Embed with a cache on disk, in blocks, so a new process or example costs little."""
    if not isinstance(choice, str):  # nothing tells one such object from another
        return embed(choice, texts)
    return np.concatenate(
        [_embed_cached(choice, texts[at : at + MANY]) for at in range(0, len(texts), MANY)]
    )


def embed_questions(choice: Any, texts: Sequence[str]) -> Vectors:
    """Embed, caching a host's vectors: they cost money, and can vary from run to run."""
    is_hosted = isinstance(choice, str) and not choice.startswith("local:")
    return _embed_cached(choice, texts) if is_hosted and len(texts) > 1 else embed(choice, texts)


def batches(texts: Sequence[str], size: int) -> Iterator[list[str]]:
    """Split texts into batches of about `size` bytes, and at most 1,000 texts."""
    totals = accumulate(max(len(text.encode(errors="replace")), size // 1000) for text in texts)
    return (list(batch) for _, batch in groupby(texts, lambda _: (next(totals) - 1) // size))


def unit(vectors: Vectors) -> Vectors:
    """Scale each row to a length of 1."""
    scaled: Vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
    return scaled


def _embed_cached(choice: str, texts: Sequence[str]) -> Vectors:
    digest = hashlib.sha256(json.dumps([choice, *texts]).encode()).hexdigest()[:32]
    path = user_cache_path("induct-learn") / "vectors" / f"whole-{digest}.npy"
    with suppress(OSError, ValueError, EOFError):
        kept: Vectors = np.load(path)
        return kept
    if len(texts) == MANY:
        logger.info("Embedding %s examples. This happens once.", f"{MANY:,}")
    vectors, content = embed(choice, texts), io.BytesIO()
    np.save(content, vectors)
    with suppress(InductLearnError):  # a read-only home only costs time
        write_atomically(path, content.getvalue())
    return vectors


@cache
def _model(choice: str) -> Any:
    if choice.startswith("local:"):
        require("local", "A local: model", "openvino", "huggingface_hub")
        from induct_learn.core.embedded.encoder import Encoder

        return Encoder(choice.removeprefix("local:"))
    from langchain.embeddings import init_embeddings

    # OpenAI's client would download a tokeniser, and send ids that other servers cannot read.
    options: Any = {"check_embedding_ctx_length": False} if choice.startswith("openai:") else {}
    try:
        return init_embeddings(choice, **options)
    except Exception as error:
        raise ModelUnusable(f"Cannot embed with {choice}: {describe_error(error)}") from None
