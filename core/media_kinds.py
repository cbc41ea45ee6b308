"""The kinds of media, and their JSON for a graph's state."""

import base64
from dataclasses import asdict
from typing import Any

from induct_learn.core.clip import Clip
from induct_learn.core.document import Document
from induct_learn.core.image import Image
from induct_learn.core.media import Kind, Media

KINDS: dict[Kind, type[Media]] = {"audio": Clip, "image": Image, "document": Document}


def pack(media: Media) -> dict[str, Any]:
    """As JSON that `unpack` restores without checking the data again."""
    fields = asdict(media) | {"kind": media.kind, "data": media.to_base64()}
    del fields["file_id"]
    return fields


def unpack(packed: dict[str, Any]) -> Media:
    fields: dict[str, Any] = packed | {"data": base64.b64decode(packed["data"])}
    return KINDS[fields.pop("kind")](**fields)
