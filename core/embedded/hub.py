"""Fetching a Hugging Face model's files, with download progress on stderr."""

import json
import logging
from contextlib import suppress
from pathlib import Path

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HFValidationError

from induct_learn.core.embedded.architecture import Architecture

logger = logging.getLogger(__name__)

SHARD_INDEX = "model.safetensors.index.json"
NOT_FETCHED = (EntryNotFoundError, HfHubHTTPError, HFValidationError)


def model_folder(name: str) -> Path:
    """The folder that holds a model. Once it is whole, the network is not used again."""
    if Path(name).expanduser().is_dir():
        return Path(name).expanduser().resolve()
    with suppress(*NOT_FETCHED):
        return _fetch(name, cached=True)
    logger.info("Downloading %s. This happens once.", name)
    try:
        return _fetch(name, cached=False)
    except NOT_FETCHED as error:
        raise ValueError(
            "it is not a folder, and a chat model's files could not be downloaded from Hugging "
            f"Face ({type(error).__name__}). Check the name and the network"
        ) from None


def _fetch(name: str, cached: bool) -> Path:
    """File by file, since mirrors often cannot list a repository."""

    def file(file_name: str) -> Path:
        return Path(hf_hub_download(name, file_name, local_files_only=cached))

    folder = file("config.json").parent
    Architecture.of(folder)  # refuses a model of another kind before its gigabytes are fetched
    file("tokenizer.json")
    if not json.loads(file("tokenizer_config.json").read_bytes()).get("chat_template"):
        file("chat_template.jinja")
    try:
        weights = set(json.loads(file(SHARD_INDEX).read_bytes())["weight_map"].values())
    except NOT_FETCHED:
        weights = {"model.safetensors"}
    for shard in sorted(weights):
        file(shard)
    return folder
