"""Learn a prompt on a running server, approve its instruction, then answer by name alone."""

import csv
import os
from pathlib import Path

from langgraph_sdk import get_sync_client

client = get_sync_client(
    url=os.environ.get("SERVER_URL", "http://127.0.0.1:2024"),
    api_key=os.environ.get("SERVER_KEY"),
)
with Path("examples/tickets.csv").open() as file:
    examples = list(csv.DictReader(file))

# Learning pauses once there is an instruction to review.
thread = client.threads.create()["thread_id"]
given = {"name": "routing", "task": "support ticket routing", "examples": examples}
paused = client.runs.wait(thread, "induct_learn", input=given, context={"review": True})
print(paused["__interrupt__"][0]["value"]["instruction"])

# Approve it and watch the rest. Resume with {"instruction": "..."} to edit, or False to reject.
approve = {"resume": True}
for event in client.runs.stream(thread, "induct_learn", command=approve, stream_mode="custom"):
    if event.event == "error":
        raise SystemExit(event.data["message"])
    if event.event == "custom" and event.data["done"]:
        print("{step}: {done}/{total}".format(**event.data))

# From now on, an answer takes the name and one model call.
given = {"question": "The tracking number shows nothing."}
result = client.runs.wait(None, "answer", input=given, context={"name": "routing"})
print(result["version"], result["predictions"][0]["answer"])
