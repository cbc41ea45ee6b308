"""Putting messages, and above all their media, in the form that a provider accepts."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

from induct_learn.core.errors import InductLearnError, ModelUnusable, require
from induct_learn.core.media.kinds import MAX_REQUEST_BYTES, Clip, Document, Media
from induct_learn.core.message import Message, Part, clips_in, media_in
from induct_learn.core.models.providers import Options, pdf_block, traits

SAMPLE_RATE = 16_000
WHISPER_WINDOW_SECONDS = 30

_one_clip_at_a_time = threading.Lock()


def to_wire(messages: list[Message], provider: str, pdf: bool = False) -> list[Options]:
    """Give messages as LangChain takes them. Without `pdf`, a document goes as page images."""
    if provider == "mistralai" and clips_in(messages) and messages[0].role == "system":
        # Voxtral rejects a system message beside audio, so its text opens the first user turn.
        system, first, *rest = messages
        messages = [Message("user", system.parts + first.parts), *rest]
    formats = ["png", "jpeg", *traits(provider).audio_formats] + ["pdf"] * pdf
    sendable = _fit(media_in(messages), formats)

    def content(message: Message) -> object:
        if not (sendable and media_in([message])):
            return message.text
        parts = [sent for part in message.parts for sent in sendable.get(part, [part])]
        return [_block(part, provider) for part in parts]

    return [{"role": message.role, "content": content(message)} for message in messages]


def _block(part: Part, provider: str) -> Options:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    data, kind = part.to_base64(), part.kind
    # Mistral's client would send these two in OpenAI's shapes, which Mistral does not have.
    if provider == "mistralai" and kind == "audio":
        return {"type": "input_audio", "input_audio": data}
    if provider == "mistralai" and kind == "document":
        return {"type": "document_url", "document_url": f"data:application/pdf;base64,{data}"}
    if kind == "document":
        return pdf_block(data)
    return {"type": kind, "base64": data, "mime_type": f"{kind}/{part.format}"}


def _fit(media: list[Media], formats: list[str]) -> dict[Any, Sequence[Media]]:
    """Choose what to send for each file: itself, unless its format or the total size forbids."""
    sendable = {file: [file] if file.format in formats else _converted(file) for file in media}
    largest_last = sorted(media, key=lambda file: len(file.data))
    while (size := sum(_bytes(sendable[file]) for file in media)) > MAX_REQUEST_BYTES:
        if not largest_last:
            raise InductLearnError(
                f"One request would hold {size / 1e6:.0f} MB of media even when compressed, and "
                f"the limit is {MAX_REQUEST_BYTES / 1e6} MB. Use smaller files, or fewer with "
                "`n=` or `k=`."
            )
        largest = largest_last.pop()
        sendable[largest] = min(sendable[largest], _converted(largest), key=_bytes)
    return sendable


def _bytes(media: Sequence[Media]) -> int:
    return sum(len(file.data) for file in media)


@lru_cache(maxsize=8)  # a few-shot prompt sends the same media with every question
def _converted(media: Media) -> Sequence[Media]:
    """Convert to the small form that every provider of its kind takes, as an image already is."""
    if isinstance(media, Clip):
        from induct_learn.core.media.codec import to_mp3

        return [replace(media, data=to_mp3(media.data), format="mp3")]
    return media.as_images() if isinstance(media, Document) else [media]


def transcribed(message: Message, transcriber: str) -> Message:
    """Replace each clip by its words, so that a model that cannot hear can still answer."""
    with _one_clip_at_a_time:
        parts = (_heard(p, transcriber) if isinstance(p, Clip) else p for p in message.parts)
        return Message(message.role, tuple(parts))


@lru_cache(maxsize=32)  # learning sends each clip more than once
def _heard(clip: Clip, transcriber: str) -> str:
    recognise = _speech_pipeline(transcriber)

    from induct_learn.core.media.codec import to_samples

    # Whisper needs timestamps to move past its first window.
    options = {"return_timestamps": True} if clip.seconds >= WHISPER_WINDOW_SECONDS else {}
    words = recognise(to_samples(clip.data, SAMPLE_RATE), **options)["text"]
    return f'The audio says: "{words.strip()}"'


@cache
def _speech_pipeline(transcriber: str) -> Any:
    provider, _, name = transcriber.partition(":")
    if provider != "local" or not name:
        raise ModelUnusable("A transcriber is written like local:openai/whisper-base.")
    require("whisper", "A transcriber", "transformers", "torch", "av")
    import transformers

    transformers.logging.set_verbosity_error()
    try:
        return transformers.pipeline("automatic-speech-recognition", model=name)
    except (OSError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise ModelUnusable(f"The transcriber {name} could not be loaded: {reason}") from None
