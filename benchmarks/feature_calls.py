"""One cell of features.py that is no command: `feature_calls.py FEATURE INTERFACE PROMPT DATA`."""

import asyncio
import csv
import os
import sys
from pathlib import Path

import induct_learn
from induct_learn import Prompt

feature, interface, prompt_file, data = sys.argv[1:]
prompt = Prompt.load(prompt_file) if prompt_file else None
with Path(data).open() as file:
    rows = list(csv.DictReader(file))
questions = [row["input"] for row in rows]

if interface == "server":
    from langgraph_sdk import get_sync_client

    given = {
        "learn": {"task": "routing", "examples": rows},
        "batch": {"questions": questions},
        "improve": {"corrections": rows},
    }[feature] | ({"prompt": prompt.to_dict()} if prompt else {})
    graph, client = (
        feature if feature == "improve" else "auto",
        get_sync_client(url=os.environ["SERVER_URL"]),
    )
    client.runs.wait(None, graph, input=given, context={"answer": "label"})
elif feature == "ask":
    from induct_learn import graphs

    adapters = {"node": graphs.as_node, "tool": graphs.as_tool, "template": graphs.as_template}
    ask = adapters[interface](prompt).invoke if interface in adapters else prompt.ask
    for text in questions:
        ask(
            {"sync": text, "node": {"messages": [("user", text)]}}.get(
                interface, {"question": text}
            )
        )
else:
    owner = prompt if feature == "batch" else induct_learn
    call = getattr(owner, ("a" if interface == "async" else "") + feature)
    arguments = {"learn": (data, "routing"), "batch": (questions,), "improve": (prompt, data)}[
        feature
    ]
    result = call(*arguments, **({"answer": "label"} if feature == "learn" else {}))
    if interface == "async":
        asyncio.run(result)
