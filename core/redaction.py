"""What never goes into a trace: media becomes a short description, and a key becomes its name."""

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
# Under these names it is media even if its first bytes are damaged.
_KIND_UNDER = {
    **dict.fromkeys(("audio", "input_audio"), "audio"),
    **dict.fromkeys(("image", "image_url"), "image"),
    **dict.fromkeys(("document", "document_url", "file_data"), "document"),
}


def redact(payload: Any) -> Any:
    """A copy without media or keys. The payload is live state, so it is never changed."""
    secrets = known_secrets()

    def clean(value: Any, kind: str | None = None) -> Any:
        if isinstance(value, str):
            for secret, name in secrets.items():
                value = value.replace(secret, f"[{name}]")
            return _BASE64.sub(lambda found: _describe_text(found[0], kind), value)
        if isinstance(value, bytes):
            return _describe(value, len(value), kind) or value
        if isinstance(value, Mapping):
            kind = kind or _KIND_UNDER.get(str(value.get("type")))
            return {k: clean(v, kind or _KIND_UNDER.get(k)) for k, v in value.items()}
        if isinstance(value, list | tuple):
            return [clean(item, kind) for item in value]
        # Any other object keeps its type unless it has something to hide.
        contents = _contents(value)
        cleaned = clean(contents, kind)
        return value if cleaned == contents else cleaned

    return clean(payload)


def _contents(value: object) -> object:
    if isinstance(value, BaseModel):
        return dict(value)
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return repr(value)


def _describe_text(text: str, kind: str | None) -> str:
    header = base64.b64decode(text[:_HEADER_CHARACTERS])
    return _describe(header, len(text) * 3 // 4, kind) or text


def _describe(header: bytes, size: int, kind: str | None) -> str | None:
    format = filetype.guess_extension(header)
    if format in FORMATS:
        format, kind = FORMATS[format], "audio"
    elif format == "pdf":
        kind = "document"
    elif filetype.is_image(header):
        kind = "image"
    return kind and f"[{size / 1000:,.1f} kB of {format or 'unknown'} {kind}]"
