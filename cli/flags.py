"""The library's messages name a setting as `max_calls=`. Here that becomes --max-calls."""

import re

_SETTING = re.compile(r"`(?P<columns>Columns\()?(?P<name>[a-z_]+)=(?P<value>[^`]*?)(?(1)\))`")
_IRREGULAR = {"n": "-n", "k": "-k", "output": "-o", "methods": "--method", "prompts": "--prompt"}
_COLUMNS = ("input", "output", "audio", "image", "document")


def with_flags(message: str) -> str:
    return _SETTING.sub(_flag, message)


def _flag(setting: re.Match[str]) -> str:
    name, value = setting["name"], setting["value"]
    if setting["columns"] and name in _COLUMNS:
        name += "_column"
    flag = _IRREGULAR.get(name, "--" + name.replace("_", "-"))
    if re.fullmatch(r'"[\w:/.-]+"', value):  # a shell needs no quotes round it
        value = value.strip('"')
    return flag if value in ("", "True") else f"{flag} {value}"
