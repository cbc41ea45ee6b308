"""How many calls does `run --cascade` save, beside BARGAIN, and what is `run --pick` worth?

The commands run against the server of replay.py. On the job `replay` it gives a large model's
recorded answers. `reviews` and `urgent` have none, so there the data's own labels stand in for the
model. BARGAIN gets the cascade's classifier as it is before the first call, with its margin as the
score, and the same target and confidence. A seed shuffles the rows, and so changes every draw.
"""

import argparse
import random
import resource
from collections import Counter
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np
from BARGAIN import BARGAIN_A, Oracle, Proxy
from jobs import table
from replay import Replay, read, write
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression

from induct_learn import Prompt
from induct_learn.answering import embeddings
from induct_learn.answering.audit import FEW_LABELS, RISK
from induct_learn.answering.cascade import classifier_for

TASKS = {
    "replay": "banking intent",
    "reviews": "film review sentiment",
    "urgent": "urgent bank messages",
}
PICKED = 100


class Counting(Replay):
    """Counts how often each input is asked about."""

    def __init__(self, rows: list[dict]) -> None:
        super().__init__(rows)
        self.asked = Counter()

    def reply(self, request: dict) -> str:
        self.asked[hash(str(request["messages"][-1]))] += 1
        return super().reply(request)

    def run(self, folder: Path, rows: list[dict], *options: object) -> list[dict]:
        for old in folder.glob("answers.*"):
            old.unlink()
        write(folder / "rows.jsonl", rows, "input")
        self.asked.clear()
        self.command(folder, "run", "prompt.yaml", "rows.jsonl", "-o", "answers.jsonl", *options)
        return read(folder / "answers.jsonl")


def load(data: Path, job: str, part: str) -> list[dict]:
    return [{"recorded": row["output"]} | row for row in read(data / f"jobs/{job}.{part}.jsonl")]


def bargain(guesses: dict, said: dict, rows: list[dict], target: float, seed: int) -> tuple:
    """Give BARGAIN's answers, and the number of distinct rows that it asked about."""
    proxy, oracle, asked = Proxy(False, 1), Oracle(False, 1), set()

    def ask(text: str, guess: str) -> tuple[bool, str]:
        asked.add(text)
        return said[text] == guess, said[text]

    proxy.proxy_func, oracle.oracle_func = guesses.__getitem__, ask
    rival = BARGAIN_A(proxy, oracle, target=target, delta=RISK, verbose=False, seed=seed)
    return rival.process([row["input"] for row in rows]), len(asked)


def scores(rows: list[dict], answers: list[str], calls: int) -> list[float]:
    """Give the calls, the accuracy, the agreement, and the agreement on the worst label's rows."""
    agree = np.array(answers) == (said := np.array([row["recorded"] for row in rows]))
    right = fmean(answer == row["output"] for answer, row in zip(answers, rows, strict=True))
    worst = min(agree[said == label].mean() for label in set(said))
    return [calls / len(rows), right, agree.mean(), worst]


def compare(options: argparse.Namespace, folder: Path, job: str) -> None:
    examples, rows = load(options.data, job, "train"), load(options.data, job, "test")
    server = Counting(examples + rows)
    said = {row["input"]: server.recorded[row["input"].strip()] for row in rows}
    rows = [row | {"recorded": said[row["input"]]} for row in rows]
    write(folder / "examples.jsonl", examples, "input", "output")
    server.command(folder, "learn", "examples.jsonl", "--task", TASKS[job])
    prompt = Prompt.load(folder / "prompt.yaml")
    texts = random.Random(0).sample(list(said), len(said))
    classifier, features = classifier_for(prompt, None, texts)
    codes, _, margins = classifier.predict(features(texts))
    labels = [prompt.labels[at] for at in codes.argmax(1)]
    guesses = dict(zip(texts, zip(labels, margins, strict=True), strict=True))
    found = {
        "The model alone": [scores(rows, [row["recorded"] for row in rows], len(said))],
        "The classifier alone": [scores(rows, [guesses[row["input"]][0] for row in rows], 0)],
        "BARGAIN": [],
        "Cascade": [],
    }
    for seed in range(options.seeds):
        random.Random(seed).shuffle(rows)
        found["BARGAIN"].append(scores(rows, *bargain(guesses, said, rows, options.target, seed)))
        answers = [row["answer"] for row in server.run(folder, rows, "--cascade", options.target)]
        assert max(server.asked.values()) == 1, "a row was paid for twice"
        found["Cascade"].append(scores(rows, answers, server.asked.total()))
    columns = ["Calls", "Right", "Agreeing", "On the worst label"]
    shown = len(columns) - (len(prompt.labels) > FEW_LABELS)
    cells = {way: list(map(spread, np.transpose(own)[:shown])) for way, own in found.items()}
    table(f"{job}, {len(rows):,} rows, at {options.target}", columns[:shown], cells)


def spread(shares: list[float]) -> str:
    ends = f" ({min(shares):.1%} to {max(shares):.1%})" if min(shares) < max(shares) else ""
    return f"{fmean(shares):.1%}{ends}"


def without_examples(folder: Path, rows: list[dict]) -> None:
    answer = {"type": "label", "labels": sorted({row["output"] for row in rows})}
    Prompt(task=TASKS["replay"], answer=answer).save(folder / "prompt.yaml")


def picking(options: argparse.Namespace, folder: Path) -> None:
    """Fit a logistic regression to the right labels of some rows, and test it on the others."""
    rows = list({row["input"]: row for row in load(options.data, "replay", "test")}.values())
    server, texts = Counting(rows), [row["input"] for row in rows]
    vectors = embeddings.embed_examples(embeddings.ENGLISH, texts)
    labels, found = np.array([row["output"] for row in rows]), {}
    without_examples(folder, rows)
    for seed in range(options.seeds):
        order = random.Random(seed).sample(range(len(rows)), len(rows))
        picked = server.run(folder, [rows[at] for at in order], "--pick", PICKED)
        means = KMeans(PICKED, random_state=seed).fit(vectors)
        ways = {
            f"--pick {PICKED}": [texts.index(row["input"]) for row in picked],
            f"Nearest to {PICKED} k-means centres": means.transform(vectors).argmin(0),
            **{f"{count} at random": order[:count] for count in (100, 200, 300)},
        }
        for way, chosen in ways.items():
            fitted = LogisticRegression(C=100, max_iter=500).fit(vectors[chosen], labels[chosen])
            right = np.delete(fitted.predict(vectors) == labels, chosen).mean()
            found.setdefault(way, []).append([right, len(set(labels[chosen])) / len(set(labels))])
    cells = {way: list(map(spread, np.transpose(own))) for way, own in found.items()}
    table("Rows to label", ["Right", "Labels seen"], cells)


def scaling(options: argparse.Namespace, folder: Path) -> None:
    """Measure the command's own time and memory, on numbered copies of the examples."""
    examples, found = load(options.data, "replay", "train"), {}
    without_examples(folder, examples)
    for count in options.rows:
        drawn = enumerate(random.Random(0).choices(examples, k=count))
        rows = [row | {"input": f"{row['input']} Ticket {number}"} for number, row in drawn]
        server, before = Counting(rows), resource.getrusage(resource.RUSAGE_CHILDREN)
        server.run(folder, rows, "--cascade", options.target)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds, megabytes = sum(after[:2]) - sum(before[:2]), after.ru_maxrss / 1024
        found[f"{count:,}"] = [f"{server.asked.total():,}", f"{seconds:.0f}", f"{megabytes:.0f}"]
    table("Rows", ["Calls", "CPU seconds", "Peak MB"], found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=[*TASKS], help="jobs, `pick` or `scale`")
    parser.add_argument("--target", type=float, default=0.9)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000], help="for scale")
    options = parser.parse_args()
    for part in options.parts:
        with TemporaryDirectory() as name:
            if part in TASKS:
                compare(options, Path(name), part)
            else:
                {"pick": picking, "scale": scaling}[part](options, Path(name))


if __name__ == "__main__":
    main()
