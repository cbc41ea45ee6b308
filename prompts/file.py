"""The prompt file: YAML that a person can edit, with any media in a folder beside it."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from induct_learn.core.atomic import write_atomically
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.media import Media
from induct_learn.core.media_kinds import KINDS
from induct_learn.prompts import yaml_text

MAX_BYTES = 20 * 2**20
HEADER = "# An induct-learn prompt. Edits take effect; `learned` is a record and is never sent.\n"


def read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InductLearnError(f"{path} is over the limit of {MAX_BYTES >> 20} MB.")
        data = yaml_text.load(content.decode(json.detect_encoding(content)))
    except OSError as error:
        raise InductLearnError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InductLearnError(
            f"{path}{line}: {error.problem}. Check that line's indentation and quotes."
        ) from None
    except (yaml.YAMLError, UnicodeError):
        raise InductLearnError(f"{path} is not plain UTF-8 text. Save it as UTF-8.") from None
    if not isinstance(data, dict):
        raise InductLearnError(f"{path} is not a prompt file. Make one with `induct-learn learn`.")
    for emptied in (
        "demonstrations",
        "labels",
        "learned",
        "input_columns",
        "rules",
        "examples",
        "bank",
        "classifier",
        "doubt",
    ):
        if data.get(emptied) == "":
            del data[emptied]
    return _with_media(data, path)


def is_prompt_file(path: Path) -> bool:
    """Also true of one that an edit has broken."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        content = stream.read(MAX_BYTES)
    text = content.decode(json.detect_encoding(content), "replace")
    return re.search(r'^\W*format_version"?:', text, re.M) is not None


def _with_media(data: dict[str, Any], path: Path) -> dict[str, Any]:
    """The file's data with each path replaced by its media."""
    folder = path.resolve().parent
    for one in data.get("demonstrations", []):
        for kind in KINDS.keys() & (one if isinstance(one, dict) else ()):
            file = (folder / str(one[kind])).resolve()
            # Otherwise a shared prompt file could send any recording or scan on this machine.
            if not file.is_relative_to(folder):
                raise InductLearnError(
                    f"{path}: keep the {KINDS[kind].noun} {one[kind]} in its folder."
                )
            one[kind] = KINDS[kind].open(file)
    return data


def media_folder(path: Path, media: Media) -> str:
    """Such as routing.clips, beside routing.yaml."""
    return f"{path.stem}.{media.noun}s"


def write(path: Path, data: dict[str, Any], demonstrations: list[Example]) -> None:
    for written, one in zip(data["demonstrations"], demonstrations, strict=True):
        for media in one.media:
            written[media.kind] = f"{media_folder(path, media)}/{media.id}.{media.format}"
            write_atomically(path.resolve().parent / written[media.kind], media.data)
    content = (HEADER + yaml_text.dump(data)).encode()
    if len(content) > MAX_BYTES:
        raise InductLearnError(f"The prompt is over the limit of {MAX_BYTES >> 20} MB. Lower `k=`.")
    write_atomically(path, content)
