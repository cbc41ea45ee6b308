"""The papers' benchmarks: where each comes from, how it is read, and the published figures."""

import csv
import logging
import os
import re
import tarfile
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from induct_learn.core.errors import InductLearnError, require
from induct_learn.core.example import Example
from induct_learn.core.files.columns import AUTOMATIC
from induct_learn.core.files.source import open_source
from induct_learn.core.media.kinds import Clip
from induct_learn.evals.grid import Sample, Suite, Task
from induct_learn.evals.metrics import group_by

TEXT_METHODS = (
    "zero-shot",
    "zero-shot-cot",
    "few-shot",
    "human",
    "self-discover",
    "induct",
    "induct-learn",
)
AUDIO_METHODS = ("zero-shot-cot", "few-shot", "strategic-cot", "audio-induct")
TEXT_PAPER = (
    "Chen, Wei, Huang and Chen, Induct-Learn: Short Phrase Prompting with Instruction Induction "
    "(EMNLP 2024)"
)
AUDIO_PAPER = (
    "Chen, Huang and Chen, Task-Level Instructions Induction for Audio Question Answering from "
    "Few Examples"
)
TEXT_URL = (
    "https://raw.githubusercontent.com/ntunlplab/Induct-Learn/"
    "2c461e6626b14762ce4efe6474a5f5bbc56ba3c6"
)
MMAR_URL = (
    "https://huggingface.co/datasets/BoJack/MMAR/resolve/3bd051123480e80d273ae9e8e9f1653f49010ac7"
)
BBA_HOME = "https://huggingface.co/datasets/ArtificialAnalysis/big_bench_audio"
AUDIO_EXAMPLES = 3  # of each task, at least

JsonRow = dict[str, Any]
Published = dict[tuple[str, str], dict[str, float]]

logger = logging.getLogger(__name__)


@dataclass
class BenchmarkFiles:
    """Reads a benchmark's folder, and fetches what that lacks if there is a `url`."""

    folder: Path
    url: str | None = None

    def path(self, name: str) -> Path:
        path = self.folder / name
        # Names come from the data too, which must not be able to send any file to a model.
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InductLearnError(f"The data names {name}, which is outside {self.folder}.")
        if path.is_file():
            return path
        if not self.url:
            raise InductLearnError(f"{path} is missing. Check the folder given with `data=`.")
        require("eval", "Downloading a benchmark", "pooch")
        import pooch

        url = f"{self.url}/{name}"
        logger.info("Downloading %s", url)
        pooch.get_logger().setLevel(logging.WARNING)  # Its advice on hashes is not for our users.
        try:
            pooch.retrieve(url, None, path.name, path.parent)
        except OSError as error:
            raise InductLearnError(
                f"Cannot download {url}: {error}. Try again, or give a copy's folder with `data=`."
            ) from None
        return path

    def rows(self, name: str, *fields: str) -> list[JsonRow]:
        """Read the objects in a JSON or JSON Lines file, each of which must have these fields."""
        with open_source(self.path(name), AUTOMATIC) as source:
            rows = [row.fields for row in source.rows()]
        if not rows or any(fields - row.keys() for row in rows):
            raise InductLearnError(
                f"{self.folder / name} is empty, or a row lacks one of {fields}. Fetch it again."
            )
        return rows

    def unpack(self, archive: str, member: str) -> None:
        """Fetch the archive that holds the folder `member`, unless that folder is there."""
        if not self.url or (self.folder / member).is_dir():
            return
        path = self.path(archive)
        try:
            with tempfile.TemporaryDirectory(dir=self.folder) as draft, tarfile.open(path) as tar:
                tar.extractall(draft, filter="data")
                Path(draft, member).rename(self.folder / member)
        except (OSError, EOFError, tarfile.TarError) as error:
            raise InductLearnError(
                f"Cannot unpack {path}: {error}. Delete it and try again, or use `data=`."
            ) from None
        path.unlink()


def _bbh_induct(files: BenchmarkFiles, sample: Sample) -> Suite:
    [titles] = files.rows("BBH_preprocess/BBHI_filename_taskname_map.json")
    subtasks = {
        name: (
            re.sub(r"_(three|five|seven)_objects$", "", name),
            title,
            f"BBH_preprocess/BBHI/{name}/{name}",
        )
        for name, title in titles.items()
    }
    return _text_suite(files, sample, subtasks, "test", "target")


def _evals_induct(files: BenchmarkFiles, sample: Sample) -> Suite:
    subtasks = {
        name: (group, title, f"Evals-Induct_preprocess/Evals-Induct/{group}/{stem}")
        for name, group, title, stem in _own_table("evals_induct.csv")
    }
    return _text_suite(files, sample, subtasks, "test.200", "ideal")


def _text_suite(
    files: BenchmarkFiles,
    sample: Sample,
    subtasks: dict[str, tuple[str, str, str]],
    test_part: str,
    answer_field: str,
) -> Suite:
    """Read the Induct-Learn repository's layout. A subtask has a group, a title and a file stem."""

    def read(file: str) -> list[Example]:
        examples = []
        for number, row in enumerate(files.rows(file, "input", answer_field), 1):
            question = row["input"]
            answers = row[answer_field]
            if not isinstance(question, str):
                # The system message is the human instruction, which no other method may see.
                question = "\n\n".join(
                    turn["content"] for turn in question if turn["role"] == "user"
                )
            first, *others = map(str, answers if isinstance(answers, list) else [answers])
            origin = f"{Path(file).name}, line {number}"
            examples.append(Example(question, first, None, tuple(others), origin))
        return examples

    tasks = []
    notes = []
    for name in sample.names({name: group for name, (group, *_) in subtasks.items()}):
        group, title, stem = subtasks[name]
        examples = read(f"{stem}.train.jsonl")
        test = sample.items(name, read(f"{stem}.{test_part}.jsonl"))
        instruction = files.path(f"{stem}.ori_instruction.txt").read_text("utf-8-sig", "replace")
        tasks.append(Task(name, group, title, examples, test, instruction.strip()))
        inputs = {example.input for example in examples}
        if both := sum(item.input in inputs for item in test):
            notes.append(f"{name}: the published test set repeats {both} of the examples.")
    return Suite(tasks, notes, by_task=True)


def _bba(files: BenchmarkFiles, sample: Sample) -> Suite:
    def example(row: JsonRow) -> Example:
        clip = Clip.open(files.path(row["file_name"]))
        return Example("", str(row["official_answer"]), clip, origin=row["file_name"])

    rows = files.rows("metadata.jsonl", "category", "official_answer", "file_name")
    return _audio_suite(rows, "category", example, sample)


def _mmar(files: BenchmarkFiles, sample: Sample) -> Suite:
    def plain(text: object) -> str:
        return " ".join(str(text).casefold().split()).rstrip(".")

    def example(row: JsonRow) -> Example:
        files.unpack("mmar-audio.tar.gz", "audio")
        first, *others = row["letters"]
        clip = Clip.open(files.path(row["audio_path"]))
        return Example(row["question"], first, clip, tuple(others), row["audio_path"])

    # The first is the name in the authors' code repository, the second beside the clips.
    name = "MMAR-meta.jsonl" if (files.folder / "MMAR-meta.jsonl").exists() else "MMAR-meta.json"
    rows = files.rows(name, "audio_path", "question", "choices", "answer", "sub-category")
    for row in rows:
        row["question"] += "\nOptions:"
        row["letters"] = []  # of the right options
        for letter, choice in zip(ascii_uppercase, row["choices"], strict=False):
            row["question"] += f"\n({letter}) {choice}"
            if plain(choice) == plain(row["answer"]):
                row["letters"].append(f"({letter})")
    usable = [row for row in rows if row["letters"]]
    suite = _audio_suite(usable, "sub-category", example, sample)
    if lost := len(rows) - len(usable):
        suite.notes.append(f"Left out, as the answer is none of the choices: {lost} of the rows.")
    return suite


def _audio_suite(
    rows: list[JsonRow], field: str, example: Callable[[JsonRow], Example], sample: Sample
) -> Suite:
    """Make a task of each value of `field`. The split is ours: its first rows are its examples."""
    n = max(sample.examples, AUDIO_EXAMPLES)
    by_name = group_by(rows, lambda row: re.sub(r"\W+", "_", str(row[field]).lower()))
    tasks = []
    notes = [f"The first {n} rows of each task are its examples, and are not tested."]
    for name in sample.names({name: name for name in by_name}):
        rows = by_name[name]
        # Sampled before any clip is opened, since the clips are large.
        if test := list(map(example, sample.items(name, rows[n:]))):
            phrase = str(rows[0][field]).replace("_", " ")
            tasks.append(Task(name, name, phrase, list(map(example, rows[:n])), test))
        else:
            notes.append(f"{name} is left out: it has no row to test on.")
    return Suite(tasks, notes)


@dataclass
class Benchmark:
    load: Callable[[BenchmarkFiles, Sample], Suite]
    methods: tuple[str, ...]  # compared when none is named
    paper: str
    url: str | None  # ends in the pinned revision


BENCHMARKS = {
    "bbh-induct": Benchmark(_bbh_induct, TEXT_METHODS, TEXT_PAPER, TEXT_URL),
    "evals-induct": Benchmark(_evals_induct, TEXT_METHODS, TEXT_PAPER, TEXT_URL),
    "bba": Benchmark(_bba, AUDIO_METHODS, AUDIO_PAPER, None),
    "mmar": Benchmark(_mmar, AUDIO_METHODS, AUDIO_PAPER, MMAR_URL),
}


def load_benchmark(name: str, data: str | os.PathLike[str] | None, sample: Sample) -> Suite:
    """Read a benchmark from the folder `data`, or else from its download in the user's cache."""
    if data is not None:
        files = BenchmarkFiles(Path(data).expanduser())
    elif url := BENCHMARKS[name].url:
        cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        files = BenchmarkFiles(Path(cache, "induct-learn", Path(url).name), url)
    else:
        raise InductLearnError(
            f"{name} has no pinned revision to download. Get it from {BBA_HOME}, "
            "and give its folder with `data=`."
        )
    suite = BENCHMARKS[name].load(files, sample)
    if not suite.tasks:
        raise InductLearnError(f"Nothing in {name} is left to test on. Check `tasks=` and `n=`.")
    return suite


def published(benchmark: str) -> Published:
    """Read the paper's accuracies in percent, by (method, demonstrations) and then by model."""
    table: Published = defaultdict(dict)
    for name, model, method, demonstrations, accuracy in _own_table("published.csv"):
        if name == benchmark:
            table[method, demonstrations][model] = float(accuracy)
    return table


def _own_table(name: str) -> list[list[str]]:
    """Read a CSV file that lies beside this module, less its header."""
    return list(csv.reader(Path(__file__).with_name(name).read_text("utf-8").splitlines()))[1:]
