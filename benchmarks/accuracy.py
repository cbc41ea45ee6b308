"""Does the default beat pasting in three examples, and DSPy, from the same nine examples?

DATA holds TASK.train.jsonl and TASK.test.jsonl for each task. The short phrase is the file's name.
"""

import argparse
import json
import shelve
import threading
from dataclasses import dataclass, field
from pathlib import Path

import dspy_rival
from langchain_core.caches import BaseCache
from langchain_core.globals import set_llm_cache

from induct_learn import Example, Prediction, learn
from induct_learn.core.answers.matching import matches
from induct_learn.core.files.examples import read_examples
from induct_learn.core.settings import Settings
from induct_learn.core.usage import NO_USAGE, Usage
from induct_learn.evals import stats

DSPY_OPTIONS = {"dspy": {}, "dspy-chains-only": {"max_labeled_demos": 0}}
METHODS = ("few-shot", "induct-learn", "auto", *DSPY_OPTIONS)
ANSWER_TOKENS = 160


class ReplyCache(BaseCache):
    """A request is sent once, so a rerun goes on where it stopped. Hits still count as calls."""

    def __init__(self, shelf: shelve.Shelf) -> None:
        self.shelf, self.lock = shelf, threading.Lock()

    def lookup(self, prompt, llm_string):
        with self.lock:
            return self.shelf.get(llm_string + prompt)

    def update(self, prompt, llm_string, return_val):
        with self.lock:
            self.shelf[llm_string + prompt] = return_val
            self.shelf.sync()

    def clear(self, **kwargs):
        self.shelf.clear()


@dataclass
class Tally:
    marks: dict[str, list[bool]] = field(default_factory=dict)
    unanswered: int = 0
    learning: Usage = NO_USAGE
    answering: Usage = NO_USAGE

    @property
    def all_marks(self) -> list[bool]:
        return [mark for marks in self.marks.values() for mark in marks]

    def add(self, task: str, tests: list[Example], predictions: list[Prediction]) -> None:
        self.marks[task] = [
            matches(prediction.answer or "", test.output, test.input)
            for prediction, test in zip(predictions, tests, strict=True)
        ]
        self.unanswered += sum(prediction.answer is None for prediction in predictions)
        self.answering = sum((prediction.usage for prediction in predictions), self.answering)


def run(method, task, examples, tests, options) -> tuple[Usage, list[Prediction]]:
    phrase = task.replace("_", " ")
    if method in DSPY_OPTIONS:
        learner = Settings.of(model=options.model)
        program, usage = dspy_rival.learn(examples, phrase, learner, **DSPY_OPTIONS[method])
        settings = Settings.of(model=options.model, max_tokens=ANSWER_TOKENS)
        return usage, [dspy_rival.answer(program, test.input, settings) for test in tests]
    prompt = learn(examples, phrase, method=method, model=options.model)
    prompt.save(options.out / f"{task}.{method}.yaml")
    return prompt.learned.usage, prompt.batch(tests, model=options.model, max_tokens=ANSWER_TOKENS)


def print_table(tallies: dict[str, Tally]) -> None:
    def row(name, cell):
        print(f"| {name} |", " | ".join(str(cell(tally)) for tally in tallies.values()), "|")

    def percent(estimate, sign=""):
        return "{:{s}.1f} ({:.0f} to {:.0f})".format(*(100 * part for part in estimate), s=sign)

    def spent(usage, per):
        return (
            f"{usage.calls / per:.1f}, {usage.input_tokens // per} + {usage.output_tokens // per}"
        )

    first = next(iter(tallies.values()))
    print("| |", " | ".join(tallies), "|\n|---|" + "---|" * len(tallies))
    for task in first.marks:
        row(task, lambda tally, task=task: f"{sum(tally.marks[task])}/{len(tally.marks[task])}")
    row("Accuracy, % (95% interval)", lambda tally: percent(stats.accuracy(tally.all_marks)))
    for rival in sorted(tallies.keys() & {"few-shot", *DSPY_OPTIONS}, reverse=True):

        def against(tally, theirs=tallies[rival].all_marks):
            gap, p = (
                test(tally.all_marks, theirs) for test in (stats.difference, stats.paired_test)
            )
            return "" if tally.all_marks == theirs else f"{percent(gap, '+')}, p = {p:.2g}"

        row(f"Points over {rival}", against)
    row("Unanswered", lambda tally: tally.unanswered)
    row("To learn: calls, tokens in + out", lambda t: spent(t.learning, len(t.marks)))
    row("To answer: calls, tokens in + out", lambda t: spent(t.answering, len(t.all_marks)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("build/accuracy"))
    parser.add_argument("--model")
    parser.add_argument("--limit", type=int, default=30, help="test items for each task")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--tasks", nargs="+")
    options = parser.parse_args()
    tasks = options.tasks or sorted(
        path.name.split(".")[0] for path in options.data.glob("*.train.jsonl")
    )
    if not tasks:
        parser.error(f"{options.data} holds no TASK.train.jsonl")
    options.out.mkdir(parents=True, exist_ok=True)

    tallies = {method: Tally() for method in options.methods}
    with shelve.open(str(options.out / "replies")) as shelf:
        set_llm_cache(ReplyCache(shelf))
        for task in tasks:
            examples = read_examples(options.data / f"{task}.train.jsonl")
            tests = read_examples(options.data / f"{task}.test.jsonl", as_test_set=True)
            tests = tests[: options.limit]
            for method, tally in tallies.items():
                usage, predictions = run(method, task, examples, tests, options)
                tally.learning += usage
                tally.add(task, tests, predictions)
                rows = [
                    [test.input, test.output, one.answer, one.reasoning]
                    for test, one in zip(tests, predictions, strict=True)
                ]
                (options.out / f"{task}.{method}.json").write_text(json.dumps(rows, indent=1))
                print(f"{task}, {method}: {sum(tally.marks[task])}/{len(tests)}", flush=True)
    print_table(tallies)


if __name__ == "__main__":
    main()
