"""`local:` embeddings: a BERT sentence encoder, described with OpenVINO's operations."""

import json
import threading
from typing import Any

import numpy as np
import openvino as ov
from numpy.typing import NDArray
from openvino import opset13 as ops
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from induct_learn.core.embedded.hub import encoder_folder
from induct_learn.core.errors import ModelUnusable

MOST_TOKENS = 256


class Encoder:
    def __init__(self, name: str) -> None:
        try:
            folder = encoder_folder(name)
        except ValueError as reason:
            raise ModelUnusable(
                f'Cannot load local:{name}: {reason}, or go by spelling with `embeddings="none"`.'
            ) from None
        self._config = json.loads((folder / "config.json").read_bytes())
        if self._config.get("model_type") != "bert":
            raise ModelUnusable(f"local:{name} is not a BERT sentence encoder, such as MiniLM.")
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MOST_TOKENS)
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

    def embed_documents(self, texts: list[str]) -> list[NDArray[np.float32]]:
        with self._lock:
            each = (self._tokenizer.encode(text).ids for text in texts)
            looked_up = (self._words[ids] + self._places[: len(ids)] for ids in each)
            return [self._request.infer([one[np.newaxis]])[0][0] for one in looked_up]

    def broken_words(self, texts: list[str]) -> float:
        """The share of tokens that are no word of the model's own language."""
        tokens = [token for text in texts for token in self._tokenizer.encode(text).tokens[1:-1]]
        words = [token for token in tokens if token == "[UNK]" or token.lstrip("#").isalpha()]
        return sum(not (word.isascii() and word.isalpha()) for word in words) / max(len(words), 1)

    def _model(self) -> ov.Model:
        given = ops.parameter([1, -1, self._config["hidden_size"]], np.float32)
        hidden = self._norm(given, "embeddings")
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            hidden = self._add(hidden, self._attention(hidden, layer), f"{layer}.attention.output")
            wide = ops.gelu(self._linear(hidden, f"{layer}.intermediate.dense"), "ERF")
            hidden = self._add(hidden, wide, f"{layer}.output")
        return ov.Model([ops.result(ops.reduce_mean(hidden, [1]))], [given])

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
