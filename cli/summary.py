"""What `learn` says when it is done."""

import textwrap
from pathlib import Path

from induct_learn.core.example import Example
from induct_learn.nodes.check import MARGIN
from induct_learn.prompts.prompt import Prompt
from induct_learn.prompts.record import Check, Record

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
}


def summarise(prompt: Prompt, examples: list[Example], path: Path, was_auto: bool) -> str:
    record = prompt.learned
    assert record is not None

    def named(numbers: list[int]) -> str:
        places = [examples[number - 1].origin.rpartition(", ")[2] for number in numbers]
        return ", ".join(places) or "none"

    lines = [""]
    if prompt.instruction:
        lines += ["Instruction:", textwrap.indent(prompt.instruction, "  "), ""]
    if record.pass_rate is not None:
        practised = len(record.passed) + len(record.not_passed)
        lines.append(f"Passed {len(record.passed)} of {practised}: {named(record.passed)}.")
        if record.not_passed:
            lines.append(f"Did not pass: {named(record.not_passed)}.")
    lines += [FALLBACKS[name] for name in record.fallbacks if name in FALLBACKS]
    lines += record.notes
    lines += _describe(record.check) if record.check else [_unchecked(prompt, record, was_auto)]
    lines.append(f"Used {record.usage} ({record.model}).")
    contents = f"these examples: {named(record.contains)}" if record.contains else "no example"
    lines.append(f"Saved {path} ({prompt.method}). It contains {contents}.")
    if any(one.audio for one in prompt.demonstrations):
        lines.append(f"Their clips are in {path.stem}.clips; keep that folder beside it.")
    return "\n".join(lines)


def _describe(check: Check) -> list[str]:
    kind = (
        "held-out examples" if check.held_out else "examples (not held out: the inducer saw some)"
    )
    scores = ", ".join(f"{CANDIDATES[name]} {score}" for name, score in check.scores.items())
    reason = (
        "nothing plainer beat it" if check.chosen == "learned" else "it beat the learned prompt"
    )
    return [
        f"Checked on {check.items} {kind}. Right answers: {scores}.",
        f"Chose {CANDIDATES[check.chosen]}: {reason} by {MARGIN} or more.",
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
    return "Not compared with few-shot; --method auto does that."
