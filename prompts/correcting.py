"""A prompt with corrections among its examples. What a person wrote in it stays as it is."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from induct_learn.core.answers.inference import refuse_conflicts, settle
from induct_learn.core.answers.types import AnswerType
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.runs.corrections import Correction
from induct_learn.prompts.fields import MOST_EXAMPLES, NEAREST
from induct_learn.prompts.prompt import Prompt
from induct_learn.prompts.templates import fill


def news(prompt: Prompt, corrections: Sequence[Correction], answer: AnswerType) -> list[Example]:
    """The corrections that the prompt does not hold yet, each once and in the form of `answer`."""
    held = {one.identity: one for one in prompt.all_examples}
    # Under the spelling that the prompt or an earlier row has, a repeat is known as one.
    spelt = {key: one.input for key, one in held.items()}
    examples = [
        replace(one, input=spelt.setdefault(one.identity, one.input)) for one, _ in corrections
    ]
    given = {one.identity: answered for one, answered in corrections}

    def is_news(one: Example) -> bool:
        if not (known := held.get(one.identity)) or not _same(answer, known, one.answer):
            return True
        # The prompt may hold the right answer, and have given another all the same.
        answered = given[one.identity]
        return not (known.corrected or answered is None or _same(answer, known, answered))

    return list(filter(is_news, refuse_conflicts(settle(examples, answer)[1], answer)))


def overruled(prompt: Prompt, new: Sequence[Example]) -> list[Example]:
    """Those whose input was corrected before, as when an old sheet is given again."""
    earlier = {one.identity for one in prompt.all_examples if one.corrected}
    return [one for one in new if one.identity in earlier]


def _same(answer: AnswerType, known: Example, text: str) -> bool:
    """A correction of text may be about nothing but its spelling."""
    is_typed = answer.type != "text"
    return known.answer == text or (
        is_typed and answer.credit(text, known.answer, known.input) == 1
    )


def with_answer_type(prompt: Prompt, answer: AnswerType, new: Sequence[str]) -> Prompt:
    if new and not prompt.is_enveloped:  # its wording alone tells the model what to answer
        told = f"{prompt.answer_format} {fill('format_also', names=', '.join(new))}".strip()
        return prompt.but(answer=answer, answer_format=told)
    return prompt.but(answer=answer) if new else prompt


def corrected(prompt: Prompt, corrections: Sequence[Example], embeddings: str | None) -> Prompt:
    """With no `embeddings`, the corrections only replace what the prompt holds already."""
    right = {one.identity: replace(one, also_accepted=(), corrected=True) for one in corrections}
    left = dict(right)

    def mended(examples: list[Example]) -> Iterator[Example]:
        for one in examples:
            if not (new := right.get(one.identity)):
                yield one
            # Reasoning that led elsewhere goes, as does a second spelling of the same input.
            elif one.identity in left and (new.answer == one.answer or not one.reasoning.strip()):
                yield replace(left.pop(one.identity), reasoning=one.reasoning)

    shown, examples = list(mended(prompt.demonstrations)), list(mended(prompt.examples))
    prompt = prompt.but(demonstrations=shown, examples=examples)
    if embeddings is None:
        return prompt
    examples = examples + [one for one in left.values() if not one.media]
    if len(examples) > MOST_EXAMPLES:
        raise InductLearnError(
            f"The prompt would hold over {MOST_EXAMPLES:,} examples. Remove some from its file."
        )
    use = {"nearest": prompt.bank.nearest or NEAREST, "embeddings": embeddings}
    return prompt.but(examples=examples, bank=prompt.bank.model_copy(update=use))
