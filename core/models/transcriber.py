"""Turning speech into text, so that a model that cannot hear can still answer."""

import threading
from functools import cache, lru_cache
from typing import Any

from induct_learn.core.errors import ModelUnusable, require
from induct_learn.core.media.kinds import Clip
from induct_learn.core.message import Message

SAMPLE_RATE = 16_000
WHISPER_WINDOW_SECONDS = 30

_one_clip_at_a_time = threading.Lock()


def transcribed(messages: list[Message], transcriber: str) -> list[Message]:
    with _one_clip_at_a_time:
        return [
            Message(
                message.role,
                tuple(
                    f'The audio says: "{_transcript(part, transcriber)}"'
                    if isinstance(part, Clip)
                    else part
                    for part in message.parts
                ),
            )
            for message in messages
        ]


@lru_cache(maxsize=32)  # learning sends each clip more than once
def _transcript(clip: Clip, transcriber: str) -> str:
    recognise = _pipeline(transcriber)

    import numpy

    from induct_learn.core.media.codec import to_samples

    samples = numpy.frombuffer(to_samples(clip.data, SAMPLE_RATE), numpy.float32).copy()
    # Whisper needs timestamps to move past its first window.
    options = {"return_timestamps": True} if clip.seconds >= WHISPER_WINDOW_SECONDS else {}
    return str(recognise(samples, **options)["text"]).strip()


@cache
def _pipeline(transcriber: str) -> Any:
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
