"""Token counts that err on the high side, for where too low a guess would lose something."""

import string
from collections.abc import Iterable

from induct_learn.core.message import Message, media_in

_LETTERS = (string.ascii_letters + " ").encode()
_BEYOND_ASCII = bytes(range(128, 256))
FRAMING_TOKENS = 8


def generous_tokens(messages: Iterable[Message]) -> int:
    """Three letters to a token, two bytes of another script, and each digit or sign by itself."""
    messages = list(messages)
    text = "".join(message.text for message in messages).encode(errors="replace")
    others = text.translate(None, _LETTERS)
    signs = len(others.translate(None, _BEYOND_ASCII))
    media = sum(one.tokens for one in media_in(messages))
    written = (len(text) - len(others)) / 3 + (len(others) - signs) / 2 + signs
    return round(written + media) + FRAMING_TOKENS * len(messages)
