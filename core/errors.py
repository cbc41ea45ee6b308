"""The errors a user can act on. Each says what happened, where and what to do, and holds no key."""

import json
import logging
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec

SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD")

_model_keys: dict[str, str] = {}


class InductLearnError(Exception):
    """A problem with the input or the set-up. The command line prints it without a traceback."""


class ModelUnusable(InductLearnError):
    """A failure that every further call would repeat, such as a wrong key or no quota."""


class NoAnswer(InductLearnError):
    """Raised where only an answer will do. `status` is `unanswered` or `failed`."""

    def __init__(self, status: str, reason: str | None) -> None:
        super().__init__(status, reason)
        self.status, self.reason = status, reason

    def __str__(self) -> str:
        return f"No answer ({self.status}): {self.reason}"


class BudgetSpent(InductLearnError):
    """The next call would pass the limit on calls or on cost."""


class Outage(ModelUnusable):
    """So many calls failed, or for so long, that no more are tried."""


class InvalidAnswer(Exception):
    """A reply or a value is no answer of the type. The reason suits the model and the user."""


@contextmanager
def naming(origin: str) -> Iterator[None]:
    """Say where an error in this block comes from, such as "tickets.csv, row 4"."""
    try:
        yield
    except InductLearnError as error:
        raise InductLearnError(f"{origin}: {error}") from None


@cache
def tell(message: str) -> None:
    """Warn once in a process, however many questions it applies to."""
    logging.getLogger(__name__).warning(message)


def require(extra: str, purpose: str, *modules: str) -> None:
    """Raise, naming the extra to install, if any of these modules is missing."""
    if not all(find_spec(module) for module in modules):
        raise ModelUnusable(
            f"{purpose} needs the {extra} extra. In a clone of induct-learn, run: "
            f'pip install ".[{extra}]" (with uv: uv run --extra {extra} ...)'
        )


def quote(text: str) -> str:
    """Show text in a message: in quotes, on one line, and short."""
    return json.dumps(text if len(text) <= 60 else text[:57] + "...", ensure_ascii=False)


def listed(names: Collection[str], word: str) -> str:
    """Show names in a message, as in `"a", "b" or "c"`."""
    shown = list(map(quote, names))[:12]
    if len(names) > 12:
        shown.append(f"{len(names) - 12} more")
    return f"{', '.join(shown[:-1])} {word} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def describe_error(error: BaseException) -> str:
    """Give an error's message on one short line, with no key or media in it."""
    text = without_secrets(" ".join(str(error).split())) or type(error).__name__
    # Some providers quote the request back, media included.
    return re.sub(r"[A-Za-z0-9+/=]{100,}", "[data]", text)[:400]


def without_secrets(text: str, secrets: dict[str, str] | None = None) -> str:
    """Replace each key by its name. Give `secrets` to save looking them up for every text."""
    for secret, name in (known_secrets() if secrets is None else secrets).items():
        text = text.replace(secret, f"[{name}]")
    return text


def known_secrets() -> dict[str, str]:
    """Give each key that this process is known to hold, with a name to show in its place."""
    named = {value: name for name, value in os.environ.items() if SECRET_NAME.search(name)}
    return {key: name for key, name in (_model_keys | named).items() if len(key) >= 8}


def remember_keys(chat: object) -> None:
    """Note the keys that a chat model holds, which may be in no variable."""
    for name, value in vars(chat).items():
        if hasattr(value, "get_secret_value"):
            _model_keys[value.get_secret_value()] = name
