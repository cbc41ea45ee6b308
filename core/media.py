"""Part of an input that is not text. A clip is one kind."""

import base64
import hashlib
from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True)
class Media:
    data: bytes = field(repr=False)
    format: str

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.data).hexdigest()[:16]

    def to_base64(self) -> str:
        return base64.b64encode(self.data).decode()
