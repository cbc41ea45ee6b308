"""A Llama-style decoder, described with OpenVINO's operations.

OpenVINO's own exporter needs PyTorch. The graph has the shape that the exporter gives it, since
the engine looks for that shape to put in its paged attention and its fused operations.
"""

from typing import Any

import numpy as np
import openvino as ov
from openvino import opset13 as ops
from openvino.op.util import Variable, VariableInfo

from induct_learn.core.embedded.architecture import Architecture
from induct_learn.core.embedded.weights import Weights


class Decoder:
    def __init__(self, config: Architecture, weights: Weights) -> None:
        self._config, self._weights = config, weights
        self._heads, self._kv_heads = config.num_attention_heads, config.kv_heads
        self._head_size = config.head_size
        self._ids = _input("input_ids", [-1, -1], np.int64)
        self._mask = _input("attention_mask", [-1, -1], np.int64)
        self._positions = _input("position_ids", [-1, -1], np.int64)
        self._beams = _input("beam_idx", [-1], np.int32)
        self._batch = ops.gather(ops.shape_of(self._ids), [0], 0)
        self._cos, self._sin = self._angles()
        self._causal = self._causal_mask()
        self._sinks: list[Any] = []

    def model(self) -> ov.Model:
        embedding = self._weights.matrix("model.embed_tokens")
        hidden = ops.gather(embedding, ops.convert(self._ids, np.int32), 0)
        if self._config.embedding_multiplier != 1:
            hidden = ops.multiply(hidden, _scalar(self._config.embedding_multiplier))
        for number in range(self._config.num_hidden_layers):
            layer = f"model.layers.{number}"
            normed = self._norm(hidden, f"{layer}.input_layernorm")
            hidden = ops.add(hidden, self._attention(normed, number))
            normed = self._norm(hidden, f"{layer}.post_attention_layernorm")
            hidden = ops.add(hidden, self._feed_forward(normed, layer))
        head = "model.embed_tokens" if self._config.tie_word_embeddings else "lm_head"
        logits = self._linear(
            self._norm(hidden, "model.norm"), head, 1 / self._config.logits_scaling
        )
        logits.output(0).set_names({"logits"})
        inputs = [self._ids, self._mask, self._positions, self._beams]
        return ov.Model([ops.result(logits)], self._sinks, inputs)

    def _attention(self, hidden: ov.Node, number: int) -> ov.Node:
        name = f"model.layers.{number}.self_attn"
        query = self._linear(hidden, f"{name}.q_proj", self._config.query_multiplier)
        query = self._split(query, self._heads)
        key = self._split(self._linear(hidden, f"{name}.k_proj"), self._kv_heads)
        value = self._split(self._linear(hidden, f"{name}.v_proj"), self._kv_heads)
        if self._config.rotates(number):
            query, key = self._rotate(query), self._rotate(key)
        key = self._for_each_head(self._remembered(key, f"past_key_values.{number}.key"))
        value = self._for_each_head(self._remembered(value, f"past_key_values.{number}.value"))
        mixed = ops.scaled_dot_product_attention(query, key, value, self._causal)
        joined = ops.reshape(ops.transpose(mixed, [0, 2, 1, 3]), [0, 0, -1], True)
        return self._linear(joined, f"{name}.o_proj", self._config.residual_multiplier)

    def _feed_forward(self, hidden: ov.Node, layer: str) -> ov.Node:
        if self._config.model_type == "granitemoehybrid":
            matrices = self._weights.halves(f"{layer}.shared_mlp.input_linear")
            down = f"{layer}.shared_mlp.output_linear"
        else:
            matrices = [self._weights.matrix(f"{layer}.mlp.{part}_proj") for part in ("gate", "up")]
            down = f"{layer}.mlp.down_proj"
        gate, up = (ops.matmul(hidden, matrix, False, True) for matrix in matrices)
        gated = ops.multiply(ops.swish(gate), up)
        return self._linear(gated, down, self._config.residual_multiplier)

    def _linear(self, hidden: ov.Node, name: str, times: float = 1) -> ov.Node:
        return ops.matmul(hidden, self._weights.matrix(name, times), False, True)

    def _norm(self, hidden: ov.Node, name: str) -> ov.Node:
        mean = ops.reduce_mean(ops.power(hidden, _scalar(2)), [-1], True)
        root = ops.sqrt(ops.add(mean, _scalar(self._config.rms_norm_eps)))
        normed = ops.multiply(hidden, ops.divide(_scalar(1), root))
        return ops.multiply(self._weights.vector(name), normed)

    def _split(self, hidden: ov.Node, heads: int) -> ov.Node:
        by_head = ops.reshape(hidden, [0, 0, heads, self._head_size], True)
        return ops.transpose(by_head, [0, 2, 1, 3])

    def _causal_mask(self) -> ov.Node:
        """Hide each token's future from it. No prompt is padded, so the given mask is all ones."""
        counts = ops.unsqueeze(ops.cum_sum(self._mask, 1, exclusive=True), [1, 2])
        future = ops.greater(counts, ops.unsqueeze(self._positions, [1, 3]))
        return ops.select(future, np.float32(-np.inf), np.float32(0))

    def _angles(self) -> tuple[ov.Node, ov.Node]:
        steps = np.arange(0, self._head_size, 2) / self._head_size
        rates = (self._config.rope_theta**-steps).astype(np.float32).reshape(1, -1, 1)
        positions = ops.convert(ops.unsqueeze(self._positions, 1), np.float32)
        half = ops.transpose(ops.matmul(ops.constant(rates), positions, False, False), [0, 2, 1])
        angles = ops.concat([half, half], -1)
        return ops.unsqueeze(ops.cos(angles), 1), ops.unsqueeze(ops.sin(angles), 1)

    def _rotate(self, heads: ov.Node) -> ov.Node:
        middle, end = self._head_size // 2, np.iinfo(np.int64).max
        first = ops.slice(heads, [0], [middle], [1], [3])
        second = ops.slice(heads, [middle], [end], [1], [3])
        turned = ops.concat([ops.multiply(second, np.float32(-1)), first], -1)
        return ops.add(ops.multiply(heads, self._cos), ops.multiply(turned, self._sin))

    def _remembered(self, heads: ov.Node, name: str) -> ov.Node:
        info = VariableInfo()
        info.variable_id, info.data_type = name, ov.Type.f32
        info.data_shape = ov.PartialShape([-1, self._kv_heads, -1, self._head_size])
        variable = Variable(info)
        empty = ops.broadcast(np.float32(0), self._shape(self._kv_heads, 0, self._head_size))
        past = ops.gather(ops.read_value(empty, variable), self._beams, 0)
        whole = ops.concat([past, heads], 2)
        self._sinks.append(ops.assign(whole, variable))
        return whole

    def _for_each_head(self, heads: ov.Node) -> ov.Node:
        if self._kv_heads == self._heads:
            return heads
        shape = self._shape(self._kv_heads, self._heads // self._kv_heads, 1, self._head_size)
        repeated = ops.broadcast(ops.unsqueeze(heads, 2), shape, broadcast_spec="BIDIRECTIONAL")
        return ops.reshape(repeated, [0, self._heads, -1, self._head_size], True)

    def _shape(self, *after_batch: int) -> ov.Node:
        return ops.concat([self._batch, ops.constant(np.array(after_batch, np.int64))], 0)


def _input(name: str, shape: list[int], kind: type) -> Any:
    parameter = ops.parameter(shape, kind, name=name)
    parameter.output(0).set_names({name})
    return parameter


def _scalar(value: float) -> ov.Node:
    return ops.constant(np.full((1, 1, 1), value, np.float32))
