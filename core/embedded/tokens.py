"""From chat messages to a model's tokens, and from its tokens back to text."""

import json
import re
from pathlib import Path
from typing import Any, NoReturn

from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

# The template is filled with stand-ins, so that nothing in a message can act as a special token
# or as a switch of the template's own, such as SmolLM3's /think.
STAND_IN = "\0{}\0"
STAND_INS = re.compile("\0([0-9]+)\0")
DATE = STAND_IN.format("date")
DATED_LINE = re.compile(f".*{DATE}.*\n?")
TRAINING_TAG = re.compile(r"(\{%-?\s*)(end)?generation(\s*-?%\})")


class Tokens:
    def __init__(self, folder: Path, eos: int | list[int]) -> None:
        described = _json(folder / "tokenizer.json")
        if (described.get("decoder") or {}).get("type") != "ByteLevel":
            raise ValueError("its tokenizer is not a byte-level one")
        self._special = {token["content"]: token["id"] for token in described["added_tokens"]}
        self._special_ids = set(self._special.values())
        longest_first = sorted(self._special, key=len, reverse=True)
        self._at_special = re.compile(f"({'|'.join(map(re.escape, longest_first))})")
        described.update(added_tokens=[], truncation=None, padding=None)
        self._plain = Tokenizer.from_str(json.dumps(described))

        settings = _json(folder / "tokenizer_config.json")
        self._names = {
            name: token["content"] if isinstance(token, dict) else token
            for name in ("bos_token", "eos_token")
            if (token := settings.get(name))
        }
        self._template = _environment().from_string(_template_text(folder, settings))
        end_of_turn = self._special.get(self._names.get("eos_token", ""))
        self.ends = [] if end_of_turn is None else [end_of_turn]
        self.ends += eos if isinstance(eos, list) else [eos]

    def encode(self, messages: list[dict[str, Any]]) -> list[int]:
        ids: list[int] = []
        for part in self._at_special.split(self._frame(messages)):
            if part in self._special:
                ids.append(self._special[part])
            else:
                undated = DATED_LINE.sub("", part)
                text = STAND_INS.sub(lambda found: messages[int(found[1])]["content"], undated)
                whole = text.encode(errors="replace").decode()  # half a surrogate pair is refused
                ids += self._plain.encode(whole, add_special_tokens=False).ids
        return ids

    def decode(self, ids: list[int]) -> str:
        return str(self._plain.decode([id_ for id_ in ids if id_ not in self._special_ids]))

    def spellings(self, count: int) -> list[str]:
        """Each token as the vocabulary writes it. A special token has none: no schema allows it."""
        return [
            "" if id_ in self._special_ids else self._plain.id_to_token(id_) or ""
            for id_ in range(count)
        ]

    def _frame(self, messages: list[dict[str, Any]]) -> str:
        stand_ins = [
            {"role": message["role"], "content": STAND_IN.format(number)}
            for number, message in enumerate(messages)
        ]
        frame = self._template.render(
            messages=stand_ins, add_generation_prompt=True, enable_thinking=False, **self._names
        )
        for message in stand_ins:
            if message["content"] not in frame:
                _refuse(f"it has no place for a {message['role']} message there")
        return frame


def _template_text(folder: Path, settings: dict[str, Any]) -> str:
    file = folder / "chat_template.jinja"
    text = file.read_text(encoding="utf-8") if file.exists() else settings.get("chat_template")
    if not isinstance(text, str):
        raise ValueError("it has no chat template, so it is not a chat model")
    return TRAINING_TAG.sub(lambda tag: tag[1] + ("endif" if tag[2] else "if true") + tag[3], text)


def _environment() -> ImmutableSandboxedEnvironment:
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.globals |= {"strftime_now": lambda _: DATE, "raise_exception": _refuse}
    return environment


def _refuse(reason: str) -> NoReturn:
    raise ValueError(f"The model's chat template cannot hold these messages: {reason}.")


def _json(file: Path) -> dict[str, Any]:
    return dict(json.loads(file.read_bytes()))
