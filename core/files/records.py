"""The one reader behind examples, inputs and test sets."""

import os
import re
from collections.abc import Generator
from pathlib import Path

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.columns import Columns
from induct_learn.core.files.delimited import read_delimited
from induct_learn.core.files.json_rows import read_json
from induct_learn.core.files.rows import FieldRow
from induct_learn.core.files.source import open_bytes, open_text
from induct_learn.core.files.table import read_table

ZIP = b"PK\x03\x04"
OLD_OR_LOCKED_EXCEL = b"\xd0\xcf\x11\xe0"
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
OTHER_SUFFIXES = (".yaml", ".yml", ".xml", ".html", ".parquet", ".pdf", ".gz", ".ods", ".docx")
JSON_START = re.compile(r'\s*(\{\s*"|\[\s*[\[{"\]])')


class Source:
    """A file of rows, or "-" for standard input."""

    def __init__(self, source: str | os.PathLike[str]) -> None:
        self.path = None if source == "-" else Path(os.path.expanduser(source))  # noqa: PTH111
        self.name = self.path.name if self.path else "standard input"
        # Fixed now, as rows are read lazily and the working directory may change.
        self.folder = self.path.absolute().parent if self.path else Path.cwd()

    def records(self, columns: Columns) -> Generator[FieldRow, None, None]:
        suffix = self.path.suffix.lower() if self.path else ""
        with open_bytes(self.path, self.name) as file:
            signature = file.read(4)
            file.seek(0)
            if signature == OLD_OR_LOCKED_EXCEL:
                raise InductLearnError(
                    f"{self.name} is an old or password-protected Excel file. "
                    "Save it as xlsx or CSV, with no password."
                )
            if suffix in OTHER_SUFFIXES:
                raise InductLearnError(
                    f"{self.name} is not CSV, TSV, xlsx, JSON or JSON Lines. Save it as one."
                )
            if signature == ZIP:
                from induct_learn.core.files.workbook import read_sheet

                yield from read_table(read_sheet(file, self.name, columns), columns, typed=False)
                return
            with open_text(file, self.name, columns.encoding) as text:
                looks_like_json = JSON_START.match(text.read(1000).lstrip("\ufeff"))
                text.seek(0)
                if suffix in JSON_SUFFIXES or (looks_like_json and not columns.delimiter):
                    yield from read_json(text, self.name, columns)
                else:
                    rows = read_delimited(text, self.name, suffix, columns)
                    yield from read_table(rows, columns, typed=True)
