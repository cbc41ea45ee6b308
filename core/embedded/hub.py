"""Fetching a Hugging Face model's files, with download progress on stderr."""

import json
from pathlib import Path

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HFValidationError

from induct_learn.core.errors import ModelUnusable

SHARD_INDEX = "model.safetensors.index.json"
OPTIONAL_FILES = ("generation_config.json", "tokenizer_config.json", "chat_template.jinja")


def model_folder(name: str) -> Path:
    """The folder that holds a model. File by file, since mirrors often cannot list a repository."""
    if Path(name).expanduser().is_dir():
        return Path(name).expanduser().resolve()
    try:
        folder = Path(hf_hub_download(name, "config.json")).parent
        hf_hub_download(name, "tokenizer.json")
        for file in OPTIONAL_FILES:
            _if_present(name, file)
        for file in _weight_files(name):
            hf_hub_download(name, file)
    except (EntryNotFoundError, HfHubHTTPError, HFValidationError) as error:
        raise ModelUnusable(
            f"local:{name} is not a folder, and could not be downloaded from Hugging Face "
            f"({type(error).__name__}). Check the name and the network."
        ) from None
    return folder


def _weight_files(name: str) -> set[str]:
    index = _if_present(name, SHARD_INDEX)
    if index is None:
        return {"model.safetensors"}
    return set(json.loads(index.read_bytes())["weight_map"].values())


def _if_present(name: str, file: str) -> Path | None:
    try:
        return Path(hf_hub_download(name, file))
    except (EntryNotFoundError, HfHubHTTPError):
        return None
