"""A prompt with corrections among its examples. What a person wrote in it stays as it is."""

from collections.abc import Sequence
from dataclasses import replace

from induct_learn.core.answers.types import AnswerType
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.prompts.fields import MOST_EXAMPLES, NEAREST
from induct_learn.prompts.prompt import Prompt
from induct_learn.prompts.templates import fill


def identity(one: Example) -> tuple[str, ...]:
    """A spreadsheet changes the spaces and line breaks in a cell, but not what it asks."""
    return " ".join(one.input.split()), *(media.id for media in one.media)


def with_answer_type(prompt: Prompt, answer: AnswerType, new: Sequence[str]) -> Prompt:
    if new and not prompt.is_enveloped:  # its wording alone tells the model what to answer
        told = f"{prompt.answer_format} {fill('format_also', names=', '.join(new))}".strip()
        return prompt.but(answer=answer, answer_format=told)
    return prompt.but(answer=answer) if new else prompt


def corrected(prompt: Prompt, corrections: Sequence[Example], embeddings: str | None) -> Prompt:
    """With no `embeddings`, the corrections only replace what the prompt holds already."""
    left = {identity(one): replace(one, also_accepted=()) for one in corrections}

    def mended(examples: list[Example]) -> list[Example]:
        return [left.pop(identity(one), one) for one in examples]

    def leads_astray(one: Example) -> bool:
        return bool(one.reasoning.strip()) and left.get(identity(one), one).answer != one.answer

    shown = mended([one for one in prompt.demonstrations if not leads_astray(one)])
    examples = mended(prompt.examples)
    prompt = prompt.but(demonstrations=shown, examples=examples)
    if embeddings is None:
        return prompt
    examples = examples + [one for one in left.values() if not one.media]
    if len(examples) > MOST_EXAMPLES:
        raise InductLearnError(
            f"The prompt would hold over {MOST_EXAMPLES:,} examples. Remove some from its file."
        )
    use = {"nearest": prompt.bank.nearest or NEAREST, "embeddings": embeddings, "recall": True}
    return prompt.but(examples=examples, bank=prompt.bank.model_copy(update=use))
