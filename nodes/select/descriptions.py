"""Describing each label or field in a line, from examples of it."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from induct_learn.answering.index import index_of
from induct_learn.answering.ngrams import unit
from induct_learn.core.answers.answer_set import classes
from induct_learn.core.answers.markup import json_text, parse_json, strip_thinking
from induct_learn.core.example import Example
from induct_learn.core.message import Request, system, user, whole_characters
from induct_learn.nodes.context import LearnContext
from induct_learn.nodes.induce.inducer import masked
from induct_learn.nodes.induce.privacy import quotes, without_samples
from induct_learn.nodes.induce.sections import json_within
from induct_learn.prompts.rendering import object_schema
from induct_learn.prompts.templates import fill

KEY = "meaning of "  # under a field's bare name, a small model writes a value for it
NAMES_IN_A_CALL = 10
MOST_CALLS = 12
EXAMPLES_OF_EACH = 4
EXAMPLE_CHARACTERS = 300


def describe_labels(context: LearnContext) -> dict[str, str]:
    """Have the model describe each label or field that the user has not."""
    if context.answer.type not in ("label", "labels", "json"):
        return {}
    examples, cases = context.numbered(context.visible), defaultdict(list)
    for place, example in enumerate(examples):
        for name in classes(context.answer, example.answer):
            cases[name].append(place)
    known = context.answer.json_schema("").get("properties") or getattr(
        context.answer, "labels", ()
    )
    given = getattr(context.answer, "descriptions", {})  # the user's own words stay
    names = [name for name in known if name in cases and name not in given]
    if not names:
        return {}
    vectors = index_of([example.input for example in examples], context.settings.embeddings).vectors
    names = _alike_together(names, np.array([vectors[cases[name]].mean(axis=0) for name in names]))
    size = math.ceil(len(names) / min(math.ceil(len(names) / NAMES_IN_A_CALL), MOST_CALLS))
    groups = [names[start : start + size] for start in range(0, len(names), size)]

    def request(group: list[str]) -> Request:
        shown = {name: [examples[at] for at in cases[name]] for name in group}
        wording = "describe_fields" if context.answer.type == "json" else "describe_labels"
        text = fill(wording, task=context.task, examples=_listed(shown, context))
        schema = object_schema({KEY + name: {"type": "string"} for name in group})
        return Request([system(fill("analyst")), user(text)], schema)

    replies = context.learner.batch(list(map(request, groups)), "describe_labels", "optional")
    lines: dict[str, str] = {}
    for group, reply in zip(groups, replies, strict=True):
        text = "" if reply.problem else strip_thinking(reply.text)
        if isinstance(said := json_within(text), dict):
            lines |= {
                name: _line(said[KEY + name], context, [examples[at] for at in cases[name]])
                for name in group
                if said.get(KEY + name)
            }
    return {name: lines[name] for name in known if lines.get(name)}


def _alike_together(names: list[str], centres: Any) -> list[str]:
    """Order the names each before its nearest, so that a call sees those it could confuse."""
    centres = unit(centres)
    similarity, order = centres @ centres.T, [0]
    while len(order) < len(names):
        similarity[:, order[-1]] = -np.inf
        order.append(int(similarity[order[-1]].argmax()))
    return [names[at] for at in order]


def _listed(shown: dict[str, list[Example]], context: LearnContext) -> str:
    def line(name: str, example: Example) -> str:
        fields = parse_json(example.answer) if context.answer.type == "json" else None
        value = f" => {json_text(fields[name])}" if isinstance(fields, dict) else ""
        return f"- {example.input[:EXAMPLE_CHARACTERS]}{value[:EXAMPLE_CHARACTERS]}"

    def clearest(examples: list[Example]) -> list[Example]:
        by_classes = sorted(
            examples, key=lambda example: len(classes(context.answer, example.answer))
        )
        return by_classes[:EXAMPLES_OF_EACH]

    return "\n\n".join(
        "\n".join([f"{name}:", *(line(name, example) for example in clearest(examples))])
        for name, examples in shown.items()
    )


def _line(said: object, context: LearnContext, seen: list[Example]) -> str:
    """Tidy a description, and drop one that quotes an example."""
    inputs = [example.input[:EXAMPLE_CHARACTERS].rstrip(".?!") for example in seen]
    line = without_samples(whole_characters(" ".join(json_text(said).split())), inputs)
    is_quote = any(quotes(line, text) for text in inputs if text.count(" ") > 2)
    return "" if is_quote else masked(line, context.answer, seen)
