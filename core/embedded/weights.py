"""A model's safetensors weights as OpenVINO constants, with the matrices at 8 bits."""

import platform
from pathlib import Path

import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
import openvino as ov
from numpy.typing import NDArray
from openvino import opset13 as ops
from safetensors import safe_open

LEVELS = 255
# On ARM the engine multiplies only by signed bytes with no zero point. It would expand any others.
ON_ARM = platform.machine() in ("arm64", "aarch64")


class Weights:
    def __init__(self, files: list[Path]) -> None:
        self._file_of: dict[str, Path] = {}
        for file in files:
            with safe_open(file, "numpy") as stored:
                self._file_of |= dict.fromkeys(stored.keys(), file)

    def vector(self, name: str) -> ov.Node:
        return ops.constant(self._read(name).reshape(1, 1, -1))

    def matrix(self, name: str, times: float = 1) -> ov.Node:
        return _quantised(self._read(name), times)

    def halves(self, name: str) -> list[ov.Node]:
        """Of two matrices that are stored as one."""
        return [_quantised(rows) for rows in np.split(self._read(name), 2)]

    def _read(self, name: str) -> NDArray[np.float32]:
        if f"{name}.weight" not in self._file_of:
            raise ValueError(f"its .safetensors files lack {name}.weight")
        # Opened for each tensor, or the whole file would stay in memory.
        with safe_open(self._file_of[f"{name}.weight"], "numpy") as stored:
            return np.array(stored.get_tensor(f"{name}.weight"), np.float32)


def _quantised(rows: NDArray[np.float32], times: float = 1) -> ov.Node:
    """Each row has its own scale and zero. The engine multiplies by the integers directly."""
    if ON_ARM:
        scale = (abs(rows).max(axis=1, keepdims=True) / 127).clip(min=np.finfo(np.float32).tiny)
        return ops.multiply(_bytes(np.rint(rows / scale), np.int8), ops.constant(scale * times))
    low = rows.min(axis=1, keepdims=True).clip(max=0)
    high = rows.max(axis=1, keepdims=True).clip(min=0)
    scale = ((high - low) / LEVELS).clip(min=np.finfo(np.float32).tiny)
    zero = np.rint(-low / scale)
    rows /= scale
    rows += zero
    np.rint(rows, out=rows).clip(0, LEVELS, out=rows)
    return ops.multiply(ops.subtract(_bytes(rows), _bytes(zero)), ops.constant(scale * times))


def _bytes(values: NDArray[np.float32], kind: type = np.uint8) -> ov.Node:
    return ops.convert(ops.constant(values.astype(kind)), np.float32)
