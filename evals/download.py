"""A benchmark's files: from the user's folder, or fetched once from a pinned revision."""

import json
import logging
import os
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from induct_learn.core import errors
from induct_learn.core.errors import InductLearnError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Files:
    folder: Path
    url: str | None = None  # where to fetch what the folder lacks

    @classmethod
    def cached(cls, url: str) -> "Files":
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return cls(cache / "induct-learn" / url.rpartition("/")[2], url)

    def path(self, name: str) -> Path:
        path = self.folder / name
        # Names come from the data too, which must not be able to send any file to a model.
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InductLearnError(f"The data names {name}, which is outside {self.folder}.")
        if not path.is_file():
            if self.url is None:
                raise InductLearnError(f"{path} is missing. Check the folder given with `data=`.")
            _fetch(f"{self.url}/{name}", path)
        return path

    def text(self, name: str) -> str:
        try:
            return self.path(name).read_text(encoding="utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            raise InductLearnError(f"Cannot read {self.folder / name}: {error}.") from None

    def rows(self, name: str, *fields: str) -> list[dict[str, Any]]:
        """The objects in a JSON or JSON Lines file, each of which must have these fields."""
        text, path = self.text(name), self.folder / name
        lines = [line for line in text.split("\n") if line.strip()]
        try:
            found = list(map(json.loads, lines)) if name.endswith(".jsonl") else json.loads(text)
        except ValueError:
            raise InductLearnError(f"{path} is not valid JSON. Fetch it again.") from None
        rows = found if isinstance(found, list) else [found]
        if not rows:
            raise InductLearnError(f"{path} is empty. Fetch it again.")
        for number, row in enumerate(rows, 1):
            if not isinstance(row, dict) or not row.keys() >= set(fields):
                raise InductLearnError(f"{path}, row {number} needs {', '.join(fields)}.")
        return rows

    def unpack(self, archive: str, member: str) -> None:
        """Fetch the archive that holds the folder `member`, unless that folder is there."""
        if self.url is None or (self.folder / member).is_dir():
            return
        path = self.path(archive)
        try:
            with tempfile.TemporaryDirectory(dir=self.folder) as draft, tarfile.open(path) as tar:
                tar.extractall(draft, filter="data")
                (Path(draft) / member).rename(self.folder / member)
        except (OSError, EOFError, tarfile.TarError) as error:
            raise InductLearnError(
                f"Cannot unpack {path}: {error}. Delete it and try again, or use `data=`."
            ) from None
        path.unlink()


def _fetch(url: str, path: Path) -> None:
    errors.require("eval", "Downloading a benchmark", "pooch")
    import pooch

    logger.info("Downloading %s", url)
    pooch.get_logger().setLevel(logging.WARNING)  # Its advice on hashes is not for our users.
    try:
        pooch.retrieve(url, known_hash=None, fname=path.name, path=path.parent)
    except OSError as error:
        raise InductLearnError(
            f"Cannot download {url}: {error}. Try again, or give a copy's folder with `data=`."
        ) from None
