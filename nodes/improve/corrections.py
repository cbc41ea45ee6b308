"""The state of `improve`, and its first node, which works out what the corrections change."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from langgraph.channels import EphemeralValue
from langgraph.runtime import Runtime
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from induct_learn.answering import embeddings
from induct_learn.answering.prompt import Prompt
from induct_learn.core.answers.conform import refuse_conflicts, settle
from induct_learn.core.answers.declared import ANSWER_TYPE
from induct_learn.core.answers.new_labels import widened
from induct_learn.core.errors import InductLearnError, listed
from induct_learn.core.example import Example, ExampleJson, kinds_in
from induct_learn.core.files.inputs import columns_joined
from induct_learn.core.settings import Settings
from induct_learn.nodes.context import MANY_EXAMPLES, media_of, packed, settings_of
from induct_learn.nodes.rules import TriedRule
from induct_learn.nodes.state import Shared
from induct_learn.prompts.fields import MOST_EXAMPLES, NEAREST, answer_json
from induct_learn.prompts.templates import fill
from induct_learn.runs.corrections import Correction

ROWS_NAMED = 10

logger = logging.getLogger(__name__)


class CorrectionJson(ExampleJson, total=False):
    """An example. `given` is what the prompt answered, if that is known."""

    given: str | None
    reason: str


class Flip(TypedDict):
    row: str
    input: str
    before: str | None
    after: str | None
    expected: str


class Changes(TypedDict):
    added: int
    replaced: int
    new_names: list[str]  # of labels or fields
    rules: list[TriedRule]
    checked_corrections: int
    checked_examples: int
    fixed: list[Flip]
    broken: list[Flip]
    still_wrong: list[Flip]
    notes: list[str]  # on learning afresh, and on corrections that contradict the policy


class ImproveInput(TypedDict, total=False):
    prompt: Annotated[dict[str, Any], Field(description="The prompt to improve.")]
    corrections: Annotated[
        list[CorrectionJson], Field(description="Inputs, with their right answers."), EphemeralValue
    ]
    new_label: Annotated[
        str | list[str],
        Field(description="Labels or fields that only look like typos."),
        EphemeralValue,
    ]


class ImproveOutput(TypedDict, total=False):
    prompt: dict[str, Any]
    changes: Changes | None  # None if the prompt held every correction already


class ImproveState(ImproveInput, ImproveOutput, Shared, total=False):
    pass


class ImprovePlan(BaseModel):
    """What this run will change."""

    rows: list[str]  # where each correction came from
    given: list[str | None]  # what the prompt answered, where that is known
    reasons: list[str]  # the reviewer's
    answer: dict[str, Any]
    new_names: list[str]  # of labels or fields
    embeddings: str | None  # None if nothing goes into the bank
    relearns: bool  # there are enough examples to learn afresh
    review: bool


def read_corrections(state: ImproveState, runtime: Runtime[Any]) -> ImproveState:
    given, confirmed = state.get("corrections"), state.get("new_label") or []
    if not (state.get("prompt") and given and isinstance(given, list | tuple)):
        raise InductLearnError("Give a `prompt`, and a list of `corrections`.")
    prompt = Prompt.from_dict(state["prompt"])
    corrections = [
        _decode(columns_joined(item, prompt.input_columns), f"correction {number}")
        for number, item in enumerate(given, 1)
    ]
    names = list(map(str, confirmed if isinstance(confirmed, list) else [confirmed]))
    plan, examples = plan_changes(prompt, corrections, names, settings_of({}, runtime))
    wording = {"instruction": prompt.instruction, "rules": prompt.rules}
    return {
        "plan": plan.model_dump() if examples else None,
        "dataset": packed(examples),
        "media": media_of(examples),
        "draft": {"candidate": wording, "edited": False, "tried": [], "notes": []},
        "changes": None,
        "usage": {},
    }


def has_corrections(state: ImproveState) -> Literal["all known", "some are new", "enough to race"]:
    if not (plan := state["plan"]):
        return "all known"
    return "enough to race" if plan["relearns"] else "some are new"


def plan_changes(
    prompt: Prompt, corrections: list[Correction], confirmed: list[str], settings: Settings
) -> tuple[ImprovePlan, list[Example]]:
    """Give the plan, and the corrections that the prompt does not hold yet, each once."""
    examples = [example for example, *_ in corrections]
    if lacking := [example for example in examples if not example.answer.strip()]:
        raise InductLearnError(f"{lacking[0].origin} has no answer. Give the right one.")
    given = {example.identity: answered for example, answered, _ in corrections}
    in_sheet = any(answered is not None for answered in given.values())
    answer, new_names = widened(prompt.answer, examples, confirmed, in_sheet)
    held = {example.identity: example for example in prompt.all_examples}

    def is_new(example: Example) -> bool:
        def says(text: str) -> bool:  # a correction of text may be about its spelling alone
            is_typed = answer.type != "text"
            return known.answer == text or (
                is_typed and answer.credit(text, known.answer, known.input) == 1
            )

        if example.identity not in held:
            return True
        known, answered = held[example.identity], given[example.identity]
        # The prompt may hold the right answer, and have given another all the same.
        return not (
            says(example.answer) and (known.corrected or answered is None or says(answered))
        )

    new = list(filter(is_new, refuse_conflicts(settle(examples, answer)[1], answer)))
    # This happens when an old sheet is given again.
    if rows := [e.origin for e in new if e.identity in held and held[e.identity].corrected]:
        logger.warning("This changes an earlier correction: %s.", "; ".join(rows[:ROWS_NAMED]))
    if new_names:
        kind = "field" if answer.type == "json" else "label"
        logger.warning("New %s%s: %s.", kind, "s" * (len(new_names) > 1), listed(new_names, "and"))
    embedder, texts = None, [example.input for example in new if not example.media]
    if texts and settings.bank != "no":
        own = prompt.has_bank and (settings.embeddings or prompt.bank.embeddings)
        embedder = embeddings.name_of(own or embeddings.choose(settings.embeddings, texts))
    reasons = {example.identity: reason for example, _, reason in corrections}
    all_examples = (held | {example.identity: example for example in new}).values()
    is_due = prompt.relearn_at and len(all_examples) >= max(prompt.relearn_at, MANY_EXAMPLES)
    plan = ImprovePlan(
        rows=[example.origin for example in new],
        given=[given[example.identity] for example in new],
        reasons=[reasons[example.identity] for example in new],
        answer=answer_json(answer),
        new_names=new_names,
        embeddings=embedder,
        relearns=bool(is_due and embedder and not kinds_in(all_examples)),
        review=settings.review,
    )
    return plan, [replace(e, input=held.get(e.identity, e).input) for e in new]


def corrected(prompt: Prompt, corrections: Sequence[Example], plan: ImprovePlan) -> Prompt:
    """Put the corrections among the prompt's examples. What a person wrote stays as it is."""
    if plan.new_names:
        prompt = prompt.but(answer=ANSWER_TYPE.validate_python(plan.answer))
        if not prompt.is_enveloped:  # its wording alone tells the model what to answer
            also = fill("format_also", names=", ".join(plan.new_names))
            prompt = prompt.but(answer_format=f"{prompt.answer_format} {also}".strip())
    right = {e.identity: replace(e, also_accepted=(), corrected=True) for e in corrections}
    left = dict(right)

    def replaced(examples: list[Example]) -> Iterator[Example]:
        for old in examples:
            if not (new := right.get(old.identity)):
                yield old
            # Reasoning that led elsewhere goes, as does a second spelling of the same input.
            elif old.identity in left and (new.answer == old.answer or not old.reasoning.strip()):
                yield replace(left.pop(old.identity), reasoning=old.reasoning)

    shown, examples = list(replaced(prompt.demonstrations)), list(replaced(prompt.examples))
    prompt = prompt.but(demonstrations=shown, examples=examples)
    if plan.embeddings is None:
        return prompt
    examples += [example for example in left.values() if not example.media]
    if len(examples) > MOST_EXAMPLES:
        raise InductLearnError(
            f"The prompt would hold over {MOST_EXAMPLES:,} examples. Remove some from its file."
        )
    use = {"nearest": prompt.bank.nearest or NEAREST, "embeddings": plan.embeddings}
    return prompt.but(examples=examples, bank=prompt.bank.model_copy(update=use))


def _decode(data: object, origin: str) -> Correction:
    fields: Any = dict(data) if isinstance(data, dict) else data
    given, reason = (
        fields.pop(key, None) if isinstance(data, dict) else None for key in ("given", "reason")
    )
    example = Example.from_json(fields, origin)
    return Correction(example, None if given is None else str(given), str(reason or ""))
