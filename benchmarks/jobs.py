"""Does `auto` beat the usual ways of using the examples, on everyday jobs?

DATA holds jobs/ and instruction-induction/, each with NAME.train.jsonl and NAME.test.jsonl.
Each result is kept in --out, as is each reply, so the same command goes on where it stopped.
"""

import argparse
import json
import time
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean

import job_rivals
from job_rivals import Job

from induct_learn.core.answers.conform import conform, settle
from induct_learn.core.files.examples import read_examples
from induct_learn.core.settings import Settings
from induct_learn.core.usage import NO_USAGE, Usage
from induct_learn.evals import stats

JOBS = {
    "banking": "banking intent",
    "assistant": "assistant intent",
    "hotel_tags": "tag hotel messages",
    "restaurant": "restaurant booking details",
    "dates": "date normalisation",
    "word_problems": "arithmetic word problems",
}
# For a strong model, and run only when named. expenses.py writes the second one's files.
STRONG_JOBS = {
    "desks": "route bank messages to a desk",
    "expenses": "expense claim handling",
    "entities": "named entities",
    "reviews": "film review sentiment",
}
SHORT = ("antonyms", "first_word_letter", "larger_animal", "sentiment", "singular_to_plural", "sum")
WAYS = ("auto", "nearest", "pasted", "classifier")
DSPY_WAYS = ("dspy-knn", "dspy-mipro")


def load(folder: Path, name: str, phrase: str, limit: int, skip: int = 0) -> Job:
    answer, examples = settle(read_examples(folder / f"{name}.train.jsonl"), None)
    test = read_examples(folder / f"{name}.test.jsonl", as_test_set=True)[skip : skip + limit]
    return Job(name, phrase, answer, examples, conform(test, answer))


def mixed(tasks: list[Job]) -> Job:
    """One file of several tasks, each input opened by its task's phrase."""

    def opened(part: str) -> list:
        pairs = ((task.phrase, one) for task in tasks for one in getattr(task, part))
        return [replace(one, input=f"{phrase}: {one.input}") for phrase, one in pairs]

    return Job("mixed", "mixed tasks", *settle(opened("examples"), None), opened("test"))


def result(job: Job, way: str, options: argparse.Namespace) -> dict | None:
    path = options.out / f"{job.name}.{way}.json"
    if not path.exists() and not options.report:
        models = {"model": options.model, "answer_model": options.answer_model}
        settings = Settings.of(**models, journal=options.out / "journal")
        settings = settings.but(budget=settings.open_budget())
        if not (learned := job_rivals.learn(way, job, settings, options.out)):
            return None
        paid, start = settings.budget.spent.calls, time.monotonic()
        predictions = learned.answer(job.test)
        seconds, used = time.monotonic() - start, sum((one.usage for one in predictions), NO_USAGE)
        # A time means nothing if the journal gave some of the replies.
        timed = not options.untimed and settings.budget.spent.calls - paid >= 0.9 * used.calls
        found = {
            "marks": [job.is_right(*pair) for pair in zip(predictions, job.test, strict=True)],
            "answers": [one.answer for one in predictions],
            "learning": asdict(learned.usage),
            "answering": asdict(used),
            "shared_tokens": learned.shared_share * used.input_tokens,
            "seconds": seconds if timed else None,
            "choice": learned.choice,
        }
        path.write_text(json.dumps(found))
        print(f"{job.name}, {way}: {sum(found['marks'])} of {len(job.test)}", flush=True)
    return json.loads(path.read_text()) if path.exists() else None


def table(title: str, columns: list[str], rows: dict[str, list]) -> None:
    print(f"\n| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(map(str, cells))} |")


def gap(ours: list[bool], theirs: list[bool]) -> str:
    return "{:+.1f} ({:.0f} to {:.0f})".format(*(100 * x for x in stats.difference(ours, theirs)))


def costs(results: list[dict]) -> list[str]:
    """Means over the jobs. The shared prefix is priced as cached, at a tenth."""
    learning = sum((Usage(**one["learning"]) for one in results), NO_USAGE)
    used = sum((Usage(**one["answering"]) for one in results), NO_USAGE)
    per_100, count = 100 / sum(len(one["marks"]) for one in results), len(results)
    priced = used.input_tokens - 0.9 * sum(one["shared_tokens"] for one in results)
    times = [one["seconds"] for one in results]
    return [
        str(count),
        f"{learning.calls / count:.0f}",
        f"{(learning.input_tokens + learning.output_tokens) / count:,.0f}",
        f"{used.calls * per_100:.0f}",
        f"{used.input_tokens * per_100:,.0f} + {used.output_tokens * per_100:,.0f}",
        f"{priced * per_100:,.0f}",
        "not timed" if None in times else f"{sum(times) * per_100:.0f}",
    ]


def report_jobs(found: dict[str, dict[str, dict]]) -> None:
    ways = list(dict.fromkeys(way for own in found.values() for way in own))
    rows = {}
    for name, own in found.items():
        rivals = [one["marks"] for way, one in own.items() if way != "auto"]
        cells = [sum(own[way]["marks"]) if way in own else "" for way in ways]
        if auto := own.get("auto"):
            unasked = 1 - auto["answering"]["calls"] / len(auto["marks"])
            lead = gap(auto["marks"], max(rivals, key=sum)) if rivals else ""
            cells += [lead, auto["choice"], f"{max(unasked, 0):.0%}"]
        rows[name] = cells
    table("Right", [*ways, "auto less the best rival", "auto chose", "No call"], rows)

    rows = {}
    for way in ways:
        shared = [own for own in found.values() if way in own and "auto" in own]
        theirs, ours = ([m for own in shared for m in own[one]["marks"]] for one in (way, "auto"))
        if shared:
            lead = "" if way == "auto" else gap(ours, theirs)
            rows[way] = [f"{100 * fmean(theirs):.1f}", lead, *costs([own[way] for own in shared])]
    columns = ["Accuracy", "auto's lead on those jobs", "Jobs", "Calls to learn", "Tokens to learn"]
    columns += ["Calls for 100", "Tokens in + out", "Tokens in, cached at 0.1", "Seconds"]
    table("Way", columns, rows)


def run_short(options: argparse.Namespace) -> None:
    folder, limit = options.data / "instruction-induction", options.short_limit
    tasks = [load(folder, name, name.replace("_", " "), limit) for name in SHORT]
    found = {way: [result(task, way, options) for task in tasks] for way in ("few-shot", "auto")}
    if not all(together := [result(mixed(tasks), "auto", options), *found["auto"]]):
        return
    marks = {way: [mark for one in own for mark in one["marks"]] for way, own in found.items()}
    marks["auto, one prompt"] = together[0]["marks"]
    rows = {
        way: [
            *(sum(own[at : at + limit]) for at in range(0, len(own), limit)),
            f"{100 * fmean(own):.1f}",
            "" if way == "auto" else gap(own, marks["auto"]),
        ]
        for way, own in marks.items()
    }
    table(f"Right of {limit}", [*SHORT, "Accuracy", "Less auto"], rows)
    print("Calls of auto to learn:", [one["learning"]["calls"] for one in together])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("build/jobs"))
    parser.add_argument("--model")
    parser.add_argument("--answer-model", help="if it is not the one that learns")
    parser.add_argument("--limit", type=int, default=50, help="test items of each job")
    parser.add_argument("--skip", type=int, default=0, help="before those; use another --out")
    parser.add_argument("--short-limit", type=int, default=20, help="of each short task")
    jobs, ways = JOBS | STRONG_JOBS, WAYS + DSPY_WAYS
    parser.add_argument("--jobs", nargs="+", choices=[*jobs, "short"], default=[*JOBS, "short"])
    parser.add_argument("--ways", nargs="+", choices=[*ways, "few-shot"], default=ways)
    parser.add_argument("--untimed", action="store_true", help="other work is running")
    parser.add_argument("--report", action="store_true", help="only print what is kept")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)

    found = {}
    for name in (name for name in options.jobs if name in jobs):
        job = load(options.data / "jobs", name, jobs[name], options.limit, options.skip)
        found[name] = {way: one for way in options.ways if (one := result(job, way, options))}
    if found:
        report_jobs(found)
    if "short" in options.jobs:
        run_short(options)


if __name__ == "__main__":
    main()
