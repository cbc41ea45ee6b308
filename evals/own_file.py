"""A user's own task, split so that no test item is one that learning saw."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from induct_learn.core.answers import answer_set
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.evals.grid import Cell
from induct_learn.evals.task import Sample, Suite, Task
from induct_learn.nodes.hold_out import MANY_EXAMPLES
from induct_learn.prompts.prompt import Prompt

MOST_ROWS_NAMED = 5


def own_suite(
    task: Task, cells: Sequence[Cell], saved: Collection[Prompt], sample: Sample
) -> Suite:
    """With no `task.test`, the examples are split first, since `auto` uses all that it is given."""
    given, examples, test, notes = task.examples, task.examples, task.test, []
    if not test:
        needed = max((one.examples_needed(task) for one in cells if not one.saved), default=0)
        if saved:  # its rivals need enough examples to be told the labels, as it was
            usual = max((one.recipe(task).n for one in cells if not one.saved), default=0)
            needed = max(needed, min(usual, len(given) // 2))
        if any(one.method == "auto" for one in cells) and len(given) >= 2 * MANY_EXAMPLES:
            needed = max(needed, len(given) // 2)  # enough for its race
        elif any(one.draw for one in cells):
            needed *= 2  # so that there is something to choose among
        examples, test = _split(task, needed)
        if needed:
            notes.append(
                f"Learning was given {needed} of the {len(given):,} examples. "
                "The others are the test set."
            )
    if any(one.output is None for one in test):
        raise InductLearnError("The test items have no answers. Give `test=` a file that has them.")

    seen: list[Example] = list(examples)
    for prompt in saved:
        seen += [*prompt.all_examples, *_learned_from(prompt, given)]
        same_size = prompt.learned and prompt.learned.examples == len(given)
        if same_size and not task.test:
            notes.append(
                "A saved prompt may have been learned or checked on this very file, which would "
                "flatter it. Score it on other items."
            )
    known = {one.identity for one in seen}
    if both := [one for one in test if one.identity in known]:
        named = "; ".join(one.origin for one in both[:MOST_ROWS_NAMED])
        more = " and others" if len(both) > MOST_ROWS_NAMED else ""
        notes.append(
            f"Left out of the test, because learning saw the same input: {len(both):,} "
            f"item{'s' if len(both) > 1 else ''} ({named}{more})."
        )
    test = [one for one in test if one.identity not in known]
    if not test:
        raise InductLearnError(
            "No test item is left: learning saw every one of them. Give `test=` other items."
        )
    task = replace(task, examples=examples, test=sample.items("", test))
    return Suite(task.phrase, [task], notes=notes)


def _split(task: Task, needed: int) -> tuple[list[Example], list[Example]]:
    examples = task.examples
    if len(examples) <= needed:
        raise InductLearnError(
            f"Learning would use all {len(examples)} examples, so none is left to test on. "
            "Give a test set with `test=`, add examples, or lower `n=` and `k=`."
        )
    answers, places = [one.output or "" for one in examples], list(range(len(examples)))
    if (task.answer and task.answer.type == "label") or answer_set.is_sorted_by_label(answers):
        places = answer_set.in_proportion(places, answers.__getitem__)
    return [examples[at] for at in places[:needed]], [
        examples[at] for at in sorted(places[needed:])
    ]


def _learned_from(prompt: Prompt, examples: list[Example]) -> list[Example]:
    """A prompt file names its examples by number, which helps only if this is the same file."""
    record, here = prompt.learned, {one.identity for one in examples}
    shown = {one.identity for one in prompt.demonstrations}
    if not (record and record.examples == len(examples) and shown and shown <= here):
        return []
    numbers = {*record.learned_from, *record.passed, *record.not_passed}
    return [one for number, one in enumerate(examples, 1) if number in numbers]
