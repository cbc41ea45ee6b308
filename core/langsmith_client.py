"""Reaching LangSmith for datasets and prompts, which happens only when the user asks for one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from induct_learn.core.errors import InductLearnError
from induct_learn.core.secrets import describe_error

if TYPE_CHECKING:
    from langsmith import Client


@contextmanager
def connected(purpose: str, client: "Client | None" = None) -> Iterator["Client"]:
    """Gives a client, from the variables or the login profile, and puts its errors plainly."""
    from langsmith import Client, utils

    try:
        if client is None:
            client = Client(auto_batch_tracing=False)
            if not (client.api_key or client._profile_auth):
                raise InductLearnError(f"Cannot {purpose} without a key. Set LANGSMITH_API_KEY.")
        yield client
    except utils.LangSmithError as error:
        fix = {
            utils.LangSmithAuthError: "LangSmith refused the key. Check LANGSMITH_API_KEY.",
            utils.LangSmithNotFoundError: "LangSmith has none of that name in this workspace.",
            utils.LangSmithConnectionError: "LangSmith did not answer. Check LANGSMITH_ENDPOINT.",
        }.get(type(error), describe_error(error))
        raise InductLearnError(f"Cannot {purpose}: {fix}") from None
