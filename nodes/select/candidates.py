"""The candidates that `auto` chooses among, and the labels' descriptions that some of them show."""

import random
from collections import defaultdict
from itertools import accumulate
from math import ceil
from statistics import mean

from induct_learn.answering.prompt import Prompt
from induct_learn.core.answers.parsing import json_text, parse_json, strip_thinking
from induct_learn.core.example import Example
from induct_learn.core.message import (
    CHARACTERS_PER_TOKEN,
    Request,
    estimate_tokens,
    system,
    user,
    whole_characters,
)
from induct_learn.nodes.context import LearnContext
from induct_learn.nodes.induce.induction import masked
from induct_learn.nodes.induce.privacy import quotes, without_samples
from induct_learn.nodes.induce.sections import json_within
from induct_learn.nodes.practise import plain_examples, without_reasoning
from induct_learn.nodes.state import Candidate, Shown, numbers_of
from induct_learn.prompts.rendering import object_schema
from induct_learn.prompts.templates import fill

PLAIN = "instruction-with-examples"

MANY_TOKENS = 10_000
MANY_TOKENS_IF_SLOW = 3_000
SHORTEST_CACHED = 1024
CACHED_PRICE = 0.1
OUTPUT_PRICE = 5

KEY = "meaning of "  # under a field's bare name, a small model writes a value for it
NAMES_IN_A_CALL = 10
MOST_CALLS_TO_DESCRIBE = 12
EXAMPLES_OF_EACH = 4
CHARACTERS_OF_EACH = 3000


def for_a_check(learned: Candidate, context: LearnContext) -> dict[str, Candidate]:
    """List the learned prompt and the plainer ones. They all show the same examples."""
    plain = without_reasoning(numbers_of(learned["shown"]))
    plain += plain_examples(context, beside=plain)
    found = {"learned": learned}
    if any(item["reasoning"] for item in learned["shown"]):
        found[PLAIN] = Candidate(instruction=learned["instruction"], shown=plain)
    return found | {"few-shot": Candidate(method="few-shot", shown=plain)}


def for_a_race(learned: Candidate, context: LearnContext) -> dict[str, Candidate]:
    """List prompts that differ in kind: reasoning, the nearest examples, or many fixed ones."""
    instruction, bare = learned["instruction"], Candidate(method="auto")
    if context.has_guideline:
        checked = for_a_check(learned, context)
        found = {PLAIN: bare | {"instruction": instruction, "shown": checked["few-shot"]["shown"]}}
        found |= {"learned": learned} if learned["shown"] else {}
        if context.settings.bank == "no":
            return found | {"few-shot": checked["few-shot"]}
        nearest = bare | {"instruction": instruction, "nearest": True}
        return found | {"nearest": nearest, "many": bare | {"shown": many_examples(context)}}
    descriptions = describe_labels(context) if instruction else {}
    told = bare | {"instruction": instruction, "descriptions": descriptions}
    found = {"learned": learned | {"descriptions": descriptions}} if learned["shown"] else {}
    if context.settings.bank == "no":
        plain = plain_examples(context)
        if instruction:
            found[PLAIN] = told | {"shown": plain}
        return found | {"few-shot": Candidate(method="few-shot", shown=plain)}
    found["nearest"] = told | {"nearest": True}
    if instruction and not context.plan.is_slow:
        found["nearest-alone"] = bare | {"nearest": True}
    # An instruction that got nothing right in practice would only argue with the examples.
    return found | {
        "many": (told if learned["shown"] else bare) | {"shown": many_examples(context)}
    }


def many_examples(context: LearnContext, saved: bool = False) -> list[Shown]:
    """Pick as many as fit, covering the answers. For the `saved` prompt, held-out ones follow."""
    mixed = random.Random(0).sample(context.visible, len(context.visible))
    numbers = context.covering(mixed)
    numbers += [n for n in context.plan.held_out if saved and n in context.all_numbers]
    sizes = (estimate_tokens([user(e.input), user(e.answer)]) for e in context.numbered(numbers))
    most = MANY_TOKENS_IF_SLOW if context.plan.is_slow else MANY_TOKENS
    return without_reasoning(numbers[: max(1, sum(total <= most for total in accumulate(sizes)))])


def tokens_to_pay(prompt: Prompt, is_cached: bool = True) -> float:
    """Price one answer in input tokens. A cached prefix costs a tenth, and output several times."""
    fixed, sample = estimate_tokens(prompt.messages()), prompt.examples[:200]
    varying = estimate_tokens([user(e.input, e.answer) for e in sample]) / max(len(sample), 1)
    reasoning = mean(len(e.reasoning) for e in prompt.demonstrations or [Example()])
    cached = CACHED_PRICE if is_cached and fixed >= SHORTEST_CACHED else 1
    output = OUTPUT_PRICE * reasoning / CHARACTERS_PER_TOKEN
    return fixed * cached + prompt.bank.nearest * varying + output


# The labels' descriptions


def describe_labels(context: LearnContext) -> dict[str, str]:
    """Have the model describe each label or field that the user has not, several to a call."""
    answer, examples = context.answer, context.numbered(context.visible)
    if answer.type not in ("label", "labels", "json"):
        return {}
    having = defaultdict(list)
    for example in examples:
        for name in answer.classes(example.answer):
            having[name].append(example)
    cases = {
        name: shown
        for name in answer.json_schema("").get("properties") or getattr(answer, "labels", ())
        if name not in getattr(answer, "descriptions", {})
        if (shown := _clearest(having[name], context))
    }
    if not cases:
        return {}
    names = list(cases)
    size = ceil(len(names) / min(ceil(len(names) / NAMES_IN_A_CALL), MOST_CALLS_TO_DESCRIBE))
    groups = [names[start : start + size] for start in range(0, len(names), size)]

    def request(group: list[str]) -> Request:
        wording = "describe_fields" if answer.type == "json" else "describe_labels"
        listed = "\n\n".join(_listed(name, cases[name], context) for name in group)
        text = fill(wording, task=context.task, examples=listed)
        schema = object_schema({KEY + name: {"type": "string"} for name in group})
        return Request([system(fill("analyst")), user(text)], schema)

    replies = context.learner.batch(list(map(request, groups)), "describe_labels", "optional")
    lines = {
        name: _tidied(said[KEY + name], context, cases[name])
        for group, reply in zip(groups, replies, strict=True)
        if not reply.problem and isinstance(said := json_within(strip_thinking(reply.text)), dict)
        for name in group
        if said.get(KEY + name)
    }
    return {name: lines[name] for name in cases if lines.get(name)}


def _clearest(examples: list[Example], context: LearnContext) -> list[Example]:
    """Pick a name's examples with the fewest other names. One that is too long is never cut."""
    fitting = [example for example in examples if len(example.input) <= CHARACTERS_OF_EACH]
    fitting.sort(key=lambda example: len(context.answer.classes(example.answer)))
    totals = accumulate(len(example.input) for example in fitting[:EXAMPLES_OF_EACH])
    return fitting[: sum(total <= CHARACTERS_OF_EACH for total in totals)]


def _listed(name: str, examples: list[Example], context: LearnContext) -> str:
    lines = [f"{name}:"]
    for example in examples:
        fields = context.answer.type == "json" and parse_json(example.answer)
        value = f" => {json_text(fields[name])}" if isinstance(fields, dict) else ""
        lines.append(f"- {example.input}{value}")
    return "\n".join(lines)


def _tidied(said: object, context: LearnContext, seen: list[Example]) -> str:
    """Tidy a description, and drop one that quotes an example."""
    inputs = [example.input.rstrip(".?!") for example in seen]
    line = without_samples(whole_characters(" ".join(json_text(said).split())), inputs)
    is_quote = any(quotes(line, text) for text in inputs if text.count(" ") > 2)
    return "" if is_quote else masked(line, context.answer, seen)
