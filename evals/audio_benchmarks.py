"""Big Bench Audio and MMAR. Their split is ours: each task's first rows are its examples."""

import re
from collections import defaultdict
from collections.abc import Callable
from string import ascii_uppercase
from typing import Any

from induct_learn.core.example import Example
from induct_learn.core.media.kinds import Clip
from induct_learn.evals.download import Files
from induct_learn.evals.task import Sample, Suite, Task

EXAMPLES_PER_TASK = 3

Row = dict[str, Any]


def bba(files: Files, sample: Sample, most_examples: int) -> Suite:
    def example(row: Row) -> Example:
        clip = Clip.open(files.path(row["file_name"]))
        return Example("", str(row["official_answer"]), clip, origin=row["file_name"])

    rows = files.rows("metadata.jsonl", "category", "official_answer", "file_name")
    return _suite("bba", _by(rows, "category"), example, sample, most_examples)


def mmar(files: Files, sample: Sample, most_examples: int) -> Suite:
    def example(row: Row) -> Example:
        files.unpack("mmar-audio.tar.gz", "audio")
        options = zip(ascii_uppercase, row["choices"], strict=False)
        question = "\n".join([row["question"], "Options:", *(f"({a}) {b}" for a, b in options)])
        first, *others = _letters(row)
        clip = Clip.open(files.path(row["audio_path"]))
        return Example(question, first, clip, tuple(others), row["audio_path"])

    # The first is the name in the authors' code repository, the second beside the clips.
    name = "MMAR-meta.jsonl" if (files.folder / "MMAR-meta.jsonl").exists() else "MMAR-meta.json"
    rows = files.rows(name, "audio_path", "question", "choices", "answer", "sub-category")
    usable = [row for row in rows if _letters(row)]
    suite = _suite("mmar", _by(usable, "sub-category"), example, sample, most_examples)
    if lost := len(rows) - len(usable):
        suite.notes.append(f"Left out, as the answer is none of the choices: {lost} of the rows.")
    return suite


def _letters(row: Row) -> list[str]:
    def plain(text: object) -> str:
        return " ".join(str(text).casefold().split()).rstrip(".")

    options = zip(ascii_uppercase, row["choices"], strict=False)
    return [f"({letter})" for letter, text in options if plain(text) == plain(row["answer"])]


def _by(rows: list[Row], field: str) -> dict[str, list[Row]]:
    tasks = defaultdict(list)
    for row in rows:
        tasks[str(row[field]).replace("_", " ")].append(row)
    return tasks


def _suite(
    name: str, rows: dict[str, list[Row]], example: Callable[[Row], Example], sample: Sample, n: int
) -> Suite:
    n = max(n, EXAMPLES_PER_TASK)
    phrases = {re.sub(r"\W+", "_", phrase.lower()): phrase for phrase in rows}
    tasks, notes = [], [f"The first {n} rows of each task are its examples, and are not tested."]
    for task in sample.names({task: task for task in phrases}):
        own = rows[phrases[task]]
        # Sampled before any clip is opened, since the clips are large.
        if test := sample.items(task, own[n:]):
            examples = list(map(example, own[:n]))
            tasks.append(Task(task, task, phrases[task], examples, list(map(example, test))))
        else:
            notes.append(f"{task} is left out: it has no row to test on.")
    return Suite(name, tasks, is_benchmark=True, notes=notes)
