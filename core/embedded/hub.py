"""Fetching a Hugging Face model's files, with download progress on stderr."""

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, HFValidationError

from induct_learn.core.embedded.architecture import Architecture

logger = logging.getLogger(__name__)

SHARD_INDEX = "model.safetensors.index.json"
NOT_FETCHED = (EntryNotFoundError, HfHubHTTPError, HFValidationError, FileNotFoundError)

File = Callable[[str], Path]


def model_folder(name: str, before_download: Callable[[], None] = lambda: None) -> Path:
    return fetched(name, _fetch_chat_model, before_download)


def is_downloaded(name: str) -> bool:
    try:
        return bool(_fetch_chat_model(_from_cache(name)))
    except (*NOT_FETCHED, ValueError, OSError):
        return False


def _from_cache(name: str) -> File:
    return lambda file: Path(hf_hub_download(name, file, local_files_only=True))


def fetched(
    name: str, fetch: Callable[[File], Path], before_download: Callable[[], None] = lambda: None
) -> Path:
    """Give `fetch` the files of a folder or a repository. Once cached, they need no network."""
    if (folder := Path(name).expanduser()).is_dir():
        return fetch(folder.resolve().joinpath)
    with suppress(*NOT_FETCHED):
        return fetch(_from_cache(name))
    before_download()
    logger.info("Downloading %s. This happens once.", name)
    try:
        return fetch(lambda file: Path(hf_hub_download(name, file)))
    except NOT_FETCHED as error:
        raise ValueError(
            "it is not a folder, and the model's files could not be downloaded from Hugging "
            f"Face ({type(error).__name__}). Check the name and the network"
        ) from None


def _fetch_chat_model(file: File) -> Path:
    """File by file, since mirrors often cannot list a repository."""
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
