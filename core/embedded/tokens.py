"""From chat messages to a model's tokens, and from its tokens back to text."""

import json
import re
from pathlib import Path

from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from induct_learn.core.embedded.hub import read_json

# The template is filled with stand-ins, so that nothing in a message can act as a special token
# or as a switch of the template's own, such as SmolLM3's /think.
STAND_IN = re.compile("\0([0-9]+)\0")
DATE = "\0date\0"
DATED_LINE = re.compile(f".*{DATE}.*\n?")
TRAINING_TAG = re.compile(r"(\{%-?\s*)(end)?generation(\s*-?%\})")
JINJA = ImmutableSandboxedEnvironment(
    trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
)


class Tokens:
    """Applies a model's chat template and its tokenizer."""

    def __init__(self, folder: Path, eos: int | list[int]) -> None:
        described = read_json(folder / "tokenizer.json")
        if (described.get("decoder") or {}).get("type") != "ByteLevel":
            raise ValueError("its tokenizer is not a byte-level one")
        self._special = {token["content"]: token["id"] for token in described["added_tokens"]}
        self._special_ids = set(self._special.values())
        longest_first = sorted(self._special, key=len, reverse=True)
        self._at_special = re.compile(f"({'|'.join(map(re.escape, longest_first))})")
        described.update(added_tokens=[], truncation=None, padding=None)
        self._plain = Tokenizer.from_str(json.dumps(described))

        settings = read_json(folder / "tokenizer_config.json")
        file = folder / "chat_template.jinja"
        text = file.read_text("utf-8") if file.exists() else settings.get("chat_template")
        if not isinstance(text, str):
            raise ValueError("it has no chat template, so it is not a chat model")
        text = TRAINING_TAG.sub(lambda tag: tag[1] + ("endif" if tag[2] else "if 1") + tag[3], text)
        names = {
            name: token["content"] if isinstance(token, dict) else token
            for name in ("bos_token", "eos_token")
            if (token := settings.get(name))
        }
        functions = {"strftime_now": lambda _: DATE, "raise_exception": _refuse}
        self._template = JINJA.from_string(text, names | functions)
        self.ends = eos if isinstance(eos, list) else [eos]
        if (end_of_turn := names.get("eos_token")) in self._special:
            self.ends = [self._special[end_of_turn], *self.ends]

    def encode(self, messages: list[dict[str, str]]) -> list[int]:
        stand_ins = [
            {"role": message["role"], "content": f"\0{number}\0"}
            for number, message in enumerate(messages)
        ]
        try:
            frame = self._template.render(
                messages=stand_ins, add_generation_prompt=True, enable_thinking=False
            )
            for message in stand_ins:
                if message["content"] not in frame:
                    _refuse(f"it has no place for a {message['role']} message there")
        except Exception as error:  # a template is a program, and can raise anything
            raise ValueError(
                f"The model's chat template cannot hold these messages: {error}."
            ) from None
        ids = []
        for part in self._at_special.split(frame):
            if part in self._special:
                ids.append(self._special[part])
            else:
                undated = DATED_LINE.sub("", part)
                text = STAND_IN.sub(lambda found: messages[int(found[1])]["content"], undated)
                whole = text.encode(errors="replace").decode()  # half a surrogate pair is refused
                ids += self._plain.encode(whole, add_special_tokens=False).ids
        return ids

    def decode(self, ids: list[int]) -> str:
        return self._plain.decode([id_ for id_ in ids if id_ not in self._special_ids])

    def spellings(self, count: int) -> list[str]:
        """List each token as the vocabulary writes it. No schema may use a special one."""
        return [
            "" if id_ in self._special_ids else self._plain.id_to_token(id_) or ""
            for id_ in range(count)
        ]


def _refuse(reason: str) -> None:
    raise ValueError(reason)
