"""`local:` embeddings: a BERT sentence encoder, described with OpenVINO's operations."""

import json
import re
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
from numpy.typing import NDArray
from openvino import opset13 as ops
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from induct_learn.core.embedded.hub import NOT_FETCHED, File, fetched
from induct_learn.core.errors import ModelUnusable

LATIN_RUN = re.compile("[!-ɏ]+")
CODE_OR_NAME = re.compile(r"[0-9A-ZÀ-Þ@_/=]|\.\w")
POOLINGS = ("mean", "mean_tokens", "cls", "cls_token")


class Encoder:
    def __init__(self, name: str) -> None:
        try:
            self._load(fetched(name, partial(self._fetch, name)))
        except (KeyError, OSError, ValueError) as error:
            reason = f"its files lack {error}" if isinstance(error, KeyError) else error
            raise ModelUnusable(
                f"Cannot load local:{name}: {reason}. Name a BERT sentence encoder such as "
                'MiniLM, or go by spelling with `embeddings="none"`.'
            ) from None

    def embed_documents(self, texts: list[str]) -> list[NDArray[np.float32]]:
        """Read each text whole, in windows of the model's length, and weigh them by length."""
        with self._lock:
            return [self._embed(text) for text in texts]

    def broken_words(self, texts: list[str]) -> float:
        """The share of tokens that are no word of the model's own language.

        A code, a number or a name belongs to any language, so it counts as one whole word.
        """
        prose = (
            LATIN_RUN.sub(lambda run: " it " if CODE_OR_NAME.search(run[0]) else run[0], text)
            for text in texts
        )
        tokens = [token for text in prose for token in self._tokenizer.encode(text).tokens[1:-1]]
        words = [token for token in tokens if token == "[UNK]" or token.lstrip("#").isalpha()]
        return sum(not (word.isascii() and word.isalpha()) for word in words) / max(len(words), 1)

    def _fetch(self, name: str, file: File) -> Path:
        """Read the model's settings first, to refuse it before its weights are downloaded."""

        def read(path: str) -> Any:
            return json.loads(file(path).read_bytes())

        self._config = read("config.json")
        if (self._config["model_type"], self._config.get("hidden_act")) != ("bert", "gelu"):
            raise ValueError("it is not a BERT")
        self._config |= read("sentence_bert_config.json")
        length = self._config.get("max_seq_length")
        self._length = length or read("tokenizer_config.json")["model_max_length"]
        pooling = read("1_Pooling/config.json")
        self._pooling = pooling.get("pooling_mode") or " and ".join(
            key.removeprefix("pooling_mode_") for key in pooling if "mode" in key and pooling[key]
        )
        if self._pooling not in POOLINGS:
            raise ValueError(f"it pools by {self._pooling}")
        if any("Dense" in module["type"] for module in read("modules.json")):
            raise ValueError("it has a dense layer after its pooling")
        prompts = {}
        with suppress(*NOT_FETCHED):
            prompts = read("config_sentence_transformers.json").get("prompts", {})
        # The E5 models say so only in their prose.
        if any(prompts.values()) or "e5" in Path(name).name.split("-"):
            raise ValueError("it needs a prefix before each text")
        file("tokenizer.json")
        return file("model.safetensors").parent

    def _load(self, folder: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(
            min(self._length, self._config["max_position_embeddings"])
        )
        self._weights = load_file(folder / "model.safetensors")
        # At full precision and one at a time, a text's vector never depends on its company.
        options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
        self._request = ov.compile_model(self._model(), "CPU", options).create_infer_request()
        self._lock = threading.Lock()
        self._words, places, kinds = (
            self._weights[f"embeddings.{name}_embeddings.weight"]
            for name in ("word", "position", "token_type")
        )
        self._places = (places + kinds[0]).astype(np.float32)
        del self._weights

    def _embed(self, text: str) -> NDArray[np.float32]:
        first = self._tokenizer.encode(text.lower() if self._config.get("do_lower_case") else text)
        windows = [window.ids for window in (first, *first.overflowing)]
        looked_up = (self._words[ids] + self._places[: len(ids)] for ids in windows)
        vectors = [self._request.infer([window[np.newaxis]])[0][0] for window in looked_up]
        return np.average(vectors, 0, list(map(len, windows))).astype(np.float32)

    def _model(self) -> ov.Model:
        given = ops.parameter([1, -1, self._config["hidden_size"]], np.float32)
        hidden = self._norm(given, "embeddings")
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            hidden = self._add(hidden, self._attention(hidden, layer), f"{layer}.attention.output")
            wide = ops.gelu(self._linear(hidden, f"{layer}.intermediate.dense"), "ERF")
            hidden = self._add(hidden, wide, f"{layer}.output")
        pooled = (
            ops.gather(hidden, 0, 1) if "cls" in self._pooling else ops.reduce_mean(hidden, [1])
        )
        return ov.Model([ops.result(pooled)], [given])

    def _attention(self, hidden: Any, layer: str) -> Any:
        def by_head(part: str) -> Any:
            projected = self._linear(hidden, f"{layer}.attention.self.{part}")
            heads = self._config["num_attention_heads"]
            return ops.transpose(ops.reshape(projected, [0, 0, heads, -1], True), [0, 2, 1, 3])

        mixed = ops.scaled_dot_product_attention(*map(by_head, ("query", "key", "value")))
        return ops.reshape(ops.transpose(mixed, [0, 2, 1, 3]), [0, 0, -1], True)

    def _add(self, hidden: Any, change: Any, name: str) -> Any:
        return self._norm(ops.add(hidden, self._linear(change, f"{name}.dense")), name)

    def _linear(self, hidden: Any, name: str) -> Any:
        weight, bias = self._pair(name)
        return ops.add(ops.matmul(hidden, weight, False, True), bias)

    def _norm(self, hidden: Any, name: str) -> Any:
        weight, bias = self._pair(f"{name}.LayerNorm")
        normed = ops.mvn(hidden, [-1], True, self._config["layer_norm_eps"], "inside_sqrt")
        return ops.add(ops.multiply(normed, weight), bias)

    def _pair(self, name: str) -> list[Any]:
        return [
            ops.constant(self._weights[f"{name}.{part}"].astype(np.float32))
            for part in ("weight", "bias")
        ]
