"""Fetching a Hugging Face model's files, and refusing a chat model that the engine cannot run."""

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from huggingface_hub import constants, hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HFValidationError
from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

logger = logging.getLogger(__name__)

# The library would otherwise ask the Hub how to describe its caller, even for a cached file.
constants.HF_HUB_DISABLE_TELEMETRY = True

NOT_FETCHED = (EntryNotFoundError, HfHubHTTPError, HFValidationError, FileNotFoundError)

GetFile = Callable[[str], Path]


class Architecture(BaseModel):
    """A chat model's config.json. The decoder has no other value for a `Literal` field."""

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

    @property
    def kv_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads


def read_architecture(folder: Path) -> Architecture:
    """Read a folder's config.json, or raise a ValueError that names the field at fault."""
    try:
        return Architecture.model_validate_json((folder / "config.json").read_bytes())
    except ValidationError as error:
        problem = error.errors()[0]
    if not problem["loc"]:
        raise ValueError("its config.json is not a JSON object")
    field = problem["loc"][0]
    found = f"no {field}" if problem["type"] == "missing" else f"{field} = {problem['input']!r}"
    raise ValueError(f"its config.json has {found}")


def read_json(file: Path) -> Any:
    return json.loads(file.read_bytes())


def fetch(
    name: str, load: Callable[[GetFile], Any], before_download: Callable[[], None] = lambda: None
) -> Any:
    """Give `load` the files of a folder or a repository. Once cached, they need no network."""
    if (folder := Path(name).expanduser()).is_dir():
        return load(folder.resolve().joinpath)
    with suppress(*NOT_FETCHED):
        return load(from_hub(name, cached=True))
    before_download()
    logger.info("Downloading %s. This happens once.", name)
    try:
        return load(from_hub(name))
    except NOT_FETCHED as error:
        raise ValueError(
            "it is not a folder, and the model's files could not be downloaded from Hugging "
            f"Face ({type(error).__name__}). Check the name and the network"
        ) from None


def from_hub(name: str, cached: bool = False) -> GetFile:
    return lambda file: Path(hf_hub_download(name, file, local_files_only=cached))


def chat_model_folder(get: GetFile) -> Path:
    """Get a chat model's files one by one, since mirrors often cannot list a repository."""
    folder = get("config.json").parent
    read_architecture(folder)  # refuses a model of another kind before its gigabytes are fetched
    get("tokenizer.json")
    if not read_json(get("tokenizer_config.json")).get("chat_template"):
        get("chat_template.jinja")
    shards = {"model.safetensors"}
    with suppress(*NOT_FETCHED):
        shards = set(read_json(get("model.safetensors.index.json"))["weight_map"].values())
    for shard in shards:
        get(shard)
    return folder
