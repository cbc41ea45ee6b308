"""Decoding and encoding audio with PyAV, from the audio extra."""

import io
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from induct_learn.core.errors import require

require("audio", "Converting audio, or reading Ogg, M4A or WebM,", "av")

import av  # noqa: E402

MP3_RATE = 22_050
MP3_BITS_PER_SECOND = 64_000
# PyAV 18, the last for Python 3.11, needs this for a tag that is not UTF-8. 19 has no such option.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}


def decoded_seconds(data: bytes, stop_after: float) -> float | None:
    """Give how long the audio plays, or None if it cannot be decoded."""
    seconds = 0.0
    try:
        for frame in _frames(data):
            seconds += frame.samples / frame.sample_rate
            if seconds > stop_after:
                break
    except (av.FFmpegError, IndexError):  # IndexError: there is no audio stream
        return None
    return seconds


def to_mp3(data: bytes) -> bytes:
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp3") as output:
        stream = output.add_stream("mp3", MP3_RATE, layout="mono", bit_rate=MP3_BITS_PER_SECOND)
        for frame in _frames(data):
            frame.pts = None
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return buffer.getvalue()


def to_samples(data: bytes, rate: int) -> Any:
    """Decode to an array of mono 32-bit float samples."""
    resampler = av.AudioResampler("flt", "mono", rate)
    resampled = map(resampler.resample, chain(_frames(data), [None]))  # None flushes it
    return np.concatenate([frame.to_ndarray()[0] for frames in resampled for frame in frames])


def _frames(data: bytes) -> Iterator[av.AudioFrame]:
    with av.open(io.BytesIO(data), "r", **ANY_TAGS) as container:
        yield from container.decode(container.streams.audio[0])
