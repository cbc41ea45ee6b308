"""Is the default ever worse than the model alone, and does its confidence find the mistakes?

A loopback server replays a large model's recorded answers, and `learn` and `run` use it with
default settings. DATA/jobs holds replay.{train,test}.jsonl, whose rows have `input`, `output` and
`recorded`, and urgent.{train,test}.jsonl. The server ignores the prompt, so this measures who
answers and the confidence, and says nothing about wording.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from jobs import table
from sklearn.metrics import roc_auc_score

SIZES = (200, 250, 300, 350, 400)
REVIEWED = 0.2
ERRS_ONE_IN = 20


class Replay(ThreadingHTTPServer):
    """An OpenAI endpoint that answers each known input as recorded, with no log-probabilities."""

    request_queue_size = 256

    def __init__(self, rows: list[dict]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.recorded = {row["input"].strip(): row["recorded"] for row in rows}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reply(self, request: dict) -> str:
        turns = [message["content"] for message in request["messages"]]
        texts = [turn if isinstance(turn, str) else turn[-1]["text"] for turn in turns]
        question = texts[-3 if texts[-1].startswith("That reply cannot") else -1]
        schema = request["response_format"]["json_schema"]["schema"]
        found = [self.recorded.get(question.strip())]
        if "answer" in schema["properties"] and not found[0]:  # practice words the input
            found = [self.recorded[max((t for t in self.recorded if t in question), key=len)]]
        text = "Read the message, and work out what its writer needs."
        return json.dumps(
            {
                name: found[0] if name == "answer" else [text] if "items" in field else text
                for name, field in schema["properties"].items()
            }
        )

    def command(self, folder: Path, *arguments: object) -> None:
        environment = os.environ | {
            "OPENAI_BASE_URL": f"http://127.0.0.1:{self.server_port}/v1",
            "OPENAI_API_KEY": "replay",
        }
        program = Path(sys.executable).with_name("induct-learn")
        words = [program, *map(str, arguments), "--model", "openai:gpt-6-luna"]
        done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant", "content": self.server.reply(request)}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        body = json.dumps({"id": "reply", "model": request["model"], "choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def read(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def write(path: Path, rows: list[dict], *keys: str) -> None:
    path.write_text("".join(json.dumps({key: row[key] for key in keys}) + "\n" for row in rows))


def answers(server: Replay, task: str, examples: list[dict], rows: list[dict]) -> list[dict]:
    """Learn from the examples, and run over the rows."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        write(folder / "examples.jsonl", examples, "input", "output")
        write(folder / "rows.jsonl", rows, "input")
        server.command(folder, "learn", "examples.jsonl", "--task", task)
        server.command(folder, "run", "prompt.yaml", "rows.jsonl", "-o", "answers.jsonl")
        return read(folder / "answers.jsonl")


def drawn(rows: list[dict], size: int, seed: int, covering: bool) -> tuple[list[dict], list[dict]]:
    """Split the rows at random. With `covering`, the examples have every label."""
    rows = random.Random(seed).sample(rows, len(rows))
    if covering:
        firsts = {row["output"]: row["input"] for row in reversed(rows)}
        rows.sort(key=lambda row: firsts[row["output"]] != row["input"])
    return rows[:size], rows[size:]


def scores(rows: list[dict], found: list[dict]) -> list[float]:
    right = [own["answer"] == row["output"] for row, own in zip(rows, found, strict=True)]
    confidence = [own["confidence"] or 0 for own in found]
    ranked = [mark for _, mark in sorted(zip(confidence, right, strict=True), key=lambda p: p[0])]
    return [
        fmean(row["recorded"] == row["output"] for row in rows),
        fmean(right),
        fmean(own["source"] == "model" for own in found),
        fmean(confidence),
        roc_auc_score(right, confidence),
        ranked[: round(REVIEWED * len(rows))].count(False) / ranked.count(False),
    ]


def recorded_job(folder: Path, name: str, options: argparse.Namespace) -> None:
    both = (row for part in ("train", "test") for row in read(folder / f"{name}.{part}.jsonl"))
    rows = list({" ".join(row["input"].split()): row for row in both}.values())
    server, found = Replay(rows), {}
    for seed, size in enumerate(SIZES, options.seed):
        examples, rest = drawn(rows, size, seed, covering=not options.any_draw)
        found[f"{size} examples"] = scores(rest, answers(server, options.task, examples, rest))
    found["Mean"] = list(map(fmean, zip(*found.values(), strict=True)))
    columns = ["The model alone", "Default", "Asked", "Mean confidence", "AUROC"]
    shown = {
        draw: [f"{value:.3f}" if at == 4 else f"{value:.1%}" for at, value in enumerate(own)]
        for draw, own in found.items()
    }
    table(name, [*columns, "Errors in the least confident fifth"], shown)


def rare_label(folder: Path, seed: int) -> None:
    """The model is simulated: it gives the other label on one row in 20."""
    examples, rows = (read(folder / f"urgent.{part}.jsonl") for part in ("train", "test"))
    draw, other = random.Random(seed), {"urgent": "routine", "routine": "urgent"}
    for row in examples + rows:
        row["recorded"] = row["output"] if draw.randrange(ERRS_ONE_IN) else other[row["output"]]
    found = answers(Replay(examples + rows), "urgent bank messages", examples, rows)
    given = {
        "The model alone": [row["recorded"] for row in rows],
        "Default": [own["answer"] for own in found],
    }
    shown = {}
    for name, own in given.items():
        pairs = list(zip(own, (row["output"] for row in rows), strict=True))
        urgent = [answer == label for answer, label in pairs if label == "urgent"]
        shown[name] = [f"{fmean(a == b for a, b in pairs):.1%}", f"{sum(urgent)} of {len(urgent)}"]
    table("urgent", ["Accuracy", "Urgent rows found"], shown)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--job", default="replay", help="another job that has `recorded` answers")
    parser.add_argument("--task", default="banking intent")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--any-draw", action="store_true", help="let a draw miss some labels")
    options = parser.parse_args()
    recorded_job(options.data / "jobs", options.job, options)
    rare_label(options.data / "jobs", options.seed)


if __name__ == "__main__":
    main()
