"""What tells one model from another. Nothing is loaded, so it needs no key and no download."""

import os
import re
from pathlib import Path
from typing import Any

_ENDPOINT = re.compile(r"URL$|BASE$|HOST$|ENDPOINT$|VERTEXAI$")
# A new key or a longer timeout is how a stopped run gets fixed, so neither may start it afresh.
_NO_EFFECT = re.compile(r"key$|secret|timeout|retries|headers|proxy|concurren|metadata|profile")


def identity(choice: Any, provider: str) -> list[object]:
    return [provider, _described(choice), _endpoint(provider)]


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


def wrapped(value: object) -> object:
    """`bind`, `with_retry` and `with_fallbacks` hold the model that answers in a field."""
    return (
        [type(value).__name__, _described(value)]
        if hasattr(value, "invoke")
        else type(value).__name__
    )


def _endpoint(provider: str) -> list[str]:
    if provider == "local":
        return []
    family = provider[:5].upper()  # google_genai reads GOOGLE_*, mistralai reads MISTRAL_*
    return sorted(
        value.rstrip("/")
        for name, value in os.environ.items()
        if value and name.startswith(family) and _ENDPOINT.search(name)
    )
