"""A prompt in LangSmith's prompt hub."""

import re

from langsmith import Client
from langsmith.utils import LangSmithConflictError

from induct_learn.answering.prompt import Prompt
from induct_learn.core.errors import InductLearnError
from induct_learn.core.tracing import connected
from induct_learn.graphs.adapters import as_template


def push_prompt(
    prompt: Prompt, name: str, *, public: bool = False, client: Client | None = None
) -> str:
    """Save the prompt's template as the newest commit of `name`, and return its address."""
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", name):
        raise InductLearnError(
            f"{name!r} cannot name a prompt. Start with a lower-case letter, "
            "then use those, digits, - and _."
        )
    if prompt.shows_nearest:
        raise InductLearnError(
            "This prompt picks its examples for each question, which a stored template cannot. "
            'Learn one to push with `bank="no"`.'
        )
    template = as_template(prompt)
    with connected(f"push the prompt {name!r}", client) as langsmith:
        earlier = langsmith.get_prompt(name)
        if earlier and earlier.is_public and not public:
            raise InductLearnError(
                f"{name!r} is a public prompt, and yours holds your examples. "
                "Choose another name, or add `public=True`."
            )
        description = None if earlier else prompt.task  # someone may have written a better one
        try:
            return langsmith.push_prompt(
                name, object=template, is_public=public, description=description
            )
        except LangSmithConflictError as error:
            if "Nothing to commit" not in str(error):
                raise
            return langsmith.push_prompt(name)  # with no object, this only gives the address
