"""Does confidence find the wrong answers, and does `improve` keep up with learning afresh?

DATA holds jobs/, as for jobs.py. Each reply is kept in --out, so the same command goes on where
it stopped. With the --out of jobs.py, the part `doubt` makes no call of its own.
"""

import argparse
import random
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from job_rivals import Job
from jobs import JOBS, gap, load, table
from sklearn.metrics import roc_auc_score

from induct_learn import Example, Prompt, learn
from induct_learn.core.settings import Settings
from induct_learn.graphs.learning import run_improve
from induct_learn.runs.corrections import Correction

START, ROUNDS, CORRECTED = 40, 3, 30
SEEN = 60  # rows of a round, of which the least confident are corrected
PARTS = ("doubt", "random", "review", "relearn")


class Trial:
    def __init__(self, job: Job, options: argparse.Namespace) -> None:
        self.job, self.options = job, {"model": options.model, "journal": options.out / "journal"}
        self.shuffled = random.Random(0).sample(job.examples, len(job.examples))

    def learned(self, examples: list[Example]) -> Prompt:
        """The labels or fields are declared, as 40 examples do not show them all."""
        return learn(examples, self.job.phrase, answer=self.job.answer, **self.options)

    def marks(self, prompt: Prompt) -> list[bool]:
        return list(
            map(self.job.is_right, prompt.batch(self.job.test, **self.options), self.job.test)
        )

    def auroc(self, prompt: Prompt, logprobs: bool) -> float | None:
        """Of the answers that were given. The same replies serve with and without."""
        if not (prompt.doubt and (prompt.doubt.with_logprobs if logprobs else prompt.doubt.plain)):
            return None
        if not logprobs:
            prompt = prompt.but(doubt=prompt.doubt.model_copy(update={"with_logprobs": None}))
        found = zip(self.marks(prompt), prompt.batch(self.job.test, **self.options), strict=True)
        pairs = [(right, one.confidence) for right, one in found if one.confidence]
        return roc_auc_score(*zip(*pairs, strict=True))

    def corrected(self, by_doubt: bool) -> tuple[Prompt, list[Example], list[int]]:
        """The last prompt, all the examples that it was given, and the calls of each round."""
        known, rest, calls = self.shuffled[:START], self.shuffled[START:], []
        prompt = self.learned(known)
        for _ in range(ROUNDS):
            rows = rest[: SEEN if by_doubt else CORRECTED]
            answered = zip(rows, prompt.batch(rows, **self.options), strict=True)
            ranked = sorted(
                answered, key=lambda pair: (not pair[1].needs_review, pair[1].confidence or 0)
            )
            corrections = [Correction(row, one.answer or "") for row, one in ranked[:CORRECTED]]
            settings = Settings.of(all_checked=True, **self.options)
            prompt, _ = run_improve(prompt, corrections, [], settings)
            known += [one.example for one in corrections]
            rest = [row for row in rest if row not in known]
            calls.append(prompt.improved.usage.calls)
        return prompt, known, calls


def report_doubt(title: str, prompts: dict[str, tuple[Trial, Prompt]]) -> None:
    rows, scores = {}, []
    for name, (trial, prompt) in prompts.items():
        found, marks = prompt.batch(trial.job.test, **trial.options), trial.marks(prompt)
        passed = [right for right, one in zip(marks, found, strict=True) if not one.needs_review]
        scores.append([trial.auroc(prompt, logprobs) for logprobs in (True, False)])
        stated = [one.confidence for one in found if one.confidence]
        rows[name] = [*map(shown, scores[-1]), shown(fmean(stated) if stated else None)]
        rows[name] += [
            shown(fmean(marks)),
            len(marks) - len(passed),
            f"{sum(passed)} of {len(passed)}",
        ]
    means = [None if None in own else fmean(own) for own in zip(*scores, strict=True)]
    columns = ["AUROC", "Without log-probabilities", "Mean confidence", "Accuracy"]
    table(
        title, [*columns, "Sent to review", "Right of the rest"], rows | {"mean": map(shown, means)}
    )


def shown(value: float | None) -> str:
    return "none" if value is None else f"{value:.2f}"


def report_loop(trials: list[Trial], parts: list[str]) -> None:
    rows, last, marks = {}, {}, defaultdict(list)
    for trial in trials:
        improved, known, calls = trial.corrected(by_doubt=False)
        own = {"Improved": trial.marks(improved), "Afresh": trial.marks(trial.learned(known))}
        if "review" in parts:
            own["Correcting the doubtful"] = trial.marks(trial.corrected(by_doubt=True)[0])
        sizes = range(START + CORRECTED, len(known) + 1, CORRECTED) if "relearn" in parts else ()
        relearning = [trial.learned(known[:size]).learned.usage.calls for size in sizes]
        rows[trial.job.name] = [*map(sum, own.values()), calls, relearning]
        last[trial.job.name] = trial, improved
        for name, one in own.items():
            marks[name] += one
    rows["all"] = map(sum, marks.values())
    rows["Less improved"] = (gap(one, marks["Improved"]) for one in marks.values())
    table("Right", [*marks, "Calls to improve", "Calls to relearn"], rows)
    report_doubt("Improved prompts", last)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("build/jobs"))
    parser.add_argument("--model")
    parser.add_argument("--limit", type=int, default=50, help="test items of each job")
    parser.add_argument(
        "--jobs", nargs="+", choices=JOBS, default=["banking", "hotel_tags", "restaurant"]
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    jobs = [load(options.data / "jobs", name, JOBS[name], options.limit) for name in options.jobs]
    trials = [Trial(job, options) for job in jobs]
    if "doubt" in options.parts:
        whole = {one.job.name: (one, one.learned(one.job.examples)) for one in trials}
        report_doubt("From all the examples", whole)
    if set(options.parts) - {"doubt"}:
        report_loop(trials, options.parts)


if __name__ == "__main__":
    main()
