"""A Llama-style decoder and a BERT encoder, built from their weights with OpenVINO's operations.

OpenVINO's own exporter needs PyTorch. The decoder has the shape that the exporter gives it, since
the engine looks for that shape to put in its paged attention and its fused operations.
"""

import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
import openvino as ov
from openvino import Node
from openvino import opset13 as ops
from openvino.op.util import Variable, VariableInfo
from safetensors import safe_open

from induct_learn.core.embedded.hub import Architecture

# On ARM the engine multiplies only by signed bytes with no zero point. It would expand any others.
ON_ARM = platform.machine() in ("arm64", "aarch64")
SMALLEST_SCALE = np.finfo(np.float32).tiny
SWAP_TOKENS_AND_HEADS = [0, 2, 1, 3]

Tensor = np.ndarray
ReadTensor = Callable[[str], Tensor]


def read_tensor(files: list[Path], name: str) -> Tensor:
    """Read a tensor from safetensors files, opened each time so that they do not stay in memory."""
    for file in files:
        with safe_open(file, "numpy") as stored:
            if name in stored.keys():  # noqa: SIM118  (it is no dict)
                return np.asarray(stored.get_tensor(name), np.float32)
    raise ValueError(f"its .safetensors files lack {name!r}")


def decoder(config: Architecture, read: ReadTensor) -> ov.Model:
    """Build a chat model with 8-bit matrices. It takes token ids and gives logits."""
    heads = config.num_attention_heads
    kv_heads = config.kv_heads
    head_size = config.head_size
    ids, mask, positions = map(_input, ["input_ids", "attention_mask", "position_ids"])
    beams = _input("beam_idx", 1, np.int32)
    batch = ops.gather(ops.shape_of(ids), [0], 0)
    rotate = _rotary_embedding(positions, head_size, config.rope_theta)
    causal_mask = _causal_mask(mask, positions)
    cache_updates = []

    def linear(hidden: Node, name: str, times: float = 1) -> Node:
        return _project(hidden, _quantise(read(f"{name}.weight"), times))

    def rms_norm(hidden: Node, name: str) -> Node:
        mean = ops.reduce_mean(ops.power(hidden, _vector(2)), [-1], True)
        root = ops.sqrt(mean + _vector(config.rms_norm_eps))
        return _vector(read(f"{name}.weight")) * (hidden * (_vector(1) / root))

    def batch_shape(*sizes: int) -> Node:
        return ops.concat([batch, np.array(sizes)], 0)

    def with_past(new: Node, name: str) -> Node:
        """Append keys or values to the cache, and give all of them, repeated for each head."""
        info = VariableInfo()
        info.variable_id, info.data_type = name, ov.Type.f32
        info.data_shape = ov.PartialShape([-1, kv_heads, -1, head_size])
        cache = Variable(info)
        empty = ops.broadcast(np.float32(0), batch_shape(kv_heads, 0, head_size))
        whole = ops.concat([ops.gather(ops.read_value(empty, cache), beams, 0), new], 2)
        cache_updates.append(ops.assign(whole, cache))
        if kv_heads == heads:
            return whole
        shape = batch_shape(kv_heads, heads // kv_heads, 1, head_size)
        repeated = ops.broadcast(ops.unsqueeze(whole, 2), shape, broadcast_spec="BIDIRECTIONAL")
        return ops.reshape(repeated, [0, heads, -1, head_size], True)

    def attention(hidden: Node, number: int) -> Node:
        name = f"model.layers.{number}.self_attn"
        # Granite's multiplier replaces attention's usual division by the root of the head's size.
        times = config.attention_multiplier * head_size**0.5 if config.attention_multiplier else 1
        query = _split_heads(linear(hidden, f"{name}.q_proj", times), heads, head_size)
        key = _split_heads(linear(hidden, f"{name}.k_proj"), kv_heads, head_size)
        value = _split_heads(linear(hidden, f"{name}.v_proj"), kv_heads, head_size)
        # Despite its name, SmolLM3's list is true for each layer that does rotate.
        if not config.no_rope_layers or config.no_rope_layers[number]:
            query, key = rotate(query), rotate(key)
        key = with_past(key, f"past_key_values.{number}.key")
        value = with_past(value, f"past_key_values.{number}.value")
        mixed = _attend(query, key, value, causal_mask)
        return linear(mixed, f"{name}.o_proj", config.residual_multiplier)

    def feed_forward(hidden: Node, layer: str) -> Node:
        if config.model_type == "granitemoehybrid":
            matrices = np.split(read(f"{layer}.shared_mlp.input_linear.weight"), 2)
            down = f"{layer}.shared_mlp.output_linear"
        else:
            matrices = [read(f"{layer}.mlp.gate_proj.weight"), read(f"{layer}.mlp.up_proj.weight")]
            down = f"{layer}.mlp.down_proj"
        gate, up = (_project(hidden, _quantise(matrix)) for matrix in matrices)
        return linear(ops.swish(gate) * up, down, config.residual_multiplier)

    hidden = ops.gather(_quantise(read("model.embed_tokens.weight")), ops.convert(ids, "i32"), 0)
    if config.embedding_multiplier != 1:
        hidden *= _vector(config.embedding_multiplier)
    for number in range(config.num_hidden_layers):
        layer = f"model.layers.{number}"
        hidden += attention(rms_norm(hidden, f"{layer}.input_layernorm"), number)
        hidden += feed_forward(rms_norm(hidden, f"{layer}.post_attention_layernorm"), layer)
    head = "model.embed_tokens" if config.tie_word_embeddings else "lm_head"
    logits = linear(rms_norm(hidden, "model.norm"), head, 1 / config.logits_scaling)
    logits.output(0).set_names({"logits"})
    return ov.Model([ops.result(logits)], cache_updates, [ids, mask, positions, beams])


def bert(config: dict[str, Any], read: ReadTensor) -> ov.Model:
    """Build a BERT. It takes the embeddings of a text's tokens, and gives a vector for each."""

    def linear(hidden: Node, name: str) -> Node:
        return _project(hidden, ops.constant(read(f"{name}.weight"))) + _vector(
            read(f"{name}.bias")
        )

    def layer_norm(hidden: Node, name: str) -> Node:
        normed = ops.mvn(hidden, [-1], True, config["layer_norm_eps"], "inside_sqrt")
        weight = _vector(read(f"{name}.LayerNorm.weight"))
        return normed * weight + _vector(read(f"{name}.LayerNorm.bias"))

    def add_and_norm(hidden: Node, change: Node, name: str) -> Node:
        return layer_norm(hidden + linear(change, f"{name}.dense"), name)

    embeddings = ops.parameter([1, -1, config["hidden_size"]], np.float32)
    hidden = layer_norm(embeddings, "embeddings")
    for number in range(config["num_hidden_layers"]):
        layer, heads = f"encoder.layer.{number}", config["num_attention_heads"]
        by_head = [
            _split_heads(linear(hidden, f"{layer}.attention.self.{part}"), heads, -1)
            for part in ("query", "key", "value")
        ]
        hidden = add_and_norm(hidden, _attend(*by_head), f"{layer}.attention.output")
        wide = ops.gelu(linear(hidden, f"{layer}.intermediate.dense"), "ERF")
        hidden = add_and_norm(hidden, wide, f"{layer}.output")
    return ov.Model(hidden, [embeddings])


def _project(hidden: Node, matrix: Node) -> Node:
    return ops.matmul(hidden, matrix, False, True)


def _split_heads(hidden: Node, heads: int, head_size: int) -> Node:
    return ops.transpose(ops.reshape(hidden, [0, 0, heads, head_size], True), SWAP_TOKENS_AND_HEADS)


def _attend(*query_key_value_mask: Node) -> Node:
    """Apply attention, and join its heads again."""
    mixed = ops.scaled_dot_product_attention(*query_key_value_mask)
    return ops.reshape(ops.transpose(mixed, SWAP_TOKENS_AND_HEADS), [0, 0, -1], True)


def _causal_mask(mask: Node, positions: Node) -> Node:
    """Hide each token's future from it. No prompt is padded, so the given mask is all ones."""
    counts = ops.unsqueeze(ops.cum_sum(mask, 1, exclusive=True), [1, 2])
    future = ops.greater(counts, ops.unsqueeze(positions, [1, 3]))
    return ops.select(future, np.float32(-np.inf), np.float32(0))


def _rotary_embedding(positions: Node, head_size: int, theta: float) -> Callable[[Node], Node]:
    """Make the function that rotates queries or keys by their tokens' positions."""
    rates = np.float32(theta ** (np.arange(0, head_size, 2) / -head_size)).reshape(1, -1, 1)
    half = ops.matmul(rates, ops.convert(ops.unsqueeze(positions, 1), "f32"), False, False)
    angles = ops.concat([ops.transpose(half, [0, 2, 1])] * 2, -1)
    cos, sin = ops.unsqueeze(ops.cos(angles), 1), ops.unsqueeze(ops.sin(angles), 1)

    def rotate(heads: Node) -> Node:
        first = ops.slice(heads, [0], [head_size // 2], [1], [3])
        second = ops.slice(heads, [head_size // 2], [2**63 - 1], [1], [3])
        return heads * cos + ops.concat([ops.multiply(second, np.float32(-1)), first], -1) * sin

    return rotate


def _quantise(rows: Tensor, times: float = 1) -> Node:
    """Round a matrix to 8 bits, with a scale for each row, and multiply it by `times`."""
    if ON_ARM:
        scale = (abs(rows).max(1, keepdims=True) / 127).clip(SMALLEST_SCALE)
        return _bytes(np.rint(rows / scale), np.int8) * ops.constant(scale * times)
    low, high = rows.min(1, keepdims=True, initial=0), rows.max(1, keepdims=True, initial=0)
    scale = ((high - low) / 255).clip(SMALLEST_SCALE)
    zero = np.rint(-low / scale)
    # In place, since the largest matrix takes a gigabyte.
    rows /= scale
    rows += zero
    np.rint(rows, rows).clip(0, 255, rows)
    return (_bytes(rows) - _bytes(zero)) * ops.constant(scale * times)


def _bytes(values: Tensor, kind: type = np.uint8) -> Node:
    return ops.convert(ops.constant(values.astype(kind)), "f32")


def _vector(values: Tensor | float) -> Node:
    return ops.constant(np.array(values, np.float32, ndmin=3))


def _input(name: str, rank: int = 2, kind: type = np.int64) -> Node:
    parameter = ops.parameter([-1] * rank, kind, name=name)
    parameter.output(0).set_names({name})
    return parameter
