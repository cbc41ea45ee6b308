"""The first stage: the papers' steps that write an instruction, and what follows if it is bad."""

import logging
from collections.abc import Sequence
from typing import Any, Literal

from langgraph.runtime import Runtime

from induct_learn.core.answers.parsing import REFUSAL, strip_thinking
from induct_learn.core.answers.types import AnswerType
from induct_learn.core.errors import InductLearnError, tell
from induct_learn.core.example import Example
from induct_learn.core.files.values import json_line
from induct_learn.core.message import Part, Reply, Request, media_in, system, user
from induct_learn.nodes.context import LearnContext
from induct_learn.nodes.induce import privacy, sections
from induct_learn.nodes.state import Notes, Reading
from induct_learn.prompts.rendering import describe
from induct_learn.prompts.templates import fill, media_words

EXAMPLES_GO_HERE = "\0"

logger = logging.getLogger(__name__)


class InduceOutput(Notes, Reading, total=False):
    instruction: str


class InduceState(InduceOutput, total=False):
    strategies: list[str]
    heuristics: str  # self-discover's working notes
    problem: str | None  # why the last try gave no instruction


def strategy_generation(state: InduceState, runtime: Runtime[LearnContext]) -> InduceState:
    """With no answers to learn from, ask how each question would be solved."""
    context = runtime.context
    wording = fill("strategy", task=context.task, answer_format=answer_wording(context))
    requests = [Request([user(*e.media, e.input, wording)]) for e in context.chosen]
    replies = context.learner.batch(requests, "strategy_generation")
    if all(reply.problem for reply in replies):
        raise InductLearnError(f"The model wrote no strategy: {replies[0].problem}")
    return {"strategies": ["" if r.problem else strip_thinking(r.text) for r in replies]}


def instruction_induction(state: InduceState, runtime: Runtime[LearnContext]) -> InduceState:
    """Turn the examples into a structured instruction, in one call."""
    context, earlier = runtime.context, state.get("problem")
    again = fill("induction_again", problem=earlier) if earlier else ""
    request = induction_request(context, state.get("strategies", ()), before=again)
    reply = ask_once(context, request, "instruction_induction")
    instruction, problem = read_instruction(reply, context)
    return {
        "instruction": instruction,
        "problem": problem,
        "fallbacks": ["asked-again"] if again else [],
    }


def after_induction(state: InduceState) -> Literal["valid", "invalid", "invalid twice"]:
    if not state["problem"]:
        return "valid"
    return "invalid twice" if "asked-again" in state["fallbacks"] else "invalid"


def induction_by_section(state: InduceState, runtime: Runtime[LearnContext]) -> InduceState:
    """Ask for one section at a time, which small models manage."""
    context, strategies = runtime.context, state.get("strategies", ())

    def request(name: str) -> Request:
        wanted = fill(f"section_{name.lower().replace(' ', '_')}")
        body = with_examples("section", context, strategies, request=wanted, name=name)
        return Request([user(*body)], sections.sections_schema([name]))

    names = section_names(context)
    replies = context.learner.batch(list(map(request, names)), "induction_by_section")
    found = {
        name: sections.read_sections(reply.text, [name]).get(name)
        or ("" if "{" in reply.text[:9] else sections.without_afterword(strip_thinking(reply.text)))
        for name, reply in zip(names, replies, strict=True)
        if not reply.problem
    }
    instruction, problem = validated(found, context)
    problem = next((reply.problem for reply in replies if reply.problem), problem)
    if not problem:
        return {"instruction": instruction, "fallbacks": ["by-section"]}
    # A broken instruction is never saved, and only `auto` has something else to offer.
    problem = f"The model wrote no usable instruction in three tries: {problem}."
    if not (context.method.selects and context.answers):
        raise InductLearnError(f'{problem} Use a stronger `model=`, or `method="few-shot"`.')
    return {"instruction": instruction, "fallbacks": ["by-section", "few-shot"], "notes": [problem]}


# Self-Discover (Zhou et al., 2024): select reasoning heuristics, adapt them, and make a plan


def select_heuristics(state: InduceState, runtime: Runtime[LearnContext]) -> InduceState:
    return {"heuristics": _ask("select_heuristics", fill("heuristics"), runtime.context)}


def adapt_heuristics(state: InduceState, runtime: Runtime[LearnContext]) -> InduceState:
    return {"heuristics": _ask("adapt_heuristics", state["heuristics"], runtime.context)}


def plan_reasoning(state: InduceState, runtime: Runtime[LearnContext]) -> InduceState:
    plan = _ask("plan_reasoning", state["heuristics"], runtime.context, sections.STEPS)
    if privacy.echoes(plan, [example.input for example in runtime.context.chosen]):
        raise InductLearnError("The model repeated the examples, not a plan. Use a stronger model.")
    return {"instruction": masked(plan, runtime.context.answer, runtime.context.chosen)}


def _ask(step: str, heuristics: str, context: LearnContext, key: str = "Ways") -> str:
    body = with_examples(step, context, labelled=False, heuristics=heuristics)
    reply = ask_once(context, Request([user(*body)], sections.sections_schema([key])), step)
    text = strip_thinking(reply.text).strip()
    if REFUSAL.match(text):
        raise InductLearnError("self-discover made no plan: the model refused.")
    # Working notes that were cut off can still feed the next step; a saved plan must be whole.
    if not text or (reply.problem and (key == sections.STEPS or not reply.cut_at)):
        raise InductLearnError(f"self-discover made no plan: {reply.problem or 'an empty reply'}.")
    return sections.read_sections(text, [key]).get(key) or sections.without_afterword(text)


def step_named(name: str) -> Any:
    steps = strategy_generation, instruction_induction, select_heuristics, adapt_heuristics
    known = {step.__name__: step for step in (*steps, plan_reasoning)}
    if name not in known:
        raise InductLearnError(
            f"There is no step {name!r}. Give a function, or: {', '.join(known)}."
        )
    return known[name]


# What the steps share: the request, and the reading of its reply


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
    before, after = around_examples(wording, context.task, **values)
    parts: list[Part] = [context.policy and fill("policy", policy=context.policy), before]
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
    return [*parts, after]


def around_examples(wording: str, task: str, **values: str) -> tuple[str, str]:
    """Fill the wording, and give the text before its examples and the text after them."""
    text = fill(wording, task=task, examples=EXAMPLES_GO_HERE, mistakes=EXAMPLES_GO_HERE, **values)
    before, _, after = text.partition(EXAMPLES_GO_HERE)
    return before.strip(), after.strip()


def as_data(**fields: object) -> str:
    """Write an example as one line of JSON, from which no input can break out."""
    return json_line({name: value for name, value in fields.items() if value not in ("", None)})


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
