"""The kinds of media, each without its metadata: a clip, an image and a PDF."""

import base64
import io
import re
from dataclasses import asdict, dataclass
from functools import reduce
from importlib.util import find_spec
from typing import Any, Self

import filetype

from induct_learn.core.errors import InductLearnError
from induct_learn.core.media.base import Kind, Media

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

_ID3V2 = re.compile(rb"ID3[\2-\4]\0.([\0-\x7f]{4})", re.S)  # the group is its size
_EMPTY_ID3V2 = b"ID3\3\0\0\0\0\0\0"
_OTHER_TAGS = re.compile(
    rb"APETAGEX.{15}\xa0.*?(APETAGEX.{24}|\Z)"  # from its header to its footer
    rb"|LYRICSBEGIN.*?(LYRICS200|LYRICSEND|\Z)"
    rb"|TAG(\+.{223}TAG)?.{125}(?=\Z|ID3[\2-\4]|APETAGEX)",  # ID3v1
    re.S,
)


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
    """Keeps only the chunks that are needed to play the file."""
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
    """Keeps only the first metadata block, which describes the stream, and marks it as the last."""
    at, is_last = 4, False
    while at < len(data) and not is_last:
        is_last = data[at] >= 0x80
        at += 4 + int.from_bytes(data[at + 1 : at + 4])
    return b"fLaC\x80" + data[5:42] + _OTHER_TAGS.sub(b"", data[at:])


def _bare_mp3(data: bytes) -> bytes:
    """Removes the tags wherever they are, since files may have been joined end to end."""
    data, kept, at = _OTHER_TAGS.sub(b"", data), bytearray(), 0
    while tag := _ID3V2.search(data, at):
        kept += data[at : tag.start()]
        at = tag.end() + reduce(lambda size, digit: size * 128 + digit, tag[1])
    bare = bytes(kept + data[at:])
    # Some kinds of MP3 frame are recognised, here and in a trace, only by a tag before them.
    return bare if filetype.guess_extension(bare) else _EMPTY_ID3V2 + bare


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


PIXELS_PER_TOKEN = 750
FEWEST_TOKENS = 1120  # Gemini's count for an image of any size


@dataclass(frozen=True)
class Image(Media):
    width: int
    height: int

    kind = "image"
    noun = "image"
    max_bytes = 50 * 2**20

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


TOKENS_PER_PAGE = 3000  # its text, and a picture of it
MOST_PASSES = 8


@dataclass(frozen=True)
class Document(Media):
    page_count: int

    kind = "document"
    noun = "document"
    max_bytes = 50 * 2**20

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
    def tokens(self) -> float:
        return self.pages * TOKENS_PER_PAGE

    @property
    def pages(self) -> int:
        return self.page_count

    def __str__(self) -> str:
        return f"[{self.pages}-page PDF]"


KINDS: dict[Kind, type[Media]] = {"audio": Clip, "image": Image, "document": Document}


def pack(media: Media) -> dict[str, Any]:
    """As JSON that `unpack` restores without checking the data again."""
    fields = asdict(media) | {"kind": media.kind, "data": media.to_base64()}
    del fields["file_id"]
    return fields


def unpack(packed: dict[str, Any]) -> Media:
    fields: dict[str, Any] = packed | {"data": base64.b64decode(packed["data"])}
    return KINDS[fields.pop("kind")](**fields)
