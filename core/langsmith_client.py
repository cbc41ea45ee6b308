"""Reaching LangSmith for datasets and prompts, which happens only when the user asks for one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from induct_learn.core.errors import InductLearnError
from induct_learn.core.secrets import describe_error

if TYPE_CHECKING:
    from langsmith import Client


@contextmanager
def connected(purpose: str, client: "Client | None" = None) -> Iterator["Client"]:
    """The given client or one from the standard variables, with its errors put plainly."""
    from langsmith import Client, utils

    if not (client or os.environ.get("LANGSMITH_API_KEY") or os.environ.get("LANGCHAIN_API_KEY")):
        raise InductLearnError(f"Cannot {purpose} without a key. Set LANGSMITH_API_KEY.")
    try:
        yield client or Client(auto_batch_tracing=False)
    except utils.LangSmithError as error:
        fix = {
            utils.LangSmithAuthError: "LangSmith refused the key. Check LANGSMITH_API_KEY.",
            utils.LangSmithNotFoundError: "LangSmith has none of that name in this workspace.",
            utils.LangSmithConnectionError: "LangSmith did not answer. Check LANGSMITH_ENDPOINT.",
        }.get(type(error), describe_error(error))
        raise InductLearnError(f"Cannot {purpose}: {fix}") from None
