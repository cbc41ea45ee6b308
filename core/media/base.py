"""Part of an input that is not text. It is checked when read, so no call is paid for a bad one."""

import base64
import binascii
import hashlib
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal, Self

from induct_learn.core.errors import InductLearnError

# Each is also the name of a column, of an Example's field and of an argument.
Kind = Literal["audio", "image", "document"]

# As base64 this stays under 20 MB, the lowest request limit that a provider documents.
MAX_REQUEST_BYTES = 14_500_000


@dataclass(frozen=True)
class Media(ABC):
    data: bytes = field(repr=False)
    format: str
    # Of the file before its metadata was removed. A journal knows a clip or a PDF by this.
    file_id: str = field(default="", compare=False, kw_only=True)

    kind: ClassVar[Kind]
    noun: ClassVar[str]
    max_bytes: ClassVar[int]

    @classmethod
    def of(cls, given: "Attachment") -> Self:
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
        except (binascii.Error, ValueError):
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
    @abstractmethod
    def _checked(cls, data: bytes, name: str) -> Self:
        """Given the `data` of its own result, it must give that result again."""

    @property
    @abstractmethod
    def tokens(self) -> float:
        """About how many a model counts it as."""

    @property
    def pages(self) -> int:
        """How many pictures a model has to look at."""
        return 0

    @cached_property
    def id(self) -> str:
        return _id(self.data)

    def to_base64(self) -> str:
        return base64.b64encode(self.data).decode()


def _id(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


Attachment = Media | bytes | str | os.PathLike[str]
