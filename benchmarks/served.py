"""The graph `answer` on real servers: `python benchmarks/served.py [dev] [aegra]`.

Each part sets a served answer from a bank of 2,000 beside that of a hand-made graph around
`as_node`, in one server process and in turns, with a provider that answers at once. `aegra` needs
`deploy/aegra.sh install`, and also has 50 callers ask two server processes while a tag moves.
It reads CPU time from /proc, so it is for Linux.
"""

import json
import os
import random
import re
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).absolute().parents[1] / "tests/support"))

from langsmith_standin import LangSmith
from loopback import Provider
from scripted import MODEL
from servers import KEYS, ROOT, aegra_server, dev_server

from induct_learn import Example, Prompt

ROUNDS, RUNS_IN_A_ROUND = 4, 30
CALLERS, RUNS_OF_A_CALLER = 50, 6
TEAMS = [f"team{number}" for number in range(20)]
WORDS = re.findall(r"[a-z]+", (ROOT / "examples/loop/tickets.csv").read_text())
HAND_MADE = """
from langgraph.graph import START, MessagesState, StateGraph

from induct_learn import Prompt
from induct_learn.graphs import as_node

node = as_node(Prompt.load({path!r}))
graph = StateGraph(MessagesState).add_node("route", node).add_edge(START, "route").compile()
"""


def ticket(number):
    return " ".join(random.Random(number).choices(WORDS, k=10))


def router(size, instruction="Name the team that deals with the ticket."):
    examples = [Example(ticket(number), TEAMS[number % 20]) for number in range(size)]
    answer = {"type": "label", "labels": TEAMS}
    return Prompt(task="routing", instruction=instruction, answer=answer, examples=examples)


def verdict(found, is_met):
    print(f"{'met   ' if is_met else 'MISSED'} {found}", flush=True)


def write_config(folder):
    """Write the deployment's configuration, with the hand-made graph beside `answer`."""
    router(2000).save(folder / "router.yaml")
    (folder / "hand_made.py").write_text(HAND_MADE.format(path=str(folder / "router.yaml")))
    config = json.loads((ROOT / "langgraph.deploy.json").read_text().replace('"./', f'"{ROOT}/'))
    config["graphs"]["hand_made"] = f"{folder}/hand_made.py:graph"
    (folder / "both.json").write_text(json.dumps(config))
    return str(folder / "both.json")


def publish(client, name, prompt):
    given = {"name": name, "prompt": prompt.to_dict(), "tag": "prod"}
    return client.runs.wait(None, "publish", input=given)["stored"]["version"]


def pinned(client, name):
    context = {"name": name, "version": "prod"}
    return client.assistants.create("answer", context=context, name=name)["assistant_id"]


def cpu_seconds(server):
    times = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, times)) / os.sysconf("SC_CLK_TCK")


def compare_cpu(server):
    client = server.client("ann")
    publish(client, "large", router(2000))  # under the default limits
    graphs = {"served": pinned(client, "large"), "hand-made": "hand_made"}

    def ask(graph, number):
        given = {"messages": [{"role": "user", "content": ticket(-number)}]}
        result = client.runs.wait(None, graph, input=given)
        assert result["messages"][-1]["content"] == TEAMS[0], result
        return len(json.dumps(result))

    sizes, spent = {name: ask(graph, 1) for name, graph in graphs.items()}, Counter()
    with ThreadPoolExecutor(10) as pool:
        for turn in range(ROUNDS + 1):
            for name, graph in graphs.items():
                before = cpu_seconds(server)
                list(pool.map(partial(ask, graph), range(1, RUNS_IN_A_ROUND + 1)))
                if turn:  # the first only warms up
                    spent[name] += (cpu_seconds(server) - before) / ROUNDS / RUNS_IN_A_ROUND
    verdict(f"{sizes['served']} B, against {sizes['hand-made']} B", sizes["served"] < 2000)
    ratio = spent["served"] / spent["hand-made"]
    times = f"{spent['served'] * 1000:.1f} ms of CPU, against {spent['hand-made'] * 1000:.1f} ms"
    verdict(f"{times}: {ratio:.2f} times", ratio <= 1.25)


def compare_banks(server, langsmith):
    client, found = server.client("ann"), {"checkpoints": [], "trace": []}
    for size in 100, 2000:
        publish(client, f"of{size}", router(size))
        thread = client.threads.create()["thread_id"]
        client.runs.wait(thread, pinned(client, f"of{size}"), input={"question": ticket(-1)})
        found["checkpoints"].append(len(json.dumps(client.threads.get_history(thread))))
        time.sleep(3)  # traces are sent in the background
        trace = [run for run in langsmith.runs if thread in json.dumps(run.get("extra"))]
        found["trace"].append(len(json.dumps(trace)))
    for what, (small, large) in found.items():
        said = f"{what}: {large:,} B with a bank of 2,000, and {small:,} B with 100"
        verdict(said, 1000 < large < 1.05 * small)


def move_a_tag_under_load(servers, provider):
    """Have the model repeat the question and the prompt's edition, to tell who answered what."""
    provider.respond = lambda request: " ".join(
        [request.last, re.search(r"edition-\S+", request.texts[0])[0]]
    )
    clients = {name: [server.client(name) for server in servers] for name in KEYS}
    editions, assistants = {}, {}
    for name, (client, _) in clients.items():
        for edition in f"edition-{name}-1", f"edition-{name}-2":
            prompt = Prompt(task="echo", instruction=edition, examples=router(2000).examples)
            editions[name, publish(client, "echo", prompt)] = edition
        assistants[name] = pinned(client, "echo")

    def call(caller):
        name, results = list(KEYS)[caller % 2], []
        for turn in range(RUNS_OF_A_CALLER):
            client, question = clients[name][(caller // 2 + turn) % 2], f"q{caller}-{turn}"
            result = client.runs.wait(None, assistants[name], input={"question": question})
            edition = editions.get((name, result["version"]))
            results.append((edition, result["predictions"][0]["answer"] == f"{question} {edition}"))
        return results

    moves = 0
    with ThreadPoolExecutor(CALLERS) as pool:
        calls = [pool.submit(call, caller) for caller in range(CALLERS)]
        while not all(call.done() for call in calls):
            for name, version in editions:
                given = {"name": "echo", "tag": "prod", "version": version}
                clients[name][moves % 2].runs.wait(None, "publish", input=given)
                moves += 1
    results = [result for call in calls for result in call.result()]
    right, seen = sum(is_own for _, is_own in results), Counter(edition for edition, _ in results)
    said = f"{right} of {len(results)} answers are the caller's own, from the version they name"
    verdict(f"{said}, over {moves} moves: {dict(seen)}", right == len(results) and len(seen) == 4)


def main():
    provider, langsmith = Provider(), LangSmith()
    keys = ",".join(f"{name}:{key}" for name, key in KEYS.items())
    environment = provider.environment | {
        "INDUCT_LEARN_API_KEYS": keys,
        "LANGSMITH_TRACING": "false",
    }
    environment |= {"INDUCT_LEARN_MODEL": MODEL, "INDUCT_LEARN_EMBEDDINGS": "none"}
    for kind in sys.argv[1:] or ["dev", "aegra"]:
        print(kind)
        provider.respond = lambda request: json.dumps({"answer": TEAMS[0]})
        with tempfile.TemporaryDirectory() as scratch:
            config = write_config(folder := Path(scratch))
            if kind == "dev":
                with dev_server(folder, environment, "--config", config) as server:
                    compare_cpu(server)
                continue
            with aegra_server(folder, environment) as first:
                with first.another(config) as server:
                    compare_cpu(server)
                with first.another(**langsmith.environment) as server:
                    compare_banks(server, langsmith)
                with first.another() as second:
                    move_a_tag_under_load([first, second], provider)


if __name__ == "__main__":
    main()
