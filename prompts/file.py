"""The prompt file: YAML that a person can edit, with any clips in a folder beside it."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from induct_learn.core.atomic import write_atomically
from induct_learn.core.clip import Clip
from induct_learn.core.errors import InductLearnError

MAX_BYTES = 5 * 2**20
MAX_DEPTH = 20
MAX_VALUES = 50_000
HEADER = "# An induct-learn prompt. Edits take effect; `learned` is a record and is never sent.\n"

_JSON_WORD = re.compile(
    r"(?:true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)$"
)
_HASH_IN_TEXT = re.compile(r" +#(?:[^\s\0]| \d)")  # "order #12", as against " # a comment"


class _Loader(yaml.BaseLoader):
    """Reads every value as text, so that `No` and `007` stay as typed."""

    depth = values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        self.values += 1
        if self.check_event(yaml.AliasEvent):  # a few aliases can expand to gigabytes
            raise _mistake("aliases are not allowed; quote text that starts with *", self)
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str") or event.anchor:
            raise _mistake("YAML would drop a first word that starts with ! or &; quote it", self)
        if self.depth > MAX_DEPTH or self.values > MAX_VALUES:
            raise _mistake(f"over the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values", self)
        node = super().compose_node(parent, index)
        self.depth -= 1
        if isinstance(node, yaml.ScalarNode) and not node.style:
            end: Any = node.end_mark
            if _HASH_IN_TEXT.match(end.buffer, end.pointer):
                problem = "YAML would drop the text from # on; put the value in quotes"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=end)
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"the field `{key.value}` appears twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        fields = super().construct_mapping(node, deep)
        if fields.get("type") == "json" and "schema" in fields:
            fields["schema"] = next(_typed(one) for key, one in node.value if key.value == "schema")
        return fields


def _typed(node: Any) -> Any:
    """Within a JSON Schema, an unquoted value means what it does in JSON."""
    if isinstance(node, yaml.MappingNode):
        return {key.value: _typed(value) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return list(map(_typed, node.value))
    return json.loads(node.value) if not node.style and _JSON_WORD.match(node.value) else node.value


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


def read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InductLearnError(f"{path} is over the limit of {MAX_BYTES >> 20} MB.")
        data = yaml.load(content, _Loader)
    except OSError as error:
        raise InductLearnError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InductLearnError(
            f"{path}{line}: {error.problem}. Check that line's indentation and quotes."
        ) from None
    except yaml.YAMLError:
        raise InductLearnError(f"{path} is not plain UTF-8 text. Save it as UTF-8.") from None
    if not isinstance(data, dict):
        raise InductLearnError(f"{path} is not a prompt file. Make one with `induct-learn learn`.")
    for emptied in ("demonstrations", "labels", "learned", "input_columns"):
        if data.get(emptied) == "":
            del data[emptied]
    return _with_clips(data, path)


def is_prompt_file(path: Path) -> bool:
    """Also true of one that an edit has broken."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return re.search(rb"^format_version:", stream.read(MAX_BYTES), re.M) is not None


def _with_clips(data: dict[str, Any], path: Path) -> dict[str, Any]:
    """The file's data with each clip's path replaced by the clip."""
    folder = path.resolve().parent
    for one in data.get("demonstrations", []):
        if isinstance(one, dict) and "audio" in one:
            clip = (folder / str(one["audio"])).resolve()
            # Otherwise a shared prompt file could send any recording on this machine.
            if not clip.is_relative_to(folder):
                raise InductLearnError(f"{path}: keep the clip {one['audio']} in its folder.")
            one["audio"] = Clip.open(clip)
    return data


def write(path: Path, data: dict[str, Any], clips: list[Clip | None]) -> None:
    for one, clip in zip(data["demonstrations"], clips, strict=True):
        if clip:
            one["audio"] = f"{path.stem}.clips/{clip.id}.{clip.format}"
            write_atomically(path.resolve().parent / one["audio"], clip.data)
    text = yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
    content = (HEADER + text).encode()
    if len(content) > MAX_BYTES:
        raise InductLearnError(f"The prompt is over the limit of {MAX_BYTES >> 20} MB. Lower `k=`.")
    write_atomically(path, content)


def _mistake(problem: str, loader: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=loader.peek_event().start_mark)
