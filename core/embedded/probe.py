"""Finding out what the engine can do on this machine, by running a tiny model."""

import numpy as np
from numpy.typing import NDArray

from induct_learn.core.embedded.architecture import Architecture
from induct_learn.core.embedded.convert import saved
from induct_learn.core.embedded.engine import Engine, Generation, last_words
from induct_learn.core.embedded.stateful import StatefulEngine
from induct_learn.core.embedded.weights import Weights

SIZE = 64
TINY = Architecture(
    model_type="llama",
    hidden_size=SIZE,
    num_hidden_layers=1,
    num_attention_heads=1,
    rms_norm_eps=1e-5,
    max_position_embeddings=SIZE,
    vocab_size=SIZE,
    eos_token_id=0,
)


class _Identity(Weights):
    def _read(self, name: str) -> NDArray[np.float32]:
        return np.ones(SIZE, np.float32) if "norm" in name else np.eye(SIZE, dtype=np.float32)


def working_engine() -> type[Engine]:
    """Choose the batching engine if it runs here, or else the stateful one if that does."""
    folder = saved("probe", TINY, _Identity([]), lambda: ["a"] * SIZE)
    for kind in (Engine, StatefulEngine):
        try:
            engine = kind(folder, TINY, [0])
            engine.add(Generation(0, np.arange(SIZE // 2), 1))
            engine.step()
            return kind
        except RuntimeError as error:
            reason = last_words(error)
    raise ValueError(f"the embedded engine does not run on this machine ({reason})")
