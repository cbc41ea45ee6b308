"""What never goes into a trace: audio becomes a short description, and a key becomes its name."""

import base64
import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import filetype
from pydantic import BaseModel

from induct_learn.core.clip import FORMATS
from induct_learn.core.secrets import known_secrets

_BASE64 = re.compile(r"[A-Za-z0-9+/]{64,}={0,2}")
_HEADER_CHARACTERS = 64
# Under these names it is audio even if its first bytes are damaged.
_AUDIO_NAMES = ("audio", "input_audio")


def redact(payload: Any) -> Any:
    """A copy without audio or keys. The payload is live state, so it is never changed."""
    secrets = known_secrets()

    def clean(value: Any, is_audio: bool = False) -> Any:
        if isinstance(value, str):
            for secret, name in secrets.items():
                value = value.replace(secret, f"[{name}]")
            return _BASE64.sub(lambda found: _describe_text(found[0], is_audio), value)
        if isinstance(value, bytes):
            return _describe(value, len(value), is_audio) or value
        if isinstance(value, Mapping):
            is_audio = is_audio or str(value.get("type")) in _AUDIO_NAMES
            return {k: clean(v, is_audio or k in _AUDIO_NAMES) for k, v in value.items()}
        if isinstance(value, list | tuple):
            return [clean(item, is_audio) for item in value]
        # Any other object keeps its type unless it has something to hide.
        contents = _contents(value)
        cleaned = clean(contents, is_audio)
        return value if cleaned == contents else cleaned

    return clean(payload)


def _contents(value: object) -> object:
    if isinstance(value, BaseModel):
        return dict(value)
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return repr(value)


def _describe_text(text: str, is_audio: bool) -> str:
    header = base64.b64decode(text[:_HEADER_CHARACTERS])
    return _describe(header, len(text) * 3 // 4, is_audio) or text


def _describe(header: bytes, size: int, is_audio: bool) -> str | None:
    format = FORMATS.get(filetype.guess_extension(header))
    if not (format or is_audio):
        return None
    return f"[{size / 1000:,.1f} kB of {format or 'unknown'} audio]"
