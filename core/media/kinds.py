"""The kinds of media: a clip, an image and a PDF.

Each is checked when it is read, so that no call is paid for a bad one, and loses its metadata.
"""

import base64
import hashlib
import io
import os
import re
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, reduce
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import filetype

from induct_learn.core.errors import InductLearnError

# Each is also the name of a column, of an Example's field and of an argument.
Kind = Literal["audio", "image", "document"]

# As base64 this stays under 20 MB, the lowest request limit that a provider documents.
MAX_REQUEST_BYTES = 14_500_000
MAX_SECONDS = 30 * 60
TOKENS_PER_SECOND = 32
PIXELS_PER_TOKEN = 750
FEWEST_TOKENS = 1120  # Gemini's count for an image of any size
TOKENS_PER_PAGE = 3000  # its text, and a picture of it
MOST_PASSES = 8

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

ID3V2 = re.compile(rb"ID3[\2-\4]\0.([\0-\x7f]{4})", re.S)  # the group is its size
EMPTY_ID3V2 = b"ID3\3\0\0\0\0\0\0"
OTHER_TAGS = re.compile(
    rb"APETAGEX.{15}\xa0.*?(APETAGEX.{24}|\Z)"  # from its header to its footer
    rb"|LYRICSBEGIN.*?(LYRICS200|LYRICSEND|\Z)"
    rb"|TAG(\+.{223}TAG)?.{125}(?=\Z|ID3[\2-\4]|APETAGEX)",  # ID3v1
    re.S,
)


@dataclass(frozen=True)
class Media:
    """Part of an input that is not text."""

    data: bytes = field(repr=False)
    format: str
    # Of the file before its metadata was removed. A journal knows a clip or a PDF by this.
    file_id: str = field(default="", compare=False, kw_only=True)

    kind: ClassVar[Kind]
    noun: ClassVar[str]
    max_bytes: ClassVar = 50 * 2**20

    @classmethod
    def of(cls, given: "Attachment") -> Self:
        """Take media as a user may give it: a path, bytes, or already read."""
        if isinstance(given, cls):
            return given
        if isinstance(given, bytes):
            return cls.from_bytes(given)
        if isinstance(given, str | os.PathLike):
            return cls.open(given)
        raise InductLearnError(
            f"The {cls.noun} cannot be a {type(given).__name__}. Give a path or the file's bytes."
        )

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        name = f"the {cls.noun} {path!s:.300}"
        try:
            with Path(path).open("rb") as file:
                return cls.from_bytes(file.read(cls.max_bytes + 1), name)
        except OSError as error:
            raise InductLearnError(f"{name} cannot be read: {error.strerror}.") from None

    @classmethod
    def from_base64(cls, text: str) -> Self:
        try:
            data = base64.b64decode("".join(text.split()), validate=True)
        except ValueError:
            raise InductLearnError(
                f"{cls.kind} must be the {cls.noun}'s bytes in base64, not a path or a URL."
            ) from None
        return cls.from_bytes(data)

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "") -> Self:
        name = name or f"the {cls.noun}"
        if not data:
            raise InductLearnError(f"{name} is empty.")
        if len(data) > cls.max_bytes:
            raise InductLearnError(
                f"{name} is over the limit of {cls.max_bytes >> 20} MB. Compress it."
            )
        return replace(cls._checked(data, name), file_id="" if cls.kind == "image" else _id(data))

    @classmethod
    def _checked(cls, data: bytes, name: str) -> Self:
        """Check the data and remove its metadata. Doing so twice must change nothing more."""
        raise NotImplementedError

    @property
    def tokens(self) -> float:
        """Estimate how many tokens a model counts it as."""
        return self.pages * TOKENS_PER_PAGE

    @property
    def pages(self) -> int:
        """Count the pictures that a model has to look at."""
        return 0

    @cached_property
    def id(self) -> str:
        return _id(self.data)

    def to_base64(self) -> str:
        return base64.b64encode(self.data).decode()


def _id(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


Attachment = Media | bytes | str | os.PathLike[str]


@dataclass(frozen=True)
class Clip(Media):
    seconds: float

    kind = "audio"
    noun = "clip"
    max_bytes = 400 * 2**20

    @classmethod
    def _checked(cls, data: bytes, name: str) -> Self:
        format = FORMATS.get(filetype.guess_extension(data))
        if format is None:
            raise InductLearnError(f"{name} is not WAV, MP3, FLAC, Ogg, M4A or WebM audio.")
        strip = {"wav": _bare_wav, "flac": _bare_flac, "mp3": _bare_mp3}.get(format)
        if strip and (bare := strip(data)) != data:
            return cls._checked(bare, name)  # an ID3 tag may have hidden another format
        seconds = _duration(data, format)
        if not seconds or b"APETAGEX" in data:  # what is left of an APE tag that has no header
            raise InductLearnError(f"{name} is corrupt or holds no sound. Export it again.")
        if seconds > MAX_SECONDS:
            raise InductLearnError(
                f"{name} is longer than the limit of {MAX_SECONDS // 60} minutes. Cut it shorter."
            )
        if strip:
            return cls(data, format, seconds)
        from induct_learn.core.media.codec import to_mp3

        return cls._checked(to_mp3(data), name)  # which keeps only the sound

    @property
    def tokens(self) -> float:
        return self.seconds * TOKENS_PER_SECOND

    def __str__(self) -> str:
        return f"[{self.seconds:.1f} s of {self.format} audio]"


def _bare_wav(data: bytes) -> bytes:
    """Keep only the chunks that are needed to play the file."""
    kept, at = bytearray(b"WAVE"), 12
    while at < len(data):
        name, size = data[at : at + 4], int.from_bytes(data[at + 4 : at + 8], "little")
        # A recorder that writes to a pipe cannot go back to fill in the size.
        end = at + 8 + size + size % 2 if size or name != b"data" else len(data)
        if name in (b"fmt ", b"fact", b"data"):
            kept += data[at:end]
        at = end
    return b"RIFF" + len(kept).to_bytes(4, "little") + kept


def _bare_flac(data: bytes) -> bytes:
    """Keep only the first metadata block, which describes the stream, and mark it as the last."""
    at, is_last = 4, False
    while at < len(data) and not is_last:
        is_last = data[at] >= 0x80
        at += 4 + int.from_bytes(data[at + 1 : at + 4])
    return b"fLaC\x80" + data[5:42] + OTHER_TAGS.sub(b"", data[at:])


def _bare_mp3(data: bytes) -> bytes:
    """Remove the tags wherever they are, since files may have been joined end to end."""
    data, kept, at = OTHER_TAGS.sub(b"", data), bytearray(), 0
    while tag := ID3V2.search(data, at):
        kept += data[at : tag.start()]
        at = tag.end() + reduce(lambda size, digit: size * 128 + digit, tag[1])
    bare = bytes(kept + data[at:])
    # Some kinds of MP3 frame are recognised, here and in a trace, only by a tag before them.
    return bare if filetype.guess_extension(bare) else EMPTY_ID3V2 + bare


def _duration(data: bytes, format: str) -> float | None:
    # Decoding finds damage that headers hide, and the other formats must be converted anyway.
    if format not in ("wav", "flac", "mp3") or find_spec("av"):
        from induct_learn.core.media.codec import decoded_seconds

        return decoded_seconds(data, stop_after=MAX_SECONDS)

    from tinytag import TinyTag, TinyTagException

    try:
        return TinyTag.get(f"clip.{format}", io.BytesIO(data), tags=False).duration
    except TinyTagException:
        return None


@dataclass(frozen=True)
class Image(Media):
    width: int
    height: int

    kind = "image"
    noun = "image"

    @classmethod
    def _checked(cls, data: bytes, name: str) -> Self:
        from induct_learn.core.media.pixels import cleaned

        return cls(*cleaned(data, name))

    @property
    def tokens(self) -> float:
        return max(self.width * self.height / PIXELS_PER_TOKEN, FEWEST_TOKENS)

    @property
    def pages(self) -> int:
        return 1

    def __str__(self) -> str:
        return f"[{self.format} image of {self.width} x {self.height} pixels]"


@dataclass(frozen=True)
class Document(Media):
    page_count: int

    kind = "document"
    noun = "document"

    @classmethod
    def _checked(cls, data: bytes, name: str) -> Self:
        from induct_learn.core.media.pdf import cleaned

        # Rewriting also merges equal objects, so the bytes settle only after a pass or two.
        for _ in range(MOST_PASSES):
            before, (data, pages) = data, cleaned(data, name)
            if data == before:
                break
        return cls(data, "pdf", pages)

    def as_images(self) -> list[Image]:
        from induct_learn.core.media.pdf import drawn_pages

        return [Image(*page) for page in drawn_pages(self.data)]

    @property
    def pages(self) -> int:
        return self.page_count

    def __str__(self) -> str:
        return f"[{self.pages}-page PDF]"


KINDS: dict[Kind, type[Media]] = {"audio": Clip, "image": Image, "document": Document}


def pack(media: Media) -> dict[str, Any]:
    """Give the media as JSON that `unpack` restores without checking the data again."""
    fields = asdict(media) | {"kind": media.kind, "data": media.to_base64()}
    del fields["file_id"]
    return fields


def unpack(packed: dict[str, Any]) -> Media:
    fields: dict[str, Any] = packed | {"data": base64.b64decode(packed["data"])}
    return KINDS[fields.pop("kind")](**fields)
