"""The policy's limits on data: what a state may hold, and what one model call may send."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from induct_learn.core.errors import InductLearnError
from induct_learn.core.media.kinds import KINDS, pack
from induct_learn.core.message import Message, clips_in, media_in
from induct_learn.graphs.server.policy import Policy

MEDIA_REMEMBERED = 10_000

_unaltered: set[bytes] = set()


def check_state(state: Mapping[str, Any], policy: Policy) -> None:
    """Sizes come first, so that nothing too large is ever decoded."""
    prompt = state.get("prompt") or {}
    if not isinstance(prompt, dict):
        raise InductLearnError("`prompt` should be a learned prompt. For a stored one, use `name`.")
    shown = _listed(prompt, "demonstrations")
    policy.require("max_examples", len(shown), "The number of demonstrations is")
    for one in shown:
        _check_media(one, policy)
    fixed = {name: value for name, value in prompt.items() if name != "examples"}
    policy.require("max_request_characters", _characters(fixed), "The prompt's length is")
    # Corrections join the bank, and a prompt that is too large to serve must not be stored.
    size = len(bank := _listed(prompt, "examples")) + len(_listed(state, "corrections"))
    policy.require("max_examples", size, "The bank's size is")
    longest = max(map(_characters, bank), default=0)
    policy.require("max_characters", longest, "One of the prompt's examples has length")

    for key in ("examples", "corrections", "dataset", "questions", "asked"):
        kind = "questions" if key in ("questions", "asked") else "examples"
        policy.require(f"max_{kind}", len(items := _listed(state, key)), f"The number of {kind} is")
        for item in items:
            policy.require("max_characters", _characters(item), f"One of the {kind} has length")
            _check_media(item, policy)
    for key in ("task", "instruction"):
        if not isinstance(text := state.get(key) or "", str):
            raise InductLearnError(f"`{key}` should be text.")
        policy.require("max_characters", len(text), f"The length of `{key}` is")

    for key in ("plan", "new_label"):
        policy.require("max_request_characters", _characters(state.get(key)), f"`{key}` has length")
    for packed in (state.get("media") or {}).values():
        _check_media({packed["kind"]: packed["data"]}, policy)
        _refuse_altered(packed)


def check_request(messages: list[Message], policy: Policy) -> None:
    characters = sum(len(message.text) for message in messages)
    policy.require("max_request_characters", characters, "The length of one model request is")
    seconds = round(sum(clip.seconds for clip in clips_in(messages)), 1)
    policy.require("max_audio_seconds", seconds, "The seconds of audio in one model request are")
    pages = sum(one.pages for one in media_in(messages))
    policy.require("max_pages", pages, "The images and pages in one model request are")


def _listed(data: Mapping[str, Any], key: str) -> list[Any]:
    if not isinstance(items := data.get(key) or [], list):
        raise InductLearnError(f"`{key}` should be a list.")
    return items


def _characters(value: object) -> int:
    if isinstance(value, dict):
        return sum(
            _characters(one)
            for key, one in value.items()
            if key not in KINDS or isinstance(one, dict | list)
        )
    if isinstance(value, list):
        return sum(map(_characters, value))
    return 0 if value is None else len(str(value))


def _check_media(item: object, policy: Policy) -> None:
    if not isinstance(item, dict):
        return
    for kind, media in KINDS.items():
        size = len(str(item.get(kind) or "").rstrip("=")) * 3 // 4
        policy.require("max_media_bytes", size, f"The size in bytes of one {media.noun} is")


def _refuse_altered(packed: dict[str, Any]) -> None:
    """Nodes trust packed media, but a caller can write some into the state.

    Each is decoded once, not before every node, and remembered without keeping its bytes.
    """
    digest = hashlib.sha256(json.dumps(packed, sort_keys=True).encode()).digest()
    if digest in _unaltered:
        return
    media = KINDS.get(packed["kind"])
    if not media or pack(media.from_base64(packed["data"])) != packed:
        raise InductLearnError("Media in the state was altered. Give it in the input.")
    if len(_unaltered) >= MEDIA_REMEMBERED:
        _unaltered.clear()
    _unaltered.add(digest)
