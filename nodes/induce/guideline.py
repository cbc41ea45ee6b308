"""The guideline, which `auto` has a capable model write from all the examples and the policy."""

from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import Literal, NamedTuple

from langgraph.runtime import Runtime

from induct_learn.core.answers.parsing import REFUSAL
from induct_learn.core.message import CHARACTERS_PER_TOKEN, Request, user
from induct_learn.nodes.context import LearnContext
from induct_learn.nodes.induce import privacy, sections
from induct_learn.nodes.induce.induction import InduceState, answer_wording, as_data, masked
from induct_learn.nodes.state import Result
from induct_learn.prompts.rendering import object_schema
from induct_learn.prompts.templates import fill

TOKENS_IN_A_CALL = 30_000
TOKENS_IN_A_SHORT_CALL = 5_000  # for a model that cannot take the long one
MOST_CALLS_TO_READ = 4
WORDS = 700
WORDS_FOR_A_LABEL = 14
MOST_WORDS = 2000

ORDERED, AGAINST = "Rules In Order", "Against The Policy"
LISTS = ("Meanings", ORDERED, "Conventions", "Close Calls")
SCHEMA = object_schema(
    {"Notes": {"type": "string"}, "Goal": {"type": "string"}}
    | {name: {"type": "array", "items": {"type": "string"}} for name in LISTS}
    | {AGAINST: {"type": "array", "items": {"type": "integer"}}}
)


class Written(NamedTuple):
    guideline: str  # empty if the reply held none
    against: list[int]  # the examples that contradict the policy


def how_to_induce(
    state: InduceState, runtime: Runtime[LearnContext]
) -> Literal["many examples", "few examples", "no answers", "only a policy"]:
    if not runtime.context.answers:
        return "only a policy" if runtime.context.policy else "no answers"
    return "many examples" if runtime.context.plan.wants_guideline else "few examples"


def write_guideline(state: InduceState, runtime: Runtime[LearnContext]) -> InduceState:
    """Have the inducer read as many whole examples as fit, then read on and amend.

    The labels take turns, so that every example of a rare one is among those read.
    """
    context = runtime.context
    text = ""
    read = list[int]()
    against = list[int]()
    for size in TOKENS_IN_A_CALL, TOKENS_IN_A_SHORT_CALL:
        for numbers in (parts := in_parts(context.in_turn, size, context))[:MOST_CALLS_TO_READ]:
            written = ask_for_guideline(context, numbers, text, len(read))
            if not written.guideline:
                break
            text, read, against = written.guideline, read + numbers, against + written.against
        if text or parts[0] == in_parts(context.in_turn, TOKENS_IN_A_SHORT_CALL, context)[0]:
            break
    fallbacks = [] if text else ["no-guideline"]
    return {"instruction": text, "read": len(read), "against": against, "fallbacks": fallbacks}


def after_guideline(state: InduceState) -> Literal["written", "none"]:
    return "written" if state["instruction"] else "none"


def in_parts(numbers: Sequence[int], tokens: int, context: LearnContext) -> list[list[int]]:
    """Split the examples into runs of about this many tokens. No example is cut."""
    sizes = [len(_line(number, None, context)) for number in numbers]
    starts = dict(zip(numbers, accumulate(sizes, initial=0), strict=False))
    runs = groupby(numbers, lambda number: starts[number] // (tokens * CHARACTERS_PER_TOKEN))
    return [list(run) for _, run in runs]


def ask_for_guideline(
    context: LearnContext,
    numbers: Sequence[int],
    earlier: str,
    read: int,
    mistakes: Sequence[Result] = (),
    wording: str = "guideline_amend",
) -> Written:
    """Have the guideline written from these examples, or the `earlier` one changed by them."""
    made, model = {result["number"]: result for result in mistakes}, context.model
    # Examples with one answer stand together, which shows what they share.
    listed = sorted(numbers, key=context.labels.__getitem__)
    names = len({name for answer in {*context.answers} for name in context.answer.classes(answer)})
    is_closed = context.answer.type in ("label", "labels", "json")
    text = fill(
        "guideline",
        task=context.task,
        policy=context.policy and fill("guideline_policy", policy=context.policy),
        examples="\n".join(_line(number, made.get(number), context) for number in listed),
        answer_format=answer_wording(context),
        request=fill(wording if earlier else "guideline_write", guideline=earlier, count=str(read)),
        reader=fill("guideline_reader", model=model) if context.has_other_answerer else "",
        words=str(min(max(WORDS, WORDS_FOR_A_LABEL * names * is_closed), MOST_WORDS)),
    )
    request = Request([user(text)], SCHEMA, metadata={"examples": list(numbers)})
    step = "amend_guideline" if earlier else "write_guideline"
    [reply] = context.learner.batch([request], step, "optional" if earlier else "all")
    if reply.problem:
        return Written("", [])
    named = sections.read_list(reply.text, AGAINST) if context.policy else []
    return Written(_as_text(reply.text, context), [n for n in numbers if str(n) in named])


def _line(number: int, mistake: Result | None, context: LearnContext) -> str:
    example = context.examples[number]
    made = mistake and {"wrong answer": mistake["answer"], "reasoning": mistake["reasoning"]}
    answer = context.answer.shown(example.answer, example.input)
    return as_data(number=number, input=example.input, answer=answer, **made or {})


def _as_text(reply: str, context: LearnContext) -> str:
    """Write the guideline out, with no line that quotes an input and no private detail."""
    examples = list(context.examples.values())
    inputs = [text.rstrip(".?!") for e in examples if (text := e.input).count(" ") > 2]

    def lines(name: str) -> list[str]:
        given = (privacy.without_samples(line, inputs) for line in sections.read_list(reply, name))
        return [line for line in given if not any(privacy.quotes(line, text) for text in inputs)]

    parts = [" ".join(lines("Goal"))]
    for name in LISTS:
        if listed := lines(name):
            marks = (f"{at}." if name == ORDERED else "-" for at in range(1, len(listed) + 1))
            parts.append("\n".join([f"{name.capitalize()}:", *map("{} {}".format, marks, listed)]))
    # A policy may leave nothing to add.
    if not (parts[1:] or context.policy) or REFUSAL.match(parts[0]):
        return ""
    return masked("\n\n".join(parts).strip(), context.answer, examples)
