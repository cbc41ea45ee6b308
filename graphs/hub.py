"""Prompts in LangSmith's prompt store: pushing, tagging and pulling them."""

import json
import logging
import re
from typing import Any

from langchain_core.load import dumpd
from langsmith import Client
from langsmith.schemas import ListedPromptCommit
from langsmith.utils import LangSmithConflictError

from induct_learn.answering.prompt import Answer, Declared, Prompt
from induct_learn.answering.traces import digest, prompt_version
from induct_learn.core.answers.parsing import parse_json
from induct_learn.core.errors import InductLearnError
from induct_learn.core.tracing import connected
from induct_learn.graphs.adapters import as_template

# The template's argument that holds the whole prompt, and that LangChain ignores. Under
# `metadata`, the prompt would go into every trace of the template.
WHOLE_PROMPT = "induct_learn"

logger = logging.getLogger(__name__)


def push_prompt(
    prompt: Prompt,
    name: str,
    *,
    tag: str | None = None,
    public: bool = False,
    client: Client | None = None,
) -> str:
    """Save the prompt as a commit of `name`, and return its address.

    `tag` is moved to that commit. If an earlier commit has this very prompt, only the tag moves.
    """
    _check_name(name, tag)
    if tag == "latest":
        raise InductLearnError("`latest` always names the newest commit. Choose another `tag=`.")
    manifest = _manifest(prompt)
    description = f"prompt_version {prompt_version(prompt)}, content {digest(manifest)}"
    with connected(f"push the prompt {name!r}", client) as langsmith:

        def find_commit(limit: int | None) -> ListedPromptCommit | None:
            commits = langsmith.list_prompt_commits(name, limit=limit)
            return next((commit for commit in commits if commit.description == description), None)

        earlier = langsmith.get_prompt(name)
        if earlier and earlier.is_public and not public:
            raise InductLearnError(
                f"{name!r} is a public prompt, and yours holds your examples. "
                "Choose another name, or add `public=True`."
            )
        known = earlier and find_commit(None if tag else 1)
        address = langsmith.push_prompt(
            f"{name}:{known.commit_hash}" if known else name,
            object=None if known else manifest,
            is_public=public,
            description=None if earlier else prompt.task,  # someone may have written a better one
            commit_description=description,
        )
        if tag:
            # The client's own method can only make a new tag.
            commit: Any = known or find_commit(None)
            tags, target = f"/repos/-/{name}/tags", {"commit_id": str(commit.id)}
            try:
                langsmith.request_with_retries("POST", tags, json=target | {"tag_name": tag})
            except LangSmithConflictError:
                langsmith.request_with_retries("PATCH", f"{tags}/{tag}", json=target)
        return address


def pull_prompt(
    name: str, *, answer: Answer[Declared] = None, client: Client | None = None
) -> "Prompt[Declared]":
    """Read the prompt that was pushed as `NAME`, `NAME:TAG` or `NAME:COMMIT`.

    It is read as data, with a prompt file's checks. `answer` is as for `Prompt.load`.
    """
    _check_name(*name.split(":", 1))
    with connected(f"pull the prompt {name!r}", client) as langsmith:
        # The client's cache would hide that a tag has moved.
        manifest = langsmith.pull_prompt_commit(name, skip_cache=True).manifest
    match manifest.get("kwargs"):
        case {"messages": messages, "induct_learn": [str(text), written_with]} if (
            written_with == digest(messages) and isinstance(parse_json(text), dict)
        ):
            return Prompt.from_dict(json.loads(text), name).with_answer(answer)
    raise InductLearnError(
        f"{name!r} is only a template: it was made or edited in LangSmith, or pushed by an older "
        "induct-learn. Name another commit, or push its prompt file again."
    )


def _check_name(name: str, tag: str | None = None) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", name):
        raise InductLearnError(
            f"{name!r} cannot name a prompt. Start with a lower-case letter, "
            "then use those, digits, - and _."
        )
    if tag is not None and not re.fullmatch(r"\w[\w.-]*", tag, re.ASCII):
        raise InductLearnError(f"{tag!r} cannot be a tag. Use letters, digits, dots, - and _.")


def _manifest(prompt: Prompt) -> dict[str, Any]:
    """Serialise the prompt's template, with the prompt itself inside it."""
    try:
        template, is_whole = as_template(prompt), not prompt.shows_nearest
    except InductLearnError:  # its questions differ in their media
        template, is_whole = as_template(prompt.but(method="human", demonstrations=[])), False
    if not is_whole:
        logger.warning(
            "A fixed template cannot send this prompt's nearest examples or optional media. "
            "`induct-learn pull` gives the whole prompt, and LangChain only the template."
        )
    manifest: dict[str, Any] = dumpd(template)
    # As text, since a store of JSON need not keep the order of a schema's fields.
    whole = json.dumps(prompt.to_dict(), ensure_ascii=False)
    manifest["kwargs"][WHOLE_PROMPT] = [whole, digest(manifest["kwargs"]["messages"])]
    return manifest
