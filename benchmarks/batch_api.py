"""Checks that `run --batch-api` loses and doubles nothing: `batch_api.py MODEL [ROWS]`.

The service is the tests' loopback stand-in. One row in 50 fails, the first job expires, and the
first run is killed when its second job exists and its id has not come back. Exits 1 on a loss.
"""

import json
import os
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from batch_standin import BatchServices
from loopback import Provider, Response

from induct_learn import Prompt

# The child reports its own peak: the system's figure for it would include this process's.
CHILD = """
import atexit, re, sys
from induct_learn.cli.main import run_command
peak = lambda: re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
atexit.register(lambda: print("Peak memory:", int(peak()) // 1024, "MB", file=sys.stderr))
run_command()
"""


def check(model: str, count: int, folder: Path) -> bool:
    paid, broken = Counter(), set(range(7, count, 50))

    def respond(request):
        number = int(request.last.split()[1])
        if number in broken:
            return Response("The server had an error.", status=500)
        paid[number] += 1
        return request.last.upper()

    provider = Provider(respond)
    services = BatchServices(provider)
    created, killed = threading.Event(), threading.Event()

    def on_create(job):
        if len(services.jobs) == 1:
            job.fate = "expired"
        if len(services.jobs) == 2:
            created.set()
            killed.wait()

    def start():
        command = [sys.executable, "-c", CHILD, "run", "p.yaml", "in.csv", "--batch-api"]
        environment = {"PATH": os.environ["PATH"], **provider.environment}
        return subprocess.Popen([*command, "--model", model], cwd=folder, env=environment)

    def written():
        with (folder / "answers.jsonl").open() as file:
            return [(row["input"], row["answer"]) for row in map(json.loads, file)]

    def submitted():
        return Counter(
            request.last for job in services.jobs.values() for _, request in job.requests
        )

    Prompt(task="shouting", demonstrations=[{"input": "hi", "answer": "HI"}]).save(
        folder / "p.yaml"
    )
    inputs = [f"row {number}" for number in range(count)]
    (folder / "in.csv").write_text("\n".join(["input", *inputs]))
    services.on_create = on_create

    child = start()
    while not created.wait(1):
        if child.poll() is not None:
            sys.exit("The run ended before its second job. Give more rows than one job holds.")
    child.kill()
    child.wait()
    killed.set()

    codes = [start().wait()]
    first, failed = submitted(), [text for text, answer in written() if answer is None]
    broken.clear()
    codes.append(start().wait())
    findings = {
        "the rerun after the kill exits 1, and the next 0": codes == [1, 0],
        "the kill and the rerun submitted each row once": first == Counter(inputs),
        f"only the {len(failed):,} failed rows went again": submitted() - first == Counter(failed),
        "each row was paid for once": paid == Counter(range(count)),
        "each row has its answer, in order": written() == [(one, one.upper()) for one in inputs],
        "no live call was made": not provider.requests,
    }
    provider.close()
    print(f"{model}: {count:,} rows in {len(services.jobs)} jobs")
    for finding, holds in findings.items():
        print("yes" if holds else "NO ", finding)
    return all(findings.values())


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        sys.exit(not check(sys.argv[1], int((sys.argv[2:] or [100_000])[0]), Path(name)))
