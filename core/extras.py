"""Optional dependencies: a missing one names the command that installs it."""

from importlib.util import find_spec

from induct_learn.core.errors import ModelUnusable


def require(extra: str, purpose: str, *modules: str) -> None:
    if not all(find_spec(module) for module in modules):
        raise ModelUnusable(
            f"{purpose} needs the {extra} extra. In a clone of induct-learn, run: "
            f'pip install ".[{extra}]" (with uv: uv run --extra {extra} ...)'
        )
