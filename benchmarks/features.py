"""Every feature through every interface, on small and large inputs: `features.py [FEATURE ...]`.

The provider is on loopback and answers at once, so what is timed is our own work. Each cell is a
process of its own, start-up included.
"""

import argparse
import csv
import os
import random
import sys
import time
from functools import cache
from pathlib import Path

from throughput import CLI, HERE, finish, provider, scratch_folder

MODEL = "openai:gpt-6-luna"
LABELS, QUESTIONS, CORRECTIONS = 30, 200, 30
SYLLABLES = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]

# What varies, its sizes, and the interfaces. The last two sizes are ten times apart.
FEATURES = {
    "learn": ("examples", (9, 1000, 10_000), ("cli", "sync", "async", "server")),
    "labels": ("labels, to learn", (3, 100, 1000), ("cli",)),
    "run": ("rows", (20, 10_000, 100_000), ("cli",)),
    "batch": ("rows", (20, 1000, 10_000), ("xlsx", "sync", "async", "server")),
    "ask": (
        f"examples, {QUESTIONS} questions",
        (9, 1000, 10_000),
        ("sync", "node", "tool", "template"),
    ),
    "improve": (
        f"examples, {CORRECTIONS} corrections",
        (9, 1000, 10_000),
        ("cli", "sync", "async", "server"),
    ),
    "eval": ("predictions", (100, 5000, 50_000), ("cli", "again")),
}


@cache
def table(count: int, labels: int = LABELS, seed: int = 0) -> str:
    """The provider answers with the topic that a text names, which is mostly the right one."""
    draw, path = random.Random(seed), f"{count}-{labels}-{seed}.csv"
    with Path(path).open("w", newline="") as file:
        (writer := csv.writer(file)).writerow(["input", "output"])
        for number in range(count):
            named = number % labels if draw.random() < 0.8 else draw.randrange(labels)
            words = ("".join(draw.sample(SYLLABLES, 2)) for _ in range(14))
            writer.writerow([f"topic{named} {' '.join(words)}", f"topic{number % labels}"])
    return path


def learning(count: int, labels: int, output: str) -> list:
    given = [table(count, labels), "--task", "routing", "--answer", "label"]
    return [*CLI, "learn", *given, "-o", output]


@cache
def prompt(count: int) -> str:
    """It has a bank and a confidence, and calls the model for every row."""
    from induct_learn import Prompt

    finish([*learning(count, min(LABELS, count // 3), path := f"{count}.yaml"), "--bank", "yes"])
    Prompt.load(path).but(classifier=None).save(path)
    return path


def command(feature: str, interface: str, size: int) -> list:
    name = f"{feature}-{interface}-{size}"
    if feature == "labels":
        return learning(10 * size, size, f"{name}.yaml")
    if feature == "learn":
        files = ["", table(size, min(LABELS, size // 3))]
    elif feature in ("ask", "improve"):
        count = QUESTIONS if feature == "ask" else CORRECTIONS
        files = [prompt(size), table(count, min(LABELS, size // 3), seed=1)]
    else:
        files = [prompt(200), table(size, seed=1)]
    if interface not in ("cli", "xlsx", "again"):
        return [sys.executable, HERE / "feature_calls.py", feature, interface, *files]
    if feature == "learn":
        return learning(size, min(LABELS, size // 3), f"{name}.yaml")
    if feature == "eval":  # again, it has every reply and only writes the report
        return [*CLI, "eval", files[1], "--prompt", files[0], "-o", f"report-{size}"]
    if feature == "improve":
        return [*CLI, "improve", *files, "-o", f"{name}.yaml"]
    return [*CLI, "run", *files, "-o", f"{name}.{'xlsx' if interface == 'xlsx' else 'csv'}"]


def main() -> None:
    sys.path.append(str(HERE.parent / "tests/support"))
    from servers import dev_server

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", default=list(FEATURES))
    parser.add_argument(
        "--sizes", type=int, choices=(2, 3), default=3, help="how many of the three to time"
    )
    options, began = parser.parse_args(), time.monotonic()
    limits = {f"INDUCT_LEARN_MAX_{name}": "20000" for name in ("EXAMPLES", "QUESTIONS", "CALLS")}
    with scratch_folder() as folder, provider(0):
        os.environ.update(INDUCT_LEARN_MODEL=MODEL, INDUCT_LEARN_EMBEDDINGS="none")
        with dev_server(folder, limits) as server:
            os.environ["SERVER_URL"] = server.url
            print(
                "| Feature | Through | Sizes | Seconds | Last step | Peak MB |\n" + "|---" * 6 + "|"
            )
            for feature in options.features:
                varying, sizes, interfaces = FEATURES[feature]
                sizes = sizes[: options.sizes]
                for interface in interfaces:
                    found = [finish(command(feature, interface, size)) for size in sizes]
                    seconds, megabytes = zip(*found, strict=True)
                    cells = [
                        feature,
                        interface,
                        " / ".join(f"{size:,}" for size in sizes) + f" {varying}",
                    ]
                    cells += [
                        " / ".join(f"{one:.1f}" for one in seconds),
                        f"{seconds[-1] / seconds[-2]:.1f}x",
                    ]
                    cells += [
                        ""
                        if interface == "server"
                        else " / ".join(f"{one:.0f}" for one in megabytes)
                    ]
                    print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\nAll of it took {(time.monotonic() - began) / 60:.0f} minutes.")


if __name__ == "__main__":
    main()
