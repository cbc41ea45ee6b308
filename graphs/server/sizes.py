"""The policy's limits on data: what a state may hold, and what one model call may send."""

import hashlib
from collections.abc import Mapping
from typing import Any

from induct_learn.core.clip import Clip
from induct_learn.core.errors import InductLearnError
from induct_learn.core.message import Message, clips_in
from induct_learn.graphs.server.policy import Policy

CLIPS_REMEMBERED = 10_000

_measured: dict[bytes, tuple[str, float]] = {}


def check_state(state: Mapping[str, Any], policy: Policy) -> None:
    """Sizes come first, so that nothing too large is ever decoded."""
    prompt = state.get("prompt") or {}
    if not isinstance(prompt, dict):
        raise InductLearnError("`prompt` should be a learned prompt. For a stored one, use `name`.")
    shown = _listed(prompt, "demonstrations")
    policy.require("max_examples", len(shown), "The number of demonstrations is")
    for one in shown:
        _check_clip(one.get("audio") if isinstance(one, dict) else None, policy)
    fixed = {name: value for name, value in prompt.items() if name != "examples"}
    policy.require("max_request_characters", _characters(fixed), "The prompt's length is")
    policy.require("max_examples", len(bank := _listed(prompt, "examples")), "The bank's size is")
    longest = max(map(_characters, bank), default=0)
    policy.require("max_characters", longest, "One of the prompt's examples has length")

    for kind, groups in {
        "examples": (["examples"], ["pool"]),
        "questions": (["questions"], ["asked"]),
    }.items():
        for keys in groups:
            items = [one for key in keys for one in _listed(state, key)]
            policy.require(f"max_{kind}", len(items), f"The number of {kind} is")
            for one in items:
                policy.require("max_characters", _characters(one), f"One of the {kind} has length")
                _check_clip(one.get("audio") if isinstance(one, dict) else None, policy)
    for key in ("task", "instruction"):
        if not isinstance(text := state.get(key) or "", str):
            raise InductLearnError(f"`{key}` should be text.")
        policy.require("max_characters", len(text), f"The length of `{key}` is")

    policy.require(
        "max_request_characters", _characters(state.get("lesson")), "The lesson's length is"
    )
    for packed in (state.get("clips") or {}).values():
        _check_clip(packed["base64"], policy)
        # Nodes trust a packed clip, but a caller can write one into the state.
        if _measure(packed["base64"]) != (packed["format"], packed["seconds"]):
            raise InductLearnError("A clip in the state was altered. Give audio in the input.")


def check_request(messages: list[Message], policy: Policy) -> None:
    characters = sum(len(message.text) for message in messages)
    policy.require("max_request_characters", characters, "The length of one model request is")
    seconds = round(sum(clip.seconds for clip in clips_in(messages)), 1)
    policy.require("max_audio_seconds", seconds, "The seconds of audio in one model request are")


def _listed(data: Mapping[str, Any], key: str) -> list[Any]:
    if not isinstance(items := data.get(key) or [], list):
        raise InductLearnError(f"`{key}` should be a list.")
    return items


def _characters(value: object) -> int:
    if isinstance(value, dict):
        return sum(
            _characters(one)
            for key, one in value.items()
            if key != "audio" or isinstance(one, dict | list)
        )
    if isinstance(value, list):
        return sum(map(_characters, value))
    return 0 if value is None else len(str(value))


def _check_clip(base64: object, policy: Policy) -> None:
    size = len(str(base64 or "").rstrip("=")) * 3 // 4
    policy.require("max_clip_bytes", size, "A clip's size in bytes is")


def _measure(base64: str) -> tuple[str, float]:
    """Decodes a clip once, not before every node, and remembers it without keeping its bytes."""
    digest = hashlib.sha256(base64.encode()).digest()
    if not (known := _measured.get(digest)):
        if len(_measured) >= CLIPS_REMEMBERED:
            _measured.clear()
        clip = Clip.from_base64(base64)
        known = _measured[digest] = clip.format, clip.seconds
    return known
