"""BBH-Induct and Evals-Induct, in the layout of the Induct-Learn repository."""

import re
from typing import Any

from induct_learn.core.example import Example
from induct_learn.evals.download import Files
from induct_learn.evals.task import Sample, Suite, Task

# The paper's 24 tasks: the folder, the stem of each subtask's files, and our title for it.
EVALS_TASKS = {
    "2d_movement": ("samples", "2D Movement"),
    "anagrams": ("samples", "Anagrams"),
    "bitwise": ("samples", "Bitwise"),
    "count_token_freq_dna": ("samples", "Count Token Frequency in DNA"),
    "css-selectors": ("explain verbal", "CSS Selectors"),
    "determinant": ("samples", "Determinant"),
    "forth_stack_sim": ("basic_samples", "Forth Stack Simulation"),
    "guess_the_singer": ("samples", "Guess the Singer"),
    "largest_country": ("samples", "Largest Country"),
    "lat_long_identify": ("samples", "Latitude and Longitude Identification"),
    "mate-in-one": ("samples", "Mate in One"),
    "math_equations": ("math_equations", "Math Equations"),
    "missing_operators": ("samples", "Missing Operators"),
    "ner_finance": ("samples", "NER Finance"),
    "next-val-series": ("next-val-series", "Next Value in a Series"),
    "partially_solved_crossword_clues": ("samples", "Partially Solved Crossword Clues"),
    "points_on_line": ("points_on_line", "Points on a Line"),
    "poker_analysis": ("samples", "Poker Analysis"),
    "recurrence-relation": ("samples", "Recurrence Relation"),
    "resistor_ohm_calculator": ("samples", "Resistor Ohm Calculator"),
    "smiles_to_formula": ("samples", "SMILES to Formula"),
    "sort_numeric": ("samples", "Sort Numeric"),
    "three-pt-mapping": ("three_pt_mapping", "Three-Point Mapping"),
    "word_association": (
        "related_words_2 related_words_3 related_words_4 related_words_5",
        "Word Association",
    ),
}


def bbh_induct(files: Files, sample: Sample, most_examples: int) -> Suite:
    [titles] = files.rows("BBH_preprocess/BBHI_filename_taskname_map.json")
    groups = {name: re.sub(r"_(three|five|seven)_objects$", "", name) for name in titles}
    tasks = []
    for name in sample.names(groups):
        stem = f"BBH_preprocess/BBHI/{name}/{name}"
        examples, test = (
            _examples(files, f"{stem}.{part}.jsonl", "target") for part in ("train", "test")
        )
        human = files.text(f"{stem}.ori_instruction.txt").strip()
        test = sample.items(name, test)
        tasks.append(Task(name, groups[name], titles[name], examples, test, human))
    return _suite("bbh-induct", tasks)


def evals_induct(files: Files, sample: Sample, most_examples: int) -> Suite:
    subtasks = {
        f"{group}/{stem}" if " " in stems else group: (group, stem, title)
        for group, (stems, title) in EVALS_TASKS.items()
        for stem in stems.split()
    }
    tasks = []
    for name in sample.names({name: group for name, (group, *_) in subtasks.items()}):
        group, stem, title = subtasks[name]
        stem = f"Evals-Induct_preprocess/Evals-Induct/{group}/{stem}"
        examples, test = (
            _examples(files, f"{stem}.{part}.jsonl", "ideal") for part in ("train", "test.200")
        )
        human = files.text(f"{stem}.ori_instruction.txt").strip()
        tasks.append(Task(name, group, title, examples, sample.items(name, test), human))
    return _suite("evals-induct", tasks)


def _examples(files: Files, name: str, answer: str) -> list[Example]:
    examples = []
    for number, row in enumerate(files.rows(name, "input", answer), 1):
        first, *others = map(str, row[answer] if isinstance(row[answer], list) else [row[answer]])
        origin = f"{name.rpartition('/')[2]}, line {number}"
        examples.append(Example(_question(row["input"]), first, None, tuple(others), origin))
    return examples


def _question(given: Any) -> str:
    if isinstance(given, str):
        return given
    # The system message is the human instruction, which no other method may see.
    return "\n\n".join(turn["content"] for turn in given if turn["role"] == "user")


def _suite(name: str, tasks: list[Task]) -> Suite:
    notes = []
    for task in tasks:
        examples = {one.input for one in task.examples}
        if both := sum(one.input in examples for one in task.test):
            notes.append(f"{task.name}: the published test set repeats {both} of the examples.")
    return Suite(name, tasks, by_task=True, is_benchmark=True, notes=notes)
