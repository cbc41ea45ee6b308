"""A piece of audio, checked when it is read so that no call is paid for a bad one."""

import base64
import binascii
import io
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from induct_learn.core.errors import InductLearnError
from induct_learn.core.media import Media

MAX_SECONDS = 30 * 60
MAX_BYTES = 400 * 2**20

# What the first bytes say, not the file's name: recorders often mislabel their files.
FORMATS = {
    "wav": "wav",
    "mp3": "mp3",
    "flac": "flac",
    "ogg": "ogg",
    "m4a": "m4a",
    "mp4": "m4a",
    "3gp": "m4a",
    "webm": "webm",
    "mkv": "webm",
}


@dataclass(frozen=True)
class Clip(Media):
    seconds: float

    @classmethod
    def open(cls, path: Path) -> "Clip":
        try:
            with path.open("rb") as file:
                _refuse_size(path.stat().st_size, f"the clip {path}")
                return cls.from_bytes(file.read(), f"the clip {path}")
        except OSError as error:
            raise InductLearnError(f"the clip {path} cannot be read: {error.strerror}.") from None

    @classmethod
    def from_base64(cls, text: str) -> "Clip":
        try:
            data = base64.b64decode("".join(text.split()), validate=True)
        except (binascii.Error, ValueError):
            raise InductLearnError(
                "audio must be the clip's bytes in base64, not a path or a URL."
            ) from None
        return cls.from_bytes(data)

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "the clip") -> "Clip":
        import filetype

        _refuse_size(len(data), name)
        format = FORMATS.get(filetype.guess_extension(data))
        if format is None:
            raise InductLearnError(f"{name} is not WAV, MP3, FLAC, Ogg, M4A or WebM audio.")
        seconds = _duration(data, format)
        if not seconds:
            raise InductLearnError(f"{name} is corrupt or holds no sound. Export it again.")
        if seconds > MAX_SECONDS:
            raise InductLearnError(
                f"{name} is longer than the limit of {MAX_SECONDS // 60} minutes. Cut it shorter."
            )
        return cls(data, format, seconds)

    def __str__(self) -> str:
        return f"[{self.seconds:.1f} s of {self.format} audio]"

    def pack(self) -> dict[str, Any]:
        """As JSON that `unpack` restores without checking the audio again."""
        return {"base64": self.to_base64(), "format": self.format, "seconds": self.seconds}

    @classmethod
    def unpack(cls, packed: dict[str, Any]) -> "Clip":
        return cls(base64.b64decode(packed["base64"]), packed["format"], packed["seconds"])


def _refuse_size(size: int, name: str) -> None:
    if size == 0:
        raise InductLearnError(f"{name} is empty.")
    if size > MAX_BYTES:
        raise InductLearnError(f"{name} is over the limit of {MAX_BYTES >> 20} MB. Compress it.")


def _duration(data: bytes, format: str) -> float | None:
    # Decoding finds damage that headers hide, and WebM recordings state no length at all.
    if format == "webm" or find_spec("av"):
        from induct_learn.core.codec import decoded_seconds

        return decoded_seconds(data, stop_after=MAX_SECONDS)

    from tinytag import TinyTag, TinyTagException

    try:
        return TinyTag.get(f"clip.{format}", io.BytesIO(data), tags=False).duration
    except TinyTagException:
        return None
