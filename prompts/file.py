"""The prompt file: YAML that a person can edit, its media beside it, and its earlier formats."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import yaml

from induct_learn.core.answers.parsing import parse_json
from induct_learn.core.atomic import write_atomically
from induct_learn.core.errors import InductLearnError, tell
from induct_learn.core.example import Example
from induct_learn.core.media.kinds import KINDS, Media

Fields = dict[str, Any]

FORMAT_VERSION = 3
MAX_BYTES = 20 * 2**20
# A list or mapping whose lines were all deleted is read as empty text.
BLOCKS = (  # noqa: SIM905
    "demonstrations labels learned improved input_columns rules examples bank classifier doubt "
    "relearn_at"
).split()
HEADER = "# An induct-learn prompt. Edits take effect; `learned` is a record and is never sent.\n"
MAX_DEPTH = 20
MAX_VALUES = 500_000
_JSON_WORD = re.compile(
    r"(?:true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)$"
)
# YAML reads these marks as line breaks, which only double quotes keep apart from "\n".
_NEEDS_QUOTES = re.compile(f"[\x85\u2028\u2029]|^{_JSON_WORD.pattern}")
_HASH_IN_TEXT = re.compile(r" +#(?:\S| \d)")  # "order #12", as against " # a comment"
_CODE = re.compile(r"^0\d|\.\d{3}$|\.\d*0$|,")  # a number whose spelling may be the point


def read(path: Path) -> Fields:
    """Read a prompt file's data, with media in place of their paths."""
    try:
        content = _first_bytes(path)
        if len(content) > MAX_BYTES:
            raise InductLearnError(f"{path} is over the limit of {MAX_BYTES >> 20} MB.")
        data = _load_yaml(content.decode(json.detect_encoding(content)))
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
    return {name: value for name, value in data.items() if value != "" or name not in BLOCKS}


def is_prompt_file(path: Path) -> bool:
    """Tell whether it is a prompt file, even one that an edit has broken."""
    content = _first_bytes(path) if path.is_file() else b""
    text = content.decode(json.detect_encoding(content), "replace")
    return bool(re.search(r'^\W*format_version"?:', text, re.M))


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(MAX_BYTES + 1)


def media_folder(path: Path, media: Media) -> str:
    """Name the media's folder, such as routing.clips beside routing.yaml."""
    return f"{path.stem}.{media.noun}s"


def write(path: Path, data: Fields, demonstrations: list[Example]) -> None:
    for written, example in zip(data["demonstrations"], demonstrations, strict=True):
        for media in example.media:
            written[media.kind] = f"{media_folder(path, media)}/{media.id}.{media.format}"
            write_atomically(path.resolve().parent / written[media.kind], media.data)
    content = (HEADER + dump_yaml(data)).encode()
    if len(content) > MAX_BYTES:
        raise InductLearnError(f"The prompt is over the limit of {MAX_BYTES >> 20} MB. Lower `k=`.")
    write_atomically(path, content)


def dump_yaml(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


class _Dumper(yaml.SafeDumper):
    def represent_data(self, data: Any) -> Any:
        self.represented_objects.clear()  # or a repeated list would become an alias
        node: Any = super().represent_data(data)
        if isinstance(data, list):
            node.flow_style = all(isinstance(item, int) for item in data)
        elif isinstance(data, str):
            node.style = '"' if _NEEDS_QUOTES.search(data) else "|" if "\n" in data else None
        return node


def _load_yaml(text: str) -> Any:
    """Read YAML with every value as typed, so that `No` and `007` need no quotes.

    It goes by libyaml's events, which is ten times as fast as a loader with the same checks.
    """
    events, counter = yaml.parse(text, yaml.CBaseLoader), count(1)

    def value(event: Any, path: tuple[str, ...]) -> Any:
        if isinstance(event, yaml.AliasEvent):  # a few aliases can expand to gigabytes
            raise _mistake("aliases are not allowed; quote text that starts with *", event)
        if event.anchor or event.tag not in (None, "tag:yaml.org,2002:str"):
            raise _mistake("YAML would drop a first word that starts with ! or &; quote it", event)
        if len(path) >= MAX_DEPTH + 20 * ("schema" in path) or next(counter) > MAX_VALUES:
            raise _mistake(f"over the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values", event)
        if isinstance(event, yaml.ScalarEvent):
            end: Any = event.end_mark
            if not event.style and _HASH_IN_TEXT.match(text, end.index):
                raise _mistake("YAML would drop the text from # on; put the value in quotes", event)
            # Within a JSON Schema, an unquoted value means what it does in JSON.
            is_json = not event.style and path[:2] == ("answer", "schema")
            return (
                json.loads(event.value)
                if is_json and _JSON_WORD.match(event.value)
                else event.value
            )
        inside = takewhile(lambda inner: not isinstance(inner, yaml.CollectionEndEvent), events)
        if isinstance(event, yaml.SequenceStartEvent):
            return [value(item, (*path, "")) for item in inside]
        fields = {}
        for key in inside:
            if (name := str(value(key, ("", *path)))) in fields:
                raise _mistake(f"the field `{name}` appears twice", key)
            fields[name] = value(next(events), (*path, name))
        return fields

    documents = (event for event in events if isinstance(event, yaml.NodeEvent))
    data = (first := next(documents, None)) and value(first, ())
    if second := next(documents, None):
        raise _mistake("a second document starts here", second)
    return data


def _mistake(problem: str, event: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


def upgraded(data: Mapping[str, Any], origin: str) -> Fields:
    """Give the fields of a prompt of any format as those of today's."""
    version = str(data.get("format_version", "")) if isinstance(data, Mapping) else ""
    if not version.isdecimal():
        raise InductLearnError(
            f"{origin} is not a prompt: it needs the field `format_version: {FORMAT_VERSION}`. "
            "A graph takes it as `Prompt.to_dict()` gives it."
        )
    if int(version) > FORMAT_VERSION:
        raise InductLearnError(
            f"{origin} has format version {version}, and this induct-learn reads up to "
            f"{FORMAT_VERSION}. Upgrade induct-learn to use it."
        )
    fields = dict(data)
    del fields["format_version"]
    if int(version) == 2:
        _drop_without_call(fields)
    return fields if int(version) > 1 else _from_format_1(fields)


def _drop_without_call(fields: Fields) -> None:
    """Drop what let the examples of format 2 answer easy-looking rows for any model."""
    for name in ("bank", "doubt"):
        if isinstance(fields.get(name), Mapping):
            fields[name] = dict(fields[name])
            if fields[name].pop("without_call", None) and name == "bank":
                tell(
                    "This prompt's examples used to answer some rows with no call "
                    "(`without_call`). The model now answers every row, which takes more calls."
                )


def _from_format_1(fields: Fields) -> Fields:
    """Give it an answer type. It sends the same messages, so a journal's replies still serve."""
    labels, wording = fields.pop("labels", None), str(fields.get("answer_format", "")).strip()
    shown = []
    with suppress(KeyError, TypeError):  # a file that an edit has broken is refused later
        shown = [str(example["answer"]) for example in fields["demonstrations"]]
    answer: Fields = {"type": "text"}
    if re.search(r"\banswer (?:is|as) (?:a|one) JSON object\b", wording):
        answer = {"type": "json", "schema": {"type": "object"}}
    elif shown and all(isinstance(parse_json(text), list) for text in shown):
        answer = {"type": "json", "schema": {"type": "array"}}
    elif labels and not wording.startswith("Some possible answers are:"):
        answer = {"type": "label", "labels": _with_added_labels(labels, wording, shown)}
    elif wording == "The answer is a number." and not any(map(_CODE.search, shown)):
        answer["type"] = "number"
    elif wording.startswith("The answer is the letter of one option"):
        answer["type"] = "choice"
    return {"answer": answer, "answer_style": "bare"} | fields


def _with_added_labels(labels: Any, wording: str, shown: list[str]) -> Any:
    """Add labels that a user wrote into the wording or demonstrations, which alone were sent."""
    if not isinstance(labels, list) or not all(isinstance(label, str) for label in labels):
        return labels
    added: list[str] = []
    if listed := re.match(r"The answer is exactly one of: (.+?)\.?$", wording, re.M):
        names = listed[1] if any(". " in label for label in labels) else listed[1].split(". ")[0]
        added = names.split(" | ") if " | " in names else re.split(r",\s*(?:or )?", names)
    fresh = {name.casefold().rstrip("."): name for name in map(str.strip, added + shown) if name}
    for label in labels:
        fresh.pop(label.casefold().rstrip("."), None)
    return [*labels, *fresh.values()]
