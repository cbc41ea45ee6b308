"""A piece of audio."""

import io
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Self

from induct_learn.core.errors import InductLearnError
from induct_learn.core.media import Media

MAX_SECONDS = 30 * 60
TOKENS_PER_SECOND = 32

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

    kind = "audio"
    noun = "clip"
    max_bytes = 400 * 2**20

    @classmethod
    def _checked(cls, data: bytes, name: str) -> Self:
        import filetype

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

    @property
    def tokens(self) -> float:
        return self.seconds * TOKENS_PER_SECOND

    def __str__(self) -> str:
        return f"[{self.seconds:.1f} s of {self.format} audio]"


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
