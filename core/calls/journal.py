"""Replies on disk, each written as it arrives, so that no crash loses one that was paid for."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from induct_learn.core.errors import InductLearnError
from induct_learn.core.message import Reply
from induct_learn.core.usage import Usage

APPLICATION_ID = int.from_bytes(b"indl")
FORMAT_VERSION = 2


class Entry(NamedTuple):
    reply: Reply  # if the second asking failed, its text is that of the first
    asked_again: bool = False
    failures: int = 0  # runs in which the call has failed


def journal_path(output: Path) -> Path:
    target = output.resolve()  # two names for one file share its journal, and so its lock
    return target.with_name(f"{target.name}.journal")


class Journal:
    """An SQLite file of replies by key. With `alone`, nobody else can open it meanwhile."""

    def __init__(self, path: str | os.PathLike[str], alone: bool = False) -> None:
        self.path = Path(path)
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(
                self.path,
                timeout=0.2 if alone else 30,
                isolation_level=None,
                check_same_thread=False,
            )
        except (OSError, sqlite3.Error) as error:
            raise self._explained(error) from None
        try:
            self._set_up(alone)
        except BaseException:
            self.close()
            raise

    def get(self, key: bytes) -> Entry | None:
        if (kept := self.recall(key)) is None:
            return None
        reply = Reply(
            kept["text"],
            Usage(**kept["usage"]),
            kept["problem"],
            kept["failed"],
            cut_at=kept.get("cut"),  # this and what follows are not in format 1
            logprob=kept.get("logprob"),
        )
        return Entry(reply, *kept.get("progress", ()))

    def __setitem__(self, key: bytes, entry: Entry) -> None:
        reply, *progress = entry
        kept = {
            "text": reply.text,
            "problem": reply.problem,
            "failed": reply.failed,
            "cut": reply.cut_at,
            "logprob": reply.logprob,
            "usage": vars(reply.usage),
            "progress": progress,
        }
        self.note(key, kept)

    @property
    def is_empty(self) -> bool:
        return not self._one("SELECT 1 FROM kept LIMIT 1")

    def recall(self, key: bytes) -> Any:
        text = self._one("SELECT value FROM kept WHERE key = ?", key)
        return None if text is None else json.loads(text)

    def note(self, key: bytes, value: object) -> None:
        """Keep any JSON value, such as what a run knows about its output."""
        self._one("INSERT OR REPLACE INTO kept VALUES (?, ?)", key, json.dumps(value))

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        self._one("BEGIN")
        try:
            yield
            self._one("COMMIT")
        finally:
            self._database.rollback()

    def sync(self) -> None:
        """What has been written so far then outlasts a power cut too."""
        self._one("PRAGMA wal_checkpoint(FULL)")

    def close(self) -> None:
        self._database.close()

    def _set_up(self, alone: bool) -> None:
        if alone:  # the system lets go of this lock however the process ends
            self._one("PRAGMA locking_mode = EXCLUSIVE")
        if self._one("PRAGMA application_id") != APPLICATION_ID:
            # SQLite takes a file of one byte for an empty database.
            if self._one("SELECT count(*) FROM sqlite_master") or self.path.stat().st_size == 1:
                raise self._not_a_journal()
            self._one(f"PRAGMA application_id = {APPLICATION_ID}")
            self._one(f"PRAGMA user_version = {FORMAT_VERSION}")
        self.format_version: int = self._one("PRAGMA user_version") or 1
        # A write then outlives the process without waiting for the disk.
        self._one("PRAGMA journal_mode = WAL")
        self._one("PRAGMA synchronous = NORMAL")
        self._one("CREATE TABLE IF NOT EXISTS kept (key BLOB PRIMARY KEY, value TEXT)")

    def _one(self, statement: str, *values: object) -> Any:
        try:
            rows = self._database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise self._explained(error) from None
        return rows[0][0] if rows else None

    def _explained(self, error: Exception) -> InductLearnError:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith("SQLITE_BUSY"):
            return InductLearnError(
                f"Another run is using {self.path}. Wait for it to end, or choose another output."
            )
        if code.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
            return self._not_a_journal()
        return InductLearnError(
            f"Cannot write {self.path}: {getattr(error, 'strerror', error)}. Check the free space "
            "and the permissions there."
        )

    def _not_a_journal(self) -> InductLearnError:
        return InductLearnError(
            f"{self.path} is not a journal of replies, or is damaged. Move it away, or choose "
            "another path."
        )
