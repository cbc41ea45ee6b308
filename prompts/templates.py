"""The wording in `wording/`, with `$name` placeholders."""

from collections.abc import Iterable
from importlib.resources import files
from string import Template

from induct_learn.core.example import Example, kinds_in
from induct_learn.core.media.kinds import KINDS

# Read at import, because a server allows no file reads on its event loop.
WORDING = {
    file.name.removesuffix(".md"): file.read_text(encoding="utf-8").strip()
    for file in (files("induct_learn.prompts") / "wording").iterdir()
    if file.name.endswith(".md")
}


def fill(template: str, /, **values: str) -> str:
    """Fill in a template, in one pass: a `$` or a brace in a value is never expanded."""
    return Template(WORDING[template]).substitute(values).strip()


def media_words(examples: Iterable[Example]) -> dict[str, str]:
    """Name these examples' media for the wording: `$kind` is audio where `$noun` is clip."""
    held = kinds_in(examples) or KINDS
    kinds = [kind for kind in KINDS if kind in held]
    return {"kind": " or ".join(kinds), "noun": " or ".join(KINDS[kind].noun for kind in kinds)}
