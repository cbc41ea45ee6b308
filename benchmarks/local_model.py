"""The embedded model against an earlier release and against llama-server, on a quiet machine.

Use each command with each model once beforehand, so that no download or conversion is timed.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from llama_server import serving
from local_jobs import BARE, JOBS, SHORT, Job

OURS = str(Path(sys.executable).with_name("induct-learn"))
TICKETS = Path(__file__).parents[1] / "examples" / "tickets.csv"
LEARN = ["learn", str(TICKETS), "--task", "support ticket routing", "-o", "routing.yaml"]
ASK = ["ask", "routing.yaml", "I would like a refund for the unused months."]
RUN = ["run", "prompt.yaml", "rows.jsonl", "-o", "answers.jsonl"]
PARTS = [*JOBS, "learn", "quickstart", "memory", "start"]
# The slower the engine, the fewer rows it gets. Each list of rows opens with the shorter ones.
ROWS = {"ours": 64, "llama-server": 32, "release": 12}
# llama-server's slots, the tokens in each, and flash attention, which slows it on a long prefix.
SLOTS = {"reasoning": (32, 1024, "on"), "json": (32, 512, "on"), "pasted": (8, 6144, "off")}
MEMORY_ROWS = 1000
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("INDUCT_LEARN_", "LANGSMITH_", "LANGCHAIN_", "OPENAI_"))
}


class Speed(NamedTuple):
    rows_a_second: float
    start_seconds: float
    right: list[bool]


def timed(command: list[str], folder: str, check: bool = True, **variables: str) -> float:
    started = time.monotonic()
    done = subprocess.run(
        command, cwd=folder, env=ENVIRONMENT | variables, capture_output=True, text=True
    )
    if check and done.returncode:
        raise SystemExit(f"{shlex.join(command)} failed:\n{done.stderr}")
    return time.monotonic() - started


def run_rows(job: Job, count: int, command: list[str], **variables: str) -> tuple[float, list]:
    with tempfile.TemporaryDirectory() as folder:
        expected = job.write(Path(folder), count)
        # An unanswered row makes the status non-zero. It is counted as wrong.
        seconds = timed([*command, "--timeout", "900"], folder, check=False, **variables)
        if not (file := Path(folder, "answers.jsonl")).exists():
            timed(command, folder, **variables)  # to show why
        rows = [json.loads(line) for line in file.read_text().splitlines()]
    if failed := [row for row in rows if row["status"] == "failed"]:
        raise SystemExit(f"{shlex.join(command)} failed: {failed[0]}")
    pairs = zip(rows, expected, strict=True)
    return seconds, [as_value(row["answer"]) == as_value(answer) for row, answer in pairs]


def as_value(answer: object) -> object:
    with suppress(TypeError, ValueError):
        return json.loads(answer)
    return answer


def start_seconds(job: Job, command: list[str], **variables: str) -> float:
    """Starting, loading the model and reading the prefix: one row, cut off at its first token."""
    return run_rows(job, 1, [*command, "--max-tokens", "1"], **variables)[0]


def speed(job: Job, count: int, command: list[str], **variables: str) -> Speed:
    start = start_seconds(job, command, **variables)
    seconds, right = run_rows(job, count, command, **variables)
    if seconds < 1.25 * start:
        raise SystemExit(
            f"The rows took too little of {seconds:.0f} s to time: {shlex.join(command)}"
        )
    return Speed(count / (seconds - start), start, right)


def llama_speed(name: str, options: argparse.Namespace) -> Speed:
    slots, slot_tokens, flash = SLOTS[name]
    server = [*shlex.split(options.llama_server), "--model", options.gguf, "--flash-attn", flash]
    command = [OURS, *RUN, "--model", "openai:rival", "--concurrency", str(slots)]
    with serving(server, slots, slot_tokens) as (address, share_prefix):
        variables = {"OPENAI_BASE_URL": f"{address}/v1"}
        cold = start_seconds(JOBS[name], command, **variables)
        share_prefix()
        warm = speed(JOBS[name], ROWS["llama-server"], command, **variables)
    return warm._replace(start_seconds=cold)


def compare_runs(name: str, options: argparse.Namespace) -> None:
    arguments = [*RUN, "--model", options.model]
    start_seconds(BARE, [OURS, *arguments])  # a start from a cold disk would flatter our rate
    speeds = {"ours": speed(JOBS[name], ROWS["ours"], [OURS, *arguments])}
    if options.release and name != "pasted":
        speeds["release"] = speed(JOBS[name], ROWS["release"], [options.release, *arguments])
    if options.llama_server:
        speeds["llama-server"] = llama_speed(name, options)
    ours = speeds["ours"]
    for engine, measured in speeds.items():
        line = (
            f"{name}, {engine}: {measured.rows_a_second:.2f} rows a second after a start of "
            f"{measured.start_seconds:.1f} s, {sum(measured.right)} of {len(measured.right)} right"
        )
        if measured is not ours:
            ratio, same_rows = (
                ours.rows_a_second / measured.rows_a_second,
                ours.right[: len(measured.right)],
            )
            line += f"; ours is {ratio:.2f} times as fast, with {sum(same_rows)} of those right"
        print(line)


def seconds_for(*commands: list[str]) -> float:
    """After a one-token call on the same model, so that neither side reads it from a cold disk."""
    program, *words = commands[0]
    start_seconds(BARE, [program, *RUN, *(words[-2:] if "--model" in words else [])])
    with tempfile.TemporaryDirectory() as folder:
        return sum(timed(command, folder) for command in commands)


def compare_learning(name: str, options: argparse.Namespace) -> None:
    on_one_model, old = [*LEARN, "--model", options.model], options.release
    our_commands, old_commands = {
        "learn": ([[OURS, *on_one_model]], [[old, *on_one_model]]),
        # As each version's own quickstart.sh has it, on its own default model.
        "quickstart": ([[OURS, *LEARN, "--try", ASK[-1]]], [[old, *LEARN], [old, *ASK]]),
    }[name]
    print(f"{name}, ours: {(ours := seconds_for(*our_commands)):.1f} s")
    if old:
        theirs = seconds_for(*old_commands)
        print(f"{name}, release: {theirs:.1f} s; ours takes {ours / theirs:.2f} of that")


def watch_memory(options: argparse.Namespace) -> None:
    samples = []
    with tempfile.TemporaryDirectory() as folder:
        SHORT.write(Path(folder), MEMORY_ROWS)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        run = psutil.Popen(
            [OURS, *RUN, "--model", options.model], cwd=folder, env=ENVIRONMENT, **quiet
        )
        while run.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [run, *run.children(recursive=True)]
                samples.append(sum(process.memory_info().rss for process in family) / 1e9)
            time.sleep(0.25)
        rows = Path(folder, "answers.jsonl").read_text().count('"answered"')
    fifth = len(samples) // 5
    peaks = [max(samples[part * fifth : (part + 1) * fifth]) for part in range(5)]
    listed = ", ".join(f"{peak:.2f}" for peak in peaks)
    print(f"memory: peaks of {listed} GB in the fifths of a run that answered {rows:,} rows")


def time_start(options: argparse.Namespace) -> None:
    command = [OURS, *RUN, "--model", options.model]
    times = [start_seconds(BARE, command) for _ in range(4)]  # the first may find a cold disk
    print(
        f"start: {', '.join(f'{took:.1f}' for took in times)} s from the command to a first token"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--model", default="local:HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("--release", type=os.path.abspath, help="its induct-learn command")
    parser.add_argument("--llama-server", help="its path, and any further flags")
    parser.add_argument("--gguf", help="the same model, for llama-server")
    options = parser.parse_args()
    if bool(options.llama_server) != bool(options.gguf):
        parser.error("--llama-server and --gguf go together")
    sys.stdout.reconfigure(line_buffering=True)
    others = {"memory": watch_memory, "start": time_start}
    for part in options.parts:
        if part in JOBS:
            compare_runs(part, options)
        elif part in others:
            others[part](options)
        else:
            compare_learning(part, options)


if __name__ == "__main__":
    main()
