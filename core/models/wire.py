"""Putting messages, and above all their audio, in the form that a provider accepts."""

from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from induct_learn.core.clip import Clip
from induct_learn.core.errors import InductLearnError, ModelUnusable
from induct_learn.core.message import Message, Part, clips_in
from induct_learn.core.models.providers import traits, uses_responses_api

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

# As base64 this stays under 20 MB, the lowest request limit that a provider documents.
MAX_AUDIO_BYTES = 14_500_000


def refuse_if_deaf(name: str, chat: "BaseChatModel") -> None:
    # A model with no profile is unknown, not deaf.
    if (chat.profile or {}).get("audio_inputs") is False:
        raise cannot_hear(name)
    if uses_responses_api(chat):
        raise ModelUnusable(
            f"{name} is set to OpenAI's Responses API, which drops audio. "
            "Create it with use_responses_api=False."
        )


def cannot_hear(name: str) -> ModelUnusable:
    return ModelUnusable(
        f"{name} cannot hear audio. Name a model that can, or turn speech into text with "
        '`transcriber="local:openai/whisper-base"` (other sounds are lost).'
    )


def to_wire(messages: list[Message], provider: str) -> list[dict[str, Any]]:
    clips, known = clips_in(messages), traits(provider)
    if clips and not known.system_beside_audio:
        messages = _without_system(messages)
    sendable: dict[Any, Clip] = _fit(clips, known.audio_formats)

    def block(part: Part) -> dict[str, Any]:
        if isinstance(part, str):
            return {"type": "text", "text": part}
        clip = sendable[part]
        return known.audio_block(clip.to_base64(), clip.format)

    return [
        {"role": m.role, "content": [block(part) for part in m.parts] if clips_in([m]) else m.text}
        for m in messages
    ]


def _without_system(messages: list[Message]) -> list[Message]:
    """Voxtral rejects a system message beside audio, so its text opens the first user turn."""
    if messages[0].role != "system":
        return messages
    return [Message("user", messages[0].parts + messages[1].parts), *messages[2:]]


def _fit(clips: list[Clip], formats: tuple[str, ...]) -> dict[Clip, Clip]:
    sendable = {clip: clip if clip.format in formats else _as_mp3(clip) for clip in clips}

    def size() -> int:
        return sum(len(sendable[clip].data) for clip in clips)

    for clip in sorted(clips, key=lambda clip: -len(clip.data)):
        if size() > MAX_AUDIO_BYTES:
            sendable[clip] = min(sendable[clip], _as_mp3(clip), key=lambda one: len(one.data))
    if size() > MAX_AUDIO_BYTES:
        raise InductLearnError(
            f"One request would hold {size() / 1e6:.0f} MB of audio even as MP3, and the limit is "
            f"{MAX_AUDIO_BYTES / 1e6} MB. Use shorter clips, or fewer with `n=` or `k=`."
        )
    return sendable


@lru_cache(maxsize=8)  # a few-shot prompt sends the same clips with every question
def _as_mp3(clip: Clip) -> Clip:
    from induct_learn.core.codec import to_mp3

    return replace(clip, data=to_mp3(clip.data), format="mp3")
