"""Putting messages, and above all their media, in the form that a provider accepts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from induct_learn.core.errors import InductLearnError
from induct_learn.core.media.base import MAX_REQUEST_BYTES, Media
from induct_learn.core.media.kinds import Clip, Document
from induct_learn.core.message import Message, Part, clips_in, media_in
from induct_learn.core.models.providers import Provider, traits


def to_wire(messages: list[Message], provider: str, pdf: bool = False) -> list[dict[str, Any]]:
    """A model that takes no `pdf` is sent a document's pages as images."""
    known = traits(provider)
    if clips_in(messages) and not known.system_beside_audio:
        messages = _without_system(messages)
    formats = ("png", "jpeg", *known.audio_formats, *(["pdf"] if pdf else []))
    sendable = _fit(media_in(messages), formats)

    def blocks(part: Part) -> list[dict[str, Any]]:
        if isinstance(part, str):
            return [{"type": "text", "text": part}]
        return [_block(one, known) for one in sendable[part]]

    def content(message: Message) -> object:
        if not media_in([message]):
            return message.text
        return [block for part in message.parts for block in blocks(part)]

    return [{"role": message.role, "content": content(message)} for message in messages]


def _block(media: Media, known: Provider) -> dict[str, Any]:
    if media.kind == "audio":
        return known.audio_block(media.to_base64(), media.format)
    if media.kind == "document":
        return known.document_block(media.to_base64())
    return {"type": "image", "base64": media.to_base64(), "mime_type": f"image/{media.format}"}


def _without_system(messages: list[Message]) -> list[Message]:
    """Voxtral rejects a system message beside audio, so its text opens the first user turn."""
    if messages[0].role != "system":
        return messages
    return [Message("user", messages[0].parts + messages[1].parts), *messages[2:]]


def _fit(media: list[Media], formats: Sequence[str]) -> dict[Media, Sequence[Media]]:
    """What to send for each: itself, unless its format or the request's size forbids that."""
    sendable = {one: [one] if one.format in formats else _converted(one) for one in media}

    def size() -> int:
        return sum(_bytes(sendable[one]) for one in media)

    for one in sorted(media, key=lambda one: -len(one.data)):
        if size() > MAX_REQUEST_BYTES:
            sendable[one] = min(sendable[one], _converted(one), key=_bytes)
    if size() > MAX_REQUEST_BYTES:
        raise InductLearnError(
            f"One request would hold {size() / 1e6:.0f} MB of media even when compressed, and the "
            f"limit is {MAX_REQUEST_BYTES / 1e6} MB. Use smaller files, or fewer with `n=` or `k=`."
        )
    return sendable


def _bytes(media: Sequence[Media]) -> int:
    return sum(len(one.data) for one in media)


@lru_cache(maxsize=8)  # a few-shot prompt sends the same media with every question
def _converted(media: Media) -> Sequence[Media]:
    """In the small form that every provider of its kind takes. An image has that already."""
    if isinstance(media, Clip):
        from induct_learn.core.media.codec import to_mp3

        return [replace(media, data=to_mp3(media.data), format="mp3")]
    return media.as_images() if isinstance(media, Document) else [media]
