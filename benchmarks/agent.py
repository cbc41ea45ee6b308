"""What `as_runnable` adds to a bare chat model's call: `python benchmarks/agent.py [CALLS]`.

The provider answers at once, from a process of its own. Both contenders send the same request, and
take turns, so that the machine's drift affects both alike.
"""

import asyncio
import statistics
import sys
import time
from collections.abc import Awaitable, Callable

from langchain_openai import ChatOpenAI
from throughput import provider, scratch_folder, verdict

from induct_learn import Example, Prompt
from induct_learn.core.models.providers import traits
from induct_learn.core.models.wire import to_wire
from induct_learn.graphs import as_runnable
from induct_learn.prompts.rendering import reply_schema

MOST_ADDED_MS = 2
WARM_UP = 20
TOPICS = [f"topic{number}" for number in range(3)]
PROMPT = Prompt(
    task="ticket routing",
    instruction="Find the customer's complaint, then name the team that deals with it.",
    answer={"type": "label", "labels": TOPICS},
    demonstrations=[Example(f"A complaint about {topic}", topic) for topic in TOPICS],
)
QUESTION = "topic1 has gone wrong again"


async def compare(calls: int) -> None:
    chat = ChatOpenAI(model="gpt-6-luna", max_retries=0)
    messages = [*to_wire(PROMPT.messages(), "openai"), {"role": "user", "content": QUESTION}]
    schema = traits("openai").schema(reply_schema(PROMPT, QUESTION), chat)
    ours = as_runnable(PROMPT, model="openai:gpt-6-luna")
    around = as_runnable(PROMPT, model=chat)
    if {ours.invoke(QUESTION), around.invoke(QUESTION)} != {"topic1"}:
        sys.exit("The answer is wrong.")
    for way in "invoke", "ainvoke":
        contenders = {
            "bare": lambda way=way: getattr(chat, way)(messages, **schema),
            "model named": lambda way=way: getattr(ours, way)(QUESTION),
            "model given": lambda way=way: getattr(around, way)(QUESTION),
        }
        times: dict[str, list[tuple[float, float]]] = {name: [] for name in contenders}
        for _ in range(WARM_UP + calls):
            for name, call in contenders.items():
                times[name].append(await timed(call))
        medians = {
            name: [statistics.median(column) for column in zip(*found[WARM_UP:], strict=True)]
            for name, found in times.items()
        }
        bare_wall, bare_cpu = medians.pop("bare")
        print(f"{way}: a bare call takes {bare_wall:.2f} ms, and {bare_cpu:.2f} ms of CPU")
        for name, (wall, cpu) in medians.items():
            added = f"{name}: {wall - bare_wall:+.2f} ms, and {cpu - bare_cpu:+.2f} ms of CPU"
            verdict(added, wall - bare_wall <= MOST_ADDED_MS)


async def timed(call: Callable[[], object]) -> tuple[float, float]:
    """Give a call's milliseconds on the clock, and of this process's CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    if isinstance(result := call(), Awaitable):
        await result
    return 1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - cpu)


if __name__ == "__main__":
    with scratch_folder(), provider(0):
        asyncio.run(compare(int(sys.argv[1]) if sys.argv[1:] else 500))
