"""The first node: checks the corrections, and settles what they add to the answer's type."""

import logging
from dataclasses import asdict
from typing import Any, Literal

from langgraph.runtime import Runtime

from induct_learn.core.answers.widening import widened
from induct_learn.core.bank import meaning
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.files.objects import columns_joined
from induct_learn.core.files.values import listed
from induct_learn.core.media_kinds import pack
from induct_learn.core.runs.corrections import Correction
from induct_learn.core.settings import Settings
from induct_learn.core.usage import NO_USAGE
from induct_learn.nodes.context import settings_of
from induct_learn.nodes.improving.state import ImproveState
from induct_learn.prompts.correcting import news, overruled
from induct_learn.prompts.fields import answer_json
from induct_learn.prompts.prompt import Prompt

ROWS_NAMED = 10

logger = logging.getLogger(__name__)


def read_corrections(state: ImproveState, runtime: Runtime[Any]) -> ImproveState:
    given, confirmed = state.get("corrections"), state.get("new_label") or []
    if not (state.get("prompt") and given and isinstance(given, list | tuple)):
        raise InductLearnError("Give a `prompt`, and a list of `corrections`.")
    prompt = Prompt.from_dict(state["prompt"])
    corrections = [
        _decode(columns_joined(one, prompt.input_columns), f"correction {number}")
        for number, one in enumerate(given, 1)
    ]
    names = confirmed if isinstance(confirmed, list) else [confirmed]
    return briefed(prompt, corrections, list(map(str, names)), settings_of({}, runtime))


def has_corrections(state: ImproveState) -> Literal["some are new", "all known"]:
    return "some are new" if state["brief"] else "all known"


def briefed(
    prompt: Prompt, corrections: list[Correction], confirmed: list[str], settings: Settings
) -> ImproveState:
    """The state that the work starts from."""
    examples = [one.example for one in corrections]
    if lacking := [one for one in examples if not one.answer.strip()]:
        raise InductLearnError(f"{lacking[0].origin} has no answer. Give the right one.")
    in_sheet = any(given is not None for _, given in corrections)
    answer, new_names = widened(prompt.answer, examples, confirmed, in_sheet)
    given = {one.example.identity: one.given for one in corrections}
    examples = news(prompt, corrections, answer)
    if rows := [one.origin for one in overruled(prompt, examples)]:
        logger.warning("This changes an earlier correction: %s.", "; ".join(rows[:ROWS_NAMED]))
    if new_names:
        kind = "field" if answer.type == "json" else "label"
        logger.warning("New %s%s: %s.", kind, "s" * (len(new_names) > 1), listed(new_names, "and"))
    state: ImproveState = {
        "brief": None,
        "pool": [one.to_json(lambda media: media.id) for one in examples],
        "clips": {media.id: pack(media) for one in examples for media in one.media},
        "wording": {"instruction": prompt.instruction, "rules": prompt.rules},
        "results": [],
        "tried": [],
        "edited": False,
        "changes": None,
        "usage": asdict(NO_USAGE),
    }
    if examples:
        state["brief"] = {
            "rows": [one.origin for one in examples],
            "given": [given[one.identity] for one in examples],
            "answer": answer_json(answer),
            "new_names": new_names,
            "embeddings": _embeddings(prompt, examples, settings),
            "review": settings.review,
        }
    return state


def _embeddings(prompt: Prompt, corrections: list[Example], settings: Settings) -> str | None:
    texts = [one.input for one in corrections if not one.media]
    if not texts or settings.bank == "no":
        return None
    if prompt.has_bank:
        return meaning.name_of(settings.embeddings or prompt.bank.embeddings)
    return meaning.name_of(meaning.choose(settings.embeddings, texts))


def _decode(data: object, origin: str) -> Correction:
    fields = dict(data) if isinstance(data, dict) else {"input": data}
    given, row = fields.pop("given", None), str(fields.pop("row", "") or origin)
    return Correction(Example.from_json(fields, row), None if given is None else str(given))
