"""What the nodes that write an instruction share: the request, and the reading of its reply."""

import logging
from collections.abc import Sequence

from induct_learn.core.answers.types import AnswerType
from induct_learn.core.errors import InductLearnError, tell
from induct_learn.core.example import Example
from induct_learn.core.message import Part, media_in, system, user
from induct_learn.core.request import Reply, Request
from induct_learn.nodes.candidates import answer_wording
from induct_learn.nodes.context import Context
from induct_learn.prompts import privacy, sections
from induct_learn.prompts.templates import fill, media_words

EXAMPLES_GO_HERE = "\0"

logger = logging.getLogger(__name__)


def ask_once(context: Context, request: Request, step: str) -> Reply:
    """One call that the step cannot do without."""
    [reply] = context.learner.batch([request], step)
    if reply.failed and not reply.usage.input_tokens:
        raise InductLearnError(reply.problem)
    return reply


def induction_request(
    context: Context, strategies: Sequence[str] = (), before: str = "", after: str = ""
) -> Request:
    wording, names = "induction", section_names(context)
    if strategies:
        wording = "induction_from_strategies"
    elif context.lesson["method"] == "audio-induct":
        wording, names = "induction_from_audio", ("Analysis", *names)
    values = media_words(context.chosen) | {"answer_format": answer_wording(context)}
    body = with_examples(wording, context, strategies, labelled=True, **values)
    messages = [system(context.settings.meta_prompt or fill("analyst")), user(before, *body, after)]
    return Request(messages, sections.sections_schema(names))


def with_examples(
    wording: str,
    context: Context,
    strategies: Sequence[str] = (),
    *,
    labelled: bool = True,
    **values: str,
) -> list[Part]:
    """The wording with the chosen examples in it, each one's media beside its own text."""
    text = fill(wording, task=context.lesson["task"], examples=EXAMPLES_GO_HERE, **values)
    before, _, after = text.partition(EXAMPLES_GO_HERE)
    parts: list[Part] = [before.strip()]
    model = context.learner.model
    for position, example in enumerate(context.chosen):
        if position and not model.fits(media_in([user(*parts, *example.media)])):
            tell(f"{model.name} is shown {position} examples at once, as it takes no more images.")
            break
        lines = [f"Input: {example.input}"] if example.input else []
        if strategies:
            lines.append(f"Strategy: {strategies[position].strip()}")
        elif labelled:
            lines.append(f"Answer: {example.answer}")
        parts += [*example.media, "\n".join(lines)]
    return [*parts, after.strip()]


def section_names(context: Context) -> tuple[str, ...]:
    from_audio = context.lesson["method"] == "audio-induct"
    return sections.AUDIO_SECTIONS if from_audio else sections.TEXT_SECTIONS


def read_instruction(reply: Reply, context: Context) -> tuple[str, str | None]:
    """The instruction, or nothing and the reason."""
    if reply.problem:
        return "", reply.problem
    return validated(sections.read_sections(reply.text, section_names(context)), context)


def validated(found: dict[str, str], context: Context) -> tuple[str, str | None]:
    names, inputs = section_names(context), [one.input for one in context.chosen]
    found = {
        name: privacy.without_samples(body, _own_words(context.answer, context.chosen))
        for name, body in found.items()
    }
    if problem := sections.problem_with(found, names, context.lesson["task"], inputs):
        return "", problem
    return masked(sections.write_sections(found, names), context.answer, context.chosen), None


def masked(instruction: str, answer: AnswerType, seen: Sequence[Example]) -> str:
    text, hidden = privacy.masked(instruction, _own_words(answer, seen))
    if hidden:  # not in the record, which is saved with the prompt
        logger.warning(
            "Masked in the instruction, as they come from the examples: %s. If a rule needs one, "
            "put it back in the prompt.",
            ", ".join(dict.fromkeys(hidden)),
        )
    return text


def _own_words(answer: AnswerType, seen: Sequence[Example]) -> list[str]:
    """Labels are what an instruction is about. Any other answer would give the practice away."""
    closed = answer.type in ("label", "labels")
    return [text for one in seen for text in (one.input, "" if closed else one.answer) if text]
