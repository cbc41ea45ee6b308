"""The first node: checks the corrections, and settles what they add to the answer's type."""

import logging
from dataclasses import asdict, replace
from typing import Any, Literal

from langgraph.runtime import Runtime

from induct_learn.core.answers.inference import refuse_conflicts, settle
from induct_learn.core.answers.types import AnswerType
from induct_learn.core.answers.widening import widened
from induct_learn.core.bank import meaning
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.files.values import listed
from induct_learn.core.media_kinds import pack
from induct_learn.core.runs.corrections import Correction
from induct_learn.core.settings import Settings
from induct_learn.core.usage import NO_USAGE
from induct_learn.nodes.context import settings_of
from induct_learn.nodes.improving.state import ImproveState
from induct_learn.prompts.fields import answer_json
from induct_learn.prompts.prompt import Prompt

logger = logging.getLogger(__name__)


def read_corrections(state: ImproveState, runtime: Runtime[Any]) -> ImproveState:
    given, confirmed = state.get("corrections"), state.get("new_labels") or []
    if not (state.get("prompt") and given and isinstance(given, list | tuple)):
        raise InductLearnError("Give a `prompt`, and a list of `corrections`.")
    corrections = [_decode(one, f"correction {number}") for number, one in enumerate(given, 1)]
    prompt = Prompt.from_dict(state["prompt"])
    return briefed(prompt, corrections, list(map(str, confirmed)), settings_of({}, runtime))


def has_corrections(state: ImproveState) -> Literal["some are new", "all known"]:
    return "some are new" if state["brief"] else "all known"


def briefed(
    prompt: Prompt, corrections: list[Correction], confirmed: list[str], settings: Settings
) -> ImproveState:
    """The state that the work starts from."""
    examples = [one.example for one in corrections]
    if lacking := [one for one in examples if not one.answer.strip()]:
        raise InductLearnError(f"{lacking[0].origin} has no answer. Give the right one.")
    answer, new_names = widened(prompt.answer, examples, confirmed)
    held = {one.identity: one for one in (*prompt.examples, *prompt.demonstrations)}
    # Under the spelling that the prompt or an earlier row has, a repeat is known as one.
    spelt = {key: one.input for key, one in held.items()}
    examples = [replace(one, input=spelt.setdefault(one.identity, one.input)) for one in examples]
    given = {one.example.identity: one.given for one in corrections}

    def is_news(one: Example) -> bool:
        if not (known := held.get(one.identity)) or not _same(answer, known, one.answer):
            return True
        # The prompt may hold the right answer, and have given another all the same.
        answered = given[one.identity]
        return not (known.corrected or answered is None or _same(answer, known, answered))

    examples = list(filter(is_news, refuse_conflicts(settle(examples, answer)[1], answer)))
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


def _same(answer: AnswerType, known: Example, text: str) -> bool:
    """A correction of text may be about nothing but its spelling."""
    is_typed = answer.type != "text"
    return known.answer == text or (
        is_typed and answer.credit(text, known.answer, known.input) == 1
    )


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
