"""The prompt file: YAML that a person can edit, with any media in a folder beside it."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from induct_learn.core.atomic import write_atomically
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.media.base import Media
from induct_learn.core.media.kinds import KINDS

MAX_BYTES = 20 * 2**20
# A list or mapping whose lines were all deleted is read as empty text.
BLOCKS = "demonstrations labels learned input_columns rules examples bank classifier doubt".split()  # noqa: SIM905
HEADER = "# An induct-learn prompt. Edits take effect; `learned` is a record and is never sent.\n"
MAX_DEPTH = 20
MAX_VALUES = 500_000
_JSON_WORD = re.compile(
    r"(?:true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)$"
)
_HASH_IN_TEXT = re.compile(r" +#(?:\S| \d)")  # "order #12", as against " # a comment"


def read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InductLearnError(f"{path} is over the limit of {MAX_BYTES >> 20} MB.")
        data = load_yaml(content.decode(json.detect_encoding(content)))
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
    return _with_media({k: v for k, v in data.items() if v != "" or k not in BLOCKS}, path)


def is_prompt_file(path: Path) -> bool:
    """Tell whether it is a prompt file, even one that an edit has broken."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        content = stream.read(MAX_BYTES)
    text = content.decode(json.detect_encoding(content), "replace")
    return re.search(r'^\W*format_version"?:', text, re.M) is not None


def _with_media(data: dict[str, Any], path: Path) -> dict[str, Any]:
    """Replace each path in the file's data with its media."""
    folder = path.resolve().parent
    for example in data.get("demonstrations", []):
        for kind in KINDS.keys() & (example if isinstance(example, dict) else ()):
            file = (folder / str(example[kind])).resolve()
            # Otherwise a shared prompt file could send any recording or scan on this machine.
            if not file.is_relative_to(folder):
                raise InductLearnError(
                    f"{path}: keep the {KINDS[kind].noun} {example[kind]} in its folder."
                )
            example[kind] = KINDS[kind].open(file)
    return data


def media_folder(path: Path, media: Media) -> str:
    """Name the media's folder, such as routing.clips beside routing.yaml."""
    return f"{path.stem}.{media.noun}s"


def write(path: Path, data: dict[str, Any], demonstrations: list[Example]) -> None:
    for written, example in zip(data["demonstrations"], demonstrations, strict=True):
        for media in example.media:
            written[media.kind] = f"{media_folder(path, media)}/{media.id}.{media.format}"
            write_atomically(path.resolve().parent / written[media.kind], media.data)
    content = (HEADER + dump_yaml(data)).encode()
    if len(content) > MAX_BYTES:
        raise InductLearnError(f"The prompt is over the limit of {MAX_BYTES >> 20} MB. Lower `k=`.")
    write_atomically(path, content)


def load_yaml(text: str) -> Any:
    """Read YAML with every value as typed, so that `No` and `007` need no quotes.

    It goes by libyaml's events, which is ten times as fast as a loader with the same checks.
    """
    reader = _Reader(text)
    starts = (event for event in reader.events if isinstance(event, yaml.NodeEvent))
    first = next(starts, None)
    data = first and reader.value(first, ())
    if second := next(starts, None):
        raise _mistake("a second document starts here", second)
    return data


def dump_yaml(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


class _Reader:
    def __init__(self, text: str) -> None:
        self.events: Iterator[Any] = yaml.parse(text, yaml.CBaseLoader)
        self._text, self._count = text, 0

    def value(self, event: Any, path: tuple[str, ...]) -> Any:
        self._count += 1
        if isinstance(event, yaml.AliasEvent):  # a few aliases can expand to gigabytes
            raise _mistake("aliases are not allowed; quote text that starts with *", event)
        if event.anchor or event.tag not in (None, "tag:yaml.org,2002:str"):
            raise _mistake("YAML would drop a first word that starts with ! or &; quote it", event)
        if len(path) >= MAX_DEPTH + 20 * ("schema" in path) or self._count > MAX_VALUES:
            raise _mistake(f"over the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values", event)
        if isinstance(event, yaml.ScalarEvent):
            return event.value if event.style else self._plain(event, path)
        if isinstance(event, yaml.SequenceStartEvent):
            return [self.value(item, (*path, "")) for item in self._until(yaml.SequenceEndEvent)]
        fields = {}
        for key in self._until(yaml.MappingEndEvent):
            if (name := str(self.value(key, ("",) * (len(path) + 1)))) in fields:
                raise _mistake(f"the field `{name}` appears twice", key)
            fields[name] = self.value(next(self.events), (*path, name))
        return fields

    def _plain(self, event: Any, path: tuple[str, ...]) -> Any:
        if _HASH_IN_TEXT.match(self._text, event.end_mark.index):
            raise _mistake("YAML would drop the text from # on; put the value in quotes", event)
        # Within a JSON Schema, an unquoted value means what it does in JSON.
        typed = path[:2] == ("answer", "schema") and _JSON_WORD.match(event.value)
        return json.loads(event.value) if typed else event.value

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self.events), end):
            yield event


def _mistake(problem: str, event: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.Node:
        # YAML reads these as line breaks, which only double quotes keep apart from "\n".
        odd_breaks = any(mark in text for mark in "\x85\u2028\u2029")
        style = '"' if odd_breaks or _JSON_WORD.match(text) else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def represent_items(self, items: list[Any]) -> yaml.Node:
        numbers = all(isinstance(item, int) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=numbers)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(list, _Dumper.represent_items)
