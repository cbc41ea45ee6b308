"""The papers' benchmarks, one row each, and the figures that the papers published for them."""

import csv
import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from induct_learn.core.errors import InductLearnError
from induct_learn.evals import audio_benchmarks, text_benchmarks
from induct_learn.evals.download import Files
from induct_learn.evals.task import Sample, Suite


@dataclass(frozen=True)
class Benchmark:
    load: Callable[[Files, Sample, int], Suite]
    methods: tuple[str, ...]  # compared when none is named
    paper: str
    home: str
    url: str | None  # ends in the pinned revision


_TEXT = (
    "zero-shot",
    "zero-shot-cot",
    "few-shot",
    "human",
    "self-discover",
    "induct",
    "induct-learn",
)
_AUDIO = ("zero-shot-cot", "few-shot", "strategic-cot", "audio-induct")
_TEXT_PAPER = (
    "Chen, Wei, Huang and Chen, Induct-Learn: Short Phrase Prompting with Instruction Induction "
    "(EMNLP 2024)"
)
_AUDIO_PAPER = (
    "Chen, Huang and Chen, Task-Level Instructions Induction for Audio Question Answering from "
    "Few Examples"
)
_TEXT_HOME = "https://github.com/ntunlplab/Induct-Learn"
_TEXT_URL = (
    "https://raw.githubusercontent.com/ntunlplab/Induct-Learn/"
    "2c461e6626b14762ce4efe6474a5f5bbc56ba3c6"
)
_BBA_HOME = "https://huggingface.co/datasets/ArtificialAnalysis/big_bench_audio"
_MMAR_HOME = "https://huggingface.co/datasets/BoJack/MMAR"
_MMAR_URL = f"{_MMAR_HOME}/resolve/3bd051123480e80d273ae9e8e9f1653f49010ac7"

BENCHMARKS = {
    "bbh-induct": Benchmark(text_benchmarks.bbh_induct, _TEXT, _TEXT_PAPER, _TEXT_HOME, _TEXT_URL),
    "evals-induct": Benchmark(
        text_benchmarks.evals_induct, _TEXT, _TEXT_PAPER, _TEXT_HOME, _TEXT_URL
    ),
    "bba": Benchmark(audio_benchmarks.bba, _AUDIO, _AUDIO_PAPER, _BBA_HOME, None),
    "mmar": Benchmark(audio_benchmarks.mmar, _AUDIO, _AUDIO_PAPER, _MMAR_HOME, _MMAR_URL),
}


def load_benchmark(
    name: str, data: str | os.PathLike[str] | None, sample: Sample, most_examples: int = 0
) -> Suite:
    benchmark = BENCHMARKS[name]
    if data is not None:
        source = Files(Path(data).expanduser())
    elif benchmark.url:
        source = Files.cached(benchmark.url)
    else:
        raise InductLearnError(
            f"{name} has no pinned revision to download. Get it from {benchmark.home}, "
            "and give its folder with `data=`."
        )
    suite = benchmark.load(source, sample, most_examples)
    if not suite.tasks:
        raise InductLearnError(f"Nothing in {name} is left to test on. Check `tasks=` and `n=`.")
    return suite


def published(benchmark: str) -> dict[tuple[str, str], dict[str, float]]:
    """Accuracy in percent, by (method, demonstrations) and then by the paper's model."""
    table: dict[tuple[str, str], dict[str, float]] = {}
    text = files("induct_learn.evals").joinpath("published.csv").read_text(encoding="utf-8")
    for row in csv.DictReader(text.splitlines()):
        if row["benchmark"] == benchmark:
            scores = table.setdefault((row["method"], row["demonstrations"]), {})
            scores[row["model"]] = float(row["accuracy"])
    return table
