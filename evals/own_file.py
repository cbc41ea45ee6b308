"""A user's own task, split so that no test item is one that learning saw."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from induct_learn.answering.prompt import Prompt
from induct_learn.core.answers import answer_set
from induct_learn.core.answers.inference import conform
from induct_learn.core.answers.types.listed import Listed
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.evals.breakdown import labels_in
from induct_learn.evals.grid import Cell
from induct_learn.evals.task import Sample, Suite, Task
from induct_learn.nodes.context import MANY_EXAMPLES

MOST_ROWS_NAMED = 5


def own_suite(
    task: Task, cells: Sequence[Cell], saved: Mapping[str, Prompt], sample: Sample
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
    for prompt in saved.values():
        seen += [*prompt.all_examples, *_learned_from(prompt, given)]
        same_size = prompt.learned and prompt.learned.examples == len(given)
        if same_size and not task.test:
            notes.append(
                "A saved prompt may have been learned or checked on this very file, which would "
                "flatter it. Score it on other items."
            )
    _refuse_withheld_answers(task, test, saved, seen)

    # A row that a prompt holds with another answer cannot flatter it: it may be a bad correction.
    contradicted = {name: _contradicted(prompt, test) for name, prompt in saved.items()}
    for name, rows in contradicted.items():
        if rows:
            notes.append(f"{name} holds another answer than the test for {_named(rows)}.")
    disputed = {item.identity for rows in contradicted.values() for item in rows}
    known = {example.identity for example in seen} - disputed
    if both := [item for item in test if item.identity in known]:
        notes.append(f"Left out of the test, because learning saw the same input: {_named(both)}.")
    test = [one for one in test if one.identity not in known]
    if not test:
        raise InductLearnError(
            "No test item is left: learning saw every one of them. Give `test=` other items."
        )
    if answer := task.answer or next((prompt.answer for prompt in saved.values()), None):
        test = conform(test, answer)  # whole, as a sample may not show how to read its numbers
    task = replace(task, examples=examples, test=sample.items("", test))
    origins = {name: [item.origin for item in rows] for name, rows in contradicted.items()}
    return Suite(task.phrase, [task], notes=notes, contradicted=origins)


def _named(items: Sequence[Example]) -> str:
    named = "; ".join(item.origin for item in items[:MOST_ROWS_NAMED])
    more = " and others" if len(items) > MOST_ROWS_NAMED else ""
    return f"{len(items):,} item{'s' if len(items) > 1 else ''} ({named}{more})"


def _contradicted(prompt: Prompt, test: list[Example]) -> list[Example]:
    held = {example.identity: example for example in prompt.all_examples}

    def disagrees(own: Example, item: Example) -> bool:
        accepted = item.answer, *item.also_accepted
        return all(prompt.answer.credit(own.answer, text, item.input) < 1 for text in accepted)

    # Two free texts can differ and both be right, unless one is given as it stands.
    return [
        item
        for item in conform([item for item in test if item.identity in held], prompt.answer)
        if (own := held[item.identity]).corrected or prompt.answer.type != "text"
        if disagrees(own, item)
    ]


def _refuse_withheld_answers(
    task: Task, test: list[Example], saved: Mapping[str, Prompt], seen: list[Example]
) -> None:
    """Stop at a test set whose answers are a placeholder, such as -1, before it is paid for."""
    answers = {item.answer for item in test}
    types = [task.answer, *(prompt.answer for prompt in saved.values())]
    if listed := [answer for answer in types if isinstance(answer, Listed)]:
        is_withheld = not any(
            not labels or labels.intersection(answer.labels)
            for answer in listed
            for labels in (labels_in(answer, text) for text in answers)
        )
    else:
        is_constant = len(answers) == 1 and len(test) > MOST_ROWS_NAMED
        is_withheld = is_constant and bool(seen) and answers.isdisjoint(e.answer for e in seen)
    if is_withheld:
        raise InductLearnError(
            f"No answer of the test set is like the examples': {test[0].origin} has "
            f"{test[0].answer[:40]!r}. If they were withheld, give `test=` a file with real ones."
        )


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
