"""Which requests have a reply already: in a journal, or for the length of one batch."""

import hashlib
import json
from dataclasses import replace

from induct_learn.core.calls.journal import Entry, Journal
from induct_learn.core.message import Request
from induct_learn.core.models.model import Model

FORMAT_1_CAPS = (8192, 320)  # its defaults


class Memory:
    def __init__(self, model: Model, journal: Journal | None) -> None:
        self.entries: Journal | dict[bytes, Entry] = journal or {}
        self._cap, self._identity = model.max_tokens, model.identity()
        # Format 1 had the cap on tokens in each key.
        caps = (self._cap, *FORMAT_1_CAPS) if journal and journal.format_version == 1 else ()
        self._earlier = {cap: model.identity(cap) for cap in caps}

    def key(self, request: Request, identity: str | None = None) -> bytes:
        """A digest of everything that decides the reply."""
        content = [
            [role, [part if isinstance(part, str) else [part.file_id or part.id] for part in parts]]
            for role, parts in request.messages
        ]
        text = json.dumps([content, request.schema] if request.schema else content)
        return hashlib.sha256(((identity or self._identity) + text).encode()).digest()[:16]

    def find(self, key: bytes, request: Request) -> Entry | None:
        if entry := self.entries.get(key):
            return entry
        for cap, identity in self._earlier.items():
            if entry := self.entries.get(self.key(request, identity)):
                cut_at = cap if "cut off" in (entry.reply.problem or "") else None
                reply = replace(entry.reply, cut_at=cut_at)
                if not (reply.text.strip() or reply.problem):
                    reply = replace(reply, text="", problem="the reply was empty", failed=True)
                self.entries[key] = entry = Entry(reply)
                return entry
        return None

    def is_final(self, entry: Entry | None, request: Request) -> bool:
        """False if the request still needs a call."""
        if entry is None or entry.reply.failed or (entry.reply.cut_at or self._cap) < self._cap:
            return False
        return entry.asked_again or objection(entry, request) is None


def objection(entry: Entry, request: Request) -> str | None:
    """What to tell the model, if the entry holds a first reply that does not fit."""
    reply = entry.reply
    is_first = bool(reply.text) if reply.failed else not (reply.problem or entry.asked_again)
    return request.validator(reply.text) if request.validator and is_first else None
