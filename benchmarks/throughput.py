"""`run` against a loopback provider: `python benchmarks/throughput.py [PART ...]`.

Every contender runs in a process of its own, as does the provider. docs/benchmarks.md has the
method.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

from induct_learn import Example, Prompt
from induct_learn.answering.embeddings import ENGLISH, NONE
from induct_learn.prompts.fields import BankUse

HERE = Path(__file__).absolute().parent
CLI = [str(Path(sys.executable).with_name("induct-learn"))]
LATENCY = 0.5
ROUNDS = 20
RIVALS = {"bare": "a bare abatch's", "dspy": "DSPy's"}
PROMPT = Prompt(
    task="ticket routing",
    instruction="Find the customer's complaint, then name the team that deals with it. " * 12,
    demonstrations=[Example(f"Complaint {n}", f"team {n}") for n in range(3)],
)


def rate(options: argparse.Namespace) -> None:
    with provider(LATENCY) as counts:
        for concurrency, target, lead in (32, 0.95, 1), (128, 0.92, 1.25):
            if options.concurrency not in (None, concurrency):
                continue
            rows, shares = concurrency * ROUNDS, {}
            for _ in range(options.repeats):
                for name in "run", *options.rivals:
                    rival = [HERE / "run_rivals.py", name, "prompt.yaml", rows, concurrency]
                    finish(
                        fresh_run(rows, concurrency) if name == "run" else [sys.executable, *rival]
                    )
                    seen = counts()
                    if seen["answered"] != rows:
                        sys.exit(f"{name} made {seen['answered']} calls for {rows} rows.")
                    shares.setdefault(name, []).append(ROUNDS * LATENCY / seen["seconds"])
            share = {name: statistics.median(found) for name, found in shares.items()}
            for name, found in shares.items():
                print(f"{name} at {concurrency}: {', '.join(f'{part:.1%}' for part in found)}")
            verdict(f"{share['run']:.1%} of the ideal rate", share["run"] >= target)
            for name in options.rivals:
                ratio = share["run"] / share[name]
                verdict(
                    f"{ratio:.2f} of {RIVALS[name]}", ratio >= (lead if name == "dspy" else 0.95)
                )


def scale(options: argparse.Namespace) -> None:
    measured = []
    with provider(0):
        for rows in options.rows // 10, options.rows:
            seconds, megabytes = finish(fresh_run(rows, 32))
            print(f"{rows:,} rows: {seconds:.1f} s, {megabytes:.0f} MB")
            verdict("every row once, in order", is_whole(rows))
            measured.append((seconds, megabytes))
    longer, larger = (big / small for small, big in zip(*measured, strict=True))
    verdict(f"{longer:.1f} times as long for ten times the rows", longer <= 11)
    verdict(f"peak memory {larger - 1:+.1%}", larger < 1.2)


def faults(options: argparse.Namespace) -> None:
    rows, concurrency, kills = 2000, 32, 3
    command = [*map(str, fresh_run(rows, concurrency)), "--timeout", "2"]
    with provider(0.05, failing=0.1) as counts:
        for kill in range(1, kills + 1):
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
                while process.poll() is None and len(answers()) < kill * rows // 5:
                    time.sleep(0.05)
                process.kill()
            verdict(f"killed at row {len(answers()):,}", process.returncode == -9)
        finish(command)
        seen = counts()
    print({name: count for name, count in seen.items() if name != "seconds"})
    verdict("every row once, in order", is_whole(rows))
    repaid = seen["answered"] - rows
    verdict(f"{repaid} calls paid twice", repaid <= kills * concurrency)


def start(options: argparse.Namespace) -> None:
    commands = {
        "import": [sys.executable, "-c", "import langchain_openai"],
        "--help": [*CLI, "--help"],
        "show": [*CLI, "show", "prompt.yaml"],
    }
    for name, share in shares_of_import(commands).items():
        verdict(f"{name}: {share:.2f} of the import", share < 0.5)


def bank(options: argparse.Namespace) -> None:
    chance, words = random.Random(0), (HERE.parent / "README.md").read_text().split()
    examples = [
        Example(" ".join(chance.sample(words, 12)), f"team {n % 77}") for n in range(10_000)
    ]
    loading = "from induct_learn import Prompt; Prompt.load('prompt.yaml')"
    commands = {
        "import": [sys.executable, "-c", "import langchain_openai"],
        "load": [sys.executable, "-c", loading],
        "load, index and search": [*CLI, "show", "prompt.yaml", "a ticket"],
    }
    with provider(LATENCY) as counts:
        for embeddings in NONE, ENGLISH:
            PROMPT.but(examples=examples, bank=BankUse(embeddings=embeddings)).save("prompt.yaml")
            first = finish(commands["load, index and search"])[0]
            print(f"10,000 examples, embeddings {embeddings}; the first use took {first:.1f} s")
            for name, share in shares_of_import(commands).items():
                verdict(f"{name}: {share:.2f} of the import", share < 2)
            finish(fresh_run(32 * ROUNDS, 32))
            share = ROUNDS * LATENCY / counts()["seconds"]
            verdict(f"{share:.1%} of the ideal rate at 32", share > 0.9)
    PROMPT.save("prompt.yaml")


def shares_of_import(commands: dict[str, list]) -> dict[str, float]:
    """Medians of five, each over that of the first command."""
    rounds = [[finish(command)[0] for command in commands.values()] for _ in range(5)]
    first, *seconds = map(statistics.median, zip(*rounds, strict=True))
    return {name: taken / first for name, taken in zip(list(commands)[1:], seconds, strict=True)}


@contextmanager
def provider(latency: float, failing: float = 0) -> Iterator[Callable[[], dict]]:
    command = [sys.executable, HERE / "provider.py", str(latency), str(failing)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            url = f"http://127.0.0.1:{int(process.stdout.readline())}"
            os.environ.update(OPENAI_BASE_URL=f"{url}/v1", OPENAI_API_KEY="unused")
            yield lambda: json.load(urlopen(url))
        finally:
            process.kill()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    # Nothing may go to a developer's own endpoint, proxy or tracing.
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "LANGSMITH_", "LANGCHAIN_")):
            del os.environ[name]
    os.environ.update(no_proxy="127.0.0.1", LITELLM_LOCAL_MODEL_COST_MAP="True")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["DSPY_CACHEDIR"] = folder
        yield Path(folder)


def fresh_run(rows: int, concurrency: int) -> list:
    for old in Path().glob("answers.jsonl*"):
        old.unlink()
    with Path("inputs.csv").open("w") as file:
        file.write("id,input\n")
        file.writelines(f"{number},ticket {number}\n" for number in range(rows))
    model = "--model", "openai:gpt-6-luna"
    return [*CLI, "run", "prompt.yaml", "inputs.csv", *model, "--concurrency", concurrency]


def finish(command: list) -> tuple[float, float]:
    """Seconds taken, and the peak resident memory in MB."""
    began = time.monotonic()
    with Path("log").open("w") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{Path('log').read_text()[-2000:]}")
    return time.monotonic() - began, used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def answers() -> list[str]:
    path = Path("answers.jsonl")
    return path.read_text().splitlines() if path.exists() else []


def is_whole(rows: int) -> bool:
    found = [(row["id"], row["answer"]) for row in map(json.loads, answers())]
    return found == [(str(number), f"ticket {number}") for number in range(rows)]


def verdict(finding: str, met: bool) -> None:
    print(f"  {'met ' if met else 'MISS'}  {finding}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scale, rate, faults, start, bank)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    parser.add_argument("--repeats", type=int, default=3, help="of each contender in `rate`")
    parser.add_argument(
        "--concurrency", type=int, choices=(32, 128), help="in `rate`; default: both"
    )
    parser.add_argument("--rivals", nargs="*", choices=RIVALS, default=RIVALS, help="in `rate`")
    parser.add_argument("--rows", type=int, default=100_000, help="the larger size in `scale`")
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"there is no part {unknown.pop()}")
    with scratch_folder():
        PROMPT.save("prompt.yaml")
        for name in options.parts or parts:
            print(name)
            parts[name](options)
