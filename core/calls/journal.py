"""Replies on disk, each written as it arrives, and the cache that finds them by their request."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from induct_learn.core.errors import InductLearnError
from induct_learn.core.message import Reply, Request
from induct_learn.core.usage import Usage

if TYPE_CHECKING:
    from induct_learn.core.models.model import Model

APPLICATION_ID = int.from_bytes(b"indl")
FORMAT_VERSION = 2
FORMAT_1_CAPS = (8192, 320)  # that release's default caps on tokens


class Entry(NamedTuple):
    reply: Reply  # if the second asking failed, its text is that of the first
    asked_again: bool = False
    failures: int = 0  # runs in which the call has failed


def journal_path(output: Path) -> Path:
    # Two names for one file share its journal, and so its lock.
    return Path(f"{output.resolve()}.journal")


class Journal:
    """Keeps JSON values by key in an SQLite file. With `alone`, nobody else can open it."""

    def __init__(self, path: str | os.PathLike[str], alone: bool = False) -> None:
        self.path = Path(path)
        with self._explaining():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(
                path, 0.2 if alone else 30, isolation_level=None, check_same_thread=False
            )
        try:
            if alone:  # the system lets go of this lock however the process ends
                self._sql("PRAGMA locking_mode = EXCLUSIVE")
            if self._sql("PRAGMA application_id") != APPLICATION_ID:
                # SQLite takes a file of one byte for an empty database.
                if self._sql("SELECT count(*) FROM sqlite_master") or self.path.stat().st_size == 1:
                    raise self._not_a_journal()
                self._sql(f"PRAGMA application_id = {APPLICATION_ID}")
                self._sql(f"PRAGMA user_version = {FORMAT_VERSION}")
            self.format_version: int = self._sql("PRAGMA user_version") or 1
            # A write then outlives the process without waiting for the disk.
            self._sql("PRAGMA journal_mode = WAL")
            self._sql("PRAGMA synchronous = NORMAL")
            self._sql("CREATE TABLE IF NOT EXISTS kept (key BLOB PRIMARY KEY, value TEXT)")
        except BaseException:
            self.close()
            raise

    def get(self, key: bytes) -> Entry | None:
        if (kept := self.recall(key)) is None:
            return None
        progress = kept.pop("progress", ())  # format 1 has neither this nor the cut
        kept["usage"], kept["cut_at"] = Usage(**kept["usage"]), kept.pop("cut", None)
        return Entry(Reply(**kept), *progress)

    def __setitem__(self, key: bytes, entry: Entry) -> None:
        reply, *progress = entry
        kept = vars(reply) | {"usage": vars(reply.usage), "progress": progress}
        kept["cut"] = kept.pop("cut_at")
        self.note(key, kept)

    @property
    def is_empty(self) -> bool:
        return not self._sql("SELECT 1 FROM kept LIMIT 1")

    def recall(self, key: bytes) -> Any:
        """Give the value that was noted under a key, or None."""
        return json.loads(self._sql("SELECT value FROM kept WHERE key = ?", key) or "null")

    def note(self, key: bytes, value: object) -> None:
        """Keep any JSON value, such as what a run knows about its output."""
        self._sql("INSERT OR REPLACE INTO kept VALUES (?, ?)", key, json.dumps(value))

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Make the writes in this block one transaction."""
        with self._explaining(), self._database:
            self._sql("BEGIN")
            yield

    def sync(self) -> None:
        """Make what has been written so far outlast a power cut too."""
        self._sql("PRAGMA wal_checkpoint(FULL)")

    def close(self) -> None:
        self._database.close()

    def _sql(self, statement: str, *values: object) -> Any:
        """Run a statement, and give the first value that it returns."""
        with self._explaining():
            rows = self._database.execute(statement, values).fetchall()
        return rows[0][0] if rows else None

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            code = getattr(error, "sqlite_errorname", "")
            if code.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
                raise self._not_a_journal() from None
            raise InductLearnError(
                f"Another run is using {self.path}. Wait for it to end, or choose another output."
                if code.startswith("SQLITE_BUSY")
                else f"Cannot write {self.path}: {getattr(error, 'strerror', error)}. Check the "
                "free space and the permissions there."
            ) from None

    def _not_a_journal(self) -> InductLearnError:
        return InductLearnError(
            f"{self.path} is not a journal of replies, or is damaged. Move it away, or choose "
            "another path."
        )


class ReplyCache:
    """Finds the reply to a request: in a journal, or else in memory for the length of a batch."""

    def __init__(self, model: "Model", journal: Journal | None) -> None:
        self.entries: Journal | dict[bytes, Entry] = journal or {}
        self._cap, self._identity = model.max_tokens, model.identity
        # Format 1 had the cap on tokens in each key.
        self._caps = (self._cap, *FORMAT_1_CAPS) if journal and journal.format_version == 1 else ()

    def key(self, request: Request, cap: int | None = None) -> bytes:
        """Digest everything that decides the reply."""
        content = [
            [role, [part if isinstance(part, str) else [part.file_id or part.id] for part in parts]]
            for role, parts in request.messages
        ]
        text = json.dumps([content, request.schema] if request.schema else content)
        return hashlib.sha256((self._identity(cap) + text).encode()).digest()[:16]

    def find(self, key: bytes, request: Request) -> Entry | None:
        """Give the entry for a request. One of format 1 is stored again under today's key."""
        if entry := self.entries.get(key):
            return entry
        for cap in self._caps:
            if entry := self.entries.get(self.key(request, cap)):
                reply = entry.reply
                if "cut off" in str(reply.problem):
                    reply = replace(reply, cut_at=cap)
                elif not (reply.text.strip() or reply.problem):
                    reply = Reply("", reply.usage, "the reply was empty", failed=True)
                self.entries[key] = entry = Entry(reply)
                break
        return entry

    def is_final(self, entry: Entry | None, request: Request) -> bool:
        """Say whether the request needs no further call."""
        if entry is None or entry.reply.failed or (entry.reply.cut_at or self._cap) < self._cap:
            return False
        return validation_error(entry, request) is None


def validation_error(entry: Entry, request: Request) -> str | None:
    """Say what to tell the model, if the entry holds a first reply that fails validation."""
    reply = entry.reply
    is_first = reply.text if reply.failed else not (reply.problem or entry.asked_again)
    return request.validator(reply.text) if request.validator and is_first else None
