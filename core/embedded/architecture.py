"""What a model's config.json says, and whether the engine can run it."""

from pathlib import Path
from typing import Any, Literal

from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError


class Architecture(BaseModel):
    """A field with one allowed value is a variation that the decoder does not describe."""

    model_type: Literal["llama", "smollm3", "granitemoehybrid"]
    hidden_act: Literal["silu"] = "silu"
    attention_bias: Literal[False] = False
    mlp_bias: Literal[False] = False
    use_sliding_window: Literal[False] = False
    num_local_experts: Literal[0] = 0
    layer_types: list[Literal["attention", "full_attention"]] = []
    position_embedding_type: Literal["rope"] = "rope"
    quantization_config: None = None
    rope_scaling: None = None
    # Transformers 5 saves the rotary settings one level down.
    rope_type: Literal["default"] = Field(
        default="default", validation_alias=AliasPath("rope_parameters", "rope_type")
    )
    rope_theta: float = Field(
        default=10_000,
        validation_alias=AliasChoices(AliasPath("rope_parameters", "rope_theta"), "rope_theta"),
    )
    no_rope_layers: list[bool] | None = None
    # Granite is Llama with these four factors.
    embedding_multiplier: float = 1
    attention_multiplier: float | None = None
    residual_multiplier: float = 1
    logits_scaling: float = 1
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int | None = None
    head_dim: int | None = None
    rms_norm_eps: float
    max_position_embeddings: int
    vocab_size: int
    tie_word_embeddings: bool = False
    eos_token_id: int | list[int]

    @classmethod
    def of(cls, folder: Path) -> "Architecture":
        try:
            return cls.model_validate_json((folder / "config.json").read_bytes())
        except ValidationError as error:
            raise ValueError(_reason(error.errors()[0])) from None

    @property
    def kv_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @property
    def query_multiplier(self) -> float:
        """On top of attention's usual division by the root of the head's size."""
        return self.attention_multiplier * self.head_size**0.5 if self.attention_multiplier else 1

    def rotates(self, layer: int) -> bool:
        # Despite its name, SmolLM3's list is true for each layer that does rotate.
        return self.no_rope_layers is None or self.no_rope_layers[layer]


def _reason(error: Any) -> str:
    if not error["loc"]:
        return "its config.json is not a JSON object"
    field = next(part for part in reversed(error["loc"]) if isinstance(part, str))
    if error["type"] == "missing":
        return f"its config.json has no {field}"
    return f"its config.json has {field} = {error['input']!r}"
