"""What the nodes that write an instruction share: their state, the request, and its reading."""

import logging
from collections.abc import Sequence

from induct_learn.core.answers.types import AnswerType
from induct_learn.core.errors import InductLearnError, tell
from induct_learn.core.example import Example
from induct_learn.core.message import Part, Reply, Request, media_in, system, user
from induct_learn.nodes.context import LearnContext
from induct_learn.nodes.induce import privacy, sections
from induct_learn.nodes.state import Notes
from induct_learn.prompts.rendering import describe
from induct_learn.prompts.templates import fill, media_words

EXAMPLES_GO_HERE = "\0"

logger = logging.getLogger(__name__)


class InduceOutput(Notes, total=False):
    instruction: str


class InduceState(InduceOutput, total=False):
    strategies: list[str]
    heuristics: str  # self-discover's working notes
    problem: str | None  # why the last try gave no instruction


def ask_once(context: LearnContext, request: Request, step: str) -> Reply:
    """Make one call that the step cannot do without."""
    [reply] = context.learner.batch([request], step)
    if reply.failed and not reply.usage.input_tokens:
        raise InductLearnError(reply.problem)
    return reply


def answer_wording(context: LearnContext) -> str:
    """Give all that a model is told of the answers."""
    return f"{describe(context.answer)} {context.answer_format}".strip()


def induction_request(
    context: LearnContext, strategies: Sequence[str] = (), before: str = "", after: str = ""
) -> Request:
    wording, names = "induction", section_names(context)
    if strategies:
        wording = "induction_from_strategies"
    elif context.method.is_for_media:
        wording, names = "induction_from_audio", ("Analysis", *names)
    values = media_words(context.chosen) | {"answer_format": answer_wording(context)}
    body = with_examples(wording, context, strategies, labelled=True, **values)
    messages = [system(context.settings.meta_prompt or fill("analyst")), user(before, *body, after)]
    return Request(messages, sections.sections_schema(names))


def with_examples(
    wording: str,
    context: LearnContext,
    strategies: Sequence[str] = (),
    *,
    labelled: bool = True,
    **values: str,
) -> list[Part]:
    """Fill the wording with the chosen examples, each one's media beside its own text."""
    text = fill(wording, task=context.task, examples=EXAMPLES_GO_HERE, **values)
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


def describe_mistake(example: Example, given: str | None) -> str:
    return fill("mistake", input=example.input, given=given or "(none)", right=example.answer)


def section_names(context: LearnContext) -> tuple[str, ...]:
    return sections.AUDIO_SECTIONS if context.method.is_for_media else sections.TEXT_SECTIONS


def read_instruction(reply: Reply, context: LearnContext) -> tuple[str, str | None]:
    """Give the reply's instruction, or nothing and the reason."""
    if reply.problem:
        return "", reply.problem
    return validated(sections.read_sections(reply.text, section_names(context)), context)


def validated(found: dict[str, str], context: LearnContext) -> tuple[str, str | None]:
    names, inputs = section_names(context), [example.input for example in context.chosen]
    private = _private_texts(context.answer, context.chosen)
    found = {name: privacy.without_samples(body, private) for name, body in found.items()}
    if problem := sections.problem_with(found, names, context.task, inputs):
        return "", problem
    return masked(sections.write_sections(found, names), context.answer, context.chosen), None


def masked(instruction: str, answer: AnswerType, seen: Sequence[Example]) -> str:
    """Hide the examples' private details in what a model wrote."""
    text, hidden = privacy.masked(instruction, _private_texts(answer, seen))
    if hidden:  # not in the record, which is saved with the prompt
        logger.warning(
            "Masked in the instruction, as they come from the examples: %s. If a rule needs one, "
            "put it back in the prompt.",
            ", ".join(dict.fromkeys(hidden)),
        )
    return text


def _private_texts(answer: AnswerType, seen: Sequence[Example]) -> list[str]:
    # Labels are what an instruction is about. Any other answer would give the practice away.
    is_closed = answer.type in ("label", "labels")
    return [text for e in seen for text in (e.input, "" if is_closed else e.answer) if text]
