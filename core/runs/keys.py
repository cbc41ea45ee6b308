"""The key of a request: a digest of everything that decides its reply."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from induct_learn.core.message import Message
from induct_learn.core.models.model import Model

_ENDPOINT = re.compile(r"URL$|BASE$|HOST$|ENDPOINT$|VERTEXAI$")
# A new key or a longer timeout is how a stopped run gets fixed, so neither may start it afresh.
_NO_EFFECT = re.compile(r"key$|secret|timeout|retries|headers|proxy|concurren|metadata|profile")


def keys_for(model: Model) -> Callable[[list[Message]], bytes]:
    """Nothing is loaded, so replies that are kept can be read with no key and no download."""
    choice, transcriber = model.makeup
    origin = [model.provider, _described(choice), _endpoint(model), model.max_tokens, transcriber]
    start = json.dumps(origin, sort_keys=True, default=_wrapped)

    def key(messages: list[Message]) -> bytes:
        content = [
            [role, [part if isinstance(part, str) else [part.id] for part in parts]]
            for role, parts in messages
        ]
        return hashlib.sha256((start + json.dumps(content)).encode()).digest()[:16]

    return key


def _described(choice: Any) -> object:
    if not isinstance(choice, str):
        return {
            name: value
            for name, value in vars(choice).items()
            if (isinstance(value, str | int | float | list | dict) or hasattr(value, "invoke"))
            and not _NO_EFFECT.search(name)
        }
    folder = Path(choice.removeprefix("local:")).expanduser()
    if choice.startswith("local:") and folder.is_dir():  # it may be trained again in place
        files = sorted(file for file in folder.iterdir() if file.is_file())
        return [choice, [(file.name, file.stat().st_mtime_ns) for file in files]]
    return choice


def _wrapped(value: object) -> object:
    """`bind`, `with_retry` and `with_fallbacks` hold the model that answers in a field."""
    return (
        [type(value).__name__, _described(value)]
        if hasattr(value, "invoke")
        else type(value).__name__
    )


def _endpoint(model: Model) -> list[str]:
    if model.provider == "local":
        return []
    family = model.provider[:5].upper()  # google_genai reads GOOGLE_*, mistralai reads MISTRAL_*
    return sorted(
        value.rstrip("/")
        for name, value in os.environ.items()
        if value and name.startswith(family) and _ENDPOINT.search(name)
    )
