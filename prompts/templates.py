"""The wording in `wording/`, with `$name` placeholders."""

from importlib.resources import files
from string import Template

# Read at import, because a server allows no file reads on its event loop.
_WORDING = {
    file.name.removesuffix(".md"): file.read_text(encoding="utf-8").strip()
    for file in (files("induct_learn.prompts") / "wording").iterdir()
    if file.name.endswith(".md")
}


def wording(template: str) -> str:
    return _WORDING[template]


def fill(template: str, /, **values: str) -> str:
    """One pass over our own text: a `$` or a brace in a value is never expanded."""
    return Template(wording(template)).substitute(values).strip()
