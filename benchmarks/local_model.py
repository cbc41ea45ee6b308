"""The embedded model's start-up time, and its memory over many calls (Linux)."""

import argparse
import os
import time
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples" / "tickets.csv"


def resident_gb() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=300)
    calls = parser.parse_args().calls

    started = time.monotonic()
    from induct_learn import Prompt, learn

    Prompt(task="greeting").ask("Hello", max_tokens=1)
    print(f"Start to first token: {time.monotonic() - started:.1f} s", flush=True)

    prompt, memory = learn(EXAMPLES, "support ticket routing", method="few-shot"), []
    for number in range(calls):
        prompt.ask(f"Order {number} is late.")
        memory.append(resident_gb())
    first, last = max(memory[: calls // 3]), max(memory[-(calls // 3) :])
    print(
        f"Memory over {calls} calls: {min(memory):.1f} to {max(memory):.1f} GB; "
        f"the last third's peak is {last / first:.2f} times the first third's"
    )


if __name__ == "__main__":
    main()
