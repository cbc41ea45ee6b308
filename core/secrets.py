"""Keeping keys out of messages, files and traces."""

import os
import re

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD")
_model_keys: dict[str, str] = {}


def describe_error(error: BaseException) -> str:
    text = without_secrets(" ".join(str(error).split())) or type(error).__name__
    # Some providers quote the request back, media included.
    return re.sub(r"[A-Za-z0-9+/=]{100,}", "[data]", text)[:400]


def without_secrets(text: str) -> str:
    for secret, name in known_secrets().items():
        text = text.replace(secret, f"[{name}]")
    return text


def known_secrets() -> dict[str, str]:
    """Each key that this process is known to hold, with a name to show in its place."""
    named = {value: name for name, value in os.environ.items() if _SECRET_NAME.search(name)}
    return {key: name for key, name in (_model_keys | named).items() if len(key) >= 8}


def remember_keys(chat: object) -> None:
    """A caller's own chat model may hold a key that is in no variable."""
    for name, value in vars(chat).items():
        if hasattr(value, "get_secret_value"):
            _model_keys[value.get_secret_value()] = name
