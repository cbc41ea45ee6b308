"""`induct-learn improve`, and what it says when it is done."""

import sys
from collections.abc import Iterator
from difflib import unified_diff
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from typer import Argument, confirm

from induct_learn.cli import options as flags
from induct_learn.cli.display import (
    first,
    print_estimate,
    print_json,
    say,
    step_progress,
    usage_json,
    with_flags,
)
from induct_learn.core.errors import InductLearnError, quote

if TYPE_CHECKING:
    from induct_learn.answering.prompt import Prompt
    from induct_learn.nodes.improve.corrections import Changes, Flip
    from induct_learn.runs.corrections import Correction

ROWS_SHOWN = 10
EXAMPLE_LINES_SHOWN = 20
NOT_IN_DIFF = ("learned", "improved", "doubt", "induced", "examples")


@flags.with_options(
    flags.LearningModelFlags,
    flags.JudgeFlags,
    flags.ExampleFileFlags,
    flags.BatchLimitFlags,
    flags.OtherModelFlags,
)
def improve(
    prompt_file: Path = flags.PROMPT_FILE,
    corrections: str = Argument(
        help="A run's output with `correction` filled in, any examples file, or "
        "langsmith-feedback:PROJECT."
    ),
    output: Path | None = flags.option(
        "Default: PROMPT, of which a copy is kept.", "--output", "-o"
    ),
    all_checked: bool = flags.switch(
        "You checked every row, so one with no correction is right.", "--all-checked"
    ),
    new_label: flags.Repeated = flags.option("A new label or field that only looks like a typo."),
    bank: Literal["yes", "no"] | None = flags.option("no keeps the corrections out of the file."),
    dry_run: bool = flags.DRY_RUN,
    as_json: bool = flags.AS_JSON,
    **options: Any,
) -> None:
    """Correct a prompt, and see what that fixed and broke. A rerun goes on where it stopped."""
    if not dry_run:
        flags.open_model_early(options["answer_model"] or options["model"])
    from induct_learn.answering import saving
    from induct_learn.answering.prompt import Prompt
    from induct_learn.core.settings import Settings
    from induct_learn.graphs import learning
    from induct_learn.graphs.estimate import estimate_improving
    from induct_learn.runs.corrections import read_corrections

    output = output or prompt_file
    saving.check_writable(output)
    earlier = saving.content_of(output)
    prompt = Prompt.load(prompt_file)
    columns = flags.pop_columns(
        options, remembered=prompt.input_columns, remembered_output=prompt.output_column
    )
    given = read_corrections(corrections, columns, prompt, all_checked)
    new_labels = _confirm_new_labels(prompt, given, flags.as_text(new_label or []))
    settings = Settings.of(bank=bank, all_checked=all_checked, **options)
    if dry_run:
        usage, most = estimate_improving(prompt, given, new_labels, settings)
        print_estimate(usage, as_json, corrections=len(given), most_calls=most)
        return

    budget = settings.open_budget()
    with saving.resumable(output) as journal, step_progress() as on_progress:
        settings = settings.but(budget=budget, journal=journal, on_progress=on_progress)
        better, changes = learning.run_improve(prompt, given, new_labels, settings)
        if changes or output != prompt_file:
            saving.save_improved(better, output, earlier)
        journal.unlink(missing_ok=True)
    diff = "\n".join(_diff(prompt, better))
    usage = budget.spent
    if as_json:
        print_json(
            {"path": str(output), "diff": diff, "changes": changes, "usage": usage_json(usage)}
        )
    elif changes:
        print("\n".join([diff, "", *_describe(changes)]).strip())
    if changes:
        held = len(better.all_examples)
        say(f"Used {usage}.\nSaved {output}. It contains {held:,} of your examples.")
    else:
        say("The prompt holds all these corrections already, so nothing has changed.")


def _confirm_new_labels(prompt: "Prompt", given: "list[Correction]", new: list[str]) -> list[str]:
    """Ask about each new label that looks like a typo. With no terminal, the error asks."""
    from induct_learn.core.answers.new_labels import LikelyTypo, widened

    in_sheet = any(correction.given is not None for correction in given)
    while True:
        try:
            widened(prompt.answer, [example for example, _, _ in given], new, in_sheet)
            return new
        except LikelyTypo as typo:
            if not (sys.stdin.isatty() and sys.stderr.isatty()):
                raise
            if not confirm(f"{typo.question}\nKeep it as a new name?", err=True):
                raise InductLearnError("Correct that row, and run this again.") from None
            new.append(typo.written)


def _diff(before: "Prompt", after: "Prompt") -> Iterator[str]:
    """Compare what two prompts send to a model, then list the first examples that changed."""
    from induct_learn.prompts.file import dump_yaml

    def lines(prompt: "Prompt") -> list[str]:
        data = {key: value for key, value in prompt.to_dict().items() if key not in NOT_IN_DIFF}
        return dump_yaml(data).splitlines()

    yield from unified_diff(lines(before), lines(after), "before", "after", lineterm="", n=2)
    changed = set(before.examples) ^ set(after.examples)
    examples = [
        f"{sign} {quote(example.input)}: {quote(example.answer)}"
        for sign, prompt in (("-", before), ("+", after))
        for example in prompt.examples
        if example in changed
    ]
    if examples:
        yield "@@ examples @@"
        yield from first(examples, EXAMPLE_LINES_SHOWN)


def _describe(changes: "Changes") -> Iterator[str]:
    """Say what was added, and which rows that fixed and broke."""
    added = changes["added"]
    replaced = changes["replaced"]
    fixed = changes["fixed"]
    broken = changes["broken"]
    still_wrong = changes["still_wrong"]
    yield f"Examples: {added:,} added, {replaced:,} replaced."
    yield from map(with_flags, changes["notes"])
    for tried in changes["rules"]:
        broke = "" if tried["broken"] is None else f", broke {tried['broken']}"
        verb = ("Amended" if tried["replaces"] else "Added") if tried["kept"] else "Dropped"
        yield f"{verb} a rule (fixed {tried['fixed']}{broke}): {tried['rule']}"
    yield (
        f"Checked, none seeing itself: {changes['checked_corrections']} of the corrections, "
        f"and {changes['checked_examples']} of the other examples."
    )
    for title, flips in ("Fixed", fixed), ("Broken", broken), ("Still wrong", still_wrong):
        yield "\n  ".join([f"{title}: {len(flips)}", *first(list(map(_row, flips)), ROWS_SHOWN)])
    if still_wrong and added + replaced:
        yield "A corrected text now gets your answer. One that is only like it may not."
    if len(broken) > len(fixed):
        yield "It broke more than it fixed. Compare the two files with eval --prompt."


def _row(flip: "Flip") -> str:
    before, after, expected = (
        quote(text) if text else "no answer"
        for text in (flip["before"], flip["after"], flip["expected"])
    )
    wanted = "" if expected in (before, after) else f", not {expected}"
    asked = f", {quote(flip['input'])}" if flip["input"] else ""
    return f"{flip['row']}{asked}: {before} -> {after}{wanted}"
