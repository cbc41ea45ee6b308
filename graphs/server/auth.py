"""Keys for a deployment, and the rules that keep each caller's data their own.

Nothing here may fail on import: Aegra would log it, and then serve everyone.
"""

import hmac
import os
import re
from collections.abc import Mapping
from typing import Any

from langgraph_sdk import Auth

KEYS_VARIABLE = "INDUCT_LEARN_API_KEYS"
# A name becomes a Store label, and `system` owns the built-in assistants.
ENTRY = re.compile(r"(?!system:)([a-z0-9-]+):([!-~]{16,})")

Context = Auth.types.AuthContext

auth = Auth()


@auth.authenticate
async def authenticate(headers: Mapping[Any, Any]) -> Auth.types.MinimalUserDict:
    listed = os.environ.get(KEYS_VARIABLE, "").replace(",", " ").split()
    entries = [entry for entry in map(ENTRY.fullmatch, listed) if entry]
    if not entries or len(entries) < len(listed):
        raise Auth.exceptions.HTTPException(
            401,
            f"This server refuses everyone until {KEYS_VARIABLE} is name:key,name:key "
            "with lower-case names and keys of 16 characters or more.",
        )
    # LangGraph's server gives headers as bytes, and Aegra gives them as text.
    sent = {_bytes(name): _bytes(value) for name, value in headers.items()}
    key = sent.get(b"x-api-key") or sent.get(b"authorization", b"").removeprefix(b"Bearer ")
    for entry in entries:
        if hmac.compare_digest(key, entry[2].encode()):
            return {"identity": entry[1]}
    raise Auth.exceptions.HTTPException(401, "Send your key for this server in `x-api-key`.")


@auth.on
async def refuse_the_rest(ctx: Context, value: Any) -> bool:
    """Refuse the rest, such as cron jobs, which would spend on after their key was withdrawn."""
    return False


@auth.on.threads
async def own_threads(ctx: Context, value: Any) -> Auth.types.FilterType:
    owner = {"owner": ctx.user.identity}
    if ctx.action in ("create", "update", "create_run"):
        _stamp(value, owner)
    return owner


@auth.on.assistants
async def own_assistants(ctx: Context, value: Any) -> Auth.types.FilterType:
    owner = {"owner": ctx.user.identity}
    if ctx.action in ("read", "search"):
        either: dict[str, Any] = {"$or": [owner, {"created_by": "system"}]}
        return either
    # `created_by` too, or a caller could pass their assistant off as a built-in one.
    _stamp(value, owner | {"created_by": ctx.user.identity})
    return owner


@auth.on.store
async def own_store(ctx: Context, value: Any) -> None:
    # Aegra ignores this and adds the same prefix itself.
    own = ("users", ctx.user.identity)
    namespace = tuple(value.get("namespace") or ())
    value["namespace"] = namespace if namespace[:2] == own else own + namespace


def _stamp(value: dict[str, Any], marks: dict[str, str]) -> None:
    if value.get("metadata") is None:
        value["metadata"] = {}
    value["metadata"].update(marks)  # in place, since the server keeps this very dict


def _bytes(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode()
