"""What `improve` says when it is done."""

import difflib

from induct_learn.answering.prompt import Prompt
from induct_learn.cli.output import first
from induct_learn.core.files.values import quote
from induct_learn.nodes.improve.state import Changes, Flip
from induct_learn.nodes.rules import TriedRule
from induct_learn.prompts import file

ROWS_SHOWN = 10
EXAMPLE_LINES_SHOWN = 20
MEASURED = ("learned", "improved", "doubt")


def prompt_diff(before: Prompt, after: Prompt) -> str:
    """Of what is sent to a model. Of the examples, only the first changes."""

    def lines(prompt: Prompt) -> list[str]:
        data = {name: one for name, one in prompt.to_dict().items() if name not in MEASURED}
        data.pop("examples", None)
        return file.dump_yaml(data).splitlines()

    diff = list(
        difflib.unified_diff(lines(before), lines(after), "before", "after", lineterm="", n=2)
    )
    old, new = set(before.examples), set(after.examples)
    examples = [
        f"{sign} {quote(one.input)}: {quote(one.answer)}"
        for sign, own, others in (("-", before, new), ("+", after, old))
        for one in own.examples
        if one not in others
    ]
    return "\n".join(
        diff + ["@@ examples @@"] * bool(examples) + first(examples, EXAMPLE_LINES_SHOWN)
    )


def describe_changes(changes: Changes) -> str:
    lines = [f"Examples: {changes['added']:,} added, {changes['replaced']:,} replaced."]
    lines += map(_rule, changes["rules"])
    lines.append(
        f"Checked, none seeing itself: {changes['checked_corrections']} of the corrections, "
        f"and {changes['checked_examples']} of the other examples."
    )
    for title, flips in (
        ("Fixed", changes["fixed"]),
        ("Broken", changes["broken"]),
        ("Still wrong", changes["still_wrong"]),
    ):
        lines += [
            f"{title}: {len(flips)}",
            *(f"  {row}" for row in first(list(map(_row, flips)), ROWS_SHOWN)),
        ]
    if changes["still_wrong"] and changes["added"] + changes["replaced"]:
        lines.append("A corrected text now gets your answer. One that is only like it may not.")
    if len(changes["broken"]) > len(changes["fixed"]):
        lines.append("It broke more than it fixed. Compare the two files with eval --prompt.")
    return "\n".join(lines)


def _rule(tried: TriedRule) -> str:
    broke = "" if tried["broken"] is None else f", broke {tried['broken']}"
    verb = "Added" if tried["kept"] else "Dropped"
    return f"{verb} a rule (fixed {tried['fixed']}{broke}): {tried['rule']}"


def _row(flip: Flip) -> str:
    before, after, expected = (
        quote(text) if text else "no answer"
        for text in (flip["before"], flip["after"], flip["expected"])
    )
    wanted = "" if expected in (before, after) else f", not {expected}"
    asked = f", {quote(flip['input'])}" if flip["input"] else ""
    return f"{flip['row']}{asked}: {before} -> {after}{wanted}"
