"""What `learn` says when it is done."""

import textwrap
from collections import Counter
from pathlib import Path

from induct_learn.answering.confidence import UNLIKE_ONE_IN
from induct_learn.answering.exchange import Exchange
from induct_learn.answering.prompt import Prompt
from induct_learn.cli.flags import with_flags
from induct_learn.core.example import Example
from induct_learn.core.message import media_in
from induct_learn.core.models.model import Model
from induct_learn.core.settings import Settings
from induct_learn.core.usage import NO_USAGE
from induct_learn.nodes.select.check import MARGIN
from induct_learn.prompts.file import media_folder
from induct_learn.prompts.record import Check, Record

NAMES_SHOWN = 8
SAMPLED = 20
FALLBACKS = {
    "asked-again": "The first instruction was not usable, so it was asked for again.",
    "by-section": "Nor was the second, so it was asked for one section at a time.",
    "spares": "Too few examples passed, so spare examples were practised too.",
    "repair": "Too few examples passed, so the model was asked to repair the instruction.",
    "plain-examples": "Plain examples fill the places that verified reasoning could not.",
}
CANDIDATES = {
    "learned": "the learned prompt",
    "instruction-with-examples": "the instruction with plain examples",
    "few-shot": "plain few-shot",
    "nearest": "the instruction with the nearest examples",
    "nearest-alone": "the nearest examples alone",
    "many": "many fixed examples",
    "classifier": "a classifier on your examples, with no model",
}


def summarise(prompt: Prompt, path: Path, was_auto: bool) -> str:
    record = prompt.learned
    assert record is not None
    lines = [""]
    if use := prompt.classifier:
        lines.append(
            f"A classifier on your examples beat {use.only_for} outright, so it answers in that "
            "model's place, except for inputs unlike the examples. It cannot read a negation or an "
            "instruction. Any other model answers every row, and so does this one if you delete "
            "`classifier` from the file.\n"
        )
    if prompt.instruction:
        lines += ["Instruction:", textwrap.indent(prompt.instruction, "  "), ""]
    lines.append(f"Answer type: {_type(prompt)}. If that is wrong, give --answer.")
    if prompt.answer.type == "label":
        lines += _unseen_labels(prompt)
    if record.pass_rate is not None:
        practised = len(record.passed) + len(record.not_passed)
        lines.append(f"Passed {len(record.passed)} of {practised}: {_named(record.passed)}.")
        if record.not_passed:
            lines.append(f"Did not pass: {_named(record.not_passed)}.")
    lines += [FALLBACKS[name] for name in record.fallbacks if name in FALLBACKS]
    lines += map(with_flags, record.notes)
    if record.check and record.check.answered:
        lines += _race(record.check, prompt)
    else:
        lines += _describe(record.check) if record.check else [_unchecked(prompt, record, was_auto)]
        lines += [doubt_line(prompt)] if prompt.doubt else []
    lines.append(f"Used {record.usage} ({record.model}).")
    lines.append(f"Saved {path} ({prompt.method}). It contains {_named(record.contains)}.")
    held = {media_folder(path, one): one.noun for one in media_in(prompt.messages())}
    for folder, noun in held.items():
        lines.append(f"Their {noun}s are in {folder}; keep that folder beside it.")
    return "\n".join(lines)


def _named(numbers: list[int]) -> str:
    """As the prompt file counts them."""
    if len(numbers) > 2 * NAMES_SHOWN:
        return f"{len(numbers):,} of your examples"
    listed = ", ".join(map(str, numbers))
    return f"example{'s' if len(numbers) > 1 else ''} {listed}" if numbers else "no example"


def _type(prompt: Prompt) -> str:
    kind = prompt.answer.type
    names = prompt.labels or list(prompt.answer.json_schema("").get("properties", ()))
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    order = "; a set, in any order" if kind == "labels" else ""
    return f"{kind} ({', '.join(names[:NAMES_SHOWN])}{more}{order})" if names else kind


def _unseen_labels(prompt: Prompt) -> list[str]:
    """Warn of missing labels. By Good and Turing, those seen once show how many inputs have one."""
    counts = Counter(example.answer for example in prompt.all_examples)
    once = list(counts.values()).count(1)
    if not (prompt.examples and once > 1 and len(counts) == len(prompt.labels)):
        return []
    return [
        f"{once} labels have only one example, so others may have none. The model can give only "
        "a label that it is told: list them all with --labels."
    ]


def _race(check: Check, prompt: Prompt) -> list[str]:
    lines = ["Raced on held-out examples. Right answers:"]
    for name, count in (check.answered or {}).items():
        mean = (
            f" ({check.over_labels[name]:.0%} as a mean over labels)" if check.over_labels else ""
        )
        lines.append(f"  {check.scores[name]} of {count}{mean}: {CANDIDATES[name]}")
    lines.append(
        f"Chose {CANDIDATES[check.chosen]}, as nothing level with it costs much less. Its "
        "score was used to choose it, so it leans high."
    )
    lines += [f"Added a rule: {rule}" for rule in prompt.rules]
    return [*lines, doubt_line(prompt)]


def doubt_line(prompt: Prompt) -> str:
    if (doubt := prompt.doubt) and (doubt.plain or doubt.with_logprobs):
        return (
            f"Confidence is calibrated on {doubt.items} answers. Under {doubt.review_below:g}, "
            "a row needs review."
        )
    return "Answers get no confidence: there was too little to calibrate it on."


def thousand_answers(prompt: Prompt, examples: list[Example], settings: Settings) -> str:
    exchange, model = (
        Exchange(prompt, settings.embeddings),
        Model(settings.answering_model, settings),
    )
    requests = list(exchange.requests(examples[:SAMPLED]))
    each = sum((exchange.estimate(request, model) for request in requests), NO_USAGE)
    calls = 1000 // UNLIKE_ONE_IN if prompt.classifier else 1000
    usage = model.estimate(
        calls, each.input_tokens // len(requests), each.output_tokens // len(requests)
    )
    return f"1,000 answers will take about {usage}, before any saving from a cache."


def _describe(check: Check) -> list[str]:
    kind = (
        "held-out examples" if check.held_out else "examples (not held out: the inducer saw some)"
    )
    scores = ", ".join(f"{CANDIDATES[name]} {score}" for name, score in check.scores.items())
    who = "nothing plainer beat it" if check.chosen == "learned" else "it beat the learned prompt"
    reason = f"{who} by {MARGIN} or more"
    if check.credit and not any(check.scores.values()):
        reason = "it had the most parts of answers right"
    return [
        f"Checked on {check.items} {kind}. Right answers: {scores}.",
        f"Chose {CANDIDATES[check.chosen]}: {reason}.",
    ]


def _unchecked(prompt: Prompt, record: Record, was_auto: bool) -> str:
    if "few-shot" in record.fallbacks:
        return "Chose plain few-shot, which needs no instruction."
    if prompt.method == "strategy-induct":
        return "Unchecked: without answers nothing can be verified."
    if was_auto:
        return (
            "Unchecked: a comparison with few-shot needs spare examples, room under any "
            "--max-calls or --max-cost, and calls that succeed."
        )
    if prompt.method == "human":
        return "Not compared with few-shot; eval with --prompt and --method few-shot does that."
    return "Not compared with few-shot; --method auto does that."
