"""`local:` embeddings, from a BERT sentence encoder."""

import re
import threading
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import openvino as ov
from tokenizers import Tokenizer

from induct_learn.core.embedded.hub import NOT_FETCHED, GetFile, fetch, read_json
from induct_learn.core.embedded.networks import Tensor, bert, read_tensor
from induct_learn.core.errors import ModelUnusable

LATIN_RUN = re.compile("[!-ɏ]+")
CODE_OR_NAME = re.compile(r"[0-9A-ZÀ-Þ@_/=]|\.\w")
POOLINGS = ("mean", "mean_tokens", "cls", "cls_token")
# At full precision and one at a time, a text's vector never depends on the other texts.
EXACT = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}


class Encoder:
    """Embeds texts with a sentence-transformers model, from a folder or a repository."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._lock = threading.Lock()
        try:
            fetch(name, self._load)
        except Exception as error:  # each library has its own kinds, and all mean the same here
            reason = f"its files lack {error}" if isinstance(error, KeyError) else error
            raise ModelUnusable(
                f"Cannot load local:{name}: {reason}. Name a BERT sentence encoder such as "
                'MiniLM, or go by spelling with `embeddings="none"`.'
            ) from None

    def embed_documents(self, texts: list[str]) -> list[Tensor]:
        """Read each text whole, in windows of the model's length, and weigh them by length."""
        with self._lock:
            return [self._embed(text) for text in texts]

    def broken_words(self, texts: list[str]) -> float:
        """Measure the share of tokens that are no word of the model's own language.

        A code, a number or a name belongs to any language, so it counts as one whole word.
        """
        prose = (
            LATIN_RUN.sub(lambda run: " it " if CODE_OR_NAME.search(run[0]) else run[0], text)
            for text in texts
        )
        broken = [
            not (token.isascii() and token.isalpha())
            for text in prose
            for token in self._tokenizer.encode(text).tokens[1:-1]
            if token == "[UNK]" or token.lstrip("#").isalpha()
        ]
        return sum(broken) / max(len(broken), 1)

    def _load(self, get: GetFile) -> None:
        """Read the model's settings first, to refuse it before its weights are downloaded."""
        config = read_json(get("config.json"))
        if (config["model_type"], config.get("hidden_act")) != ("bert", "gelu"):
            raise ValueError("it is not a BERT")
        config |= read_json(get("sentence_bert_config.json"))
        self._lower_case = config.get("do_lower_case")
        length = (
            config.get("max_seq_length")
            or read_json(get("tokenizer_config.json"))["model_max_length"]
        )
        modes = read_json(get("1_Pooling/config.json"))
        pooling = modes.get("pooling_mode") or " and ".join(
            key.removeprefix("pooling_mode_") for key in modes if "mode" in key and modes[key]
        )
        if pooling not in POOLINGS:
            raise ValueError(f"it pools by {pooling}")
        self._pooled = slice(1 if "cls" in pooling else None)  # the tokens that are averaged
        if any("Dense" in module["type"] for module in read_json(get("modules.json"))):
            raise ValueError("it has a dense layer after its pooling")
        with suppress(*NOT_FETCHED):
            config |= read_json(get("config_sentence_transformers.json"))
        # The E5 models say so only in their prose.
        if any(config.get("prompts", {}).values()) or "e5" in Path(self._name).name.split("-"):
            raise ValueError("it needs a prefix before each text")

        self._tokenizer = Tokenizer.from_buffer(get("tokenizer.json").read_bytes())
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(min(length, config["max_position_embeddings"]))
        read = partial(read_tensor, [get("model.safetensors")])
        self._bert = ov.compile_model(bert(config, read), "CPU", EXACT)
        self._words = read("embeddings.word_embeddings.weight")
        self._positions = read("embeddings.position_embeddings.weight")
        self._positions += read("embeddings.token_type_embeddings.weight")[0]

    @lru_cache(25_000)  # noqa: B019  A cascade reads a block of rows, then searches for them.
    def _embed(self, text: str) -> Tensor:
        first = self._tokenizer.encode(text.lower() if self._lower_case else text)
        windows = [first, *first.overflowing]
        vectors = []
        for window in windows:
            embeddings = self._words[window.ids] + self._positions[: len(window)]
            vectors.append(self._bert(embeddings[np.newaxis])[0][0, self._pooled].mean(0))
        return np.average(vectors, 0, list(map(len, windows))).astype(np.float32)
